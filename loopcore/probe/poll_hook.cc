#include "loopcore/probe/poll_hook.h"

#include "loopcore/probe/import_patch.h"
#include "loopcore/probe/per_thread.h"

namespace loopcore {
namespace {

struct Expected {
  int descriptor;
  PollObserver* observer;
};

// What the imports led to before. Another copy of the probe may be there.
void* next_wait = reinterpret_cast<void*>(&epoll_wait);
void* next_pwait = reinterpret_cast<void*>(&epoll_pwait);

int dispatch(const PollCall& call) {
  const Expected poll = of_this_thread<Expected>();
  if (poll.observer == nullptr || poll.descriptor != call.descriptor) return call.make(call.timeout_ms);
  return poll.observer->observe_poll(call);
}

int hooked_wait(int descriptor, epoll_event* events, int room, int timeout_ms) {
  return dispatch({descriptor, {events, static_cast<std::size_t>(room)}, timeout_ms, nullptr, false});
}

int hooked_pwait(int descriptor, epoll_event* events, int room, int timeout_ms, const sigset_t* mask) {
  return dispatch({descriptor, {events, static_cast<std::size_t>(room)}, timeout_ms, mask, true});
}

template <class Function>
Function* next(void*& slot) {
  return reinterpret_cast<Function*>(__atomic_load_n(&slot, __ATOMIC_ACQUIRE));
}

}  // namespace

int PollCall::make(int with_timeout_ms) const {
  const int room = static_cast<int>(events.size());
  return is_pwait ? next<decltype(hooked_pwait)>(next_pwait)(descriptor, events.data(), room, with_timeout_ms, mask)
                  : next<decltype(hooked_wait)>(next_wait)(descriptor, events.data(), room, with_timeout_ms);
}

bool hook_polls(const void* address_in_libuv) {
  const bool wait = patch_import(address_in_libuv, "epoll_wait", reinterpret_cast<void*>(&hooked_wait), &next_wait);
  const bool pwait = patch_import(address_in_libuv, "epoll_pwait", reinterpret_cast<void*>(&hooked_pwait), &next_pwait);
  return wait || pwait;
}

void expect_poll(int descriptor, PollObserver* observer) { of_this_thread<Expected>() = {descriptor, observer}; }

void stop_expecting_poll(const PollObserver* observer) {
  if (auto& expected = of_this_thread<Expected>(); expected.observer == observer) expected = {};
}

}  // namespace loopcore
