#pragma once

#include <array>

#include "loopcore/heap/heap_objects.h"

namespace loopcore::node {

/// Text in V8's units, put together where nothing may allocate. What does not fit is left out.
template <std::size_t Size>
class UnitText {
 public:
  void append(char16_t unit) {
    if (size_ < Size) units_[size_++] = unit;
  }
  void append(std::u16string_view units) {
    for (const char16_t unit : units) append(unit);
  }
  /// Nothing, unless it is a string. False if any of it is missing.
  bool append_string(Tagged value) {
    const String string(value);
    const std::size_t count = string.copy(std::span(units_).subspan(size_));
    size_ += count;
    return string.is_string() && count == string.length();
  }
  void cut(std::size_t size) { size_ = size; }

  [[nodiscard]] std::u16string_view view() const { return {units_.data(), size_}; }

 private:
  std::array<char16_t, Size> units_;
  std::size_t size_ = 0;
};

}  // namespace loopcore::node
