#pragma once

#include "agent/ingest/process_files.h"
#include "agent/outside/process.h"
#include "loopcore/proc/sleep.h"
#include "loopcore/segment/samples.h"

namespace loopscope {

/// One thread of an OutsideProcess. It is sent no signal, and is stopped only while it is running.
class OutsideThread {
 public:
  /// Gets the thread's registers while it stands still.
  using Visit = std::function<void(const loopcore::segment::NativeStack& thread)>;

  OutsideThread(const OutsideProcess& process, const ProcessFiles& files, pid_t id);

  /// Reads its state. False if it has ended.
  bool look(Instant at);
  // As of the last look.
  [[nodiscard]] const ThreadReading& reading() const { return reading_; }
  [[nodiscard]] const std::optional<loopcore::Sleep>& sleep() const { return sleep_; }
  [[nodiscard]] bool is_frozen() const;

  /// False if it has woken or gone to sleep meanwhile, so that what `visit` read is worth nothing, or if it cannot be
  /// stopped by the deadline.
  bool hold(const Visit& visit, Instant deadline);

  [[nodiscard]] pid_t id() const { return id_; }
  /// Whether the kernel has refused to stop it.
  [[nodiscard]] bool was_refused() const { return was_refused_; }

 private:
  bool stop_and(const Visit& visit, loopcore::segment::NativeStack& thread, Instant deadline);

  const OutsideProcess& process_;
  const ProcessFiles& files_;
  pid_t id_;
  loopcore::Descriptor system_call_file_;
  ThreadReading reading_{};
  std::optional<loopcore::Sleep> sleep_;
  bool has_kept_running_ = false;  ///< From the look before the last.
  Nanos held_for_{};               ///< The times of its readings leave that out, or it would count as sleep.
  bool was_refused_ = false;
  bool is_seized_ = false;
};

}  // namespace loopscope
