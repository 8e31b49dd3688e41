#pragma once

#include <algorithm>

#include "loopcore/terms/terms.h"

namespace loopscope {

using namespace loopcore::terms;
using loopcore::Instant;  ///< Past `ingest`, always of the agent's own clock.
using loopcore::Nanos;

/// Small enough that sums of a few never overflow.
inline constexpr Nanos kLongestTime = std::chrono::years{20};

constexpr Nanos bounded(Nanos duration) { return std::clamp(duration, Nanos{0}, kLongestTime); }
constexpr double seconds(Nanos duration) { return std::chrono::duration<double>(duration).count(); }

using WallTime = std::chrono::sys_time<Nanos>;
/// The time of day. Durations never come from it, so a step of the clock harms none.
WallTime wall_time(Instant at);
/// The same now, but a clock that has been stepped ahead by mistake does not count. What expires goes by this.
WallTime cautious_wall_time();

struct Thresholds {
  Nanos stall;
  Nanos sample_after;                 ///< How long an iteration runs before its stack is sampled.
  Nanos follow_after = sample_after;  ///< The same for one with a long callback, which is sampled densely.
  bool profiles = true;               ///< Whether all busy time is sampled too.
  bool follows_all = false;           ///< Whether every long iteration is sampled densely, whatever that costs.

  /// How often loops must be read for a stall to be seen soon after it passes the threshold.
  [[nodiscard]] Nanos tick() const { return std::clamp<Nanos>(std::min(stall / 5, sample_after / 2), 1ms, 20ms); }
  /// The same while any loop has work, so that it is followed in time.
  [[nodiscard]] Nanos busy_tick() const { return std::clamp<Nanos>(follow_after, 1ms, tick()); }
};

}  // namespace loopscope
