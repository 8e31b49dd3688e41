#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "loopcore/segment/ring.h"
#include "loopcore/terms/terms.h"

namespace loopcore::segment {

using namespace terms;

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
