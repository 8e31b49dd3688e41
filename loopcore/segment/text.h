#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <string_view>

namespace loopcore::segment {

/// Bytes padded with zeros. A full one has no terminator, and nothing promises that it is UTF-8.
template <std::size_t Size>
struct Text {
  std::array<char, Size> bytes{};

  /// Keeps the start of what is too long.
  void assign(std::string_view text) {
    bytes = {};
    text.copy(bytes.data(), Size);
  }

  /// Keeps the end, which says the most in a path.
  void assign_tail(std::string_view text) { assign(text.substr(text.size() - std::min(text.size(), Size))); }

  [[nodiscard]] std::string_view view() const {
    const std::string_view all{bytes.data(), Size};
    return all.substr(0, all.find('\0'));
  }

  bool operator==(const Text&) const = default;
};

}  // namespace loopcore::segment
