#include "loopcore/probe/module_files.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <set>
#include <string>
#include <tuple>

#include "loopcore/probe/helper_file.h"

namespace loopcore {
namespace {

struct Mapping {
  segment::ModuleFile file;
  std::uint64_t inode = 0;
};

std::optional<Mapping> executable_mapping(const char* line) {
  Mapping mapping;
  std::array<char, 5> permissions{};
  int path_at = 0;

  const int fields =
      std::sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %" SCNu64 " %n", &mapping.file.start,
                  &mapping.file.end, permissions.data(), &mapping.file.file_offset, &mapping.inode, &path_at);
  std::string_view path = line + path_at;
  if (fields != 5 || permissions[2] != 'x' || (!path.starts_with('/') && !path.starts_with("[vdso]")))
    return std::nullopt;
  mapping.file.path.assign(path);
  mapping.file.is_program = getauxval(AT_ENTRY) - mapping.file.start < mapping.file.end - mapping.file.start ? 1 : 0;
  return mapping;
}

/// The kernel marks the path of a file that is deleted or renamed over, and such a path does not open. That is as well:
/// the new file's symbols would blame the wrong code.
std::string path_to_open(const segment::ModuleFile& file) {
  if (file.is_program != 0 && getauxval(AT_BASE) != 0) return "/proc/self/exe";
  return std::string(file.path.view().starts_with('/') ? file.path.view() : "");
}

std::string own_mappings() {
  const HelperFile maps([] { return open("/proc/self/maps", O_RDONLY | O_CLOEXEC); });
  std::string text;
  std::array<char, 16384> part;
  for (ssize_t size = 0; (size = read(maps.get(), part.data(), part.size())) > 0;) {
    text.append(part.data(), static_cast<std::size_t>(size));
  }
  return text;
}

}  // namespace

void send_modules(const Outbox& outbox, std::uintptr_t pc, std::span<const std::uint64_t> stack_words) {
  // Never destroyed, like the thread that uses it.
  static auto& sent = *new std::set<std::tuple<std::uint64_t, std::uint64_t, std::uint64_t>>;
  if (!sent.empty() && std::get<0>(*sent.begin()) != outbox.connection) sent.clear();

  std::string maps = own_mappings();
  char* rest = nullptr;
  for (const char* line = strtok_r(maps.data(), "\n", &rest); line != nullptr; line = strtok_r(nullptr, "\n", &rest)) {
    const auto mapping = executable_mapping(line);
    if (!mapping) continue;
    const std::tuple key{outbox.connection, mapping->file.start, mapping->inode};
    const auto is_inside = [&](std::uint64_t address) {
      return address >= mapping->file.start && address < mapping->file.end;
    };
    if (sent.contains(key) || (!is_inside(pc) && std::ranges::none_of(stack_words, is_inside))) continue;
    const auto send = [outbox, file = mapping->file](int descriptor) { return outbox.send(file, descriptor); };
    if (send_file(path_to_open(mapping->file), send)) sent.insert(key);
  }
}

}  // namespace loopcore
