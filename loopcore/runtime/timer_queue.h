#pragma once

#include <uv.h>

#include <cstdint>
#include <map>
#include <unordered_map>

#include "loopcore/runtime/dispatcher.h"

namespace loopcore::detail {

class TimerQueue;
class TimerState;

/// A timer's handle may outlive the loop.
struct QueueLink final : Counted {
  explicit QueueLink(TimerQueue* owner) : queue(owner) {}
  TimerQueue* queue;  ///< Null once the loop has gone.
};

/// The armed timers of one delay, linked through themselves.
struct TimerList {
  std::pair<Instant, std::uint64_t> turn;  ///< When it is to be looked at, and a tie-breaker.
  TimerState* first = nullptr;
  TimerState* last = nullptr;
};

class TimerState final : public Scheduled {
 public:
  TimerState(const Ref<QueueLink>& link, Nanos delay, bool repeats, Callback<> callback)
      : link_(link), delay_(delay), repeats_(repeats), callback_(std::move(callback)) {}

  void cancel() override;
  void set_referenced(bool referenced) override;
  static void refresh(Ref<TimerState> timer);

 private:
  friend TimerQueue;

  Ref<QueueLink> link_;
  Nanos delay_;
  bool repeats_;
  bool is_referenced_ = true;
  bool is_cancelled_ = false;
  bool is_running_ = false;
  Instant due_;
  // These are set while it is armed. It then owns itself.
  Ref<TimerState> self_;
  TimerList* list_ = nullptr;
  TimerState* previous_ = nullptr;
  TimerState* next_ = nullptr;
  Callback<> callback_;
};

/// All timers, on one libuv timer. As in Node, those of one delay form a list, which arming order keeps sorted. The
/// list that is due first fires all of its due timers before the next list does. Unlike in Node, none fires early.
class TimerQueue {
 public:
  TimerQueue(uv_loop_t& loop, Dispatcher& dispatcher, Meter& meter);
  TimerQueue(const TimerQueue&) = delete;
  TimerQueue& operator=(const TimerQueue&) = delete;
  ~TimerQueue() { link_->queue = nullptr; }

  Ref<TimerState> add(Delay delay, bool repeats, Callback<> callback);
  /// False if none was armed.
  bool cancel_all();

 private:
  friend TimerState;

  void arm(Ref<TimerState> owned, Instant from);
  Ref<TimerState> disarm(TimerState& timer);
  static void unlink(TimerState& timer);
  void count_referenced(int change);
  void give_turn(Nanos delay, TimerList& list);
  void set_alarm();
  void fire_due();
  void fire_list(Nanos delay, Instant limit);
  void fire(TimerState& first);

  Dispatcher& dispatcher_;
  Meter& meter_;
  Ref<QueueLink> link_ = make_ref<QueueLink>(this);
  uv_timer_t alarm_{};
  Instant alarm_at_ = Instant::max();  ///< The minimum while timers are firing, since the alarm is set afterwards.
  std::unordered_map<Nanos::rep, TimerList> lists_;
  std::map<decltype(TimerList::turn), Nanos> turns_;
  std::uint64_t next_turn_ = 0;
  std::size_t armed_ = 0;
  int referenced_ = 0;
};

}  // namespace loopcore::detail
