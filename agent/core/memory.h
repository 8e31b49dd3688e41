#pragma once

#include <optional>
#include <string>

#include "agent/core/time.h"

namespace loopscope {

/// In bytes. loopcore/segment/layout.h says what they mean.
struct HeapSizes {
  std::uint64_t used = 0;
  std::uint64_t size = 0;
  std::uint64_t limit = 0;
  std::uint64_t live_limit = 0;
  std::uint64_t external = 0;
  std::optional<std::uint64_t> live{};
  std::uint64_t full_gcs = 0;
  std::optional<std::string> abort_reason{};

  /// How much may be alive, at most.
  [[nodiscard]] std::uint64_t room() const { return live_limit != 0 ? live_limit : limit; }
};

/// What the kernel says of a whole process.
struct ProcessUse {
  std::uint64_t resident_bytes;
  Nanos user;
  Nanos system;
};

enum class MemoryEnd : std::uint8_t {
  kNone,
  kLimitReached,  ///< Node has stepped in, to end a worker or to write a snapshot.
  kAborted,
  kKilled,  ///< By the kernel.
};

/// How things stood with a loop's memory during an incident.
struct MemoryEvidence {
  std::optional<HeapSizes> heap{};  ///< Its limits are those that the loop began with.
  MemoryEnd end = MemoryEnd::kNone;
  std::optional<std::uint64_t> resident_bytes{};  ///< Shortly before the kernel killed it.
  std::uint64_t growth = 0;                       ///< Of the live heap.
  Nanos grown_in{};
  bool filled_by_stall = false;  ///< Over half of the heap's room went in this one iteration.

  /// How much of its limit is alive.
  [[nodiscard]] double fullness() const {
    return heap && heap->room() > 0 ? static_cast<double>(heap->live.value_or(0)) / static_cast<double>(heap->room())
                                    : 0;
  }
};

}  // namespace loopscope
