#include "agent/launch/launch.h"

#include <fmt/format.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <iomanip>
#include <sstream>

#include "loopcore/segment/handshake.h"
#include "loopcore/segment/loading.h"

namespace loopscope {
namespace {

namespace fs = std::filesystem;
namespace loading = loopcore::loading;

std::string installed(const fs::path& file) {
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

std::string in_quotes(const std::string& text) { return (std::ostringstream() << std::quoted(text)).str(); }

/// A script that every user can read, and that loads `script` for those who can read that. A Worker loads its --require
/// anew, perhaps after setuid. It is never removed, since a descendant may outlive this process, so it goes where
/// nothing is cleaned up before the next boot.
std::string public_entry_to(const std::string& script) {
  const std::string text = fmt::format("try {{\n  require({});\n}} catch (unreadable) {{}}\n", in_quotes(script));
  for (const char* parent : {"/run", "/dev/shm"}) {
    const fs::path folder =
        fmt::format("{}/loopscope-entry-{}-{:x}", parent, geteuid(), std::hash<std::string>{}(text));
    const fs::path entry = folder / loading::kNodeProbe;
    const fs::path partial = folder / std::to_string(getpid());
    const mode_t usual_mask = umask(022);
    mkdir(folder.c_str(), 0755);
    struct stat status {};
    std::error_code error;
    const bool is_own =
        lstat(folder.c_str(), &status) == 0 && status.st_uid == geteuid() && status.st_mode == (S_IFDIR | 0755U);
    if (is_own) fs::create_directories(entry.parent_path(), error);
    const bool is_written =
        is_own && (std::ofstream(partial) << text).flush() && rename(partial.c_str(), entry.c_str()) == 0;
    umask(usual_mask);
    if (is_written) return entry;
  }
  throw std::runtime_error("other users cannot read the probe, and neither /run nor /dev/shm can be written");
}

bool can_change_user() { return geteuid() == 0 || prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_IS_SET, CAP_SETUID, 0, 0) == 1; }

/// First, so that the probe sees the work of other preloaded modules, and Node's scheduler before they change it.
void load_into_node(const std::vector<std::string>& command, std::string script) {
  // The preload library sees to every later program, but this one may not take it.
  std::vector<const char*> words;
  std::ranges::transform(command, std::back_inserter(words), &std::string::c_str);
  const bool is_node = fs::path(command.front()).filename().string().starts_with("node");
  if (const std::string_view flag = loading::flag_against_probe(words, variable("NODE_OPTIONS"));
      is_node && !flag.empty()) {
    return say(fmt::format("Node is not watched: the probe does not go with its {}", flag));
  }
  if (!loading::is_readable_by_all(script)) {
    if (can_change_user()) {
      script = public_entry_to(script);
    } else if (loading::is_set_user_id(command.front())) {
      return say("Node is not watched: the command can change its user, and other users cannot read " + script);
    }
  }
  prepend("NODE_OPTIONS", option_to_require(script), ' ');
}

/// Each loader ends a program whose preload library is for the other, so musl's is used only where there is no other.
bool has_musl_alone() {
  const bool is_x86 = loopcore::platform::kIsX86;
  return !fs::exists(is_x86 ? "/lib64/ld-linux-x86-64.so.2" : "/lib/ld-linux-aarch64.so.1") &&
         fs::exists(is_x86 ? "/lib/ld-musl-x86_64.so.1" : "/lib/ld-musl-aarch64.so.1");
}

void load_into_native_programs(const fs::path& library) {
  if (library.string().find_first_of(":;$") != std::string::npos) {
    return say("only Node is watched, because the dynamic loader cannot take the path " + library.string());
  }
  // Only glibc's loader fills this in. See loopcore/preload/CMakeLists.txt.
  const fs::path for_musl = library.parent_path() / "musl";
  const fs::path folder = has_musl_alone() && fs::exists(for_musl) ? for_musl : library.parent_path() / "${PLATFORM}";
  // LD_PRELOAD has no way to quote a space, but LD_LIBRARY_PATH needs none.
  const bool has_space = library.string().find(' ') != std::string::npos;
  if (has_space) prepend("LD_LIBRARY_PATH", folder, ':');
  prepend("LD_PRELOAD", has_space ? library.filename() : folder / library.filename(), ':');
  // A program built with AddressSanitizer would refuse to start, though this library replaces nothing that it needs.
  prepend("ASAN_OPTIONS", "verify_asan_link_order=0", ':');
}

}  // namespace

void say(std::string_view message) { std::fputs(fmt::format("loopscope: {}\n", message).c_str(), stderr); }

std::string option_to_require(const std::string& script) {
  // Node 10 knows no quotes here, and must get as far as being told that it is unsupported.
  const bool needs_quotes = script.find_first_of(" \\\"") != std::string::npos;
  return "--require " + (needs_quotes ? in_quotes(script) : script);
}

std::filesystem::path installation() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
}
std::filesystem::path probe_folder() { return installation() / LOOPSCOPE_PROBE_DIR; }

void load_probe_into(const std::vector<std::string>& command, const std::filesystem::path& folder) {
  const std::string library = installed(fs::path(kPreloadFolder) / loading::kPreloadLibrary);
  load_into_node(command, installed(loading::kNodeProbe));
  load_into_native_programs(library);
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
