#include "agent/daemon/event_queue.h"

#include <utility>

namespace loopscope {

void EventQueue::push(Event event) {
  // An incident or a snapshot is as large as this many spans.
  constexpr std::size_t kHeavy = 32;
  const auto* incident = std::get_if<std::shared_ptr<const Incident>>(&event);
  const bool is_heavy = incident != nullptr || std::holds_alternative<std::shared_ptr<const LoopSnapshot>>(event);

  const std::lock_guard lock(mutex_);
  if (weight_ >= 2 * kMostWaiting) {
    dropped_incidents_ += incident != nullptr && (*incident)->state != Outcome::kOpen ? 1 : 0;
    return;
  }
  if (auto* seen = std::get_if<SpansSeen>(&event)) {
    if (weight_ >= kMostWaiting) seen->missed += std::exchange(seen->spans, {}).size();
    if (weight_ >= kMostWaiting) seen->missed_brief += std::exchange(seen->brief, {}).size();
    weight_ += seen->spans.size() + seen->brief.size();
  }
  if (const auto* busy = std::get_if<BusySamples>(&event)) weight_ += busy->size();
  weight_ += is_heavy ? kHeavy : 1;
  waiting_.push_back(std::move(event));
  ++pushed_;
  if (waiting_.size() == 1) news_.notify_one();
}

void EventQueue::catch_up(Nanos patience) {
  std::unique_lock lock(mutex_);
  progress_.wait_for(lock, patience, [this, wanted = pushed_] { return delivered_ >= wanted; });
}

void EventQueue::run(const std::stop_token& stop) {
  for (std::unique_lock lock(mutex_);; progress_.notify_all()) {
    if (!news_.wait(lock, stop, [this] { return !waiting_.empty(); })) return;
    std::vector<Event> events = std::exchange(waiting_, {});
    weight_ = 0;
    lock.unlock();
    for (const Event& event : events) deliver_(event);
    const std::size_t count = std::exchange(events, {}).size();
    lock.lock();
    delivered_ += count;
  }
}

}  // namespace loopscope
