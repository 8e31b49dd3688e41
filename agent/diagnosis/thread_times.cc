#include "agent/diagnosis/thread_times.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include <array>
#include <sstream>

namespace loopscope {
namespace {

using namespace std::chrono_literals;
using loopcore::Descriptor;

/// On any other file system a read could wait for ever.
bool is_in_proc(const Descriptor& file) {
  struct statfs filesystem {};
  return fstatfs(file.get(), &filesystem) == 0 && filesystem.f_type == PROC_SUPER_MAGIC;
}

std::string read_file(const Descriptor& tasks, std::uint64_t thread, const char* name) {
  const Descriptor file(
      openat(tasks.get(), fmt::format("{}/{}", thread, name).c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  std::array<char, 8192> text;
  const ssize_t size = is_in_proc(file) ? read(file.get(), text.data(), text.size()) : 0;
  return {text.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))};
}

template <class Value>
bool read_field(const std::string& status, std::string_view name, Value& value) {
  const std::size_t at = status.find(name);
  return at != std::string::npos && std::istringstream(status.substr(at + name.size(), 32)) >> value;
}

}  // namespace

std::optional<ThreadReading> read_thread(const Descriptor& untrusted_tasks, std::uint64_t thread, Instant at) {
  if (!is_in_proc(untrusted_tasks)) return std::nullopt;
  ThreadReading reading{at};
  Nanos::rep on_cpu = 0;
  Nanos::rep on_run_queue = 0;
  if (!(std::istringstream(read_file(untrusted_tasks, thread, "schedstat")) >> on_cpu >> on_run_queue) || on_cpu == 0) {
    return std::nullopt;
  }
  const std::string status = read_file(untrusted_tasks, thread, "status");
  if (!read_field(status, "\nState:", reading.state) ||
      !read_field(status, "\nvoluntary_ctxt_switches:", reading.sleeps) || reading.state == 'Z' ||
      reading.state == 'X') {
    return std::nullopt;
  }
  reading.on_cpu = Nanos{on_cpu};
  reading.on_run_queue = Nanos{on_run_queue};
  return reading;
}

void ThreadTimes::add(const ThreadReading& reading, bool is_held) {
  const std::optional<ThreadReading> last = std::exchange(last_, reading);
  if (!last) return;
  const Nanos ran = reading.on_cpu - last->on_cpu;
  const Nanos off_cpu = reading.at - last->at - ran;
  on_cpu_ += ran;

  // The run queue's own figure lacks a wait that is still going on, and on some kernels a cgroup's throttling.
  if (last->state == 'R' && reading.state == 'R' && reading.sleeps == last->sleeps) {
    waiting_ += off_cpu;
    return;
  }
  const Nanos queued = std::clamp(reading.on_run_queue - last->on_run_queue, 0ns, std::max(off_cpu, 0ns));
  waiting_ += queued;
  const auto is_stopped = [](char state) { return state == 'T' || state == 't'; };
  if (is_held || is_stopped(reading.state) || is_stopped(last->state)) {
    stopped_ += off_cpu - queued;
  } else if (off_cpu < 500ms) {
    // Over a longer gap the agent was held up too, and cannot tell sleeping from being stopped.
    asleep_ += off_cpu - queued;
  }
}

}  // namespace loopscope
