#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "loopcore/segment/ring.h"
#include "loopcore/segment/time.h"

namespace loopcore::segment {

using namespace std::chrono_literals;

/// Inclusive upper bounds. Sixteen keep a loop under 400 Prometheus series.
inline constexpr std::array<Nanos, 16> kBucketBounds{25us, 100us, 250us, 500us, 1ms,   2500us, 5ms,    10ms,
                                                     25ms, 50ms,  100ms, 250ms, 500ms, 1s,     2500ms, 10s};
inline constexpr std::size_t kBuckets = kBucketBounds.size() + 1;

/// Searches upwards, because nearly every value on a busy loop is in the first bucket.
constexpr std::size_t bucket_of(Nanos value) {
  std::size_t bucket = 0;
  while (bucket < kBucketBounds.size() && value > kBucketBounds[bucket]) ++bucket;
  return bucket;
}

/// For a word with one writer, which needs no locked instruction.
inline void add(Word& word, std::uint64_t amount) {
  word.store(word.load(std::memory_order_relaxed) + amount, std::memory_order_relaxed);
}

/// Each bucket counts its own range alone. There is no count: it is the buckets' sum, so the two cannot disagree.
struct Histogram {
  Word sum_nanos;
  std::array<Word, kBuckets> buckets;

  void observe(Nanos value) {
    add(sum_nanos, static_cast<std::uint64_t>(value.count()));
    add(buckets[bucket_of(value)], 1);
  }

  void observe_from_any_thread(Nanos value) {
    sum_nanos.fetch_add(static_cast<std::uint64_t>(value.count()), std::memory_order_relaxed);
    buckets[bucket_of(value)].fetch_add(1, std::memory_order_relaxed);
  }
};

}  // namespace loopcore::segment
