#pragma once

#include <uv.h>

#include <cstdint>
#include <optional>

#include "loopcore/probe/agent_link.h"
#include "loopcore/probe/census.h"
#include "loopcore/probe/libuv.h"
#include "loopcore/probe/phase_tracker.h"
#include "loopcore/probe/poll_hook.h"
#include "loopcore/probe/recorder.h"

namespace loopcore {

class BeforePoll {
 public:
  /// Runs where a prepare callback would, after the program's own.
  virtual void before_poll() = 0;

 protected:
  ~BeforePoll() = default;
};

struct ProbeOptions {
  ProcessDescription process;
  /// The host tells the recorder of callbacks and timers, because it sees them better than libuv does.
  bool host_reports_callbacks = false;
  /// Bits of segment::Ability for what the host records beside the probe.
  std::uint32_t host_abilities = 0;
  BeforePoll* before_poll = nullptr;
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

  Recorder& recorder() { return recorder_; }
  segment::Segment& segment() { return *publication_.segment; }

  /// False on a libuv whose internals are unknown. Then only busy time, idle time and stalls are recorded.
  [[nodiscard]] bool sees_phases() const { return tracker_.has_value(); }

  /// For a host that has run the program's code before the loop: covers the handles that it started.
  void cover_new_work();

 private:
  static void finish_at_exit();
  void start_markers();
  int observe_poll(const PollCall& call) override;
  int wait(const PollCall& call, bool census_owed);

  Libuv libuv_;
  uv_loop_t& loop_;
  bool marks_callbacks_;
  BeforePoll* host_;
  Publication publication_;
  Recorder recorder_;
  std::optional<PhaseTracker> tracker_;
  std::optional<Census> census_;

  uv_prepare_t before_poll_{};
  uv_check_t after_check_{};
  bool has_polled_ = false;        ///< In this pass of libuv's loop.
  bool has_run_callbacks_ = true;  ///< Since the last poll.
};

}  // namespace loopcore
