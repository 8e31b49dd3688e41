#include "agent/ingest/process_files.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <sys/wait.h>

#include <array>
#include <iterator>
#include <sstream>

#include "loopcore/terms/descriptor.h"

namespace loopscope {
namespace {

using loopcore::Descriptor;

std::string text_in(int file) {
  std::array<char, 8192> text;
  return {text.data(), static_cast<std::size_t>(std::max<ssize_t>(pread(file, text.data(), text.size(), 0), 0))};
}

/// The folder is a thread's id, or ".." for the process.
std::string read_file(int tasks, const auto& folder, const char* name) {
  const std::string path = fmt::format("{}/{}", folder, name);
  // The process may have mounted something else over its own files. Some sandboxes lack the call that sees to that.
  const open_how how{O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0, RESOLVE_NO_XDEV};
  Descriptor file(static_cast<int>(syscall(SYS_openat2, tasks, path.c_str(), &how, sizeof how)));
  if (!file && (errno == ENOSYS || errno == EPERM)) {
    file = Descriptor(openat(tasks, path.c_str(), static_cast<int>(how.flags)));
  }
  return text_in(file.get());
}

template <class Value>
bool read_field(const std::string& status, std::string_view name, Value& value) {
  const std::size_t at = status.find(name);
  return at != std::string::npos && std::istringstream(status.substr(at + name.size(), 32)) >> value;
}

/// The file `stat`, whose fields have the numbers that proc(5) gives them.
class Stat {
 public:
  /// The name comes first, and may hold anything.
  explicit Stat(const std::string& text) {
    std::istringstream words(text.substr(text.rfind(')') + 1));
    fields_.insert(fields_.end(), std::istream_iterator<std::string>(words), {});
  }

  [[nodiscard]] std::uint64_t field(std::size_t number) const {
    return number < fields_.size() ? std::strtoull(fields_[number].c_str(), nullptr, 10) : 0;
  }

  /// Its times move in steps of 10 ms.
  [[nodiscard]] std::optional<ProcessUse> use() const {
    const auto time = [this](std::size_t number) {
      return Nanos{1s} / sysconf(_SC_CLK_TCK) * static_cast<Nanos::rep>(field(number));
    };
    if (fields_.size() <= 24) return std::nullopt;
    return ProcessUse{field(24) * static_cast<std::uint64_t>(getpagesize()), time(14), time(15)};
  }

 private:
  std::vector<std::string> fields_{3};
};

/// The first version of the kernel's pidfd_info. It has the status since Linux 6.15.
struct PidfdInfo {
  static constexpr std::uint64_t kExit = 1U << 3U;
  std::uint64_t mask;
  std::uint64_t cgroup;
  std::array<std::uint32_t, 11> ids;
  std::int32_t wait_status;
};

}  // namespace

int ProcessFiles::KernelFile::get() const {
  return file && is_kernels.wait_for(0s) == std::future_status::ready && is_kernels.get() ? *file : -1;
}

void ProcessFiles::take(Kind kind, PassedFile untrusted) {
  if (kind == Kind::kPidfd) return void(pidfd_ = std::move(untrusted));
  KernelFile& kept = kind == Kind::kTasks ? tasks_ : memory_events_;
  kept.file = untrusted;
  kept.is_kernels = detached([untrusted, kind] {
    struct statfs system {};
    if (fstatfs(number_of(untrusted), &system) != 0) return false;
    return kind == Kind::kTasks ? system.f_type == PROC_SUPER_MAGIC
                                : system.f_type == CGROUP_SUPER_MAGIC || system.f_type == CGROUP2_SUPER_MAGIC;
  });
}

std::optional<ThreadReading> ProcessFiles::read_thread(std::uint64_t thread, Instant at) const {
  const int tasks = tasks_.get();
  if (tasks < 0) return std::nullopt;
  ThreadReading reading{at};
  Nanos::rep on_cpu = 0;
  Nanos::rep on_run_queue = 0;
  std::istringstream(read_file(tasks, thread, "schedstat")) >> on_cpu >> on_run_queue;
  // gVisor has no such file, and some kernels leave it at zero.
  const auto use = on_cpu != 0 ? ProcessUse{0, Nanos{on_cpu}, {}} : Stat(read_file(tasks, thread, "stat")).use();
  const std::string status = read_file(tasks, thread, "status");
  if (!use || !read_field(status, "\nState:", reading.state) || reading.state == 'Z' || reading.state == 'X')
    return std::nullopt;
  read_field(status, "\nvoluntary_ctxt_switches:", reading.sleeps);
  reading.on_cpu = use->user + use->system;
  reading.on_run_queue = Nanos{on_run_queue};
  return reading;
}

bool ProcessFiles::is_stopped(std::uint64_t thread) const {
  char state = 'R';
  read_field(read_file(tasks_.get(), thread, "status"), "\nState:", state);
  return state == 'T' || state == 't' || (state != 'R' && is_frozen(thread));
}

bool ProcessFiles::is_frozen(std::uint64_t thread) const {
  const std::string where = read_file(tasks_.get(), thread, "wchan");
  return where == "do_freezer_trap" || where == "__refrigerator";
}

std::optional<std::uint64_t> ProcessFiles::read_kills() const {
  std::uint64_t kills = 0;
  return read_field(text_in(memory_events_.get()), "\noom_kill ", kills) ? std::optional(kills) : std::nullopt;
}

void ProcessFiles::refresh(Instant at, Instant since) {
  // A kill is counted a moment before its victim is gone.
  constexpr Nanos kKillCountsFor = 2s;
  if (!kills_ && memory_events_.get() >= 0) kills_ = read_kills().value_or(0);
  if (refreshed_at_ >= since || tasks_.get() < 0) return;
  refreshed_at_ = at;
  if (const auto use = Stat(read_file(tasks_.get(), "..", "stat")).use(); use && use->resident_bytes > 0) use_ = use;
  if (const auto kills = read_kills(); kills > kills_)
    std::tie(kills_, kill_expires_) = std::pair(kills, at + kKillCountsFor);
}

std::optional<int> ProcessFiles::wait_status() const {
  // This one reads zero without the right to trace the process.
  if (const auto status = Stat(read_file(tasks_.get(), "..", "stat")).field(52); status != 0)
    return static_cast<int>(status);
  PidfdInfo info{PidfdInfo::kExit};
  const bool is_known =
      ioctl(number_of(pidfd_), _IOWR(0xff, 11, PidfdInfo), &info) == 0 && (info.mask & PidfdInfo::kExit) != 0;
  return is_known ? std::optional(info.wait_status) : std::nullopt;
}

bool ProcessFiles::was_killed_for_memory(Instant at) const {
  return kills_ && (at < kill_expires_ || read_kills() > kills_) && wait_status().value_or(SIGKILL) == SIGKILL;
}

}  // namespace loopscope
