#include "agent/outside/thread_stop.h"

#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include <memory>
#include <set>
#include <thread>

namespace loopscope {
namespace {

using loopcore::now;

std::set<pid_t> seized;

/// False if it has neither stopped nor ended yet.
bool release_if_stopped(pid_t id, const VisitThread& visit) {
  // The stop is left unclaimed, so that one for a signal keeps its signal even if this process is killed.
  siginfo_t stop{};
  if (waitid(P_PID, static_cast<id_t>(id), &stop, WSTOPPED | WEXITED | WNOWAIT | WNOHANG | __WALL) != 0) return true;
  if (stop.si_pid == 0) return false;
  user_regs_struct registers{};
  iovec whole{&registers, sizeof registers};
  if (stop.si_code != CLD_TRAPPED || ptrace(PTRACE_GETREGSET, id, NT_PRSTATUS, &whole) != 0) {
    // Its parent hears of its end only after its tracer has.
    return waitid(P_PID, static_cast<id_t>(id), &stop, WEXITED | WNOHANG | __WALL) != 0 || stop.si_pid != 0;
  }
  const bool is_for_signal = stop.si_status >> 8 == 0;
  if (!is_for_signal && loopcore::platform::undo_interruption(registers))
    ptrace(PTRACE_SETREGSET, id, NT_PRSTATUS, &whole);
  const auto thread = std::make_unique<loopcore::segment::NativeStack>();
  thread->pc = loopcore::platform::read_registers(registers, thread->registers);
  thread->has_all_registers = 1;
  visit(*thread);
  return ptrace(PTRACE_DETACH, id, nullptr, long{is_for_signal ? stop.si_status : 0}) == 0;
}

}  // namespace

Stop stop_thread(pid_t thread, const VisitThread& visit, Instant deadline) {
  if (seized.contains(thread)) return {};
  if (ptrace(PTRACE_SEIZE, thread, nullptr, nullptr) != 0) return {.was_refused = errno != ESRCH};
  ptrace(PTRACE_INTERRUPT, thread, nullptr, nullptr);
  Stop stop;
  const auto note_and_visit = [&](const loopcore::segment::NativeStack& registers) {
    stop.has_visited = true;
    visit(registers);
  };
  Instant still_running = now();
  while (!release_if_stopped(thread, note_and_visit)) {
    still_running = now();
    if (still_running > deadline) {
      seized.insert(thread);
      return stop;
    }
    release_late_threads();
    std::this_thread::sleep_for(20us);
  }
  stop.length = now() - still_running;
  return stop;
}

void release_late_threads() {
  std::erase_if(seized, [](pid_t thread) { return release_if_stopped(thread, [](const auto& /*registers*/) {}); });
}

}  // namespace loopscope
