#pragma once

#include <uv.h>

#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <unordered_map>

#include "loopcore/runtime/dispatcher.h"

namespace loopcore::detail {

class TimerQueue;

class TimerState final : public Scheduled {
 public:
  TimerState(const std::shared_ptr<TimerQueue*>& queue, Nanos delay, bool repeats, Callback<> callback)
      : queue_(queue), delay_(delay), repeats_(repeats), callback_(std::move(callback)) {}

  void cancel() override;
  void set_referenced(bool referenced) override;
  static void refresh(const std::shared_ptr<TimerState>& timer);

 private:
  friend TimerQueue;

  std::shared_ptr<TimerQueue*> queue_;  ///< Holds null once the loop has gone.
  Nanos delay_;
  bool repeats_;
  bool is_referenced_ = true;
  bool is_armed_ = false;
  bool is_cancelled_ = false;
  bool is_running_ = false;
  Instant due_;
  std::list<std::shared_ptr<TimerState>>::iterator place_;
  Callback<> callback_;
};

/// All timers, on one libuv timer. As in Node, those of one delay form a list, which arming order keeps sorted. The
/// list that is due first fires all of its due timers before the next list does. Unlike in Node, none fires early.
class TimerQueue {
 public:
  TimerQueue(uv_loop_t& loop, Dispatcher& dispatcher, Meter& meter);
  TimerQueue(const TimerQueue&) = delete;
  TimerQueue& operator=(const TimerQueue&) = delete;
  ~TimerQueue() { *self_ = nullptr; }

  std::shared_ptr<TimerState> add(Delay delay, bool repeats, Callback<> callback);
  /// False if none was armed.
  bool cancel_all();

 private:
  friend TimerState;

  using Turn = std::pair<Instant, std::uint64_t>;  ///< When a list is to be looked at, and a tie-breaker.
  struct List {
    Turn turn;
    std::list<std::shared_ptr<TimerState>> timers;
  };

  void arm(const std::shared_ptr<TimerState>& timer, Instant from);
  void disarm(TimerState& timer);
  void count_referenced(int change);
  void give_turn(Nanos delay, List& list);
  void set_alarm();
  void fire_due();
  void fire_list(Nanos delay, Instant limit);
  void fire(const std::shared_ptr<TimerState>& timer);

  Dispatcher& dispatcher_;
  Meter& meter_;
  std::shared_ptr<TimerQueue*> self_ = std::make_shared<TimerQueue*>(this);
  uv_timer_t alarm_{};
  Instant alarm_at_ = Instant::max();  ///< The minimum while timers are firing, since the alarm is set afterwards.
  std::unordered_map<Nanos::rep, List> lists_;
  std::map<Turn, Nanos> turns_;
  std::uint64_t next_turn_ = 0;
  std::size_t armed_ = 0;
  int referenced_ = 0;
};

}  // namespace loopcore::detail
