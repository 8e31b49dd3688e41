#pragma once

#include <cstdint>
#include <optional>

#include "agent/ingest/passed_file.h"
#include "agent/ingest/untrusted.h"

namespace loopscope {

/// What the kernel says of a thread at one moment.
struct ThreadReading {
  Instant at;
  char state;  ///< R, S, D, T or t, as in ps.
  Nanos on_cpu;
  Nanos on_run_queue;
  std::uint64_t sleeps;  ///< Voluntary context switches.
};

/// A process's /proc/PID/task. No method waits, whatever was passed for it.
class TaskFolder {
 public:
  TaskFolder() = default;
  explicit TaskFolder(PassedFile untrusted);

  [[nodiscard]] bool was_passed() const { return folder_ != nullptr; }
  /// Empty if the thread is gone, or the folder is not known to be in /proc.
  [[nodiscard]] std::optional<ThreadReading> read(std::uint64_t thread, Instant at) const;

 private:
  PassedFile folder_;
  std::shared_future<bool> is_in_proc_;
};

/// Where a thread's time went between its first reading and its last.
class ThreadTimes {
 public:
  /// `is_held` says that a sleeping thread is frozen or paused in a debugger, which its state does not show.
  void add(const ThreadReading& reading, bool is_held);

  [[nodiscard]] Nanos on_cpu() const { return bounded(on_cpu_); }
  [[nodiscard]] Nanos waiting_for_core() const { return bounded(waiting_); }
  [[nodiscard]] Nanos asleep() const { return bounded(asleep_); }
  [[nodiscard]] Nanos stopped() const { return bounded(stopped_); }

 private:
  std::optional<ThreadReading> last_;
  // Signed, because the kernel books CPU time in steps, and what one interval gets too much the next gets too little.
  Nanos on_cpu_{};
  Nanos waiting_{};
  Nanos asleep_{};
  Nanos stopped_{};
};

}  // namespace loopscope
