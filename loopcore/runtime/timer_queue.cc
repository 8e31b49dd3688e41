#include "loopcore/runtime/timer_queue.h"

#include <algorithm>

namespace loopcore {
namespace detail {
namespace {

using std::chrono::milliseconds;

Nanos clamped(Delay delay) {
  constexpr double kLongestMs = 2147483647;
  const bool is_in_range = delay.count() >= 1 && delay.count() <= kLongestMs;  // Not so for NaN.
  return milliseconds{is_in_range ? static_cast<std::int64_t>(delay.count()) : 1};
}

}  // namespace

void TimerState::cancel() {
  is_cancelled_ = true;
  if (is_armed_) (*queue_)->disarm(*this);
  if (!is_running_) callback_ = {};
}

void TimerState::set_referenced(bool referenced) {
  if (std::exchange(is_referenced_, referenced) != referenced && is_armed_)
    (*queue_)->count_referenced(referenced ? 1 : -1);
}

void TimerState::refresh(const std::shared_ptr<TimerState>& timer) {
  if (TimerQueue* queue = *timer->queue_; queue != nullptr && !timer->is_cancelled_) queue->arm(timer, now());
}

TimerQueue::TimerQueue(uv_loop_t& loop, Dispatcher& dispatcher, Meter& meter) : dispatcher_(dispatcher), meter_(meter) {
  uv_timer_init(&loop, &alarm_);
  alarm_.data = this;
}

std::shared_ptr<TimerState> TimerQueue::add(Delay delay, bool repeats, Callback<> callback) {
  auto timer = std::make_shared<TimerState>(self_, clamped(delay), repeats, std::move(callback));
  arm(timer, now());
  return timer;
}

bool TimerQueue::cancel_all() {
  const bool had_any = armed_ > 0;
  while (armed_ > 0) std::shared_ptr(lists_.begin()->second.timers.front())->cancel();
  return had_any;
}

void TimerQueue::arm(const std::shared_ptr<TimerState>& timer, Instant from) {
  timer->due_ = from + timer->delay_;
  const auto [entry, is_new] = lists_.try_emplace(timer->delay_.count());
  List& list = entry->second;
  if (std::exchange(timer->is_armed_, true)) {
    list.timers.splice(list.timers.end(), list.timers, timer->place_);
    return;
  }
  timer->place_ = list.timers.insert(list.timers.end(), timer);
  meter_.set_depth(Queue::kTimers, ++armed_);
  if (timer->is_referenced_) count_referenced(1);
  if (!is_new) return;
  give_turn(timer->delay_, list);
  if (timer->due_ < alarm_at_) set_alarm();
}

/// The caller holds the timer, since the list no longer does.
void TimerQueue::disarm(TimerState& timer) {
  timer.is_armed_ = false;
  meter_.set_depth(Queue::kTimers, --armed_);
  if (timer.is_referenced_) count_referenced(-1);
  const auto entry = lists_.find(timer.delay_.count());
  entry->second.timers.erase(timer.place_);
  if (!entry->second.timers.empty()) return;
  turns_.erase(entry->second.turn);
  lists_.erase(entry);
}

void TimerQueue::count_referenced(int change) {
  referenced_ += change;
  (referenced_ > 0 ? uv_ref : uv_unref)(reinterpret_cast<uv_handle_t*>(&alarm_));
}

void TimerQueue::give_turn(Nanos delay, List& list) {
  list.turn = {list.timers.front()->due_, next_turn_++};
  turns_.emplace(list.turn, delay);
}

void TimerQueue::set_alarm() {
  alarm_at_ = turns_.empty() ? Instant::max() : turns_.begin()->first.first;
  if (turns_.empty()) return;
  // libuv counts from the time that it last read. At least 1 ms, or before 1.48 it would fire again without polling.
  const auto wait = std::chrono::ceil<milliseconds>(alarm_at_.time_since_epoch()) - milliseconds{uv_now(alarm_.loop)};
  uv_timer_start(
      &alarm_, [](uv_timer_t* alarm) { static_cast<TimerQueue*>(alarm->data)->fire_due(); },
      static_cast<std::uint64_t>(std::max(wait, milliseconds{1}).count()), 0);
}

void TimerQueue::fire_due() {
  alarm_at_ = Instant::min();
  const Instant limit = now();
  while (!turns_.empty() && turns_.begin()->first.first <= limit) {
    fire_list(turns_.begin()->second, limit);
    dispatcher_.end_batch();
  }
  uv_update_time(alarm_.loop);  // Or the next wait would be too long by as much as these timers took.
  set_alarm();
}

void TimerQueue::fire_list(Nanos delay, Instant limit) {
  // Looked up anew each time, because a callback may cancel the rest of the list.
  for (auto entry = lists_.find(delay.count()); entry != lists_.end(); entry = lists_.find(delay.count())) {
    List& list = entry->second;
    if (list.timers.front()->due_ > limit) {
      turns_.erase(list.turn);
      return give_turn(delay, list);
    }
    fire(std::shared_ptr(list.timers.front()));
  }
}

void TimerQueue::fire(const std::shared_ptr<TimerState>& timer) {
  const Instant due = timer->due_;
  disarm(*timer);
  dispatcher_.dispatch_in_batch(timer->callback_.origin(), [&] {
    meter_.timer_fired(timer->callback_.origin(), due, timer->delay_);
    // An interval goes on even if its callback throws. Its next period counts from the start of this one.
    struct Afterwards {
      TimerQueue& queue;
      const std::shared_ptr<TimerState>& timer;
      Instant started;
      ~Afterwards() {
        timer->is_running_ = false;
        if (timer->is_cancelled_) {
          timer->callback_ = {};
        } else if (timer->repeats_ && !timer->is_armed_) {
          queue.arm(timer, started);
        }
      }
    } const afterwards{*this, timer, timer->repeats_ ? now() : Instant{}};
    timer->is_running_ = true;
    timer->callback_();
  });
}

}  // namespace detail

Timer::Timer(std::shared_ptr<detail::TimerState> state) : Handle(std::move(state)) {}

void Timer::refresh() {
  if (state_) detail::TimerState::refresh(std::static_pointer_cast<detail::TimerState>(state_));
}

}  // namespace loopcore
