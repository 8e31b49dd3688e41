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
  const Ref<TimerState> kept = list_ != nullptr ? link_->queue->disarm(*this) : Ref<TimerState>();
  if (!is_running_) callback_ = {};
}

void TimerState::set_referenced(bool referenced) {
  if (std::exchange(is_referenced_, referenced) != referenced && list_ != nullptr)
    link_->queue->count_referenced(referenced ? 1 : -1);
}

void TimerState::refresh(Ref<TimerState> timer) {
  if (TimerQueue* queue = timer->link_->queue; queue != nullptr && !timer->is_cancelled_)
    queue->arm(std::move(timer), queue->meter_.now());
}

TimerQueue::TimerQueue(uv_loop_t& loop, Dispatcher& dispatcher, Meter& meter) : dispatcher_(dispatcher), meter_(meter) {
  uv_timer_init(&loop, &alarm_);
  alarm_.data = this;
}

Ref<TimerState> TimerQueue::add(Delay delay, bool repeats, Callback<> callback) {
  auto timer = make_ref<TimerState>(link_, clamped(delay), repeats, std::move(callback));
  arm(timer, meter_.now());
  return timer;
}

bool TimerQueue::cancel_all() {
  const bool had_any = armed_ > 0;
  while (armed_ > 0) lists_.begin()->second.first->cancel();
  return had_any;
}

void TimerQueue::arm(Ref<TimerState> owned, Instant from) {
  TimerState& timer = *owned;
  timer.due_ = from + timer.delay_;
  bool is_new = false;
  if (timer.list_ != nullptr) {
    unlink(timer);
  } else {
    timer.list_ = &lists_[timer.delay_.count()];
    timer.self_ = std::move(owned);
    is_new = timer.list_->first == nullptr;
    meter_.set_depth(Queue::kTimers, ++armed_);
    if (timer.is_referenced_) count_referenced(1);
  }
  TimerList& list = *timer.list_;
  timer.next_ = nullptr;
  timer.previous_ = std::exchange(list.last, &timer);
  (timer.previous_ != nullptr ? timer.previous_->next_ : list.first) = &timer;
  if (!is_new) return;
  give_turn(timer.delay_, list);
  if (timer.due_ < alarm_at_) set_alarm();
}

void TimerQueue::unlink(TimerState& timer) {
  (timer.previous_ != nullptr ? timer.previous_->next_ : timer.list_->first) = timer.next_;
  (timer.next_ != nullptr ? timer.next_->previous_ : timer.list_->last) = timer.previous_;
}

/// Returns what may be the timer's last owner.
Ref<TimerState> TimerQueue::disarm(TimerState& timer) {
  meter_.set_depth(Queue::kTimers, --armed_);
  if (timer.is_referenced_) count_referenced(-1);
  unlink(timer);
  if (const TimerList* list = std::exchange(timer.list_, nullptr); list->first == nullptr) {
    turns_.erase(list->turn);
    lists_.erase(timer.delay_.count());
  }
  return std::move(timer.self_);
}

void TimerQueue::count_referenced(int change) {
  referenced_ += change;
  if (referenced_ > 1) return;
  (referenced_ > 0 ? uv_ref : uv_unref)(reinterpret_cast<uv_handle_t*>(&alarm_));
}

void TimerQueue::give_turn(Nanos delay, TimerList& list) {
  list.turn = {list.first->due_, next_turn_++};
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
  const Instant limit = meter_.now();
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
    TimerList& list = entry->second;
    if (list.first->due_ > limit) {
      turns_.erase(list.turn);
      return give_turn(delay, list);
    }
    fire(*list.first);
  }
}

void TimerQueue::fire(TimerState& first) {
  const Ref<TimerState> timer = disarm(first);
  // A long list lies all over memory.
  for (std::size_t line = 0; timer->next_ != nullptr && line < sizeof(TimerState); line += 64) {
    __builtin_prefetch(reinterpret_cast<const char*>(timer->next_) + line);
  }
  const Instant due = timer->due_;
  dispatcher_.dispatch_in_batch(timer->callback_.origin(), [&] {
    meter_.timer_fired(timer->callback_.origin(), due, timer->delay_);
    // An interval goes on even if its callback throws. Its next period counts from the start of this one.
    struct Afterwards {
      TimerQueue& queue;
      const Ref<TimerState>& timer;
      Instant started;
      ~Afterwards() {
        timer->is_running_ = false;
        if (timer->is_cancelled_) {
          timer->callback_ = {};
        } else if (timer->repeats_ && timer->list_ == nullptr) {
          queue.arm(timer, started);
        }
      }
    } const afterwards{*this, timer, timer->repeats_ ? meter_.now() : Instant{}};
    timer->is_running_ = true;
    timer->callback_();
  });
}

}  // namespace detail

Timer::Timer(const detail::Ref<detail::TimerState>& state) : Handle(state) {}

void Timer::refresh() {
  if (state_) detail::TimerState::refresh(detail::Ref(static_cast<detail::TimerState*>(state_.get())));
}

}  // namespace loopcore
