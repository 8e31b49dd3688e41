#pragma once

#include <deque>
#include <set>

#include "agent/core/busy_sample.h"
#include "agent/core/reading.h"

namespace loopscope {

/// Divides one loop's busy time among its samples, so that each moment is counted once and none is favoured.
///
/// A dense sample of a long iteration stands for the time since the last one. A periodic sample of a sleeping thread
/// stands for one period. One of a running thread takes what is left of the loop's own total, which includes its waits
/// for a core. It has no clock and does no I/O.
class SampleWeigher {
 public:
  SampleWeigher(const LoopIdentity& loop, Nanos stall_threshold);

  void observe(const Reading& reading);
  /// `at` is when it arrived.
  void add(const Sample& sample, Instant at);
  /// Those of which all is known by now. In a hurry, all.
  std::vector<BusySample> take(Instant at, bool is_in_hurry);

 private:
  struct Waiting {
    Sample sample;
    Instant arrived;
  };

  [[nodiscard]] bool is_within_dense_sample(Instant at) const;
  void weigh(const Sample& sample, std::vector<BusySample>& weighed);
  void count(const Sample& sample, Nanos weight, std::vector<BusySample>& weighed);

  BusyLabels labels_;
  bool knows_phases_;
  Nanos stall_threshold_;
  std::deque<Waiting> waiting_;       ///< In the order in which they were taken.
  std::deque<Instant> stalls_;        ///< The starts of the latest.
  std::optional<Instant> undecided_;  ///< The start of an iteration that may yet become one.
  Instant last_dense_iteration_;
  Instant second_since_;
  int in_this_second_ = 0;
  std::set<Route> routes_;
  std::optional<Nanos> busy_;
  /// The loop's total when it was first seen, or had finished starting. No periodic sample stands for earlier time.
  Nanos busy_before_{};
  Nanos counted_until_{};  ///< As a part of that total.
};

}  // namespace loopscope
