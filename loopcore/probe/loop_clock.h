#pragma once

#include <algorithm>
#include <cstdint>

#include "loopcore/terms/time.h"

namespace loopcore {

/// CLOCK_MONOTONIC for one thread, at about half the cost on a loop that reads it often.
///
/// Within 200 µs of a real reading, it adds to that what the processor's time-stamp counter has counted since. So its
/// error cannot build up, and is tens of nanoseconds. It does that only where the kernel's own clock is that counter,
/// and while the counter's rate keeps coming out the same. It never goes back.
class LoopClock {
 public:
  LoopClock();

  Instant now() {
    const std::uint64_t counted = read_counter() - anchor_.count;
    if (counted >= reach_) [[unlikely]] {
      return read_and_anchor();
    }
    return last_ = std::max(last_, anchor_.at + Nanos{static_cast<std::int64_t>(counted * rate_ >> kRateShift)});
  }

 private:
  static constexpr unsigned kRateShift = 32;

  struct Anchor {
    std::uint64_t count;
    Instant at;
  };

  [[nodiscard]] std::uint64_t read_counter() const {
#if defined(__x86_64__)
    if (has_counter_) return __builtin_ia32_rdtsc();
#endif
    return 0;
  }
  Instant read_and_anchor();
  void measure_rate();

  Anchor anchor_{};
  std::uint64_t reach_ = 0;  ///< In counts. Zero while the counter is not to be used.
  std::uint64_t rate_ = 0;   ///< Nanoseconds a count, shifted.
  Instant last_;
  bool has_counter_;
  bool is_rate_steady_ = false;
  Anchor rate_since_{};
};

}  // namespace loopcore
