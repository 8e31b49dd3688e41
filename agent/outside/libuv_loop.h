#pragma once

#include <optional>

#include "agent/core/time.h"
#include "loopcore/proc/sleep.h"

namespace loopscope {

/// What a uv_loop_t in another process says at one moment. Its times are of that process's clock.
struct LibuvLoop {
  /// Cheap, and so only a first sieve.
  static bool may_be_at(std::uintptr_t address);
  /// Empty unless an open loop is there.
  static std::optional<LibuvLoop> at(std::uintptr_t address, Instant now);

  [[nodiscard]] bool is_waited_for(const std::optional<loopcore::Sleep>& sleep) const;
  [[nodiscard]] bool has_polled_since(const LibuvLoop& earlier, Nanos long_overdue) const;

  int epoll;
  /// When it last polled, or when its program last asked for the time.
  Instant time;
  /// Only libuv 1.45 and later count these two.
  std::optional<std::uint64_t> polls{};
  std::uint64_t events = 0;
  /// Only if the program has asked for it, as Node does for the loops that run its code.
  std::optional<Nanos> idle{};
  bool is_in_wait = false;             ///< Known only with that. It holds until the thread has got a core again.
  std::optional<Instant> timer_due{};  ///< Of the next timer.
  bool is_timer_referenced = false;
};

}  // namespace loopscope
