#pragma once

#include <ctime>
#include <utility>

#include "agent/core/time.h"

namespace loopscope {

/// Tells when the agent gets less CPU than it asks for. A cause needs the loop's thread to be looked at in time, which
/// costs little, while stacks cost much. So it is the stacks that give way.
class Pace {
 public:
  /// At each tick, with how much too late that is.
  void observe(Instant at, Nanos lateness) {
    constexpr Nanos kWindow = 500ms;
    constexpr int kCalmWindows = 10;
    constexpr int kMostThinning = 32;
    if (lateness > 10ms) late_ += lateness;
    if (at - window_since_ < kWindow) return;
    const Nanos window = at - std::exchange(window_since_, at);
    // An agent that uses next to nothing is late for another reason, such as being stopped, and has nothing to give up.
    const Nanos cpu = cpu_time();
    const bool is_short = std::exchange(late_, {}) * 5 > window && (cpu - cpu_) * 200 > window;
    cpu_ = cpu;
    calm_windows_ = is_short ? 0 : calm_windows_ + 1;
    if (is_short) thinning_ = std::min(thinning_ * 2, kMostThinning);
    if (calm_windows_ % kCalmWindows == kCalmWindows - 1) thinning_ = std::max(thinning_ / 2, 1);
  }

  /// 1 while all is well. Otherwise samples and updates are about this many times rarer.
  [[nodiscard]] int thinning() const { return thinning_; }

 private:
  static Nanos cpu_time() {
    timespec used{};
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return std::chrono::seconds{used.tv_sec} + Nanos{used.tv_nsec};
  }

  Instant window_since_;
  Nanos late_{};
  Nanos cpu_{};
  int calm_windows_ = 0;
  int thinning_ = 1;
};

}  // namespace loopscope
