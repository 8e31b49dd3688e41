// Takes the probes out of the environment of a program that they would harm: one that can no longer reach their files,
// as after setuid or chroot, and a Node whose flags forbid a --require.

#include <alloca.h>
#include <dlfcn.h>
#include <spawn.h>

#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <string>
#include <vector>

#include "loopcore/preload/real_libuv.h"
#include "loopcore/segment/loading.h"

namespace loopcore::preload {
namespace {

using loading::Path;
using std::string_view;

constexpr string_view kNodeOptions = "NODE_OPTIONS=";
constexpr string_view kPreloads = "LD_PRELOAD=";
constexpr string_view kRequire = "--require ";

const char* own_path = nullptr;

/// The next definition of a function. It is looked up as the library loads, because dlsym is not safe after a fork.
template <class Function>
class Next {
 public:
  constexpr explicit Next(const char* name) : name_(name) {}
  Function* operator*() {
    if (function_ == nullptr) function_ = reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name_));
    return function_;
  }

 private:
  const char* name_;
  Function* function_ = nullptr;
};

using Words = char* const*;
using Spawn = int(pid_t*, const char*, const posix_spawn_file_actions_t*, const posix_spawnattr_t*, Words, Words);
constinit Next<int(const char*, Words)> next_execv("execv"), next_execvp("execvp");
constinit Next<int(const char*, Words, Words)> next_execve("execve"), next_execvpe("execvpe");
constinit Next<Spawn> next_spawn("posix_spawn"), next_spawnp("posix_spawnp");

/// The part of `options` that loads the probe by an absolute path, or nothing.
string_view require_in(string_view options) {
  const std::size_t name = options.find(loading::kNodeProbe);
  const std::size_t start = name == string_view::npos ? name : options.rfind(kRequire, name);
  if (start == string_view::npos) return {};
  const string_view entry = options.substr(start, name + loading::kNodeProbe.size() - start);
  const string_view path = entry.substr(kRequire.size());
  if (path.starts_with("\"/")) return options.substr(start, entry.size() + 1);
  return path.starts_with('/') && !loading::has(path, " ") ? entry : string_view();
}

Path path_in(string_view require) {
  Path path{};
  std::size_t size = 0;
  for (std::size_t at = kRequire.size(); at < require.size() && size + 1 < path.size(); ++at) {
    if (require[at] == '"') continue;
    if (require[at] == '\\' && at + 1 < require.size()) ++at;
    path[size++] = require[at];
  }
  return path;
}

string_view library_in(string_view preloads) {
  const std::size_t name = preloads.find(loading::kPreloadLibrary);
  if (name == string_view::npos) return {};
  const std::size_t start = preloads.find_last_of(": ", name) + 1;
  return preloads.substr(start, name + loading::kPreloadLibrary.size() - start);
}

/// The part of a variable that `program` must not be given, or nothing.
string_view harmful_part(string_view variable, const char* program) {
  if (variable.starts_with(kPreloads) && own_path != nullptr && access(own_path, R_OK) != 0) {
    return library_in(variable.substr(kPreloads.size()));
  }
  const string_view require = variable.starts_with(kNodeOptions) ? require_in(variable) : string_view();
  if (require.empty()) return {};
  const Path path = path_in(require);
  const bool is_safe =
      access(path.data(), R_OK) == 0 && (!loading::is_set_user_id(program) || loading::is_readable_by_all(path.data()));
  return is_safe ? string_view() : require;
}

/// Leaves out `part`, which lies in `whole`, and the separator after it. Ends the copy with a zero.
void copy_without(string_view whole, string_view part, char* copy) {
  const auto start = static_cast<std::size_t>(part.data() - whole.data());
  copy += whole.copy(copy, start);
  copy[whole.substr(std::min(whole.size(), start + part.size() + 1)).copy(copy, whole.size())] = '\0';
}

/// Calls `start` with the environment that `program` may have, which is `given` itself if that is harmless.
template <class Start>
int guarded(const char* program, Words given, Start start) {
  std::size_t count = 0;
  while (program != nullptr && given != nullptr && given[count] != nullptr) ++count;
  const int callers_error = errno;
  char** changed = nullptr;
  for (std::size_t at = 0, kept = 0; at < count; ++at) {
    char* variable = given[at];
    if (const string_view part = harmful_part(variable, program); !part.empty()) {
      if (changed == nullptr) {
        changed = static_cast<char**>(alloca((count + 1) * sizeof(char*)));
        std::copy_n(given, at, changed);
      }
      variable = static_cast<char*>(alloca(std::strlen(variable) + 1));
      copy_without(given[at], part, variable);
    }
    if (changed != nullptr) changed[kept] = variable;
    if (variable == given[at] || std::strchr(variable, '=')[1] != '\0') ++kept;
    if (changed != nullptr) changed[kept] = nullptr;
  }
  errno = callers_error;
  return start(changed != nullptr ? changed : given);
}

