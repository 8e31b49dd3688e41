#include "agent/launch/child.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <system_error>

#include "agent/launch/launch.h"

namespace loopscope {

using loopcore::Descriptor;

Child::Child(const std::vector<std::string>& command) {
  sigfillset(&forwarded_);
  // Faults are this process's own. Job control must stop it too, or the shell would not get the terminal back.
  for (const int own : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTSTP, SIGTTIN, SIGTTOU}) sigdelset(&forwarded_, own);
  sigset_t inherited_mask;
  sigprocmask(SIG_BLOCK, &forwarded_, &inherited_mask);
  const auto inherited_action = std::signal(SIGCHLD, SIG_DFL);  // Ignored, it would lose the exit status.

  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0 || (pid_ = fork()) < 0) {
    throw std::system_error(errno, std::generic_category(), "cannot start a process");
  }
  to_child_ = Descriptor(ends[0]);
  const Descriptor to_parent(ends[1]);
  if (pid_ != 0) {
    witness_.emplace(fmt::to_string(fmt::join(command, " ")));
    return;
  }

  to_child_ = {};
  char byte = 0;
  (void)!read(to_parent.get(), &byte, 1);
  std::signal(SIGCHLD, inherited_action);
  sigprocmask(SIG_SETMASK, &inherited_mask, nullptr);
  const int status = become(command);
  (void)!write(to_parent.get(), &byte, 1);
  _exit(status);
}

bool Child::start() {
  // The other end of a pipe must see it close when the child closes it.
  const Descriptor nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO}) {
    if ((fcntl(stream, F_GETFD) & FD_CLOEXEC) == 0) dup2(nothing.get(), stream);
  }
  shutdown(to_child_.get(), SHUT_WR);
  char failed = 0;
  return read(to_child_.get(), &failed, 1) != 1;
}

void Child::wait() {
  // It is not collected yet, so that the agent can read how it ended.
  for (siginfo_t ended{};
       waitid(P_PID, static_cast<id_t>(pid_), &ended, WEXITED | WNOHANG | WNOWAIT) != 0 || ended.si_pid == 0;) {
    siginfo_t signal{};
    if (sigwaitinfo(&forwarded_, &signal) < 0 || signal.si_signo == SIGCHLD) continue;
    const bool has_it_already = witness_->also_got(signal) && getpgid(pid_) == getpgrp();
    // What the child sends to its parent is not for itself. A terminal's hang-up reaches only a session's leader.
    const bool from_process = signal.si_code <= 0 && signal.si_pid != pid_ && signal.si_pid != getpid();
    const bool is_leaders_hangup = signal.si_signo == SIGHUP && signal.si_code > 0 && getsid(0) == getpid();
    if (!has_it_already && (from_process || is_leaders_hangup)) kill(pid_, signal.si_signo);
  }
  witness_.reset();
}

int Child::exit_likewise() const {
  int status = 0;
  waitpid(pid_, &status, 0);
  if (!WIFSIGNALED(status)) return WEXITSTATUS(status);
  const int signal = WTERMSIG(status);
  const rlimit no_core{0, 0};  // This process's core would overwrite the child's.
  setrlimit(RLIMIT_CORE, &no_core);
  std::signal(signal, SIG_DFL);
  sigset_t just_that;
  sigemptyset(&just_that);
  sigaddset(&just_that, signal);
  sigprocmask(SIG_UNBLOCK, &just_that, nullptr);
  raise(signal);
  return 128 + signal;  // PID 1 cannot be killed from within.
}

}  // namespace loopscope
