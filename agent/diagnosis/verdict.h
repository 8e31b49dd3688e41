#pragma once

#include <cstdint>

#include "agent/ingest/untrusted.h"
#include "agent/model/words.h"

namespace loopscope {

/// In how many of the looks that were taken a queue had both run entries and gained new ones since the look before.
struct Refills {
  std::uint32_t looks = 0;
  std::uint32_t ticks = 0;
  std::uint32_t microtasks = 0;
};

struct StallFacts {
  Nanos threshold;
  Nanos duration;
  bool is_open = false;  ///< Or cut short, so that it would have grown.

  // Of the part of it for which the thread was observed.
  Nanos on_cpu{};
  Nanos asleep{};
  Nanos waiting_for_core{};
  Nanos stopped{};
  bool knows_system_call = false;

  Nanos gc{};
  std::uint64_t callbacks = 0;
  Nanos longest_callback{};
  Refills refills{};
};

/// Evidence in, cause out. docs/diagnosing.md states the same rules in words.
Cause verdict(const StallFacts& facts);

/// Whether the stacks of a stall with this cause show the code that is at fault.
constexpr bool blames_code(Cause cause) {
  return cause != Cause::kCpuStarved && cause != Cause::kSuspended && cause != Cause::kUnknown;
}

/// Whether the fault is a callback that is run again and again, and not whatever that calls.
constexpr bool blames_repetition(Cause cause) {
  return cause == Cause::kTickStarvation || cause == Cause::kMicrotaskStarvation || cause == Cause::kBacklog;
}

}  // namespace loopscope
