#include "loopcore/probe/phase_tracker.h"

#include <sys/eventfd.h>

#include <type_traits>

#include "loopcore/probe/attach_error.h"
#include "loopcore/terms/descriptor.h"

namespace loopcore {
namespace {

using namespace std::chrono_literals;
namespace uv = libuv_private;

/// With more timers than this, only those about to fire are visited.
constexpr std::uint32_t kFewTimers = 32;
constexpr Nanos kAboutToFire = 2ms;

PhaseTracker* tracker_of(uv_loop_t& loop) { return static_cast<PhaseTracker*>(uv::tracker(loop)); }

template <class Handle>
bool displace(Handle& handle, void (*wrapper)(Handle*)) {
  auto& callback = uv::callback(handle);
  if (callback == wrapper) return false;
  uv::displaced_callback(handle) = reinterpret_cast<void*>(std::exchange(callback, wrapper));
  return true;
}

template <class Handle>
auto displaced(Handle& handle) {
  return reinterpret_cast<void (*)(Handle*)>(uv::displaced_callback(handle));
}

template <class Handle>
void restore(uv_handle_t& any, void (*wrapper)(Handle*)) {
  auto& handle = reinterpret_cast<Handle&>(any);
  if (uv::callback(handle) == wrapper) uv::callback(handle) = displaced(handle);
}

}  // namespace

// ---- Wrappers. The callback may free its handle or detach the probe, so both are looked up anew after it.

template <class Handle>
void PhaseTracker::wrapper(Handle* handle) {
  constexpr bool kIsCheck = std::is_same_v<Handle, uv_check_t>;
  uv_loop_t& loop = *handle->loop;
  tracker_of(loop)->before(kIsCheck ? Phase::kCheck : Phase::kIdlePrepare);
  displaced (*handle)(handle);
  if (PhaseTracker* tracker = tracker_of(loop)) {
    tracker->end_own_callback();
    if constexpr (std::is_same_v<Handle, uv_idle_t>) tracker->displace_started<uv_prepare_t>();
  }
}

template <>
void PhaseTracker::wrapper(uv_timer_t* handle) {
  uv_loop_t& loop = *handle->loop;
  tracker_of(loop)->before_timer(*handle);
  displaced (*handle)(handle);
  if (PhaseTracker* tracker = tracker_of(loop)) tracker->after_timer();
}

template <>
void PhaseTracker::wrapper(uv_handle_t* handle) {
  uv_loop_t& loop = *handle->loop;
  const bool is_last = uv::next_closing(*handle) == nullptr;
  // A stream's cancelled writes run just before this, and one of them may have detached the probe.
  PhaseTracker* tracker = tracker_of(loop);
  if (tracker != nullptr) ++tracker->handles_closed_;
  uv::callback(*handle) = displaced(*handle);
  if (const uv_close_cb callback = uv::callback(*handle)) {
    if (tracker != nullptr) tracker->before(Phase::kClose);
    callback(handle);
    tracker = tracker_of(loop);
    if (tracker != nullptr) tracker->end_own_callback();
  }
  if (tracker != nullptr && is_last) {
    tracker->recorder_.queue(Queue::kClosing).set(0);
    tracker->after_last_phase_before_timers();
  }
}

PhaseTracker::PhaseTracker(const Libuv& libuv, uv_loop_t& loop, Recorder& recorder, LoopClock& clock,
                           bool marks_callbacks)
    : loop_(loop),
      recorder_(recorder),
      clock_(clock),
      uv_version_(libuv.uv_version()),
      marks_callbacks_(marks_callbacks) {
  const Descriptor any_pollable(eventfd(0, EFD_CLOEXEC));
  if (!any_pollable) throw AttachError::from_errno("eventfd");
  const auto make = [&](uv_poll_t& marker, uv_poll_cb on_reached) {
    if (const int error = libuv.uv_poll_init(&loop, &marker, any_pollable.get()); error != 0) {
      throw AttachError(std::string("uv_poll_init: ") + std::strerror(-error), -error);
    }
    uv::make_marker(marker, on_reached, EPOLLIN);
  };
  make(event_marker_, [](uv_poll_t* marker, int, int) { tracker_of(*marker->loop)->on_event_marker(); });
  make(pending_marker_, [](uv_poll_t* marker, int, int) { tracker_of(*marker->loop)->on_pending_marker(); });
  make(pending_anchor_, [](uv_poll_t*, int, int) {});

  uv::tracker(loop) = this;
  for (const Queue queue : {Queue::kPending, Queue::kClosing}) recorder_.queue(queue).set(0);
  cover_new_work();
}

PhaseTracker::~PhaseTracker() {
  uv::tracker(loop_) = nullptr;
  uv::pending_link(pending_marker_).unlink();
  uv::pending_link(pending_anchor_).unlink();
  uv::route_own_descriptor(loop_, nullptr);
  uv::visit_handles(loop_, [](uv_handle_t& handle) {
    if (uv::is_closing(handle)) restore<uv_handle_t>(handle, &wrapper);
    if (handle.type == UV_IDLE) restore<uv_idle_t>(handle, &wrapper);
    if (handle.type == UV_PREPARE) restore<uv_prepare_t>(handle, &wrapper);
    if (handle.type == UV_CHECK) restore<uv_check_t>(handle, &wrapper);
    if (handle.type == UV_TIMER) restore<uv_timer_t>(handle, &wrapper);
  });
}

void PhaseTracker::cover_new_work() {
  displace_due_timers();
  cover_next_iteration();
}

void PhaseTracker::cover_next_iteration() {
  displace_started<uv_idle_t>();
  displace_started<uv_prepare_t>();
  mark_pending();
}

void PhaseTracker::before(Phase phase) {
  recorder_.check_nesting();
  if (!marks_callbacks_ && recorder_.is_in(phase)) return;
  const Instant at = clock_.now();
  if (!recorder_.is_in(phase)) recorder_.enter(phase, at);
  if (marks_callbacks_) recorder_.begin_callback(at);
}

void PhaseTracker::end_own_callback() {
  recorder_.check_nesting();
  if (marks_callbacks_ && recorder_.in_callback()) recorder_.end_callback(clock_.now());
}

// ---- Idle, prepare, check and close

template <class Handle>
void PhaseTracker::displace_started() {
  // Newly started handles come first, so the walk ends at the first that is displaced already or is the probe's own.
  uv::visit_started<Handle>(loop_, [](Handle& handle) { return !uv::is_hidden(handle) && displace(handle, &wrapper); });
}

void PhaseTracker::after_check() {
  recorder_.check_nesting();
  std::int32_t closing = 0;
  for (uv_handle_t* handle = uv::first_closing(loop_); handle != nullptr; handle = uv::next_closing(*handle)) {
    displace(*handle, &wrapper);
    ++closing;
  }
  end_own_callback();
  if (closing == 0) return after_last_phase_before_timers();
  recorder_.queue(Queue::kClosing).set(closing);
  // Entered now, because a closing stream cancels its writes before its close callback.
  recorder_.enter(Phase::kClose, clock_.now());
}

void PhaseTracker::after_last_phase_before_timers() {
  cover_new_work();
  // A timer that comes due during a preemption right here is not displaced, but its time is still the phase's.
  if (uv::armed_timers(loop_) > kFewTimers) recorder_.enter(Phase::kTimers, clock_.now());
  leave_if_stopping();
}

void PhaseTracker::leave_if_stopping() {
  if (!predicts_leaving_) return;
  if (uv::will_stop(loop_)) {
    recorder_.leave(clock_.now());
  } else if (marks_callbacks_) {
    recorder_.perhaps_leave(clock_.now());  // The mode of uv_run cannot be seen, and two of the three return here.
  }
}

// ---- Timers

void PhaseTracker::displace_timer(uv_timer_t& timer) {
  uv::TimerArming& last = uv::last_arming(timer);
  if (!displace(timer, &wrapper) && last.arming == uv::arming(timer)) return;
  last.arming = uv::arming(timer);
  last.due = uv::expiry(timer);
  last.delay = segment::kUnknownDelay;
}

void PhaseTracker::timer_armed(uv_timer_t& timer, std::uint64_t delay_ms) {
  displace_timer(timer);
  uv::last_arming(timer).delay = uv::delay_of(delay_ms);
  uv::last_arming(timer).due = clock_.now() + uv::last_arming(timer).delay;
  recorder_.queue(Queue::kTimers).set(static_cast<std::int32_t>(uv::armed_timers(loop_)));
}

void PhaseTracker::displace_due_timers() {
  const std::uint32_t armed = uv::armed_timers(loop_);
  if (marks_callbacks_) recorder_.queue(Queue::kTimers).set(static_cast<std::int32_t>(armed));
  const bool few = armed <= kFewTimers;
  if (few && armings_covered_ == uv::armings(loop_)) return;
  armings_covered_ = few ? uv::armings(loop_) : UINT64_MAX;
  auto visit = [this](uv_timer_t& timer) { displace_timer(timer); };
  uv::visit_timers_due_by(uv::earliest_timer(loop_), few ? Instant::max() : clock_.now() + kAboutToFire, visit);
}

void PhaseTracker::before_timer(uv_timer_t& timer) {
  before(Phase::kTimers);
  if (!marks_callbacks_) return;
  uv::TimerArming& last = uv::last_arming(timer);
  const Instant at = recorder_.is_nested() ? clock_.now() : recorder_.callback_since();
  recorder_.timer_fired(at, last.due, last.delay);
  if (uv::repeat(timer) == 0ms) return;
  // libuv has just armed it again.
  last.arming = uv::arming(timer);
  last.delay = uv::repeat(timer);
  last.due = at + last.delay;
}

void PhaseTracker::after_timer() {
  end_own_callback();
  if (marks_callbacks_) recorder_.queue(Queue::kTimers).set(static_cast<std::int32_t>(uv::armed_timers(loop_)));
  // Before 1.48, a timer that this one armed can still fire in this phase.
  if (uv::HeapNode* next = uv::earliest_timer(loop_)) displace_timer(next->timer());
  cover_next_iteration();
  // Before 1.45 timers come first, except in UV_RUN_ONCE, which runs them last too.
  if (uv::runs_timers_last(uv_version_)) {
    leave_if_stopping();
  } else if (predicts_leaving_ && marks_callbacks_) {
    recorder_.perhaps_leave(clock_.now());
  }
}

// ---- Poll

int PhaseTracker::after_poll(const PollCall& call, int ready, Instant at, bool is_first) {
  if (ready <= 0) {
    after_io();
    return ready;
  }
  if (marks_callbacks_) {
    from_first_poll_ = is_first;
    recorder_.begin_callback(at);
    if (const int with_markers = interleave_markers(call, ready); with_markers > ready) return with_markers;
  }
  // Pending callbacks run straight after poll's, so this marker says when those are done.
  put_pending_markers_after(uv::pending_queue(loop_));
  return ready;
}

/// Puts a marker after each event, so that each ready descriptor is one callback.
int PhaseTracker::interleave_markers(const PollCall& call, int ready) {
  const auto count = static_cast<std::size_t>(ready);
  // A full array would make libuv poll again.
  if (count * 2 >= call.events.size() || !uv::route_own_descriptor(loop_, &event_marker_)) return ready;

  // libuv serves the signal pipe after all other events, wherever it stands. So it goes last here too.
  const auto events = call.events.first(count);
  const auto is_signal = [this](const epoll_event& event) { return event.data.fd == uv::signal_descriptor(loop_); };
  const auto signal = std::ranges::find_if(events, is_signal);
  signals_follow_ = signal != events.end();
  if (signals_follow_) std::rotate(signal, signal + 1, events.end());

  epoll_event marker{};
  marker.events = EPOLLIN;
  marker.data.fd = call.descriptor;
  for (std::size_t i = count; i-- > 0;) {
    call.events[2 * i] = call.events[i];
    call.events[2 * i + 1] = marker;
  }
  event_markers_left_ = ready;
  return 2 * ready;
}

void PhaseTracker::on_event_marker() {
  uv::uncount_event(loop_, uv_version_, from_first_poll_);
  if (--event_markers_left_ > 0) return before(Phase::kPoll);
  uv::route_own_descriptor(loop_, nullptr);
  if (!signals_follow_) end_own_callback();
  after_io();
}

void PhaseTracker::after_io() {
  displace_started<uv_check_t>();
  mark_pending();
}

// ---- Pending

/// Only beside real entries, since anything in this queue keeps the loop alive and its poll from waiting.
void PhaseTracker::mark_pending() {
  if (!uv::pending_queue(loop_).alone()) put_pending_markers_after(uv::pending_queue(loop_));
}

void PhaseTracker::put_pending_markers_after(uv::Link& place) {
  uv::pending_link(pending_anchor_).move_after(place);
  uv::pending_link(pending_marker_).move_after(place);
}

void PhaseTracker::on_pending_marker() {
  uv::Link& list = *uv::pending_link(pending_anchor_).previous;
  uv::pending_link(pending_anchor_).unlink();
  segment::QueueGauge& depth = recorder_.queue(Queue::kPending);
  if (list.alone()) {
    depth.set(0);
    end_own_callback();
    displace_started<uv_check_t>();
    cover_next_iteration();
    return;
  }
  if (depth.depth.load(std::memory_order_relaxed) == 0) depth.set(list.others());
  put_pending_markers_after(*list.next);
  before(Phase::kPending);
}

}  // namespace loopcore
