#include "agent/cli/launch.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cstring>

#include "agent/cli/commands.h"
#include "loopcore/segment/handshake.h"

namespace loopscope {
namespace {

std::string installed(const char* file) {
  const auto path =
      std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() / LOOPSCOPE_PROBE_DIR / file;
  // Node would refuse to start without it.
  if (access(path.c_str(), R_OK) != 0) {
    throw std::runtime_error(fmt::format("cannot read the probe {}: {}", path.string(), std::strerror(errno)));
  }
  return path;
}

/// First, so that the probe sees the work of other preloaded modules, and Node's scheduler before they change it.
void prepend(const char* variable, const std::string& entry) {
  const char* present = std::getenv(variable);
  const std::string rest = present == nullptr ? "" : present;
  if (rest.find(entry) == std::string::npos) setenv(variable, (rest.empty() ? entry : entry + " " + rest).c_str(), 1);
}

}  // namespace

void load_probe_into_children(const std::filesystem::path& folder) {
  const std::string quoted = absl::StrReplaceAll(installed("node/register.cjs"), {{"\\", "\\\\"}, {"\"", "\\\""}});
  // Node 10 knows no quotes here, and must get as far as being told that it is unsupported.
  const bool needs_quotes = quoted.find_first_of(" \\") != std::string::npos;
  prepend("NODE_OPTIONS", needs_quotes ? "--require \"" + quoted + "\"" : "--require " + quoted);
  if (!folder.empty()) setenv(loopcore::segment::kFolderVariable, std::filesystem::absolute(folder).c_str(), 1);
}

int become(const std::vector<std::string>& command) {
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (const std::string& word : command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  execvp(words.front(), words.data());
  const int error = errno;
  say(fmt::format("cannot run {:?}: {}", command.front(),
                  error == ENOENT ? "command not found" : std::strerror(error)));
  return error == ENOENT ? 127 : 126;
}

}  // namespace loopscope
