#pragma once

#include <sys/types.h>

#include <optional>

#include "loopcore/probe/guest_descriptor.h"
#include "loopcore/probe/running_stack.h"

namespace loopcore {

/// Takes one loop's stack when the agent asks. Its methods are called with link_mutex held.
///
/// Each look at the thread stands for the time since the last. A sleeping thread is never signalled: its stack is
/// copied from outside, and the copy is dropped if it woke meanwhile. For a running one that time goes to the next
/// signal.
class StackSampler {
 public:
  /// On the loop's thread.
  explicit StackSampler(segment::Segment& segment);

  /// Afterwards nothing uses the earlier source.
  void set_source(StackSource* source);
  void set_requests(const RequestSource* requests) { requests_ = requests; }
  void serve(const Outbox& outbox, bool follows);
  /// See RequestKind::kProfile.
  void profile(const Outbox& outbox, bool looks_for_sleep);
  /// Sends the stacks that have arrived, and looks again if that is due. Returns when it must next be called.
  Instant go_on(const Outbox& outbox);
  void forget_in_child();
  /// On the loop's thread, without link_mutex.
  [[nodiscard]] std::unique_ptr<StackCopy> copy_own_stack() const;

 private:
  void open_system_call_file();
  std::optional<Sleep> read_sleep() { return Sleep::read(system_call_file_.get()); }
  void look(const Outbox& outbox, segment::SampleHeader header);
  void sample_running(const Outbox& outbox, const segment::SampleHeader& header);
  bool sample_from_outside(const Outbox& outbox, const segment::SampleHeader& header,
                           const std::optional<Sleep>& sleep);
  void collect(const Outbox& outbox);
  [[nodiscard]] std::unique_ptr<StackCopy> new_copy() const;
  [[nodiscard]] bool needs_interrupt() const;
  bool is_worth_native_stack(const StackCopy& copy);
  void send(const Outbox& outbox, std::shared_ptr<StackCopy> copy);

  segment::Segment& segment_;
  StackSource* source_ = nullptr;
  const RequestSource* requests_ = nullptr;
  pid_t thread_ = 0;
  GuestDescriptor system_call_file_;
  RunningStack running_;
  RunningStack periodic_;
  std::uint64_t periodic_samples_asked_ = 0;
  std::uint64_t refusals_ = 0;    ///< How often in a row that could not have the signal.
  segment::SampleHeader owed_{};  ///< What the looks that found the thread running add up to, until it has a stack.

  Instant last_look_;
  Instant followed_;  ///< The start of an iteration.
  Instant followed_until_;
  /// Since when no sample has had the host's frames, with the iteration and its count of callbacks.
  std::tuple<Instant, Instant, std::uint64_t> outside_host_;
};

}  // namespace loopcore
