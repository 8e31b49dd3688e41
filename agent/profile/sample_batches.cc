#include "agent/profile/sample_batches.h"

#include <utility>

namespace loopscope {

void SampleBatches::add(const BusySamples& samples) {
  const std::lock_guard lock(mutex_);
  if (waiting_.size() >= kMostWaiting) return void(dropped_ += samples.size());
  if (waiting_.empty()) changed_.notify_all();
  waiting_.insert(waiting_.end(), samples.begin(), samples.end());
  added_ += samples.size();
}

void SampleBatches::flush(Nanos patience) {
  std::unique_lock lock(mutex_);
  wanted_ = added_;
  changed_.notify_all();
  changed_.wait_for(lock, patience, [this, wanted = wanted_] { return taken_ >= wanted; });
}

void SampleBatches::run(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  for (bool was_last = false; !was_last;) {
    changed_.wait_for(lock, stop, 10min, [this] { return !waiting_.empty(); });
    changed_.wait_for(lock, stop, every_, [this] { return wanted_ > taken_; });
    was_last = stop.stop_requested();
    const BusySamples batch = std::exchange(waiting_, {});
    lock.unlock();
    take_(batch);
    lock.lock();
    taken_ += batch.size();
    changed_.notify_all();
  }
}

}  // namespace loopscope
