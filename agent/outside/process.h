#pragma once

#include <sys/types.h>

#include "agent/core/loop.h"
#include "agent/detached/passed_file.h"
#include "loopcore/proc/mappings.h"
#include "loopcore/terms/descriptor.h"

namespace loopscope {

/// A process that has no probe, as /proc shows it. Whatever cannot be read is empty.
class OutsideProcess {
 public:
  explicit OutsideProcess(pid_t pid) : pid_(pid), folder_("/proc/" + std::to_string(pid) + "/") {}

  [[nodiscard]] pid_t pid() const { return pid_; }

  // A name is that of a file in its folder in /proc.
  [[nodiscard]] std::string path_of(const std::string& name) const { return folder_ + name; }
  [[nodiscard]] loopcore::Descriptor open(const std::string& name) const;
  [[nodiscard]] std::string text(const std::string& name) const;
  [[nodiscard]] std::string link(const std::string& name) const;

  /// What follows the title of a line of its `status`.
  [[nodiscard]] std::string status(const std::string& title) const;
  [[nodiscard]] std::string variable(const std::string& name) const;
  [[nodiscard]] std::vector<std::string> command() const;
  [[nodiscard]] std::vector<loopcore::Mapping> mappings() const { return loopcore::parse_mappings(text("maps")); }
  /// The oldest first.
  [[nodiscard]] std::vector<pid_t> threads() const;
  /// Without its runtime. Its pid is the one that it sees itself.
  [[nodiscard]] ProcessInfo info() const;

  /// By the path that the process would use, which may be in another container. A mount that hangs gives none.
  [[nodiscard]] PassedFile open_own(const std::string& path) const;

 private:
  pid_t pid_;
  std::string folder_;
};

}  // namespace loopscope
