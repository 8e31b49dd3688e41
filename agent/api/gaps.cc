#include "agent/api/messages.h"

namespace loopscope {

void add_gaps(const LoopSnapshot& snapshot, v1::Loop& loop) {
  const LoopIdentity& identity = *snapshot.loop;
  const auto add = [&loop](bool holds, const char* what, const std::string& why, const char* fix = "") {
    if (!holds) return;
    v1::Gap& gap = *loop.add_gaps();
    gap.set_what(what);
    gap.set_why(why);
    gap.set_fix(fix);
  };
  const auto failed = [&](FailedCheck check) { return (snapshot.failed_checks & check) != 0; };
  constexpr const char* kNeedsHeap = "exact lines, stacks during native calls, and requests";
  const bool is_node = identity.process.runtime == "node";

  if (identity.can(kIsOutside)) {
    add(failed(kUnknownHeap), "JavaScript stacks", "this build of V8 is unknown", "Use a newer loopscope.");
    return add(true, "phases, timers, queues, the thread pool and the heap", "it has no probe",
               "Start it with `loopscope exec` or `loopscope run`.");
  }
  add(!identity.can(kPhaseTimes), "phases, callbacks, handles and the thread pool",
      "the probe does not know libuv " + identity.process.libuv_version,
      "Use libuv 1.44.2 to 1.52, or a newer loopscope.");
  add(is_node && !identity.can(kTimerLateness), "timer lateness and the JavaScript queues",
      "the probe could not reach Node's scheduler",
      "Put loopscope's --require before any other, in a Node that has the inspector. The parent process of "
      "`node --test` has none.");
  add(failed(kNoProc), "the cause of a stall", "the process could not open /proc/self/task",
      "Mount /proc in its container, and load the probe before the program changes its user.");
  add(failed(kUnreadableMemory), is_node ? kNeedsHeap : "stacks", "process_vm_readv is denied",
      "Allow process_vm_readv in its seccomp filter. It only reads the process itself.");
  add(failed(kUnknownHeap), kNeedsHeap, "the probe does not know this build of V8",
      "Use an official build of Node, or a newer loopscope.");
  add(failed(kUnknownHandover), "the request of a stall",
      "the HTTP server does not hand over its requests as the probe expects",
      "Use a newer loopscope, or requests whose method and url are plain properties.");
  add(failed(kUnknownPromises), "requests and callers across `await`",
      "the probe could not follow its own trial of that", "Use an official build of Node, or a newer loopscope.");
  add(failed(kUnknownAtomicsWait), "that a worker in Atomics.wait is idle",
      "the probe did not see its own trial of that", "Use an official build of Node, or a newer loopscope.");
  add(failed(kUnknownDebugger), "that a debugger has paused it", "the probe does not know this Node's inspector",
      "Use an official build of Node, or a newer loopscope.");
  add(failed(kUnknownAbort), "that V8 has aborted for want of memory", "something else handles that in Node's place",
      "Put loopscope's --require before any other, in an official build of Node.");
  add(identity.can(kPhaseTimes) && !identity.can(kThreadPoolJobs), "the thread pool",
      "the probe could not find its way into this libuv's", "Use libuv 1.44.2 to 1.52, or a newer loopscope.");
  add(failed(kSignalTaken),
      is_node ? "exact lines, the profile of short callbacks, and stacks of native code that is on the CPU"
              : "stacks of native code that is on the CPU",
      "the program handles or blocks SIGURG", "Leave SIGURG alone on the loop's thread.");

  add(is_node, "the depth of the microtask queue", "V8 does not give it");
  add(identity.process.runtime == "libuv", "the request of a stall", "libuv knows of none");
  add(!is_node, "GC pauses and the heap", "those are known in Node alone");
  add(identity.process.runtime == "libuv", "the names of callbacks that were not sampled",
      "libuv has only their addresses");
}

}  // namespace loopscope