/// For the forms of exec that take their words one by one. `start` gets them, and then the rest of `more`.
template <class Start>
int with_words(const char* first, va_list more, Start start) {
  std::size_t count = 0;
  va_list counted;
  va_copy(counted, more);
  for (const char* word = first; word != nullptr; word = va_arg(counted, const char*)) ++count;
  va_end(counted);
  auto** words = static_cast<char**>(alloca((count + 1) * sizeof(char*)));
  words[0] = const_cast<char*>(first);
  for (std::size_t at = 1; at <= count; ++at) words[at] = va_arg(more, char*);
  return start(words, more);
}

/// With a zero after each word. musl does not give a constructor the arguments of main().
std::string command_line() {
  std::string text;
  const Descriptor file(open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC));
  std::array<char, 4096> part;
  for (ssize_t size = 0; (size = read(file.get(), part.data(), part.size())) > 0;)
    text.append(part.data(), static_cast<std::size_t>(size));
  return text;
}

/// Runs before Node's main() reads its options.
__attribute__((constructor)) void guard_this_program() {
  if (Dl_info self{}; dladdr(&own_path, &self) != 0) own_path = self.dli_fname;
  (void)*next_execv, (void)*next_execvp, (void)*next_execve, (void)*next_execvpe, (void)*next_spawn, (void)*next_spawnp;

  const char* options = std::getenv("NODE_OPTIONS");
  const string_view require = options != nullptr ? require_in(options) : string_view();
  if (require.empty() || !is_node()) return;
  std::string own(std::strlen(options) + 1, '\0');
  copy_without(options, require, own.data());
  const std::string line = command_line();
  std::vector<const char*> words;
  for (std::size_t at = 0; at < line.size(); at += std::strlen(&line[at]) + 1) words.push_back(&line[at]);
  const string_view flag = loading::flag_against_probe(words, own.c_str());
  if (flag.empty() && access(path_in(require).data(), R_OK) == 0) return;
  if (!flag.empty()) {
    dprintf(STDERR_FILENO, "loopscope: this process is not watched: the probe does not go with its %.*s\n",
            static_cast<int>(flag.size()), flag.data());
  }
  own.front() == '\0' ? unsetenv("NODE_OPTIONS") : setenv("NODE_OPTIONS", own.c_str(), 1);
}

}  // namespace
}  // namespace loopcore::preload

using namespace loopcore::preload;

// These must be declared as the C library declares them.
#ifdef __THROW
#define LOOPCORE_NOTHROW __THROW
#else
#define LOOPCORE_NOTHROW
#endif
#define LOOPCORE_EXPORT extern "C" __attribute__((visibility("default")))
#define LOOPCORE_EXEC_LIST(name, call)                                                                            \
  LOOPCORE_EXPORT int name(const char* program, const char* first, ...) LOOPCORE_NOTHROW {                        \
    va_list more;                                                                                                 \
    va_start(more, first);                                                                                        \
    const int result = with_words(first, more, [&](Words words, [[maybe_unused]] va_list rest) { return call; }); \
    va_end(more);                                                                                                 \
    return result;                                                                                                \
  }

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

LOOPCORE_EXPORT int execve(const char* program, Words words, Words given) LOOPCORE_NOTHROW {
  return guarded(program, given, [&](Words safe) { return (*next_execve)(program, words, safe); });
}

LOOPCORE_EXPORT int execvpe(const char* program, Words words, Words given) LOOPCORE_NOTHROW {
  return guarded(program, given, [&](Words safe) { return (*next_execvpe)(program, words, safe); });
}

LOOPCORE_EXPORT int execv(const char* program, Words words) LOOPCORE_NOTHROW {
  return guarded(program, environ, [&](Words safe) {
    return safe == environ ? (*next_execv)(program, words) : (*next_execve)(program, words, safe);
  });
}

LOOPCORE_EXPORT int execvp(const char* program, Words words) LOOPCORE_NOTHROW {
  return guarded(program, environ, [&](Words safe) {
    return safe == environ ? (*next_execvp)(program, words) : (*next_execvpe)(program, words, safe);
  });
}

LOOPCORE_EXEC_LIST(execl, execv(program, words))
LOOPCORE_EXEC_LIST(execlp, execvp(program, words))
LOOPCORE_EXEC_LIST(execle, execve(program, words, va_arg(rest, Words)))

LOOPCORE_EXPORT int posix_spawn(pid_t* child, const char* program, const posix_spawn_file_actions_t* actions,
                                const posix_spawnattr_t* attributes, Words words, Words given) {
  return guarded(program, given,
                 [&](Words safe) { return (*next_spawn)(child, program, actions, attributes, words, safe); });
}

LOOPCORE_EXPORT int posix_spawnp(pid_t* child, const char* program, const posix_spawn_file_actions_t* actions,
                                 const posix_spawnattr_t* attributes, Words words, Words given) {
  return guarded(program, given,
                 [&](Words safe) { return (*next_spawnp)(child, program, actions, attributes, words, safe); });
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
