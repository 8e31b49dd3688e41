#include "agent/model/loop_identity.h"

namespace loopscope {
namespace {

/// The same from call to call unless the clock is stepped, so that spans which touch still do in wall time.
Nanos wall_minus_monotonic() {
  static std::atomic<Nanos> settled{};
  for (int attempt = 0; attempt < 3; ++attempt) {
    const Instant before = loopcore::now();
    const Nanos difference = std::chrono::system_clock::now().time_since_epoch() - before.time_since_epoch();
    if (std::chrono::abs(difference - settled.load()) < std::chrono::milliseconds{1}) break;
    if (loopcore::now() - before < std::chrono::microseconds{100} || attempt == 2) settled = difference;
  }
  return settled;
}

}  // namespace

WallTime LoopIdentity::wall_time_of(Instant untrusted) const {
  return WallTime{bounded(untrusted).time_since_epoch() - process.clock_ahead + wall_minus_monotonic()};
}

}  // namespace loopscope
