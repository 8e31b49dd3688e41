#include "agent/core/time.h"

#include <atomic>

namespace loopscope {

/// The difference is the same from call to call unless the clock is stepped, so spans which touch still do in wall
/// time.
WallTime wall_time(Instant at) {
  static std::atomic<Nanos> settled{};
  for (int attempt = 0; attempt < 3; ++attempt) {
    const Instant before = loopcore::now();
    const Nanos difference = std::chrono::system_clock::now().time_since_epoch() - before.time_since_epoch();
    if (std::chrono::abs(difference - settled.load()) < 1ms) break;
    if (loopcore::now() - before < 100us || attempt == 2) settled = difference;
  }
  return WallTime{at.time_since_epoch() + settled.load()};
}

WallTime cautious_wall_time() {
  static const Instant started = loopcore::now();
  static const WallTime started_at = std::chrono::system_clock::now();
  return std::min<WallTime>(std::chrono::system_clock::now(), started_at + (loopcore::now() - started));
}

}  // namespace loopscope
