#pragma once

#include <uv.h>

#include <cstdint>

#include "loopcore/probe/libuv.h"
#include "loopcore/probe/libuv_private.h"
#include "loopcore/probe/loop_clock.h"
#include "loopcore/probe/poll_hook.h"
#include "loopcore/probe/recorder.h"

namespace loopcore {

/// Tells the recorder where an unpatched libuv is in its iteration, without changing what runs or in which order.
///
/// Idle, prepare, check, timer and close callbacks are replaced by wrappers that mark their phase and call them.
/// Pending callbacks and I/O events have no callback to displace, so markers are put between them. After each piece of
/// the program's code, the tracker does the same to whatever that code started.
class PhaseTracker {
 public:
  /// With `marks_callbacks` false the host reports callbacks and timers, and this only marks phases.
  /// Throws AttachError.
  PhaseTracker(const Libuv& libuv, uv_loop_t& loop, Recorder& recorder, LoopClock& clock, bool marks_callbacks);
  PhaseTracker(const PhaseTracker&) = delete;
  PhaseTracker& operator=(const PhaseTracker&) = delete;
  /// Gives every handle its own callback back.
  ~PhaseTracker();

  /// For code of the program that ran outside any phase.
  void cover_new_work();
  /// Takes what the poll returned, and gives what libuv is to see.
  int after_poll(const PollCall& call, int ready, Instant at, bool is_first);
  void after_check();
  /// For a host that sees timers being armed. Without this, a timer is due when libuv's coarser clock says so.
  void timer_armed(uv_timer_t& timer, std::uint64_t delay_ms);

  /// Whether to work out from the loop's state that uv_run is about to return. Off if the host says when it does.
  void set_predicts_leaving(bool predicts) { predicts_leaving_ = predicts; }
  [[nodiscard]] std::uint64_t handles_closed() const { return handles_closed_; }

 private:
  template <class Handle>
  static void wrapper(Handle* handle);
  template <class Handle>
  void displace_started();
  void displace_timer(uv_timer_t& timer);
  void displace_due_timers();

  void before(Phase phase);
  void end_own_callback();
  void before_timer(uv_timer_t& timer);
  void after_timer();
  void after_last_phase_before_timers();
  void leave_if_stopping();

  int interleave_markers(const PollCall& call, int ready);
  void on_event_marker();
  void on_pending_marker();
  void after_io();
  void mark_pending();
  void put_pending_markers_after(libuv_private::Link& place);
  void cover_next_iteration();

  uv_loop_t& loop_;
  Recorder& recorder_;
  LoopClock& clock_;
  unsigned uv_version_;
  bool marks_callbacks_;
  bool predicts_leaving_ = true;

  uv_poll_t event_marker_{};
  int event_markers_left_ = 0;
  bool signals_follow_ = false;
  bool from_first_poll_ = false;

  uv_poll_t pending_marker_{};
  /// Follows the marker and is never called. libuv runs a copy of the list on its stack, and this leads to that copy.
  uv_poll_t pending_anchor_{};

  std::uint64_t armings_covered_ = UINT64_MAX;
  std::uint64_t handles_closed_ = 0;
};

}  // namespace loopcore
