#pragma once

#include <array>
#include <atomic>
#include <cstddef>

#include "loopcore/segment/layout.h"

namespace loopcore {

/// A loop's listening TCP sockets. The loop's thread lists them, and the helper thread asks the kernel about them:
/// that takes system calls, and matters most while the loop is blocked.
class Listeners {
 public:
  static constexpr std::size_t kMost = 64;

  explicit Listeners(segment::QueueGauge& accept_queue) : accept_queue_(accept_queue) {}

  void list(std::size_t index, int descriptor);
  /// Ends a listing. Past kMost the depth is absent, since a partial sum would be wrong.
  void set_count(std::size_t count);

  /// True if a connection is waiting.
  bool measure();

 private:
  segment::QueueGauge& accept_queue_;
  std::array<std::atomic<int>, kMost> descriptors_{};
  std::atomic<std::size_t> count_{0};
};

}  // namespace loopcore
