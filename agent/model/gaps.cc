#include "agent/model/gaps.h"

namespace loopscope {

void add_gaps(const LoopIdentity& identity, std::uint64_t hindrances, v1::Loop& loop) {
  const auto add = [&loop](bool holds, const char* what, const std::string& why, const char* fix = "") {
    if (!holds) return;
    v1::Gap& gap = *loop.add_gaps();
    gap.set_what(what);
    gap.set_why(why);
    gap.set_fix(fix);
  };
  const auto hindered_by = [hindrances](segment::Hindrance hindrance) { return (hindrances & hindrance) != 0; };
  const bool is_node = identity.process.runtime == "node";

  add(!identity.can(segment::kPhaseTimes), "phases, callbacks, handles and the thread pool",
      "the probe does not know libuv " + identity.process.libuv_version,
      "Use libuv 1.44.2 to 1.52, or a newer loopscope.");
  add(is_node && !identity.can(segment::kTimerLateness), "timer lateness and the JavaScript queues",
      "the probe could not reach Node's scheduler",
      "Put loopscope's --require before any other, in a Node that has the inspector. The parent process of "
      "`node --test` has none.");
  add(hindered_by(segment::kNoProc), "the cause of a stall", "the process could not open /proc/self/task",
      "Mount /proc in its container, and load the probe before the program changes its user.");
  add(hindered_by(segment::kUnreadableMemory), is_node ? "stacks during native calls, and requests" : "stacks",
      "process_vm_readv is denied", "Allow process_vm_readv in its seccomp filter. It only reads the process itself.");
  add(hindered_by(segment::kUnknownHeap), "stacks during native calls, and requests",
      "the probe does not know this build of V8", "Use an official build of Node, or a newer loopscope.");
  add(hindered_by(segment::kUnknownHandover), "the request of a stall",
      "the HTTP server does not hand over its requests as the probe expects",
      "Use a newer loopscope, or requests whose method, url and rawHeaders are plain properties.");
  add(hindered_by(segment::kUnknownAtomicsWait), "that a worker in Atomics.wait is idle",
      "the probe did not see its own trial of that", "Use an official build of Node, or a newer loopscope.");
  add(hindered_by(segment::kUnknownDebugger), "that a debugger has paused it",
      "the probe does not know this Node's inspector", "Use an official build of Node, or a newer loopscope.");
  add(hindered_by(segment::kSignalTaken), "stacks of native code that is on the CPU",
      "the program handles or blocks SIGURG", "Leave SIGURG alone on the loop's thread.");

  add(is_node, "the depth of the microtask queue", "V8 does not give it");
  add(is_node, "each job's wait for the thread pool", "Node links libuv in, so the wait is sampled");
  add(!is_node, "the request of a stall, and GC pauses", "those are known in Node alone");
  add(identity.process.runtime == "libuv", "the names of callbacks that were not sampled",
      "libuv has only their addresses");
}

}  // namespace loopscope
