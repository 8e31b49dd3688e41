#include "loopcore/probe/running_stack.h"

#include <fcntl.h>
#include <sched.h>
#include <ucontext.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <ctime>
#include <string>

#include "loopcore/probe/own_memory.h"
#include "loopcore/probe/stack_source.h"

namespace loopcore::running_stack {
namespace {

using namespace std::chrono_literals;

constexpr int kSignal = SIGURG;
/// A thread that has not used the CPU for this long has gone to sleep, and gives way to another.
constexpr Nanos kPatience = 100ms;

/// `turn` holds the thread that is to be sampled, or one of these.
constexpr pid_t kFree = 0;
constexpr pid_t kCopying = -1;
constexpr pid_t kCopied = -2;

std::atomic<pid_t> turn{kFree};
const segment::Segment* owner = nullptr;
Instant asked_at;
timer_t timer;
Copy copy;

void on_signal(int /*number*/, siginfo_t* /*info*/, void* context) {
  if (pid_t self = gettid(); !turn.compare_exchange_strong(self, kCopying)) return;
  const int programs_error = errno;
  copy.size = 0;
  copy.is_unreadable = false;
  if (const auto header = sample_header(*owner, segment::MessageKind::kNativeStack)) {
    segment::NativeStack& stack = copy.stack;
    stack.header = *header;
    stack.pc = platform::read_registers(static_cast<ucontext_t*>(context)->uc_mcontext, stack.registers);
    stack.has_all_registers = 1;
    copy.size = read_own_memory(stack.registers[platform::kStackPointer], stack.bytes.data(), stack.bytes.size());
    copy.is_unreadable = copy.size == 0;
  }
  errno = programs_error;
  turn = kCopied;
}

/// Looked at before each sample, since the program may take the signal at any time.
bool has_the_signal() {
  struct sigaction present {};
  sigaction(kSignal, nullptr, &present);
  if (present.sa_sigaction == &on_signal) return true;
  if (present.sa_handler != SIG_DFL) return false;
  struct sigaction own {};
  own.sa_sigaction = &on_signal;
  own.sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK;
  sigfillset(&own.sa_mask);
  return sigaction(kSignal, &own, nullptr) == 0;
}

/// A blocked signal would be taken by sigwait, or end a later ppoll.
bool may_be_blocked(pid_t thread) {
  const Descriptor file(open(("/proc/self/task/" + std::to_string(thread) + "/status").c_str(), O_RDONLY | O_CLOEXEC));
  std::array<char, 4096> status{};
  const char* field =
      read(file.get(), status.data(), status.size() - 1) > 0 ? std::strstr(status.data(), "SigBlk:") : nullptr;
  return field == nullptr || (std::strtoull(field + std::strlen("SigBlk:"), nullptr, 16) >> (kSignal - 1U) & 1U) != 0;
}

void release() {
  timer_delete(timer);
  for (pid_t present = turn; present == kCopying || !turn.compare_exchange_weak(present, kFree); present = turn)
    sched_yield();
  owner = nullptr;
}

}  // namespace

bool ask(pid_t thread, segment::Segment& segment) {
  if (owner != nullptr && now() - asked_at < kPatience) return owner == &segment;
  if (owner != nullptr) release();
  const bool is_taken = may_be_blocked(thread) || !has_the_signal();
  report_check(segment, segment::kSignalTaken, is_taken);
  if (is_taken) return false;

  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = kSignal;
  platform::set_thread(event, thread);
  // The kernel's name for a thread's CPU clock. pthread_getcpuclockid would need the thread to be still alive.
  const auto clock = static_cast<clockid_t>(~static_cast<unsigned>(thread) << 3U | 6U);
  if (timer_create(clock, &event, &timer) != 0) return false;
  owner = &segment;
  asked_at = now();
  turn = thread;
  // Not so short that it could be over before it is set. The kernel would then signal at once, even a sleeper.
  const itimerspec once{{}, {0, Nanos{200us}.count()}};
  timer_settime(timer, 0, &once, nullptr);
  return true;
}

bool is_pending(const segment::Segment& segment) { return owner == &segment; }

const Copy* collect(segment::Segment& segment) {
  if (owner != &segment) return nullptr;
  const bool is_copied = turn == kCopied;
  if (is_copied) report_check(segment, segment::kUnreadableMemory, copy.is_unreadable);
  if (is_copied || now() - asked_at >= kPatience) release();
  return is_copied && copy.size > 0 ? &copy : nullptr;
}

void cancel(const segment::Segment& segment) {
  if (owner == &segment) release();
}

void forget_in_child() {
  turn = kFree;
  owner = nullptr;
}

}  // namespace loopcore::running_stack
