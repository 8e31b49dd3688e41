#pragma once

#include "agent/core/incident.h"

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
  bool would_grow = false;  ///< It is open, or was cut short.
  ThreadTimes times{};
  bool was_sampled = false;
  Nanos blocked{};  ///< Like the next two, a part of its sleep: in system calls of the program's.
  Nanos paging{};
  Nanos awaiting_collector{};
  Nanos gc{};
  std::uint64_t callbacks = 0;
  Nanos longest_callback{};
  Refills refills{};
  Nanos in_poll{};
  std::uint32_t ready_descriptors = 0;
  MemoryEvidence memory{};
};

/// What the stacks of a stall with some cause show.
enum class Fault : std::uint8_t {
  kDeepestCall,
  kRepetition,  ///< A callback that is run again and again, and not whatever that calls.
  kUnknown,     ///< Where the time went, but no code to blame.
  kBystanders,  ///< Only the code that happened to be running.
  kNone,        ///< Nothing: no code was running.
};

/// Evidence in, cause out. docs/diagnosing.md states the same rules in words.
Cause verdict(const StallFacts& facts);
Fault fault_of(Cause cause, const MemoryEvidence& memory = {});
constexpr bool is_one_call(Cause cause) { return cause == Cause::kCpu || cause == Cause::kBlockingCall; }
/// Gives a stall that has all else its summary and advice.
void explain(Incident& stall);

}  // namespace loopscope
