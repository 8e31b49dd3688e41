#include "agent/ingest/passed_file.h"

#include <fcntl.h>

#include <deque>
#include <mutex>
#include <system_error>
#include <thread>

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
  return {new loopcore::Descriptor(untrusted_descriptor), [](const loopcore::Descriptor* file) {
            const bool is_in_memory = fcntl(file->get(), F_GET_SEALS) >= 0;
            is_in_memory ? delete file : run_detached([file] { delete file; });
          }};
}

}  // namespace loopscope
