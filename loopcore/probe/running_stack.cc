#include "loopcore/probe/running_stack.h"

#include <fcntl.h>
#include <sched.h>
#include <ucontext.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <ctime>
#include <string>

#include "loopcore/terms/descriptor.h"

namespace loopcore {
namespace {

using namespace std::chrono_literals;

constexpr int kSignal = SIGURG;

/// A slot's `turn` holds the thread that is to be sampled, or one of these.
constexpr pid_t kFree = 0;
constexpr pid_t kCopying = -1;
constexpr pid_t kCopied = -2;

/// A signal may arrive after its timer is gone, so it carries no pointer, and the handler looks here.
struct Slot {
  std::atomic<pid_t> turn{kFree};
  const segment::Segment* segment = nullptr;
  StackCopy* copy = nullptr;
};
std::array<Slot, 64> slots;

void on_signal(int /*number*/, siginfo_t* /*info*/, void* context) {
  const int programs_error = errno;
  const pid_t thread = gettid();
  for (Slot& slot : slots) {
    if (pid_t self = thread; slot.turn != thread || !slot.turn.compare_exchange_strong(self, kCopying)) continue;
    if (const auto header = sample_header(*slot.segment, segment::MessageKind::kNativeStack)) {
      segment::NativeStack& stack = slot.copy->native;
      stack.header = *header;
      stack.pc = platform::read_registers(static_cast<ucontext_t*>(context)->uc_mcontext, stack.registers);
      stack.has_all_registers = 1;
      slot.copy->take();
    }
    slot.turn = kCopied;
  }
  errno = programs_error;
}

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

}  // namespace

bool RunningStack::can_signal(pid_t thread) { return !may_be_blocked(thread) && has_the_signal(); }

bool RunningStack::ask(pid_t thread, const segment::Segment& segment, std::shared_ptr<StackCopy> copy) {
  auto* const slot = std::ranges::find_if(slots, [](const Slot& it) { return it.turn == kFree; });
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = kSignal;
  platform::set_thread(event, thread);
  // The kernel's name for a thread's CPU clock. pthread_getcpuclockid would need the thread to be still alive.
  const auto clock = static_cast<clockid_t>(~static_cast<unsigned>(thread) << 3U | 6U);
  if (slot == slots.end() || timer_create(clock, &event, &timer_) != 0) return false;
  copy_ = std::move(copy);
  slot_ = static_cast<std::size_t>(slot - slots.begin());
  asked_at_ = now();
  slot->segment = &segment;
  slot->copy = copy_.get();
  slot->turn = thread;
  // Not so short that it could be over before it is set. The kernel would then signal at once, even a sleeper.
  const itimerspec once{{}, {0, Nanos{200us}.count()}};
  timer_settime(timer_, 0, &once, nullptr);
  return true;
}

std::shared_ptr<StackCopy> RunningStack::collect() {
  auto copied = copy_ && slots[slot_].turn == kCopied ? copy_ : nullptr;
  if (copied) cancel();
  return copied;
}

void RunningStack::cancel() {
  if (!copy_) return;
  timer_delete(timer_);
  std::atomic<pid_t>& turn = slots[slot_].turn;
  for (pid_t present = turn; present == kCopying || !turn.compare_exchange_weak(present, kFree); present = turn)
    sched_yield();
  copy_.reset();
}

void RunningStack::forget_in_child() {
  if (copy_) slots[slot_].turn = kFree;
  copy_.reset();
}

}  // namespace loopcore
