#include "loopcore/node/atomics_wait.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "loopcore/node/v8_api.h"
#include "loopcore/probe/import_patch.h"

namespace loopcore::node {
namespace {

thread_local SleepObserver* sleep_observer = nullptr;

// What the imports led to before.
void* next_cond_wait = reinterpret_cast<void*>(&pthread_cond_wait);
void* next_cond_timedwait = reinterpret_cast<void*>(&pthread_cond_timedwait);
void* next_syscall = reinterpret_cast<void*>(&syscall);

template <class Function, class... Arguments>
auto call_next(void*& next, Arguments... arguments) {
  return reinterpret_cast<Function*>(__atomic_load_n(&next, __ATOMIC_ACQUIRE))(arguments...);
}

template <class Function, class... Arguments>
auto observed(void*& next, Arguments... arguments) {
  // Taken away meanwhile, because the observer may itself wait for a lock.
  SleepObserver* const observer = std::exchange(sleep_observer, nullptr);
  const bool wants_end = observer != nullptr && observer->going_to_sleep();
  const auto result = call_next<Function>(next, arguments...);
  const int error = errno;
  if (wants_end) observer->woke();
  sleep_observer = observer;
  errno = error;
  return result;
}

int hooked_cond_wait(pthread_cond_t* condition, pthread_mutex_t* mutex) {
  return observed<decltype(hooked_cond_wait)>(next_cond_wait, condition, mutex);
}

int hooked_cond_timedwait(pthread_cond_t* condition, pthread_mutex_t* mutex, const timespec* until) {
  return observed<decltype(hooked_cond_timedwait)>(next_cond_timedwait, condition, mutex, until);
}

/// From V8 13 on, it waits through Abseil. Like syscall() itself, this passes on six arguments however many it got.
long hooked_syscall(long number, long first, long second, long third, long fourth, long fifth, long sixth) {
  const long operation = second & FUTEX_CMD_MASK;
  const bool is_wait = number == SYS_futex && (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET);
  return is_wait ? observed<long(long, ...)>(next_syscall, number, first, second, third, fourth, fifth, sixth)
                 : call_next<long(long, ...)>(next_syscall, number, first, second, third, fourth, fifth, sixth);
}

void hook_waits() {
  const auto* in_v8 = reinterpret_cast<const void*>(&v8::current_isolate);
  patch_import(in_v8, "pthread_cond_wait", reinterpret_cast<void*>(&hooked_cond_wait), &next_cond_wait);
  patch_import(in_v8, "pthread_cond_timedwait", reinterpret_cast<void*>(&hooked_cond_timedwait), &next_cond_timedwait);
  patch_import(in_v8, "syscall", reinterpret_cast<void*>(&hooked_syscall), &next_syscall);
  patch_import_in("libabsl_synchronization.", "syscall", reinterpret_cast<void*>(&hooked_syscall), &next_syscall);
}

}  // namespace

void observe_sleeps(SleepObserver* observer) {
  [[maybe_unused]] static const bool are_hooked = (hook_waits(), true);
  sleep_observer = observer;
}

}  // namespace loopcore::node
