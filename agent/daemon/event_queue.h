#pragma once

#include <atomic>
#include <condition_variable>
#include <thread>

#include "agent/core/events.h"

namespace loopscope {

/// Takes events off the reader thread, and hands them in order to `deliver` on a thread of its own. It
/// delivers what is waiting before it is destroyed.
class EventQueue {
 public:
  /// Counted in events and their spans. Past it spans are only counted as missed, and past twice it nothing is taken.
  static constexpr std::size_t kMostWaiting = 65536;

  explicit EventQueue(std::function<void(const Event&)> deliver) : deliver_(std::move(deliver)) {}

  /// From any thread. It never waits for a delivery.
  void push(Event event);
  /// Waits until all that was pushed before has been delivered.
  void catch_up(Nanos patience);
  [[nodiscard]] std::uint64_t dropped_incidents() const { return dropped_incidents_; }

 private:
  void run(const std::stop_token& stop);

  std::function<void(const Event&)> deliver_;
  std::mutex mutex_;
  std::condition_variable_any news_;
  std::condition_variable progress_;
  std::vector<Event> waiting_;
  std::uint64_t pushed_ = 0;
  std::uint64_t delivered_ = 0;
  std::size_t weight_ = 0;
  std::atomic<std::uint64_t> dropped_incidents_ = 0;
  std::jthread thread_{std::bind_front(&EventQueue::run, this)};
};

}  // namespace loopscope
