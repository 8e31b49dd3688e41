#include "agent/cli/launch.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cstring>
#include <iomanip>
#include <sstream>

#include "agent/cli/commands.h"
#include "loopcore/segment/handshake.h"

namespace loopscope {
namespace {

std::string installed(const char* file) {
  const std::filesystem::path path = probe_folder() / file;
  // Node would refuse to start without it.
  if (access(path.c_str(), R_OK) != 0) {
    throw std::runtime_error(fmt::format("cannot read the probe {}: {}", path.string(), std::strerror(errno)));
  }
  return path;
}

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

void prepend(const char* name, const std::string& entry, char separator) {
  const std::string rest = variable(name);
  if (rest.find(entry) == std::string::npos) setenv(name, (rest.empty() ? entry : entry + separator + rest).c_str(), 1);
}

/// First, so that the probe sees the work of other preloaded modules, and Node's scheduler before they change it.
void load_into_node(const std::string& script) {
  std::ostringstream quoted;
  quoted << std::quoted(script);
  // Node 10 knows no quotes here, and must get as far as being told that it is unsupported.
  const bool needs_quotes = script.find_first_of(" \\\"") != std::string::npos;
  prepend("NODE_OPTIONS", "--require " + (needs_quotes ? quoted.str() : script), ' ');
}

void load_into_native_programs(const std::filesystem::path& library) {
  if (library.string().find_first_of(":;$") != std::string::npos) {
    return say("only Node is watched, because the dynamic loader cannot take the path " + library.string());
  }
  // LD_PRELOAD has no way to quote a space, but LD_LIBRARY_PATH needs none.
  const bool has_space = library.string().find(' ') != std::string::npos;
  if (has_space) prepend("LD_LIBRARY_PATH", library.parent_path(), ':');
  prepend("LD_PRELOAD", has_space ? library.filename() : library, ':');
  // A program built with AddressSanitizer would refuse to start, though this library replaces nothing of the C library.
  prepend("ASAN_OPTIONS", "verify_asan_link_order=0", ':');
}

}  // namespace

std::filesystem::path installation() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
}
std::filesystem::path probe_folder() { return installation() / LOOPSCOPE_PROBE_DIR; }

void load_probe_into(const std::vector<std::string>& command, const std::filesystem::path& folder) {
  const std::string script = installed(kNodeProbe);
  load_into_native_programs(installed(kPreloadProbe));
  const std::string flags = fmt::format("{} {}", variable("NODE_OPTIONS"), fmt::join(command, " "));
  if (flags.find("--experimental-permission") != std::string::npos ||
      flags.find("--experimental-policy") != std::string::npos) {
    say("Node is not watched: with --experimental-permission or --experimental-policy, loading the probe would end it");
  } else {
    load_into_node(script);
  }
  if (!folder.empty()) setenv(loopcore::segment::kFolderVariable, std::filesystem::absolute(folder).c_str(), 1);
}

int become(const std::vector<std::string>& command) {
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (const std::string& word : command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  execvp(words.front(), words.data());
  const int error = errno;
  const bool is_script = std::filesystem::path(command.front()).extension().string().ends_with("js");
  say(fmt::format("cannot run {:?}: {}{}", command.front(),
                  error == ENOENT ? "command not found" : std::strerror(error),
                  is_script ? "; for a script, write: -- node SCRIPT" : ""));
  return error == ENOENT ? 127 : 126;
}

}  // namespace loopscope
