#pragma once

#include <sys/epoll.h>

#include <csignal>
#include <span>

namespace loopcore {

/// One call of epoll_wait or epoll_pwait that libuv wants to make.
struct PollCall {
  int descriptor;
  std::span<epoll_event> events;
  int timeout_ms;
  const sigset_t* mask;
  bool is_pwait;

  /// Makes the real call.
  [[nodiscard]] int make(int with_timeout_ms) const;
};

class PollObserver {
 public:
  /// Makes the call, and returns what libuv is to see.
  virtual int observe_poll(const PollCall& call) = 0;

 protected:
  ~PollObserver() = default;
};

/// libuv has no callback around its wait, and may be linked statically. But it imports the wait from the C library, so
/// that import is redirected. False if it cannot be.
bool hook_polls(const void* address_in_libuv);

/// This thread's polls of `descriptor` go to `observer`, until it is replaced.
void expect_poll(int descriptor, PollObserver* observer);
void stop_expecting_poll(const PollObserver* observer);

}  // namespace loopcore
