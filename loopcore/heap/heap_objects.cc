#include "loopcore/heap/heap_objects.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <locale>

#include "loopcore/heap/block_cache.h"

namespace loopcore::node {
namespace {

/// Bits of a string's type.
enum : int { kSequential = 0, kCons = 1, kExternal = 2, kSliced = 3, kThin = 5, kOneByte = 8, kUncached = 16 };

// Not thread-local, whose first use may allocate: a signal handler looks at these too.
std::atomic<pthread_t> thread_with_cache{};
BlockCache* cache = nullptr;

}  // namespace

CachedFields::CachedFields() {
  if (cache == nullptr) cache = new BlockCache;
  cache->forget();
  thread_with_cache = pthread_self();
}

CachedFields::~CachedFields() { thread_with_cache = pthread_t{}; }

void CachedFields::forget() { cache->forget(); }

Tagged field(Tagged object, std::size_t index) {
  if (!is_object(object)) return 0;
  const std::uintptr_t address = object - 1 + index * kWord;
  return thread_with_cache.load(std::memory_order_relaxed) == pthread_self() ? cache->word_at(address)
                                                                             : read_at<Tagged>(address);
}

std::vector<std::uint8_t> bytes_of(Tagged array, std::size_t header) {
  constexpr std::int64_t kMostBytes = 4 << 20;
  const Tagged length = field(array, 1);
  if (!is_integer(length) || integer(length) < 0 || integer(length) > kMostBytes) return {};
  std::vector<std::uint8_t> bytes(static_cast<std::size_t>(integer(length)));
  bytes.resize(read_memory(array - 1 + header, bytes.data(), bytes.size()));
  return bytes;
}

String::String(Tagged object) : object_(object) {
  if (!is_object(object)) return;
  type_ = type_in(map_of(object));
  if (is_string()) length_ = field(object, 1) >> 32U;
}

// NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it
std::size_t String::copy(std::span<char16_t> into, std::size_t from, int depth) const {
  if (from >= length_ || into.empty() || depth > 16) return 0;
  into = into.first(std::min(into.size(), length_ - from));
  const auto inner = [this](std::size_t index) { return String(field(object_, index)); };
  switch (type_ & 7) {
    case kSequential: return copy_at(object_ - 1 + 2 * kWord, into, from);
    case kExternal: return (type_ & kUncached) != 0 ? 0 : copy_at(field(object_, 3), into, from);
    case kThin: return inner(2).copy(into, from, depth + 1);
    case kSliced: return inner(2).copy(into, from + static_cast<std::size_t>(integer(field(object_, 3))), depth + 1);
    case kCons: {
      const String first = inner(2);
      const std::size_t copied = first.copy(into, from, depth + 1);
      return copied + inner(3).copy(into.subspan(copied), from + copied - first.length_, depth + 1);
    }
    default: return 0;
  }
}

std::size_t String::copy_at(std::uintptr_t characters, std::span<char16_t> into, std::size_t from) const {
  if ((type_ & kOneByte) == 0) return read_memory(characters + from * 2, into.data(), into.size_bytes()) / 2;
  // Widened in place, from the end.
  const std::size_t count = read_memory(characters + from, into.data(), into.size());
  for (std::size_t i = count; i-- > 0;) into[i] = reinterpret_cast<const unsigned char*>(into.data())[i];
  return count;
}

std::u16string String::units(std::size_t from, std::size_t most) const {
  std::u16string units(std::min(most, length_ - std::min(from, length_)), u'\0');
  units.resize(copy(units, from));
  return units;
}

std::string String::text(std::size_t most_units) const { return utf8(units(0, most_units)); }

std::string utf8(std::u16string_view units) {
  std::string text;
  std::mbstate_t state{};
  text.resize(units.size() * 3);
  const char16_t* read_to = nullptr;
  char8_t* written_to = nullptr;
  auto* start = reinterpret_cast<char8_t*>(text.data());
  struct Converter : std::codecvt<char16_t, char8_t, std::mbstate_t> {};
  Converter().out(state, units.begin(), units.end(), read_to, start, start + text.size(), written_to);
  text.resize(static_cast<std::size_t>(written_to - start));
  return text;
}

}  // namespace loopcore::node
