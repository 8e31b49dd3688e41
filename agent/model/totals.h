#pragma once

#include <array>
#include <cstdint>

#include "agent/ingest/untrusted.h"
#include "agent/model/words.h"
#include "loopscope/v1/loop.pb.h"

namespace loopscope {

struct HistogramTotals {
  std::uint64_t sum_nanos;
  std::array<std::uint64_t, segment::kBuckets> buckets;

  void observe(Nanos value);
};

/// The counters that the agent keeps itself, or extends to the present moment.
struct AgentTotals {
  std::uint64_t busy_nanos;
  std::uint64_t idle_nanos;
  std::uint64_t dropped_events;
  PerCause<std::uint64_t> stalls;
  HistogramTotals stall_duration;
};

/// Every counter of a loop. It consists of 64-bit words alone, and its arithmetic wraps, so a difference may be
/// negative.
struct Totals {
  AgentTotals agent;
  std::uint64_t iterations;
  segment::PerPhase<HistogramTotals> phase_duration;
  segment::PerPhase<HistogramTotals> callback_duration;
  HistogramTotals timer_lateness;
  HistogramTotals thread_pool_wait;
  HistogramTotals gc_duration;
  segment::PerQueue<std::uint64_t> queue_wait_counts;
  segment::PerQueue<std::uint64_t> queue_wait_nanos;

  /// Takes the segment's histograms. Nothing goes back, whatever the segment says.
  void raise_to(const segment::Segment& untrusted);

  /// Fills in the counters, leaving out those that a probe with these abilities cannot give.
  void describe(std::uint32_t abilities, v1::Loop& loop) const;
};

Totals operator+(const Totals& left, const Totals& right);
Totals operator-(const Totals& left, const Totals& right);

}  // namespace loopscope
