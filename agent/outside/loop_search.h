#pragma once

#include "agent/outside/modules.h"
#include "agent/outside/thread.h"

namespace loopscope {

struct FoundLoop {
  pid_t thread;
  loopcore::Extent stack;
  std::uintptr_t loop;
  std::uintptr_t isolate;  ///< Zero outside Node.
  /// False where the symbols show that no thread is in uv_run for it.
  bool is_running;
};

struct FoundLoops {
  /// In the order of their threads. In Node they are those that run JavaScript.
  std::vector<FoundLoop> loops;
  /// Threads that were running, and could not be stopped.
  std::vector<pid_t> refused;
};

/// It needs no symbols: a thread that runs a loop has its address on its stack.
FoundLoops find_loops(const OutsideProcess& process, const ProcessFiles& files, const Modules& modules, bool is_node);

}  // namespace loopscope
