#pragma once

#include "agent/core/incident.h"

namespace loopscope {

/// Where a thread's time went between its first reading and its last.
class ThreadTimer {
 public:
  /// `is_held` says that a sleeping thread is frozen or paused in a debugger, which its state does not show.
  void add(const ThreadReading& reading, bool is_held);
  [[nodiscard]] ThreadTimes times() const {
    return {bounded(on_cpu_), bounded(asleep_), bounded(waiting_), bounded(stopped_)};
  }

 private:
  std::optional<ThreadReading> last_;
  // Signed, because the kernel books CPU time in steps, and what one interval gets too much the next gets too little.
  Nanos on_cpu_{};
  Nanos waiting_{};
  Nanos asleep_{};
  Nanos stopped_{};
};

}  // namespace loopscope
