#pragma once

#include <sys/eventfd.h>

#include <functional>
#include <mutex>
#include <vector>

#include "loopcore/terms/descriptor.h"

namespace loopscope {

/// The only way in which another thread reaches what the reader thread owns.
class Inbox {
 public:
  void post(std::function<void()> task) {
    const std::lock_guard lock(mutex_);
    tasks_.push_back(std::move(task));
    eventfd_write(bell_.get(), 1);
  }

  /// Readable while a task waits.
  [[nodiscard]] int bell() const { return bell_.get(); }

  void run_tasks() {
    eventfd_t rings = 0;
    eventfd_read(bell_.get(), &rings);
    std::unique_lock lock(mutex_);
    const auto tasks = std::exchange(tasks_, {});
    lock.unlock();
    for (const auto& task : tasks) task();
  }

 private:
  loopcore::Descriptor bell_{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  std::mutex mutex_;
  std::vector<std::function<void()>> tasks_;
};

}  // namespace loopscope
