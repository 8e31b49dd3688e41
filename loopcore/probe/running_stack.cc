#include "loopcore/probe/running_stack.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sched.h>
#include <ucontext.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <ctime>
#include <mutex>
#include <random>
#include <string>

#include "loopcore/probe/import_patch.h"
#include "loopcore/terms/descriptor.h"

namespace loopcore {
namespace {

using namespace std::chrono_literals;

constexpr int kSignal = SIGURG;

/// A slot's `turn` holds the thread that is to be sampled, or one of these.
constexpr pid_t kFree = 0;
constexpr pid_t kCopying = -1;
constexpr pid_t kCopied = -2;

/// A signal may arrive after its timer is gone, so it carries no pointer, but an index of these.
struct Slot {
  std::atomic<pid_t> turn{kFree};
  segment::Segment* segment = nullptr;
  StackCopy* copy = nullptr;
  timer_t timer{};
  bool is_periodic = false;
};
std::array<Slot, 2048> slots;

void on_signal(int /*number*/, siginfo_t* info, void* context) {
  Slot& slot = slots[static_cast<unsigned>(info->si_value.sival_int) % slots.size()];
  if (pid_t self = platform::thread_id();
      info->si_code != SI_TIMER || !slot.turn.compare_exchange_strong(self, kCopying))
    return;
  const int programs_error = errno;
  if (const auto header = sample_header(*slot.segment, segment::MessageKind::kNativeStack)) {
    segment::NativeStack& stack = slot.copy->native;
    stack.header = *header;
    stack.pc = platform::read_registers(static_cast<ucontext_t*>(context)->uc_mcontext, stack.registers);
    stack.has_all_registers = 1;
    slot.copy->take();
  }
  if (slot.is_periodic) ++slot.segment->periodic_samples;
  slot.turn = kCopied;
  errno = programs_error;
}

/// At random, so that it keeps step with nothing. The wait for a tick and for the agent make up the rest of a period.
Nanos periodic_delay() {
  static std::minstd_rand random(static_cast<std::uint_fast32_t>(now().time_since_epoch().count()));
  return segment::kProfilePeriod * (50 + random() % 70) / 100;
}

void stop_timer(const Slot& slot) {
  const itimerspec never{};
  timer_settime(slot.timer, 0, &never, nullptr);
}

// What the imports led to before.
void* next_sigaction = nullptr;
void* next_signal = nullptr;
std::atomic<int> handlers_being_set = 0;
std::atomic<pid_t> owner_of_timers = 0;

/// It is safe in a signal handler, and in a forked child, where the same numbers may be of the program's timers.
template <class Function, class... Arguments>
auto with_timers_stopped(void* const& next, bool takes_signal, Arguments... arguments) {
  if (takes_signal) ++handlers_being_set;
  for (const Slot& slot : std::span(slots).first(takes_signal && getpid() == owner_of_timers ? slots.size() : 0)) {
    if (slot.turn > kFree) stop_timer(slot);
  }
  const auto result = reinterpret_cast<Function*>(__atomic_load_n(&next, __ATOMIC_ACQUIRE))(arguments...);
  if (takes_signal) --handlers_being_set;
  return result;
}

int hooked_sigaction(int number, const struct sigaction* action, struct sigaction* earlier) {
  return with_timers_stopped<decltype(hooked_sigaction)>(next_sigaction, number == kSignal && action != nullptr, number,
                                                         action, earlier);
}

sighandler_t hooked_signal(int number, sighandler_t handler) {
  return with_timers_stopped<decltype(hooked_signal)>(next_signal, number == kSignal, number, handler);
}

bool has_the_signal() {
  struct sigaction present {};
  if (handlers_being_set > 0) return false;
  sigaction(kSignal, nullptr, &present);
  const bool is_own = present.sa_sigaction == &on_signal;
  // A program that has put it back with signal() has dropped its flags.
  if (is_own && (present.sa_flags & SA_SIGINFO) != 0) return true;
  if (!is_own && present.sa_handler != SIG_DFL) return false;
  struct sigaction own {};
  own.sa_sigaction = &on_signal;
  own.sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK;
  sigfillset(&own.sa_mask);
  return sigaction(kSignal, &own, nullptr) == 0;
}

/// A blocked signal would be taken by sigwait, or end a later ppoll.
bool may_be_blocked(pid_t thread) {
  constexpr int kFieldsFromNameToMask = 30;
  const Descriptor file(open(("/proc/self/task/" + std::to_string(thread) + "/stat").c_str(), O_RDONLY | O_CLOEXEC));
  std::array<char, 1024> stat{};
  const char* field = read(file.get(), stat.data(), stat.size() - 1) > 0 ? std::strrchr(stat.data(), ')') : nullptr;
  for (int left = kFieldsFromNameToMask; left > 0 && field != nullptr; --left) field = std::strchr(field + 1, ' ');
  return field == nullptr || (std::strtoull(field, nullptr, 10) >> (kSignal - 1U) & 1U) != 0;
}

}  // namespace

void RunningStack::yield_signal_when_asked() {
  static std::once_flag done;
  std::call_once(done, [] {
    next_sigaction = dlsym(RTLD_NEXT, "sigaction");
    next_signal = dlsym(RTLD_NEXT, "signal");
    if (next_sigaction == nullptr || next_signal == nullptr) return;
    patch_import(nullptr, "sigaction", reinterpret_cast<void*>(&hooked_sigaction), &next_sigaction);
    patch_import(nullptr, "signal", reinterpret_cast<void*>(&hooked_signal), &next_signal);
  });
}

bool RunningStack::can_signal(pid_t thread, bool reads_mask) {
  return !(reads_mask && may_be_blocked(thread)) && has_the_signal();
}

bool RunningStack::ask(pid_t thread, segment::Segment& segment, std::shared_ptr<StackCopy> copy, bool is_periodic) {
  auto* const slot = std::ranges::find_if(slots, [](const Slot& it) { return it.turn == kFree; });
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = kSignal;
  event.sigev_value.sival_int = static_cast<int>(slot - slots.begin());
  platform::set_thread(event, thread);
  // Of its two kinds, the one that counts ticks gives every tick the same chance, however short the callback it falls
  // in.
  const clockid_t clock = platform::cpu_clock(thread, !is_periodic);
  if (slot == slots.end() || timer_create(clock, &event, &slot->timer) != 0) return false;
  copy_ = std::move(copy);
  slot_ = static_cast<std::size_t>(slot - slots.begin());
  asked_at_ = now();
  slot->segment = &segment;
  slot->copy = copy_.get();
  slot->is_periodic = is_periodic;
  owner_of_timers = getpid();
  slot->turn = thread;
  // Not so short that it could be over before it is set. The kernel would then signal at once, even a sleeper.
  const itimerspec once{{}, {0, (is_periodic ? periodic_delay() : 200us).count()}};
  timer_settime(slot->timer, 0, &once, nullptr);
  if (!has_the_signal()) stop_timer(*slot);  // It was taken a moment ago.
  return true;
}

bool RunningStack::is_overdue() const {
  itimerspec left{};
  return copy_ && timer_gettime(slots[slot_].timer, &left) == 0 && left.it_value.tv_nsec == 0 &&
         slots[slot_].turn > kFree;
}

std::shared_ptr<StackCopy> RunningStack::collect() {
  auto copied = copy_ && slots[slot_].turn == kCopied ? copy_ : nullptr;
  if (copied) cancel();
  return copied;
}

void RunningStack::cancel() {
  if (!copy_) return;
  timer_delete(slots[slot_].timer);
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
