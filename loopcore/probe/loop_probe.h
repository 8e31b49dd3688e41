#pragma once

#include <uv.h>

#include <cstdint>
#include <optional>

#include "loopcore/probe/agent_link.h"
#include "loopcore/probe/handle_counter.h"
#include "loopcore/probe/job_tracker.h"
#include "loopcore/probe/libuv.h"
#include "loopcore/probe/phase_tracker.h"
#include "loopcore/probe/poll_hook.h"
#include "loopcore/probe/recorder.h"

namespace loopcore {

struct ProbeOptions {
  ProcessDescription process;
  /// The host tells the recorder of callbacks and timers, because it sees them better than libuv does.
  bool host_reports_callbacks = false;
  /// Bits of segment::Ability for what the host records beside the probe.
  std::uint32_t host_abilities = 0;
  /// These two must outlive the probe.
  const RequestSource* requests = nullptr;
  JobNamer* job_namer = nullptr;
  /// It trusts any libuv, and reports to no agent.
  bool is_trial = false;
};

/// Watches one uv_loop_t, from construction to destruction. Both belong on the loop's thread, or before and after it
/// runs. The probe's handles are invisible to the program and never keep the loop alive.
class LoopProbe final : private PollObserver {
 public:
  /// Throws AttachError, and then leaves the loop as it was.
  LoopProbe(const Libuv& libuv, uv_loop_t& loop, const ProbeOptions& options);
  LoopProbe(const LoopProbe&) = delete;
  LoopProbe& operator=(const LoopProbe&) = delete;
  ~LoopProbe();

  /// Null if the loop is not watched, or is by another copy of the probe in this process.
  static LoopProbe* of(uv_loop_t& loop);

  /// Whether such a copy was the last to watch it, even if that has since detached.
  static bool is_another_copys(uv_loop_t& loop);

  /// Calls `uv_run`. A loop that is run through this needs no guessing at when that begins and returns.
  static int run(decltype(&::uv_run) uv_run, uv_loop_t& loop, uv_run_mode mode);

  /// Whatever the recorder is told must be timed with this.
  LoopClock& clock() { return publication_.clock; }
  Recorder& recorder() { return recorder_; }
  segment::Segment& segment() { return *publication_.segment; }

  /// False on a libuv whose internals are unknown. Then only busy time, idle time and stalls are recorded.
  [[nodiscard]] bool sees_phases() const { return tracker_.has_value(); }

  /// Null on such a libuv.
  PhaseTracker* tracker() { return tracker_ ? &*tracker_ : nullptr; }

  /// Null on such a libuv, and on any thread but the loop's.
  JobTracker* jobs_of_this_thread() { return publication_.thread == pthread_self() ? jobs_.get() : nullptr; }

  /// In a forked child, where it records for nobody. Not while the loop is running.
  [[nodiscard]] bool is_inherited() const { return !is_running_ && publication_.segment->identity.magic == 0; }

  /// For a host with stacks of its own. It must be taken away again before it is destroyed.
  void set_stack_source(StackSource* source) { AgentLink::set_stack_source(publication_, source); }

  /// For a host that has run the program's code before the loop: covers the handles that it started.
  void cover_new_work();

  /// For a host whose thread is about to sleep inside a callback, with no timer due before `until`. Unless something
  /// waits for the loop already, this parks it and returns true. The host then calls the recorder's unpark().
  bool park(Instant until);

 private:
  static void on_before_poll(uv_prepare_t* handle);
  void start_markers();
  void note_thread();
  void set_running(bool running);
  int observe_poll(const PollCall& call) override;
  int wait(const PollCall& call, bool count_is_owed);

  Libuv libuv_;
  uv_loop_t& loop_;
  bool marks_callbacks_;
  Publication publication_;
  Recorder& recorder_ = publication_.recorder;
  std::optional<PhaseTracker> tracker_;
  std::optional<HandleCounter> handle_counter_;
  std::unique_ptr<JobTracker, JobTracker::Retire> jobs_;

  uv_prepare_t before_poll_{};
  uv_check_t after_check_{};
  bool is_running_ = false;
  const void* outermost_run_ = nullptr;  ///< Its place on the stack.
  std::uintptr_t nested_runs_ = 0;
  bool has_polled_ = false;        ///< In this pass of libuv's loop.
  bool has_run_callbacks_ = true;  ///< Since the last poll.
};

}  // namespace loopcore
