#pragma once

// Copies the stack of a thread that is on the CPU, from a signal handler on that thread.
//
// The signal comes from a timer on the thread's own CPU clock, which stands still while the thread sleeps, so no wait
// is cut short with EINTR. It is SIGURG, which is ignored by default and so harmless across exec. If the program
// handles or blocks SIGURG, no stack is taken. The handler only copies: unwinding there could deadlock in malloc or the
// loader.
//
// The process has one buffer, so loops take turns. All calls are made with the link's mutex held.

#include <sys/types.h>

#include <cstddef>

#include "loopcore/segment/layout.h"
#include "loopcore/segment/samples.h"

namespace loopcore::running_stack {

struct Copy {
  segment::NativeStack stack;
  std::size_t size;  ///< Of the bytes in use.
  bool is_unreadable;
};

/// False if it cannot be had now.
bool ask(pid_t thread, segment::Segment& segment);
[[nodiscard]] bool is_pending(const segment::Segment& segment);
/// Null until the handler has run. The copy holds until the next ask().
const Copy* collect(segment::Segment& segment);
/// Afterwards the handler no longer uses the segment.
void cancel(const segment::Segment& segment);
/// Timers and threads are not inherited.
void forget_in_child();

}  // namespace loopcore::running_stack
