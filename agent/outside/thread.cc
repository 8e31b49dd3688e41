#include "agent/outside/thread.h"

#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#include <thread>

namespace loopscope {

using loopcore::now;
using loopcore::Sleep;
using loopcore::segment::NativeStack;
namespace platform = loopcore::platform;

OutsideThread::OutsideThread(const OutsideProcess& process, const ProcessFiles& files, pid_t id)
    : process_(process),
      files_(files),
      id_(id),
      system_call_file_(process.open("task/" + std::to_string(id) + "/syscall")) {}

bool OutsideThread::look(Instant at) {
  const auto present = files_.read_thread(static_cast<std::uint64_t>(id_), at);
  if (!present) return false;
  sleep_ = Sleep::read(system_call_file_.get());
  has_kept_running_ = !sleep_ && reading_.state == 'R' && present->state == 'R' && reading_.sleeps == present->sleeps;
  reading_ = *present;
  reading_.at -= held_for_;
  return true;
}

bool OutsideThread::is_frozen() const {
  const std::string where = process_.text("task/" + std::to_string(id_) + "/wchan");
  return where == "do_freezer_trap" || where == "__refrigerator";
}

bool OutsideThread::hold(const Visit& visit, Instant deadline) {
  const auto thread = std::make_unique<NativeStack>();
  // One that sleeps now and then may be just going into a wait, or be in the middle of a long write, and a stop would
  // cut either short.
  if (!sleep_) return has_kept_running_ && stop_and(visit, *thread, deadline);
  thread->pc = sleep_->pc;
  thread->registers[platform::kStackPointer] = sleep_->stack_pointer;
  visit(*thread);
  const auto afterwards = files_.read_thread(static_cast<std::uint64_t>(id_), now());
  return afterwards && afterwards->sleeps == reading_.sleeps && Sleep::read(system_call_file_.get()) == sleep_;
}

/// If this process dies at any point of it, the kernel lets the thread go on.
bool OutsideThread::stop_and(const Visit& visit, NativeStack& thread, Instant deadline) {
  if (!is_seized_ && Sleep::read(system_call_file_.get())) return false;
  if (!is_seized_ && ptrace(PTRACE_SEIZE, id_, nullptr, nullptr) != 0) {
    was_refused_ |= errno != ESRCH;
    return false;
  }
  is_seized_ = true;
  ptrace(PTRACE_INTERRUPT, id_, nullptr, nullptr);
  // The stop is left unclaimed, so that one for a signal keeps its signal even if this process is killed.
  siginfo_t stop{};
  Instant still_running = now();
  while (waitid(P_PID, static_cast<id_t>(id_), &stop, WSTOPPED | WEXITED | WNOWAIT | WNOHANG | __WALL) == 0 &&
         stop.si_pid == 0 && now() < deadline) {
    still_running = now();
    std::this_thread::sleep_for(20us);
  }
  if (stop.si_pid != 0 && stop.si_code != CLD_TRAPPED) {
    // Its parent hears of its end only after its tracer has.
    waitid(P_PID, static_cast<id_t>(id_), &stop, WEXITED | WNOHANG | __WALL);
    return false;
  }
  user_regs_struct registers{};
  iovec whole{&registers, sizeof registers};
  if (stop.si_pid == 0 || ptrace(PTRACE_GETREGSET, id_, NT_PRSTATUS, &whole) != 0) return false;

  const bool is_for_signal = stop.si_status >> 8 == 0;
  if (!is_for_signal && platform::undo_interruption(registers)) ptrace(PTRACE_SETREGSET, id_, NT_PRSTATUS, &whole);
  thread.pc = platform::read_registers(registers, thread.registers);
  thread.has_all_registers = 1;
  visit(thread);
  is_seized_ = false;
  held_for_ += now() - still_running;
  return ptrace(PTRACE_DETACH, id_, nullptr, long{is_for_signal ? stop.si_status : 0}) == 0;
}

}  // namespace loopscope
