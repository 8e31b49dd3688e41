#include "agent/launch/signal_witness.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <sstream>

namespace loopscope {
namespace {

/// systemd and pkill signal one process after the other.
constexpr timespec kGrace{0, 25'000'000};
constexpr int kPatienceMs = 2000;

/// Under loopscope's own name it would get what `pkill loopscope` sends, which the command does not.
void take_name(const std::string& command) {
  const std::string name = "witness";
  prctl(PR_SET_NAME, name.c_str());
  // Fields 48 and 49 say where the arguments are, including those of a loader that was run by hand.
  const std::string stat = (std::ostringstream() << std::ifstream("/proc/self/stat").rdbuf()).str();
  std::istringstream fields(stat.substr(stat.rfind(')') + 1));
  std::string skipped;
  for (int field = 3; field < 48; ++field) fields >> skipped;
  std::uintptr_t start = 0;
  std::uintptr_t end = 0;
  if (!(fields >> start >> end) || end <= start) return;
  auto* const arguments = reinterpret_cast<char*>(start);  // NOLINT(performance-no-int-to-ptr)
  std::memset(arguments, 0, end - start);
  (name + " " + command).copy(arguments, end - start - 1);
}

[[noreturn]] void answer_until_closed(int socket) {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  // It must keep none of the command's pipes open.
  dup2(socket, 0);
  closefrom(1);
  for (siginfo_t asked{}; recv(0, &asked, sizeof asked, 0) == sizeof asked;) {
    sigset_t just_that;
    sigemptyset(&just_that);
    sigaddset(&just_that, asked.si_signo);
    siginfo_t got{};
    const bool is_same = sigtimedwait(&just_that, &got, &kGrace) > 0 && got.si_pid == asked.si_pid;
    send(0, &is_same, sizeof is_same, MSG_NOSIGNAL);
  }
  _exit(0);
}

}  // namespace

SignalWitness::SignalWitness(const std::string& command) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
  socket_ = loopcore::Descriptor(ends[0]);
  const loopcore::Descriptor other_end(ends[1]);
  if ((pid_ = fork()) != 0) return;
  take_name(command);
  answer_until_closed(other_end.get());
}

SignalWitness::~SignalWitness() {
  if (pid_ <= 0) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

bool SignalWitness::also_got(const siginfo_t& signal) {
  pollfd answer{socket_.get(), POLLIN, 0};
  bool is_same = false;
  // Without an answer, a signal that arrives twice is better than one that is lost.
  if (send(socket_.get(), &signal, sizeof signal, MSG_NOSIGNAL) < 0 || poll(&answer, 1, kPatienceMs) <= 0 ||
      recv(socket_.get(), &is_same, sizeof is_same, 0) <= 0) {
    socket_ = {};
  }
  return is_same;
}

}  // namespace loopscope
