#include "loopcore/heap/bytecode_sizes.h"

#include <array>
#include <string>

#include "loopcore/heap/v8_layout.h"
#include "loopcore/proc/memory.h"

namespace loopcore::node {
namespace {

using namespace std::string_view_literals;

/// By bytecode, for operands of one, two and four bytes.
using Sizes = std::array<std::array<std::uint8_t, 256>, 3>;

/// V8's table has no symbol from Node 24 on. But its three rows begin with the debugger's bytecodes, which do not
/// change, and the linker puts it near the text of V8's version.
Sizes find_sizes() {
  constexpr std::array kRowStarts{"\1\1\1\1\1\2\3\4\5"sv, "\1\1\1\1\1\3\5\7\11"sv, "\1\1\1\1\1\5\11\15\21"sv};
  constexpr std::uintptr_t kStep = 64 * 1024;
  constexpr std::uintptr_t kFarthest = 4 << 20;
  const std::uintptr_t anchor = v8::version_text;
  std::string bytes;
  for (std::uintptr_t distance = 0; distance < kFarthest; distance += kStep) {
    for (const std::uintptr_t start : {anchor - kStep - distance, anchor + distance}) {
      bytes.assign(kStep + sizeof(Sizes), '\0');
      read_memory(start, bytes.data(), bytes.size());
      const std::size_t first = bytes.find(kRowStarts[0]);
      const std::size_t row = bytes.find(kRowStarts[1], first) - first;
      if (first > kStep || row > 256 || bytes.find(kRowStarts[2], first) != first + 2 * row) continue;
      Sizes sizes{};
      for (std::size_t i = 0; i < sizes.size(); ++i)
        bytes.copy(reinterpret_cast<char*>(&sizes[i]), row, first + i * row);
      return sizes;
    }
  }
  return {};
}

}  // namespace

std::size_t instruction_size(std::span<const std::uint8_t> bytecode) {
  static const Sizes sizes = find_sizes();
  if (bytecode.empty()) return 0;
  // The first two bytecodes are prefixes that widen the next one's operands.
  if (bytecode[0] >= 2) return sizes[0][bytecode[0]];
  return bytecode.size() > 1 ? 1 + sizes[1 + bytecode[0]][bytecode[1]] : 0;
}

}  // namespace loopcore::node
