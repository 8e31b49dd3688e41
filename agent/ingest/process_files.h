#pragma once

#include "agent/core/reading.h"
#include "agent/detached/passed_file.h"

namespace loopscope {

/// What the kernel says of one process, through descriptors that its probe has passed. No method waits, whatever was
/// passed.
class ProcessFiles {
 public:
  enum class Kind : std::uint8_t { kPidfd, kTasks, kMemoryEvents };

  void take(Kind kind, PassedFile untrusted);
  /// For a folder that the agent has opened itself. It can be read at once.
  void trust_tasks(PassedFile folder) {
    take(Kind::kTasks, std::move(folder));
    tasks_.is_kernels.wait();
  }

  [[nodiscard]] bool has_tasks() const { return tasks_.file != nullptr; }
  /// Empty if the thread is gone, or the folder is not known to be in /proc.
  [[nodiscard]] std::optional<ThreadReading> read_thread(std::uint64_t thread, Instant at) const;
  /// By a signal, a tracer or its cgroup. The last can be told only with the right to trace it.
  [[nodiscard]] bool is_stopped(std::uint64_t thread) const;
  [[nodiscard]] bool is_frozen(std::uint64_t thread) const;

  /// Reads use() and the cgroup's count of kills again, unless that was done at `since` or later.
  void refresh(Instant at, Instant since);
  [[nodiscard]] const std::optional<ProcessUse>& use() const { return use_; }

  // Once the process has died.
  /// As waitpid gives it. It may be known only after the parent has collected it, or never.
  [[nodiscard]] std::optional<int> wait_status() const;
  [[nodiscard]] bool was_killed_for_memory(Instant at) const;

 private:
  /// It is used only once its file system is known to be the kernel's own.
  struct KernelFile {
    PassedFile file;
    std::shared_future<bool> is_kernels;

    [[nodiscard]] int get() const;
  };

  [[nodiscard]] std::optional<std::uint64_t> read_kills() const;

  PassedFile pidfd_;
  KernelFile tasks_;
  KernelFile memory_events_;
  Instant refreshed_at_;
  std::optional<ProcessUse> use_;
  std::optional<std::uint64_t> kills_;
  Instant kill_expires_;  ///< Until then, the latest of those may be of this process.
};

}  // namespace loopscope
