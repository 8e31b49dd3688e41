#pragma once

#include <sys/types.h>

#include <optional>

#include "loopcore/probe/guest_descriptor.h"
#include "loopcore/probe/stack_source.h"

namespace loopcore {

/// Takes one loop's stack when the agent asks. Its methods are called with link_mutex held.
///
/// A sleeping thread is never signalled: its stack is copied from outside, and the copy is dropped if it woke
/// meanwhile.
class StackSampler {
 public:
  /// On the loop's thread.
  explicit StackSampler(segment::Segment& segment);

  void set_source(StackSource* source) { source_ = source; }
  void sample(const Outbox& outbox, bool must_be_now);
  /// Sends the stacks that have arrived since. True if one may still come.
  bool collect(const Outbox& outbox);
  /// Before the segment goes.
  void cancel();
  void forget_in_child() { system_call_file_.reset(); }

 private:
  void open_system_call_file();
  std::optional<Sleep> read_sleep();
  void sample_sleeper(const Sleep& sleep);

  segment::Segment& segment_;
  StackSource* source_ = nullptr;
  pid_t thread_ = 0;
  GuestDescriptor system_call_file_;
};

}  // namespace loopcore
