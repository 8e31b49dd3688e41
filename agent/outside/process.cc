#include "agent/outside/process.h"

#include <absl/strings/str_split.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "loopcore/segment/handshake.h"
#include "wording/wording.h"

namespace loopscope {
namespace {

std::vector<std::string> words_of(const std::string& text) { return absl::StrSplit(text, '\0', absl::SkipEmpty()); }

/// A script's name says more than "node".
std::string name_of(const OutsideProcess& process) {
  if (std::string chosen = process.variable("OTEL_SERVICE_NAME"); !chosen.empty()) return chosen;
  const std::vector<std::string> words = process.command();
  const auto is_script = [](const std::string& word) {
    const std::string extension = std::filesystem::path(word).extension();
    return !word.starts_with('-') && (extension.ends_with("js") || extension.ends_with("ts"));
  };
  const auto script = std::ranges::find_if(words.rbegin(), words.rend(), is_script);
  const std::string program = words.empty() ? "" : words.front().substr(0, words.front().find(' '));
  return script != words.rend() ? std::filesystem::path(*script).stem() : std::filesystem::path(program).filename();
}

}  // namespace

loopcore::Descriptor OutsideProcess::open(const std::string& name) const {
  return loopcore::Descriptor(::open(path_of(name).c_str(), O_RDONLY | O_CLOEXEC));
}

std::string OutsideProcess::text(const std::string& name) const {
  return (std::ostringstream() << std::ifstream(path_of(name)).rdbuf()).str();
}

std::string OutsideProcess::link(const std::string& name) const {
  std::error_code ignored;
  return std::filesystem::read_symlink(path_of(name), ignored);
}

std::string OutsideProcess::status(const std::string& title) const {
  for (const std::string& line : std::vector<std::string>(absl::StrSplit(text("status"), '\n'))) {
    if (line.starts_with(title + ":\t")) return line.substr(title.size() + 2);
  }
  return {};
}

std::string OutsideProcess::variable(const std::string& name) const {
  for (const std::string& pair : words_of(text("environ"))) {
    if (pair.starts_with(name + '=')) return pair.substr(name.size() + 1);
  }
  return {};
}

std::vector<std::string> OutsideProcess::command() const { return words_of(text("cmdline")); }

std::vector<pid_t> OutsideProcess::threads() const {
  std::vector<pid_t> threads;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(path_of("task"), error), end; entry != end; entry.increment(error))
    threads.push_back(std::stoi(entry->path().filename()));
  return threads;
}

ProcessInfo OutsideProcess::info() const {
  const std::string pids = status("NSpid");
  std::string host = variable("HOSTNAME");
  if (utsname system{}; host.empty() && uname(&system) == 0) host = system.nodename;
  return {.uid = static_cast<uid_t>(std::strtoul(status("Uid").c_str(), nullptr, 10)),
          .instance = static_cast<std::uint64_t>(pid_),
          .pid = static_cast<std::uint32_t>(pids.empty() ? pid_ : std::stoi(pids.substr(pids.rfind('\t') + 1))),
          .clock_ahead =
              loopcore::segment::clock_offset(path_of("timens_offsets").c_str()) - loopcore::segment::clock_offset(),
          .service_name = wording::valid_utf8(name_of(*this).substr(0, 128)),
          .host = wording::valid_utf8(host.substr(0, 128))};
}

PassedFile OutsideProcess::open_own(const std::string& path) const {
  auto opened = detached([root = std::make_shared<loopcore::Descriptor>(open("root")), path] {
    // A link in a container must not lead out of it. Some sandboxes lack the call that sees to that.
    const open_how how{O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0, RESOLVE_IN_ROOT};
    auto file = static_cast<int>(syscall(SYS_openat2, root->get(), path.c_str(), &how, sizeof how));
    if (file < 0 && (errno == ENOSYS || errno == EPERM))
      file = openat(root->get(), ("./" + path).c_str(), static_cast<int>(how.flags));
    return file >= 0 ? passed_file(file) : nullptr;
  });
  return opened.wait_for(1s) == std::future_status::ready ? opened.get() : nullptr;
}

}  // namespace loopscope
