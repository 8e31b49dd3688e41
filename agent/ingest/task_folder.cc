#include "agent/ingest/task_folder.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include <array>
#include <sstream>

#include "loopcore/terms/descriptor.h"

namespace loopscope {
namespace {

using loopcore::Descriptor;

std::string read_file(int tasks, std::uint64_t thread, const char* name) {
  const std::string path = fmt::format("{}/{}", thread, name);
  // The process may have mounted something else over its own files. Some sandboxes lack the call that sees to that.
  const open_how how{O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0, RESOLVE_NO_XDEV};
  Descriptor file(static_cast<int>(syscall(SYS_openat2, tasks, path.c_str(), &how, sizeof how)));
  if (!file && (errno == ENOSYS || errno == EPERM)) {
    file = Descriptor(openat(tasks, path.c_str(), static_cast<int>(how.flags)));
  }
  std::array<char, 8192> text;
  return {text.data(), static_cast<std::size_t>(std::max<ssize_t>(read(file.get(), text.data(), text.size()), 0))};
}

template <class Value>
bool read_field(const std::string& status, std::string_view name, Value& value) {
  const std::size_t at = status.find(name);
  return at != std::string::npos && std::istringstream(status.substr(at + name.size(), 32)) >> value;
}

/// It moves in steps of 10 ms. The thread's name comes first, and may hold anything.
std::optional<Nanos> cpu_time_in(const std::string& stat) {
  std::istringstream fields(stat.substr(stat.rfind(')') + 1));
  std::string skipped;
  for (int field = 3; field < 14; ++field) fields >> skipped;
  std::uint32_t user = 0;
  std::uint32_t system = 0;
  if (!(fields >> user >> system)) return std::nullopt;
  return Nanos{1s} / sysconf(_SC_CLK_TCK) * (std::int64_t{user} + system);
}

}  // namespace

TaskFolder::TaskFolder(PassedFile untrusted)
    : folder_(std::move(untrusted)), is_in_proc_(detached([folder = folder_] {
        struct statfs filesystem {};
        return fstatfs(number_of(folder), &filesystem) == 0 && filesystem.f_type == PROC_SUPER_MAGIC;
      })) {}

std::optional<ThreadReading> TaskFolder::read(std::uint64_t thread, Instant at) const {
  if (!folder_ || is_in_proc_.wait_for(0s) != std::future_status::ready || !is_in_proc_.get()) return std::nullopt;
  ThreadReading reading{at};
  Nanos::rep on_cpu = 0;
  Nanos::rep on_run_queue = 0;
  std::istringstream(read_file(*folder_, thread, "schedstat")) >> on_cpu >> on_run_queue;
  // gVisor has no such file, and some kernels leave it at zero.
  const auto ran = on_cpu != 0 ? Nanos{on_cpu} : cpu_time_in(read_file(*folder_, thread, "stat"));
  const std::string status = read_file(*folder_, thread, "status");
  if (!ran || !read_field(status, "\nState:", reading.state) || reading.state == 'Z' || reading.state == 'X')
    return std::nullopt;
  read_field(status, "\nvoluntary_ctxt_switches:", reading.sleeps);
  reading.on_cpu = *ran;
  reading.on_run_queue = Nanos{on_run_queue};
  return reading;
}

}  // namespace loopscope
