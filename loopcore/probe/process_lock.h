#pragma once

#include <unistd.h>

#include <atomic>

namespace loopcore {

/// For what is done once as a loop attaches. A forked child finds it free, whoever held it in the parent.
class ProcessLock {
 public:
  void lock() {
    for (const pid_t self = getpid(); holder_.exchange(self) == self;) usleep(50);
  }
  void unlock() { holder_ = 0; }

 private:
  std::atomic<pid_t> holder_ = 0;
};

}  // namespace loopcore
