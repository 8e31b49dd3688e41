#pragma once

// How the probes get into a program, and when they must stay out. Node ends if it cannot load a --require, so the
// launcher and the preload library both go by these rules. Nothing here allocates, since it also runs after vfork().

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <span>
#include <string_view>

#include "loopcore/terms/descriptor.h"

namespace loopcore::loading {

inline constexpr std::string_view kNodeProbe = "node_modules/loopscope/register.cjs";
inline constexpr std::string_view kPreloadLibrary = "libloopscope-preload.so";

using Path = std::array<char, PATH_MAX>;

inline bool has(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

/// Empty if it is too long.
inline Path joined(std::string_view start, std::string_view middle = {}, std::string_view end = {}) {
  Path path{};
  if (start.size() + middle.size() + end.size() >= path.size()) return path;
  std::ranges::copy(end, std::ranges::copy(middle, std::ranges::copy(start, path.begin()).out).out);
  return path;
}

/// `path` is absolute.
inline bool is_readable_by_all(std::string_view path) {
  for (std::size_t end = 0; end != std::string_view::npos;) {
    end = path.find('/', end + 1);
    struct stat status {};
    if (stat(joined(path.substr(0, end)).data(), &status) != 0) return false;
    if ((status.st_mode & (S_ISDIR(status.st_mode) ? S_IXOTH : S_IROTH)) == 0) return false;
  }
  return true;
}

/// Such a program, like sudo, may start others as any user, and takes no preload library that could see to those.
inline bool is_set_user_id(std::string_view program) {
  const char* folders = std::getenv("PATH");
  std::string_view rest = has(program, "/") || folders == nullptr ? "" : folders;
  struct stat status {};
  while (!rest.empty()) {
    const std::string_view folder = rest.substr(0, rest.find(':'));
    if (stat(joined(folder, "/", program).data(), &status) == 0) return (status.st_mode & S_ISUID) != 0;
    rest.remove_prefix(std::min(rest.size(), folder.size() + 1));
  }
  return stat(joined(program).data(), &status) == 0 && (status.st_mode & S_ISUID) != 0;
}

/// Of a file's first 32 KiB.
inline bool file_has(std::string_view path, std::string_view part) {
  struct stat status {};
  // Reading a pipe would take what is in it from Node.
  if (stat(joined(path).data(), &status) != 0 || !S_ISREG(status.st_mode)) return false;
  std::array<char, 32768> text;
  const Descriptor file(open(joined(path).data(), O_RDONLY | O_CLOEXEC));
  const ssize_t size = read(file.get(), text.data(), text.size());
  return size > 0 && has({text.data(), static_cast<std::size_t>(size)}, part);
}

/// The flag with which a --require in NODE_OPTIONS would harm a Node that has these words and these options of its
/// own. Empty if there is none.
inline std::string_view flag_against_probe(std::span<const char* const> words, std::string_view own_options) {
  const auto is_given = [&](std::string_view flag) {
    return has(own_options, flag) || std::ranges::any_of(words, [flag](std::string_view word) {
             return word.starts_with(flag) && (word.size() == flag.size() || word[flag.size()] == '=');
           });
  };
  for (const std::string_view flag : {"--permission", "--experimental-permission"}) {
    if (is_given(flag) && !is_given("--allow-fs-read=*")) return flag;
  }
  for (const std::string_view flag : {"--experimental-policy", "--build-snapshot"}) {
    if (is_given(flag)) return flag;
  }
  for (std::size_t at = 0; at < words.size(); ++at) {
    const std::string_view word = words[at];
    const std::string_view flag = word.substr(0, word.find('='));
    const std::string_view file = flag != word            ? word.substr(flag.size() + 1)
                                  : at + 1 < words.size() ? words[at + 1]
                                                          : "";
    // Node takes NODE_OPTIONS from such a file only if the environment has none.
    if (flag.starts_with("--env-file") && own_options.empty() && file_has(file, "NODE_OPTIONS")) return flag;
    if (flag.starts_with("--") && flag.ends_with("-config-file") &&
        (file_has(file, "permission\"") || file_has("node.config.json", "permission\""))) {
      return flag;
    }
  }
  return {};
}

}  // namespace loopcore::loading
