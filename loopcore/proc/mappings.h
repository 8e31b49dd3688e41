#pragma once

#include <array>
#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <string>
#include <vector>

#include "loopcore/proc/memory.h"

namespace loopcore {

struct Mapping : Extent {
  bool is_writable = false;
  bool is_executable = false;
  std::uint64_t file_offset = 0;
  std::uint64_t inode = 0;
  std::string path;

  /// Of a program or library.
  [[nodiscard]] bool is_module_code() const { return is_executable && (path.starts_with('/') || path == "[vdso]"); }
};

/// From the text of a process's file `maps`, which has them in order.
inline std::vector<Mapping> parse_mappings(std::string text) {
  std::vector<Mapping> mappings;
  char* rest = nullptr;
  for (const char* line = strtok_r(text.data(), "\n", &rest); line != nullptr; line = strtok_r(nullptr, "\n", &rest)) {
    Mapping mapping;
    std::array<char, 5> permissions{};
    int path_at = 0;
    if (std::sscanf(line, "%" SCNxPTR "-%" SCNxPTR " %4s %" SCNx64 " %*s %" SCNu64 " %n", &mapping.start, &mapping.end,
                    permissions.data(), &mapping.file_offset, &mapping.inode, &path_at) != 5)
      continue;
    mapping.is_writable = permissions[1] == 'w';
    mapping.is_executable = permissions[2] == 'x';
    mapping.path = line + path_at;
    mappings.push_back(std::move(mapping));
  }
  return mappings;
}

}  // namespace loopcore
