#pragma once

#include <sys/types.h>

#include <ctime>

#include "loopcore/probe/stack_copy.h"

namespace loopcore {

/// Copies the stack of a thread that is on the CPU, from a signal handler on that thread.
///
/// The signal comes from a timer on the thread's own CPU clock, which stands still while the thread sleeps, so no wait
/// is cut short with EINTR. The kernel looks at that timer at its next tick, which is an arbitrary instant to the
/// program. The signal is SIGURG, which is ignored by default and so harmless across exec. The handler only copies:
/// unwinding there could deadlock in malloc or the loader.
///
/// All calls are made with link_mutex held.
class RunningStack {
 public:
  /// From now on, every timer is stopped before a module that is loaded now sets a handler of its own for the signal.
  /// This one is called without link_mutex.
  static void yield_signal_when_asked();
  /// False if the program handles or blocks the signal. It may do so at any time.
  static bool can_signal(pid_t thread, bool reads_mask = true);

  /// False if it cannot be had now. A periodic one is taken after about a period on the CPU, and counted in the
  /// segment.
  bool ask(pid_t thread, segment::Segment& segment, std::shared_ptr<StackCopy> copy, bool is_periodic = false);
  /// Its timer has run out and the handler has not run, so the program may have taken the signal.
  [[nodiscard]] bool is_overdue() const;
  /// Zero unless it is waiting for the signal.
  [[nodiscard]] Instant asked_at() const { return copy_ ? asked_at_ : Instant{}; }
  /// Null until the handler has run. The header has no time if the loop was not busy then.
  std::shared_ptr<StackCopy> collect();
  /// Afterwards the handler no longer uses the segment or the copy.
  void cancel();
  /// Timers and threads are not inherited.
  void forget_in_child();

 private:
  std::shared_ptr<StackCopy> copy_;
  std::size_t slot_ = 0;
  Instant asked_at_;
};

}  // namespace loopcore
