#include "agent/diagnosis/memory_wording.h"

#include <fmt/format.h>

#include "wording/wording.h"

namespace loopscope {
namespace {

using fmt::format;
using namespace wording;

/// V8 also aborts for one object that is larger than any may be, or when the system refuses it memory.
bool is_abort_with_room(const MemoryEvidence& memory) {
  if (memory.end != MemoryEnd::kAborted || !memory.heap) return false;
  return memory.fullness() < 0.5 && memory.heap->abort_reason.value_or("").find("heap limit") == std::string::npos;
}

std::string sizes(const MemoryEvidence& memory) {
  if (!memory.heap) return "";
  const HeapSizes& heap = *memory.heap;
  // The limit is the old generation's, so a little more may be alive.
  return format(", with {} {} and a limit of {}", size(heap.live.value_or(heap.used)), heap.live ? "alive" : "in use",
                size(heap.room()));
}

std::string growth(const MemoryEvidence& memory) {
  if (!memory.heap || memory.growth * 20 < memory.heap->room() || memory.grown_in <= 0ns) return "";
  const auto [period, unit] = memory.grown_in < 2min ? std::pair(1, "a second")
                              : memory.grown_in < 2h ? std::pair(60, "a minute")
                                                     : std::pair(3600, "an hour");
  const double rate = static_cast<double>(memory.growth) / std::max(seconds(memory.grown_in), 0.001) * period;
  return format(". The live heap grew by {} in {}, or {} {}", size(memory.growth), duration(seconds(memory.grown_in)),
                size(static_cast<std::uint64_t>(rate)), unit);
}

std::string what_happened(const Incident& incident) {
  const MemoryEvidence& memory = incident.memory;
  if (memory.end == MemoryEnd::kKilled) {
    return format("the kernel's out-of-memory killer ended it{}{}",
                  memory.resident_bytes ? ", within a second of holding " + size(*memory.resident_bytes) : "",
                  memory.heap ? format("; V8's heap had {} in use, and {} more outside it", size(memory.heap->used),
                                       size(memory.heap->external))
                              : "");
  }
  if (is_abort_with_room(memory))
    return format("V8 aborted on one allocation ({}) while its heap had room{}",
                  printable(memory.heap->abort_reason.value_or("")), sizes(memory));
  if (memory.end == MemoryEnd::kAborted) return "V8 aborted because its heap was full" + sizes(memory);
  if (memory.end == MemoryEnd::kLimitReached) return "its heap reached its limit" + sizes(memory);
  return "its heap is nearly full and collections free too little" + sizes(memory);
}

}  // namespace

std::string memory_phrase(const Incident& incident) {
  return what_happened(incident) + growth(incident.memory) +
         (incident.culprit
              ? format(". Most of that was filled in this one stall, while {} ran", place_of(*incident.culprit))
              : "");
}

std::string memory_advice(const Incident& incident) {
  const MemoryEvidence& memory = incident.memory;
  if (memory.end == MemoryEnd::kKilled) {
    return memory.heap ? "If the heap grew, keep --max-old-space-size well below the memory limit, and look for a "
                         "leak. If it did not, "
                         "look at Buffers, addons and the other processes of the container. Or raise the memory limit."
                       : "Look for a leak and at the other processes of the container, or raise the memory limit.";
  }
  if (is_abort_with_room(memory))
    return "Look for one array, string or Map that grows without bound, or for a limit on the process's address space.";
  if (incident.culprit)
    return "Have that code hold less at once: stream its input, work in batches, or limit its size.";
  return format(
      "Something keeps objects alive, and that need not be the code which ran last. Compare two heap snapshots, or "
      "have --heapsnapshot-near-heap-limit=1 write one. If the data is simply that large, raise {}.",
      incident.loop->slot.loop == 0 ? "--max-old-space-size" : "the worker's maxOldGenerationSizeMb");
}

void add_ending(Incident& incident, int wait_status) {
  incident.wait_status = wait_status;
  const std::string signal = signal_in(wait_status);
  incident.summary += signal.empty() ? format(" The process exited with status {}.", WEXITSTATUS(wait_status))
                                     : format(" The process was ended by {}.", signal);
}

}  // namespace loopscope
