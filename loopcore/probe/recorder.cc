#include "loopcore/probe/recorder.h"

#include <algorithm>
#include <utility>

namespace loopcore {
namespace {

using namespace std::chrono_literals;
using segment::Obstacle;
using segment::ObstacleKind;
using segment::SpanKind;
using segment::State;

constexpr auto kRelaxed = std::memory_order_relaxed;

/// Anything shorter cannot explain a late timer.
constexpr Nanos kLeastObstacle = segment::kLateTimer / 8;

/// One stall can make a million timers late for the same reason. Past this many, only a worse one is explained.
constexpr int kLateTimersPerIteration = 16;

constexpr Nanos kLongestStepWithinRun = 100us;

}  // namespace

Recorder::Recorder(segment::Segment& segment, Instant at) : segment_(segment), names_(segment.names) {
  begin_phase(Phase::kStartup, at);
  activity_.since = at;
  publish(State::kBusy, at);
}

void Recorder::enter(Phase phase, Instant at) {
  if (is_nested_) return;
  settle_leaving(at);
  if (is_busy()) {
    end_phase(at);
  } else {
    publish(State::kBusy, at);
  }
  begin_phase(phase, at);
}

void Recorder::poll(Instant at, bool again) {
  if (is_nested_) return;
  settle_leaving(at);
  if (is_busy()) end_iteration(at);
  if (!again) ++activity_.iteration;
  has_polled_ = true;
  begin_phase(Phase::kPoll, at);
  publish(State::kBusy, at);
}

void Recorder::begin_wait(Instant at, Instant loop_time) {
  if (is_nested_) return;
  before_wait_ = at - loop_time >= segment::kLateTimer ? past_callbacks_.largest_since(loop_time) : Obstacle{};
  end_phase(at);
  publish(State::kWaiting, at);
}

void Recorder::end_wait(Instant at) {
  if (is_nested_) return;
  const Nanos waited = at - activity_.since;
  if (waited >= kLeastObstacle) past_phases_.add({at, waited, {}, 0, 0, ObstacleKind::kWait, Phase::kPoll, 0});
  begin_phase(Phase::kPoll, at);
  publish(State::kBusy, at);
}

void Recorder::park(Instant at, Instant until) {
  // The host is inside its wait, and can answer no question.
  CallbackNamer* const namer = std::exchange(namer_, nullptr);
  end_iteration(at);
  namer_ = namer;
  segment_.parked_until = until;
  publish(State::kParked, at);
}

void Recorder::unpark(Instant at) {
  const Instant busy_since = std::clamp(segment_.parked_until.load(), activity_.since, at);
  ++activity_.iteration;
  // A worker that waits for tasks at its top level has finished starting.
  begin_phase(phase_ == Phase::kStartup ? Phase::kPoll : phase_, busy_since);
  publish(State::kBusy, busy_since);
  begin_callback(busy_since);
}

void Recorder::begin_callback(Instant at) {
  if (is_nested_) return;
  end_callback(at);
  callback_since_ = at;
  segment_.progress.callback_since.store(at, kRelaxed);
  segment_.progress.callbacks.store(static_cast<std::uint64_t>(++callbacks_), kRelaxed);
}

void Recorder::end_callback(Instant at) {
  if (!in_callback() || is_nested_) return;
  const Nanos duration = at - callback_since_;
  segment_.callback_duration[phase_].observe(duration);
  segment::NameId name = 0;
  if (duration >= kLeastObstacle) [[unlikely]] {
    if (duration >= segment::kLongSpan) name = running_callback_name();
    const Obstacle callback{at, duration, {}, 1, name, ObstacleKind::kCallback, phase_, 0};
    past_callbacks_.add(callback);
    if (duration > longest_callback_.duration) {
      longest_callback_ = callback;
      segment_.progress.longest_callback.store(duration, kRelaxed);
      segment_.progress.longest_callback_name.store(name, kRelaxed);
      segment_.progress.longest_callback_phase.store(static_cast<std::uint32_t>(phase_), kRelaxed);
    }
  }
  emit(SpanKind::kCallback, callback_since_, duration, 0, name);
  callback_since_ = {};
  segment_.progress.callback_since.store({}, kRelaxed);
}

void Recorder::timer_fired(Instant fired, Instant due, Nanos delay) {
  const Nanos lateness = std::max(fired - due, Nanos{0});
  segment_.timer_lateness.observe(lateness);
  if (is_nested_) return;
  if (lateness >= segment::kLateTimer &&
      (late_timers_ < kLateTimersPerIteration || lateness > worst_lateness_ + worst_lateness_ / 4)) {
    ++late_timers_;
    worst_lateness_ = std::max(worst_lateness_, lateness);
    segment_.late_timers.push(
        {due, lateness, delay, activity_.iteration, obstacle_between(due, fired), running_callback_name(), 0});
  } else if (lateness >= segment_.control.least_brief_span.load(kRelaxed)) {
    segment_.brief_spans.push(
        {fired - lateness, lateness, activity_.iteration, delay.count(), 0, SpanKind::kTimer, phase_, 0});
  }
}

void Recorder::end_gc(Instant at, segment::GcKind kind) {
  segment::Progress& progress = segment_.progress;
  const Instant start = progress.gc_since.load(kRelaxed);
  progress.gc_since.store({}, kRelaxed);
  if (is_busy()) progress.gc_finished.store(progress.gc_finished.load(kRelaxed) + (at - start), kRelaxed);
  segment_.gc_duration.observe(at - start);
  segment::add(segment_.gc_nanos[kind], static_cast<std::uint64_t>((at - start).count()));
  emit(SpanKind::kGc, start, at - start, 0);
}

void Recorder::publish(State state, Instant at) {
  if (activity_.state == State::kBusy) activity_.busy += at - activity_.since;
  if (activity_.state == State::kWaiting || activity_.state == State::kParked) activity_.idle += at - activity_.since;
  activity_.state = state;
  activity_.since = at;
  segment_.activity.push(activity_);
}

void Recorder::perhaps_leave(Instant at) {
  if (!is_busy() || is_nested_) return;
  end_callback(at);
  perhaps_left_ = at;
  segment_.activity.push(
      {State::kOutside, at, activity_.busy + (at - activity_.since), activity_.idle, activity_.iteration});
}

void Recorder::settle_leaving(Instant at) {
  if (perhaps_left_ == Instant{}) [[likely]] {
    return;
  }
  const Instant left = std::exchange(perhaps_left_, {});
  if (at - left < kLongestStepWithinRun) {
    segment_.activity.push(activity_);
  } else {
    end_iteration(left);
    publish(State::kOutside, left);
  }
}

void Recorder::stop(State state, Instant at) {
  settle_leaving(at);
  if (is_busy()) end_iteration(at);
  publish(state, at);
}

void Recorder::begin_phase(Phase phase, Instant at) {
  phase_ = phase;
  phase_since_ = at;
  callbacks_before_phase_ = callbacks_;
  segment_.progress.phase.store(static_cast<std::uint64_t>(phase), kRelaxed);
  segment_.progress.phase_since.store(at, kRelaxed);
}

void Recorder::end_phase(Instant at) {
  end_callback(at);
  const Nanos duration = at - phase_since_;
  if (duration == Nanos{0}) return;
  auto& finished = segment_.progress.finished[phase_];
  finished.store(finished.load(kRelaxed) + duration, kRelaxed);
  const std::int64_t callbacks = callbacks_ - callbacks_before_phase_;
  if (duration >= kLeastObstacle) [[unlikely]] {
    past_phases_.add({at, duration, {}, static_cast<std::uint64_t>(callbacks), 0, ObstacleKind::kPhase, phase_, 0});
  }
  emit(SpanKind::kPhase, phase_since_, duration, callbacks);
}

void Recorder::end_iteration(Instant at) {
  end_phase(at);
  const Nanos duration = at - activity_.since;
  if (duration >= segment_.control.stall_threshold.load(kRelaxed)) [[unlikely]] {
    record_stall(duration);
  }
  emit(SpanKind::kIteration, activity_.since, duration, callbacks_);

  for (std::size_t phase = 0; phase < segment::kPhases; ++phase) {
    auto& finished = segment_.progress.finished[phase];
    const Nanos spent = finished.load(kRelaxed);
    if (spent != Nanos{0}) {
      segment_.phase_duration[phase].observe(spent);
      finished.store({}, kRelaxed);
    } else if (static_cast<Phase>(phase) != Phase::kStartup) {
      segment::add(segment_.phase_duration[phase].buckets[0], 1);
    }
  }
  callbacks_ = 0;
  segment_.progress.callbacks.store(0, kRelaxed);
  late_timers_ = 0;
  worst_lateness_ = {};
  longest_callback_ = {};
  segment_.progress.longest_callback.store({}, kRelaxed);
  segment_.progress.gc_finished.store({}, kRelaxed);
}

void Recorder::emit(SpanKind kind, Instant start, Nanos duration, std::int64_t detail, segment::NameId name) {
  if (duration >= segment::kLongSpan) {
    segment_.long_spans.push({start, duration, activity_.iteration, detail, name, kind, phase_, 0});
  } else if (duration >= segment_.control.least_brief_span.load(kRelaxed)) {
    segment_.brief_spans.push({start, duration, activity_.iteration, detail, name, kind, phase_, 0});
  }
}

void Recorder::record_stall(Nanos duration) {
  segment::Stall stall{};
  stall.start = activity_.since;
  stall.duration = duration;
  stall.iteration = activity_.iteration;
  stall.callbacks = static_cast<std::uint64_t>(callbacks_);
  for (std::size_t i = 0; i < segment::kPhases; ++i) stall.phases[i] = segment_.progress.finished[i].load(kRelaxed);
  stall.gc = segment_.progress.gc_finished.load(kRelaxed);
  stall.longest_callback = longest_callback_.duration;
  stall.longest_callback_name = longest_callback_.name;
  stall.longest_callback_phase = longest_callback_.phase;
  segment_.stalls.push(stall);
}

/// A single callback is blamed for half of the lateness or more, or for nearly all of the phase that would be.
Obstacle Recorder::obstacle_between(Instant due, Instant fired) const {
  const auto callbacks_ahead = static_cast<std::uint64_t>(callbacks_ - callbacks_before_phase_ - 1);
  const Obstacle this_phase{fired,
                            fired - phase_since_,
                            fired - std::max(due, phase_since_),
                            callbacks_ahead,
                            0,
                            ObstacleKind::kPhase,
                            phase_,
                            0};
  const Obstacle earlier = past_phases_.largest_since(due);
  const Obstacle& largest = earlier.overlap >= this_phase.overlap ? earlier : this_phase;

  const Obstacle callback = past_callbacks_.largest_since(due);
  if (callback.overlap * 2 >= fired - due || callback.overlap * 10 >= largest.overlap * 9) return callback;
  if (largest.kind != ObstacleKind::kWait || before_wait_.overlap * 2 < largest.overlap) return largest;

  Obstacle cause = before_wait_;
  cause.kind = ObstacleKind::kCallbackBeforeWait;
  cause.overlap = std::min(cause.overlap, largest.overlap);
  return cause;
}

segment::NameId Recorder::running_callback_name() {
  segment::Name name{};
  return namer_ != nullptr && namer_->name_running_callback(name) ? names_.intern(name) : 0;
}

}  // namespace loopcore
