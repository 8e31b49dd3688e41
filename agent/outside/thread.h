#pragma once

#include "agent/ingest/process_files.h"
#include "agent/outside/process.h"
#include "agent/outside/thread_stop.h"
#include "loopcore/proc/sleep.h"

namespace loopscope {

/// One thread of an OutsideProcess. It is sent no signal, and is stopped only while it is running.
class OutsideThread {
 public:
  OutsideThread(const OutsideProcess& process, const ProcessFiles& files, pid_t id);

  /// Reads its state. False if it has ended.
  bool look(Instant at);
  // As of the last look.
  [[nodiscard]] const ThreadReading& reading() const { return reading_; }
  [[nodiscard]] const std::optional<loopcore::Sleep>& sleep() const { return sleep_; }
  [[nodiscard]] bool is_frozen() const { return files_.is_frozen(static_cast<std::uint64_t>(id_)); }
  /// It has been on a core for a while since it last slept, and so is not just leaving a wait.
  [[nodiscard]] bool has_kept_running() const { return !sleep_ && reading_.on_cpu - on_cpu_when_woken_ >= 1ms; }
  /// One that sleeps now and then may be just going into a wait, or be in the middle of a long write, and a stop would
  /// cut either short.
  [[nodiscard]] bool may_be_held() const { return sleep_ || has_kept_running(); }

  /// False if it has woken or gone to sleep meanwhile, so that what `visit` read is worth nothing, or if it cannot be
  /// stopped by the deadline.
  bool hold(const VisitThread& visit, Instant deadline);

  [[nodiscard]] pid_t id() const { return id_; }
  /// Whether the kernel has refused to stop it.
  [[nodiscard]] bool was_refused() const { return was_refused_; }

 private:
  const ProcessFiles& files_;
  pid_t id_;
  loopcore::Descriptor system_call_file_;
  ThreadReading reading_{};
  std::optional<loopcore::Sleep> sleep_;
  Nanos on_cpu_when_woken_{};
  Nanos held_for_{};  ///< The times of its readings leave that out, or it would count as sleep.
  bool was_refused_ = false;
};

}  // namespace loopscope
