#pragma once

#include "agent/core/reading.h"
#include "agent/detached/passed_file.h"

namespace loopscope {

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

}  // namespace loopscope
