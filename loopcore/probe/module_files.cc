#include "loopcore/probe/module_files.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <algorithm>
#include <set>
#include <string>
#include <tuple>

#include "loopcore/probe/helper_file.h"
#include "loopcore/proc/mappings.h"

namespace loopcore {
namespace {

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

  for (const Mapping& mapping : parse_mappings(own_mappings())) {
    const std::tuple key{outbox.connection, mapping.start, mapping.inode};
    const auto is_inside = [&](std::uint64_t address) { return mapping.holds(address); };
    if (!mapping.is_module_code() || sent.contains(key) ||
        (!is_inside(pc) && std::ranges::none_of(stack_words, is_inside)))
      continue;
    segment::ModuleFile file{.is_program = is_inside(getauxval(AT_ENTRY)) ? 1U : 0U,
                             .start = mapping.start,
                             .end = mapping.end,
                             .file_offset = mapping.file_offset};
    file.path.assign(mapping.path);
    if (send_file(path_to_open(file), [outbox, file](int descriptor) { return outbox.send(file, descriptor); }))
      sent.insert(key);
  }
}

}  // namespace loopcore
