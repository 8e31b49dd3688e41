#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <type_traits>

namespace loopcore::segment {

using Word = std::atomic<std::uint64_t>;
static_assert(Word::is_always_lock_free, "a lock would not be shared between processes");

/// One writer, any number of readers. The writer never waits: it overwrites the oldest record.
///
/// Record number i lives in slot i % Slots, and `written` counts the whole records. The slot of record `written` may
/// be half overwritten, so the last Slots - 1 records can be read.
template <class Record, std::size_t Slots>
struct Ring {
  static_assert(std::is_trivially_copyable_v<Record> && sizeof(Record) % sizeof(Word) == 0);
  static_assert(std::has_single_bit(Slots));
  static constexpr std::size_t kWords = sizeof(Record) / sizeof(Word);
  static constexpr std::uint64_t kReadable = Slots - 1;
  using Words = std::array<std::uint64_t, kWords>;

  Word written;
  std::array<std::array<Word, kWords>, Slots> slots;

  /// Returns the record's number.
  std::uint64_t push(const Record& record) {
    const std::uint64_t number = written.load(std::memory_order_relaxed);
#pragma GCC unroll 8
    for (std::size_t i = 0; i < kWords; ++i) {
      // A word at a time: a wider load of fields that were just stored waits until they have reached the cache.
      std::uint64_t word = 0;
      std::memcpy(&word, reinterpret_cast<const char*>(&record) + i * sizeof word, sizeof word);
      // Release: a reader that sees this word then also sees the count that disowns the old record.
      slots[number % Slots][i].store(word, std::memory_order_release);
    }
    written.store(number + 1, std::memory_order_release);
    return number;
  }

  /// Empty if that record is not yet written or already overwritten.
  [[nodiscard]] std::optional<Record> read(std::uint64_t number) const {
    if (number >= count()) return std::nullopt;
    Words words{};
    for (std::size_t i = 0; i < kWords; ++i) words[i] = slots[number % Slots][i].load(std::memory_order_acquire);
    if (count() - number > kReadable) return std::nullopt;
    return std::bit_cast<Record>(words);
  }

  /// Empty if there is no record, or the writer lapped every attempt.
  [[nodiscard]] std::optional<Record> latest() const {
    for (int attempt = 0; attempt < 8; ++attempt) {
      if (auto record = read(count() - 1)) return record;
    }
    return std::nullopt;
  }

  /// Visits the records from `cursor` on and moves it to the end. Returns how many it missed.
  /// The work is bounded by the ring's size, whatever `written` claims.
  template <class Visitor>
  std::uint64_t drain(std::uint64_t& cursor, Visitor&& visit) const {
    const std::uint64_t end = count();
    if (end <= cursor) return 0;
    std::uint64_t missed = end - cursor > kReadable ? end - cursor - kReadable : 0;
    cursor += missed;
    for (std::uint64_t leap = 1; cursor != end;) {
      if (const auto record = read(cursor)) {
        visit(*record);
        ++cursor;
      } else {
        // Ever further, or a reader that is slower than the writer would trail it and get nothing.
        leap = std::min(leap, end - cursor);
        missed += leap;
        cursor += leap;
        leap *= 2;
      }
    }
    return missed;
  }

  [[nodiscard]] std::uint64_t count() const { return written.load(std::memory_order_acquire); }
};

}  // namespace loopcore::segment
