#pragma once

#include <bit>
#include <functional>

#include "agent/core/names.h"

namespace loopscope {

struct HistogramTotals {
  std::uint64_t sum_nanos;
  std::array<std::uint64_t, kBuckets> buckets;

  void observe(Nanos value) {
    sum_nanos = std::min<std::uint64_t>(sum_nanos + value.count(), kLongestTime.count());
    ++buckets[bucket_of(value)];
  }
};

/// The counters that the agent keeps itself, or extends to the present moment.
struct AgentTotals {
  std::uint64_t busy_nanos;
  std::uint64_t idle_nanos;
  std::uint64_t dropped_events;
  std::uint64_t user_nanos;  ///< Like the next, of the whole process. Only its main loop has them.
  std::uint64_t system_nanos;
  Table<Cause, std::uint64_t, kCauses> stalls;
  HistogramTotals stall_duration;
};

/// Every counter of a loop. It consists of 64-bit words alone, and its arithmetic wraps, so a difference may be
/// negative.
struct Totals {
  AgentTotals agent;
  std::uint64_t iterations;
  PerPhase<HistogramTotals> phase_duration;
  PerPhase<HistogramTotals> callback_duration;
  HistogramTotals timer_lateness;
  HistogramTotals thread_pool_wait;
  HistogramTotals gc_duration;
  PerGcKind<std::uint64_t> gc_nanos;
  PerQueue<std::uint64_t> queue_wait_counts;
  PerQueue<std::uint64_t> queue_wait_nanos;

  Totals operator+(const Totals& other) const { return with(other, std::plus{}); }
  Totals operator-(const Totals& other) const { return with(other, std::minus{}); }

 private:
  template <class Operation>
  [[nodiscard]] Totals with(const Totals& other, Operation operation) const {
    using Words = std::array<std::uint64_t, sizeof(Totals) / sizeof(std::uint64_t)>;
    auto words = std::bit_cast<Words>(*this);
    std::ranges::transform(words, std::bit_cast<Words>(other), words.begin(), operation);
    return std::bit_cast<Totals>(words);
  }
};

}  // namespace loopscope
