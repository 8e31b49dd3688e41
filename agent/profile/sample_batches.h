#pragma once

#include <condition_variable>
#include <functional>
#include <thread>

#include "agent/core/events.h"

namespace loopscope {

/// Hands busy samples to `take` every so often, on a thread of its own, and a last time before it is destroyed. While
/// none come, it gives an empty batch now and then.
class SampleBatches {
 public:
  static constexpr std::size_t kMostWaiting = 16384;

  SampleBatches(Nanos every, std::function<void(const BusySamples&)> take) : every_(every), take_(std::move(take)) {}

  /// It never waits for `take`.
  void add(const BusySamples& samples);
  /// Waits until all that was added before has been taken.
  void flush(Nanos patience);
  /// For which there was no room.
  [[nodiscard]] std::uint64_t dropped() const { return dropped_; }

 private:
  void run(const std::stop_token& stop);

  Nanos every_;
  std::function<void(const BusySamples&)> take_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  BusySamples waiting_;
  std::uint64_t added_ = 0;
  std::uint64_t taken_ = 0;
  std::uint64_t wanted_ = 0;
  std::atomic<std::uint64_t> dropped_ = 0;
  std::jthread thread_{std::bind_front(&SampleBatches::run, this)};
};

}  // namespace loopscope
