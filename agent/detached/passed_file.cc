#include "agent/detached/passed_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <deque>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

namespace loopscope {
namespace {

constexpr int kMostThreads = 256;

struct Backlog {
  std::mutex mutex;
  std::deque<std::function<void()>> work;
  int threads = 0;

  void work_off() {
    std::unique_lock lock(mutex);
    while (!work.empty()) {
      std::function<void()> next = std::move(work.front());
      work.pop_front();
      lock.unlock();
      std::exchange(next, nullptr)();
      lock.lock();
    }
    --threads;
  }
};

}  // namespace

void run_detached(std::function<void()> work) {
  static auto& backlog = *new Backlog;  // Its threads may outlive main().
  const std::lock_guard lock(backlog.mutex);
  backlog.work.push_back(std::move(work));
  if (backlog.threads >= kMostThreads) return;
  try {
    std::thread([] { backlog.work_off(); }).detach();
    ++backlog.threads;
  } catch (const std::system_error&) {
    // It is done when a thread can be had again.
  }
}

PassedFile passed_file(int untrusted_descriptor) {
  return {new int(untrusted_descriptor), [](const int* file) {
            const int number = *std::unique_ptr<const int>(file);
            const bool is_in_memory = fcntl(number, F_GET_SEALS) >= 0;
            is_in_memory ? static_cast<void>(close(number)) : run_detached([number] { close(number); });
          }};
}

}  // namespace loopscope
