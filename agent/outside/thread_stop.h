#pragma once

// Stopping a running thread for a moment, with ptrace. If this process dies at any point of it, the thread goes on.

#include <sys/types.h>

#include <functional>

#include "agent/core/time.h"
#include "loopcore/segment/samples.h"

namespace loopscope {

/// Gets a thread's registers while it stands still.
using VisitThread = std::function<void(const loopcore::segment::NativeStack& thread)>;

struct Stop {
  bool has_visited = false;
  bool was_refused = false;
  Nanos length{};
};
Stop stop_thread(pid_t thread, const VisitThread& visit, Instant deadline);

/// A request to stop cannot be taken back. So this must be called often, to let go of a thread that has missed its
/// deadline and stopped later.
void release_late_threads();

}  // namespace loopscope
