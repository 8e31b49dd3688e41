#include "loopcore/probe/helper_file.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <memory>

#include "loopcore/probe/outbox.h"

namespace loopcore {
namespace {

constexpr int kMostHungOpens = 6;
/// Less than the silence after which the agent takes a process to be frozen.
constexpr std::chrono::milliseconds kPatienceWithAFile{100};

/// Each is a descriptor plus one, or zero. The helper thread itself needs one more.
std::array<std::atomic<int>, kMostHungOpens + 1> helper_files{};
std::atomic<int> opens_under_way{0};

struct Opening {
  std::string path;
  std::function<bool(int)> send;
};

void* open_and_send(void* owned) {
  const std::unique_ptr<Opening> opening(static_cast<Opening*>(owned));
  const bool is_sent = opening->send(HelperFile(opening->path).get());
  --opens_under_way;
  return is_sent ? &opens_under_way : nullptr;
}

}  // namespace

HelperFile::HelperFile(const std::function<int()>& open) : is_on_disk_(false) {
  const std::lock_guard lock(link_mutex);
  number_ = open();
  list();
}

HelperFile::HelperFile(const std::string& path)
    : is_on_disk_(true), number_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  list();
}

void HelperFile::list() {
  for (auto entry = helper_files.begin(); number_ >= 0 && entry_ == nullptr && entry != helper_files.end(); ++entry) {
    if (int none = 0; entry->compare_exchange_strong(none, number_ + 1)) entry_ = &*entry;
  }
}

HelperFile::~HelperFile() {
  std::unique_lock lock(link_mutex);
  if (entry_ != nullptr) *entry_ = 0;
  if (is_on_disk_) lock.unlock();  // Closing waits for the mount too.
  if (number_ >= 0) close(number_);
}

void HelperFile::close_all_in_child() {
  for (std::atomic<int>& entry : helper_files) {
    if (const int number = entry.exchange(0) - 1; number >= 0) close(number);
  }
  opens_under_way = 0;
}

bool send_file(std::string path, std::function<bool(int)> send) {
  if (opens_under_way >= kMostHungOpens) return false;
  auto* opening = new Opening{std::move(path), std::move(send)};
  ++opens_under_way;
  pthread_t thread{};
  if (pthread_create(&thread, nullptr, &open_and_send, opening) != 0) {
    --opens_under_way;
    delete opening;
    return false;
  }
  const std::chrono::nanoseconds limit = std::chrono::system_clock::now().time_since_epoch() + kPatienceWithAFile;
  const timespec deadline{limit.count() / std::nano::den, limit.count() % std::nano::den};
  if (void* is_sent = nullptr; pthread_timedjoin_np(thread, &is_sent, &deadline) == 0) return is_sent != nullptr;
  pthread_detach(thread);
  return true;
}

}  // namespace loopcore
