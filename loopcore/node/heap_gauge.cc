#include "loopcore/node/heap_gauge.h"

#include <algorithm>
#include <span>
#include <vector>

#include "loopcore/probe/stack_source.h"
#include "loopcore/proc/memory.h"

namespace loopcore::node {
namespace {

using namespace std::chrono_literals;

/// Asking takes longer in a larger heap. It is held to one part in this many of the time.
constexpr int kReadingOneIn = 2000;
/// How much unused time may be saved up, so that a loop that falls quiet shows its last sizes.
constexpr Nanos kMostSaved = 200ms;

thread_local constinit segment::HeapWatch* this_threads_heap = nullptr;

v8::AbortHandler* nodes_abort_handler() {
  return v8::node_abort_with_details != nullptr ? v8::node_abort_with_details : v8::node_abort_with_flag;
}

/// Among the next few words or, as in later versions, at the start of an object that one of some more points to.
bool leads_to(std::span<const std::uintptr_t> words, std::size_t value) {
  const auto points_there = [value](std::uintptr_t word) {
    return word > 0xffff && word % 8 == 0 &&
           std::ranges::count(read_at<std::array<std::uintptr_t, 8>>(word), value) > 0;
  };
  return std::ranges::count(words.first(8), value) > 0 || std::ranges::any_of(words, points_there);
}

/// V8 gives only the sum of the two generations' limits, of which the young one's is three semi-spaces. An isolate
/// keeps the largest and the first size of a semi-space side by side, and the old generation's limit after them. Zero
/// if no words add up so.
std::size_t young_limit_among(std::span<const std::uintptr_t> words, std::size_t limit) {
  constexpr std::size_t kPage = 256 << 10U;
  constexpr std::size_t kFarthest = 320;
  const auto is_size = [](std::size_t word, std::size_t most) {
    return word != 0 && word % kPage == 0 && word <= most;
  };
  for (; words.size() >= kFarthest; words = words.subspan(1)) {
    if (is_size(words[0], (limit - 1) / 3) && is_size(words[1], words[0]) &&
        leads_to(words.first(kFarthest), limit - 3 * words[0]))
      return 3 * words[0];
  }
  return 0;
}

}  // namespace

HeapGauge::HeapGauge(v8::Isolate* isolate, segment::Segment& segment) : isolate_(isolate), heap_(segment.heap) {
  this_threads_heap = &heap_;
  v8::HeapStatistics first{};
  v8::get_heap_statistics(isolate, &first);
  std::vector<std::uintptr_t> words(10 << 10U);
  read_memory(reinterpret_cast<std::uintptr_t>(isolate), words.data(), words.size() * sizeof words[0]);
  young_limit_ = young_limit_among(words, first.limit);
  read();

  auto* const set_handler =
      v8::set_abort_with_details != nullptr ? v8::set_abort_with_details : v8::set_abort_with_flag;
  const auto nodes = reinterpret_cast<std::uintptr_t>(nodes_abort_handler());
  const bool is_nodes = set_handler != nullptr && nodes != 0 && std::ranges::count(words, nodes) > 0;
  if (is_nodes) set_handler(isolate, &on_abort);
  report_check(segment, segment::kUnknownAbort, !is_nodes);
}

/// Node raises a worker's limit when it ends that worker for having reached it.
HeapGauge::~HeapGauge() {
  read();
  this_threads_heap = nullptr;
}

void HeapGauge::read() {
  const Instant start = now();
  v8::HeapStatistics figures{};
  v8::get_heap_statistics(isolate_, &figures);
  heap_.used = figures.used;
  heap_.size = figures.size;
  heap_.live_limit = young_limit_ != 0 ? figures.limit - young_limit_ : 0;
  heap_.external = figures.external;
  heap_.limit = figures.limit;  // Last, since it says that the rest is there.
  due_ = std::clamp(due_, start - kMostSaved, start) + std::min<Nanos>(now() - start, 250us) * kReadingOneIn;
}

void HeapGauge::read_after_full_gc() {
  read();
  heap_.live = heap_.used.load();
  ++heap_.full_gcs;
}

void HeapGauge::on_abort(const char* reason, std::uintptr_t details) {
  if (segment::HeapWatch* heap = this_threads_heap) {
    heap->abort_reason.assign(reason != nullptr ? reason : "");
    heap->has_aborted = 1;
  }
  nodes_abort_handler()(reason, details);
}

}  // namespace loopcore::node
