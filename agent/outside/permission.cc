#include "agent/outside/permission.h"

#include <fmt/format.h>
#include <linux/capability.h>
#include <sys/stat.h>

#include <fstream>

namespace loopscope {
namespace {

constexpr const char* kInContainers =
    "In Docker add `--cap-add SYS_PTRACE`, and in Kubernetes use `kubectl debug --profile=general --target=CONTAINER`.";

std::uint64_t capabilities(const OutsideProcess& process, const char* set) {
  return std::strtoull(process.status(set).c_str(), nullptr, 16);
}

/// It goes through the kernel's own checks, in their order.
std::string why_denied(const OutsideProcess& process) {
  const OutsideProcess self(getpid());
  int yama = 0;
  std::ifstream("/proc/sys/kernel/yama/ptrace_scope") >> yama;
  if (yama == 3)
    return "kernel.yama.ptrace_scope is 3, which forbids that until the next boot. Start it with `loopscope exec` "
           "instead.";
  if (process.open("mem")) {
    return fmt::format("a seccomp filter denies process_vm_readv here. Allow that call and ptrace. {}", kInContainers);
  }
  if ((capabilities(self, "CapEff") >> CAP_SYS_PTRACE & 1U) != 0) {
    return "a security module such as AppArmor or SELinux forbids it, or the process is outside this user namespace. "
           "Run this on the host, with sudo.";
  }

  const auto is_other = [&](const char* ids, unsigned own) {
    return !process.status(ids).starts_with(fmt::format("{0}\t{0}\t{0}\t", own));
  };
  struct stat file {};
  stat(process.path_of("mem").c_str(), &file);
  const std::string cause =
      is_other("Uid", getuid())   ? fmt::format("it runs as user {} and this as user {}", process.info().uid, getuid())
      : is_other("Gid", getgid()) ? "it runs with another group"
      : (capabilities(process, "CapPrm") & ~capabilities(self, "CapEff")) != 0 ? "it has capabilities that this lacks"
      : file.st_uid != getuid() ? "it is not dumpable, as after a change of its user"
      : yama > 0                ? fmt::format("kernel.yama.ptrace_scope is {}", yama)
                                : "it is not dumpable, or a security module protects it";
  return fmt::format("{}, so that takes CAP_SYS_PTRACE. {}{}", cause,
                     getuid() != 0 ? fmt::format("Run `sudo loopscope diagnose {}`. ", process.pid()) : "",
                     kInContainers);
}

}  // namespace

void require_access(const OutsideProcess& process) {
  const std::string state = process.status("State");
  if (state.empty()) {
    throw std::runtime_error(
        fmt::format("there is no process {} here; `loopscope diagnose` lists those that there are", process.pid()));
  }
  if (state.starts_with('Z')) throw std::runtime_error(fmt::format("process {} has exited", process.pid()));
  loopcore::memory_owner = process.pid();
  errno = 0;
  loopcore::read_at<char>(0);
  if (errno == EPERM || errno == ENOSYS) {
    throw std::runtime_error(
        fmt::format("cannot read the memory of process {}: {}", process.pid(), why_denied(process)));
  }
  if (!process.open("syscall") && errno == EACCES) {
    throw std::runtime_error(
        fmt::format("cannot open {}, which belongs to another user: that takes CAP_DAC_READ_SEARCH or CAP_DAC_OVERRIDE "
                    "besides CAP_SYS_PTRACE. Run this as root, or as user {}.",
                    process.path_of("syscall"), process.info().uid));
  }
}

}  // namespace loopscope
