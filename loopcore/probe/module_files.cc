#include "loopcore/probe/module_files.h"

#include <fcntl.h>
#include <sys/auxv.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <memory>
#include <set>
#include <string>
#include <tuple>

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
  path = path.substr(0, path.find('\n'));
  mapping.file.path.assign(path);
  mapping.file.is_program = getauxval(AT_ENTRY) - mapping.file.start < mapping.file.end - mapping.file.start ? 1 : 0;
  return mapping;
}

/// None if the file has been replaced since it was loaded: its symbols would blame the wrong code.
Descriptor open_mapped(const Mapping& mapping) {
  const std::string path(mapping.file.path.view());
  if (mapping.file.is_program != 0 && getauxval(AT_BASE) != 0)
    return Descriptor(open("/proc/self/exe", O_RDONLY | O_CLOEXEC));
  // The kernel marks the path of a file that is deleted or renamed over, and such a path does not open.
  return path.starts_with('/') ? Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) : Descriptor();
}

}  // namespace

void send_modules(const Outbox& outbox, std::uintptr_t pc, std::span<const std::uint64_t> stack_words) {
  // Never destroyed, like the thread that uses it.
  static auto& sent = *new std::set<std::tuple<std::uint64_t, std::uint64_t, std::uint64_t>>;
  if (!sent.empty() && std::get<0>(*sent.begin()) != outbox.connection) sent.clear();

  const std::unique_ptr<FILE, int (*)(FILE*)> maps(std::fopen("/proc/self/maps", "re"), &std::fclose);
  for (std::array<char, 1024> line{}; maps && std::fgets(line.data(), line.size(), maps.get()) != nullptr;) {
    const auto mapping = executable_mapping(line.data());
    if (!mapping) continue;
    const std::tuple key{outbox.connection, mapping->file.start, mapping->inode};
    const auto is_inside = [&](std::uint64_t address) {
      return address >= mapping->file.start && address < mapping->file.end;
    };
    if (sent.contains(key) || (!is_inside(pc) && std::ranges::none_of(stack_words, is_inside))) continue;
    if (outbox.send(mapping->file, open_mapped(*mapping).get())) sent.insert(key);
  }
}

}  // namespace loopcore
