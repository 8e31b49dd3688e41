#pragma once

#include <memory>

#include "loopcore/probe/stack_source.h"

namespace loopcore {

/// One sample, on its way from the loop's thread to the agent.
struct StackCopy {
  /// The bytes are left as they are, since most samples need few of them.
  StackCopy(pid_t thread, std::unique_ptr<HostFrames> frames, const RequestSource* source);

  /// Once the header and the registers are set, and while the thread stands still. It is safe in a signal handler.
  void take();
  /// For an errand.
  void send(const Outbox& outbox);

  segment::NativeStack native;
  std::size_t size = 0;  ///< Of the bytes in use.
  clockid_t cpu_clock;
  std::unique_ptr<HostFrames> host;
  const RequestSource* requests;  ///< Only for take(), since it may be gone afterwards.
  bool has_host_frames = false;
};

}  // namespace loopcore
