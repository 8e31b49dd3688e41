#include "agent/outside/candidates.h"

#include <fmt/format.h>

#include <filesystem>

namespace loopscope {
namespace {

std::string runtime_of(const OutsideProcess& process) {
  const std::string maps = process.text("maps");
  const std::string exe = process.link("exe");
  const std::vector<std::string> command = process.command();
  // The link of a program that has been replaced ends in " (deleted)".
  const std::string file = std::filesystem::path(!exe.empty() || command.empty() ? exe : command.front()).filename();
  const std::string program = file.substr(0, file.find(' '));
  if (program == "node" || program == "nodejs" || maps.find("/libnode.") != std::string::npos) return "node";
  return maps.find("/libuv.") != std::string::npos ? "libuv" : "";
}

}  // namespace

std::vector<Candidate> find_candidates() {
  std::vector<Candidate> found;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    const OutsideProcess process(static_cast<pid_t>(std::strtol(entry.path().filename().c_str(), nullptr, 10)));
    if (std::string runtime = process.pid() > 0 ? runtime_of(process) : ""; !runtime.empty()) {
      found.push_back(
          {process.pid(), process.info().uid, std::move(runtime), fmt::to_string(fmt::join(process.command(), " "))});
    }
  }
  return found;
}

}  // namespace loopscope
