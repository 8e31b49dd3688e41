#pragma once

// V8's objects, read through the kernel. So a stale or wrong address gives a wrong value, but nothing can crash. All
// that does not allocate is safe in a signal handler.
//
// These layouts have been the same from V8 10 to 14, as Node builds it: words of 8 bytes, with no pointer compression.

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "loopcore/heap/v8_layout.h"
#include "loopcore/proc/memory.h"

namespace loopcore::node {

/// A word of V8's heap or stack: a small integer, or an object's address plus one.
using Tagged = std::uintptr_t;
inline constexpr std::size_t kWord = sizeof(Tagged);

// Indices of words, in an array and in its elements.
inline constexpr std::size_t kArrayElements = 2;
inline constexpr std::size_t kArrayLength = 3;
inline constexpr std::size_t kFirstElement = 2;

constexpr bool is_object(Tagged word) { return (word & 3U) == 1; }
constexpr bool is_integer(Tagged word) { return static_cast<std::uint32_t>(word) == 0; }
constexpr std::int64_t integer(Tagged word) { return static_cast<std::int64_t>(word) >> 32; }

/// While one exists, its thread reads the fields of objects a block at a time. Only one thread ever has one.
class CachedFields {
 public:
  CachedFields();
  CachedFields(const CachedFields&) = delete;
  CachedFields& operator=(const CachedFields&) = delete;
  ~CachedFields();

  /// After a GC.
  static void forget();
};

/// Zero unless it is an object.
Tagged field(Tagged object, std::size_t index);
inline Tagged map_of(Tagged object) { return field(object, 0); }
/// V8's number for the kind of object that has this map. Negative if it is no object.
inline int type_in(Tagged map) { return is_object(map) ? static_cast<std::uint16_t>(field(map, 1) >> 32U) : -1; }

/// What an array of bytes holds after its header.
std::vector<std::uint8_t> bytes_of(Tagged array, std::size_t header = 2 * kWord);

class String {
 public:
  explicit String(Tagged object);

  [[nodiscard]] bool is_string() const { return type_ >= 0 && type_ < v8::kSymbolType; }
  /// Zero unless it is a string.
  [[nodiscard]] std::size_t length() const { return length_; }

  /// As many of its units as fit, from `from` on. Returns how many.
  std::size_t copy(std::span<char16_t> into, std::size_t from = 0) const { return copy(into, from, 0); }
  [[nodiscard]] std::u16string units(std::size_t from, std::size_t most) const;
  /// As UTF-8.
  [[nodiscard]] std::string text(std::size_t most_units) const;

 private:
  std::size_t copy(std::span<char16_t> into, std::size_t from, int depth) const;
  [[nodiscard]] std::size_t copy_at(std::uintptr_t characters, std::span<char16_t> into, std::size_t from) const;

  Tagged object_;
  int type_ = -1;
  std::size_t length_ = 0;
};

std::string utf8(std::u16string_view units);

}  // namespace loopcore::node
