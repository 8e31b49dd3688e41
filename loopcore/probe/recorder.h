#pragma once

#include <cstdint>

#include "loopcore/probe/name_table.h"
#include "loopcore/probe/obstacles.h"
#include "loopcore/segment/layout.h"

namespace loopcore {

using segment::Phase;
using segment::Queue;

/// Turns the moments of a loop's life into the figures of its segment. It knows nothing of libuv and reads no clock.
/// No method waits, allocates or makes a system call. All are for the loop's thread.
class Recorder {
 public:
  /// The loop starts out busy, in its start-up phase.
  Recorder(segment::Segment& segment, Instant at);

  void set_namer(CallbackNamer* namer) { namer_ = namer; }
  /// A word of the host's that is not zero while its code has called something which has yet to return.
  void set_open_call(const std::uintptr_t* word) { open_call_ = word; }
  /// For when libuv is at work. If a callback has run the loop again, it has still not returned, and what the inner run
  /// does is a part of it. So nothing below begins or ends until this finds that call to be over.
  void check_nesting() { is_nested_ = *open_call_ != 0; }

  [[nodiscard]] bool is_nested() const { return is_nested_; }
  [[nodiscard]] bool is_busy() const { return activity_.state == segment::State::kBusy && perhaps_left_ == Instant{}; }
  [[nodiscard]] bool is_in(Phase phase) const { return phase_ == phase && is_busy(); }
  [[nodiscard]] bool in_callback() const { return callback_since_ != Instant{}; }
  [[nodiscard]] bool has_polled() const { return has_polled_; }
  [[nodiscard]] Phase phase() const { return phase_; }
  [[nodiscard]] segment::QueueGauge& queue(Queue queue) { return segment_.queues[queue]; }

  /// Ends the running callback and phase. Also brings the loop back from outside uv_run.
  void enter(Phase phase, Instant at);
  /// The loop polls, which ends an iteration. `again` is a further poll within libuv's same pass.
  void poll(Instant at, bool again);
  /// libuv worked out how long to wait from the time that it last read, `loop_time`.
  void begin_wait(Instant at, Instant loop_time);
  void end_wait(Instant at);
  /// The running callback goes to sleep, and nothing waits for the loop before `until`. That ends the iteration.
  void park(Instant at, Instant until);
  /// The rest of that callback is a new iteration.
  void unpark(Instant at);
  /// uv_run returns.
  void leave(Instant at) {
    if (!is_nested_) stop(segment::State::kOutside, at);
  }
  /// uv_run may be about to return. If the loop is back within moments, it did not, and its iteration goes on.
  void perhaps_leave(Instant at);
  /// The host may be half torn down, so it is asked for no name.
  void finish(Instant at) {
    namer_ = nullptr;
    is_nested_ = false;
    stop(segment::State::kEnded, at);
  }

  /// Ends the running callback first.
  void begin_callback(Instant at);
  void end_callback(Instant at);
  /// The callback that has just begun belongs to a timer.
  void timer_fired(Instant fired, Instant due, Nanos delay);
  [[nodiscard]] Instant callback_since() const { return callback_since_; }
  void begin_gc(Instant at) { segment_.progress.gc_since.store(at, std::memory_order_relaxed); }
  void end_gc(Instant at, segment::GcKind kind);

 private:
  void publish(segment::State state, Instant at);
  void stop(segment::State state, Instant at);
  void settle_leaving(Instant at);
  void begin_phase(Phase phase, Instant at);
  void end_phase(Instant at);
  void end_iteration(Instant at);
  void emit(segment::SpanKind kind, Instant start, Nanos duration, std::int64_t detail, segment::NameId name = 0);
  void record_stall(Nanos duration);
  [[nodiscard]] segment::Obstacle obstacle_between(Instant due, Instant fired) const;
  segment::NameId running_callback_name();

  segment::Segment& segment_;
  segment::Activity activity_{};

  Phase phase_ = Phase::kStartup;
  Instant phase_since_;
  std::int64_t callbacks_before_phase_ = 0;
  Instant callback_since_;
  Instant perhaps_left_;
  bool has_polled_ = false;
  /// What made the last wait too long, by running after libuv had read its clock.
  segment::Obstacle before_wait_{};

  // Of the iteration in progress.
  std::int64_t callbacks_ = 0;
  int late_timers_ = 0;
  Nanos worst_lateness_{};
  segment::Obstacle longest_callback_{};

  static constexpr std::uintptr_t kNoCall = 0;
  const std::uintptr_t* open_call_ = &kNoCall;
  bool is_nested_ = false;

  CallbackNamer* namer_ = nullptr;
  NameTable names_;
  Obstacles past_callbacks_;
  Obstacles past_phases_;
};

}  // namespace loopcore
