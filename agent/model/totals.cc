#include "agent/model/totals.h"

#include <algorithm>
#include <bit>
#include <functional>

namespace loopscope {
namespace {

/// Every total is bounded, so that neither a sum of buckets nor a slot's total wraps.
constexpr auto kLargest = static_cast<std::uint64_t>(kLongestTime.count());

using Words = std::array<std::uint64_t, sizeof(Totals) / sizeof(std::uint64_t)>;

template <class Operation>
Totals combine(const Totals& left, const Totals& right, Operation operation) {
  auto words = std::bit_cast<Words>(left);
  std::ranges::transform(words, std::bit_cast<Words>(right), words.begin(), operation);
  return std::bit_cast<Totals>(words);
}

void raise(std::uint64_t& total, const segment::Word& untrusted) {
  total = std::max(total, std::min(untrusted.load(std::memory_order_relaxed), kLargest));
}

void raise(HistogramTotals& totals, const segment::Histogram& untrusted) {
  raise(totals.sum_nanos, untrusted.sum_nanos);
  for (std::size_t i = 0; i < segment::kBuckets; ++i) raise(totals.buckets[i], untrusted.buckets[i]);
}

double seconds_of(std::uint64_t nanos) { return static_cast<double>(nanos) / 1e9; }

void describe_histogram(const HistogramTotals& totals, v1::Histogram& histogram) {
  histogram.set_sum_seconds(seconds_of(totals.sum_nanos));
  for (const Nanos bound : segment::kBucketBounds) histogram.add_upper_bounds_seconds(seconds(bound));
  for (const std::uint64_t count : totals.buckets) {
    histogram.add_bucket_counts(count);
    histogram.set_count(histogram.count() + count);
  }
}

}  // namespace

void HistogramTotals::observe(Nanos value) {
  sum_nanos = std::min(sum_nanos + static_cast<std::uint64_t>(value.count()), kLargest);
  ++buckets[segment::bucket_of(value)];
}

void Totals::raise_to(const segment::Segment& untrusted) {
  for (std::size_t phase = 0; phase < segment::kPhases; ++phase) {
    raise(phase_duration[phase], untrusted.phase_duration[phase]);
    raise(callback_duration[phase], untrusted.callback_duration[phase]);
  }
  raise(timer_lateness, untrusted.timer_lateness);
  raise(thread_pool_wait, untrusted.thread_pool_wait);
  raise(gc_duration, untrusted.gc_duration);
  for (std::size_t queue = 0; queue < segment::kQueues; ++queue) {
    raise(queue_wait_counts[queue], untrusted.queue_waits[queue].count);
    raise(queue_wait_nanos[queue], untrusted.queue_waits[queue].sum_nanos);
  }
}

void Totals::describe(std::uint32_t abilities, v1::Loop& loop) const {
  const auto can = [abilities](segment::Ability ability) { return (abilities & ability) != 0; };
  loop.set_busy_seconds(seconds_of(agent.busy_nanos));
  loop.set_idle_seconds(seconds_of(agent.idle_nanos));
  if (loop.busy_seconds() > 0) loop.set_utilization(loop.busy_seconds() / (loop.busy_seconds() + loop.idle_seconds()));
  loop.set_iterations(iterations);
  loop.set_dropped_events(agent.dropped_events);
  for (std::size_t cause = 0; cause < kCauses; ++cause)
    (*loop.mutable_stalls())[kCauseNames[cause]] = agent.stalls[cause];
  describe_histogram(agent.stall_duration, *loop.mutable_stall_duration());

  for (std::size_t phase = 0; can(segment::kPhaseTimes) && phase < segment::kPhases; ++phase) {
    v1::PhaseFigures& figures = *loop.add_phases();
    figures.set_phase(kPhaseNames[phase]);
    figures.set_busy_seconds(seconds_of(phase_duration[phase].sum_nanos));
    describe_histogram(phase_duration[phase], *figures.mutable_duration());
    if (can(segment::kCallbackTimes) && static_cast<segment::Phase>(phase) != segment::Phase::kStartup) {
      describe_histogram(callback_duration[phase], *figures.mutable_callback_duration());
    }
  }
  if (can(segment::kTimerLateness)) describe_histogram(timer_lateness, *loop.mutable_timer_lateness());
  if (can(segment::kThreadPoolWait)) describe_histogram(thread_pool_wait, *loop.mutable_thread_pool_wait());
  if (can(segment::kGcPauses)) describe_histogram(gc_duration, *loop.mutable_gc_duration());
  if (!can(segment::kQueueWaits)) return;
  for (const auto queue : {segment::Queue::kImmediates, segment::Queue::kNextTick, segment::Queue::kMicrotasks}) {
    v1::QueueWait& wait = *loop.add_queue_waits();
    wait.set_queue(kQueueNames[queue]);
    wait.set_count(queue_wait_counts[queue]);
    wait.set_sum_seconds(seconds_of(queue_wait_nanos[queue]));
  }
}

Totals operator+(const Totals& left, const Totals& right) { return combine(left, right, std::plus{}); }
Totals operator-(const Totals& left, const Totals& right) { return combine(left, right, std::minus{}); }

}  // namespace loopscope
