#pragma once

#include <uv.h>

#include <deque>
#include <exception>
#include <memory>

#include "loopcore/loop.h"
#include "loopcore/runtime/fifo.h"
#include "loopcore/runtime/meter.h"

namespace loopcore::detail {

/// The one way from libuv into the program. It catches what callbacks throw, and drains ticks and microtasks.
class Dispatcher {
 public:
  Dispatcher(uv_loop_t& loop, Meter& meter, Drain rule) : loop_(loop), meter_(meter), rule_(rule) {}

  /// For I/O, which is followed by a drain under both rules.
  template <class Function>
  void dispatch(const Origin& origin, Function&& function) {
    meter_.begin_callback();
    run_piece(origin, function);
    drain();
    meter_.end_callback();
  }

  /// For each of a batch of timers or immediates, which end_batch() must follow.
  template <class Function>
  void dispatch_in_batch(const Origin& origin, Function&& function) {
    meter_.begin_callback();
    run_piece(origin, function);
    if (rule_ == Drain::kAfterEachCallback) drain();
    meter_.end_callback();
  }
  void end_batch();

  void next_tick(Callback<>&& callback) { queue(ticks_, std::move(callback)); }
  void queue_microtask(Callback<>&& callback) { queue(microtasks_, std::move(callback)); }

  void set_error_handler(Callback<std::exception_ptr> handler);
  /// Throws the oldest exception that no handler took, if there is one.
  void rethrow_unhandled();
  [[nodiscard]] bool has_unhandled() const { return !unhandled_.empty(); }

  /// From now on nothing is called, and whatever is queued is destroyed.
  void shut_down();
  /// False if there was nothing to destroy.
  bool discard_queued();

 private:
  struct Task {
    Task(Callback<>&& given, Instant at) : callback(std::move(given)), queued_at(at) {}
    Callback<> callback;
    Instant queued_at;
  };
  struct Tasks {
    Queue queue;
    Fifo<Task> waiting{};
  };

  template <class Function>
  void run_piece(Origin origin, Function& function) {
    if (is_shut_down_) return;
    try {
      function();
    } catch (...) {
      handle_error(std::current_exception());
    }
    meter_.end_piece(origin);
  }

  void drain() {
    while (!ticks_.waiting.empty() || !microtasks_.waiting.empty()) {
      run_all(ticks_);
      run_all(microtasks_);
    }
  }

  void queue(Tasks& tasks, Callback<>&& callback) {
    tasks.waiting.push(std::move(callback), meter_.stamp());
    meter_.set_depth(tasks.queue, tasks.waiting.size());
  }

  void run_all(Tasks& tasks);
  void handle_error(std::exception_ptr error);

  uv_loop_t& loop_;
  Meter& meter_;
  Drain rule_;
  bool is_shut_down_ = false;
  Tasks ticks_{Queue::kNextTick};
  Tasks microtasks_{Queue::kMicrotasks};
  /// Shared, so that it may replace itself.
  std::shared_ptr<Callback<std::exception_ptr>> error_handler_;
  std::deque<std::exception_ptr> unhandled_;
};

}  // namespace loopcore::detail
