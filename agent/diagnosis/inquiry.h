#pragma once

#include <map>
#include <optional>
#include <vector>

#include "agent/diagnosis/stack_tally.h"
#include "agent/diagnosis/thread_times.h"
#include "agent/diagnosis/verdict.h"
#include "loopcore/segment/samples.h"

namespace loopscope {

/// The evidence about one long iteration. It is gathered from well before that is a stall, since most end soon after.
class Inquiry {
 public:
  static constexpr std::size_t kMostLateTimers = 10;

  explicit Inquiry(Instant since) : since_(since), last_stack_at_(since) {}

  /// At each tick while the iteration lasts.
  void look(Instant at, const segment::Segment& untrusted, const std::optional<ThreadReading>& thread);
  /// If so, the probe must be asked for one.
  bool wants_sample(Instant at, Nanos sample_after);

  void add(const segment::Pulse& untrusted);
  void add(const StackSample& sample);
  void add(const v1::Timer& late);

  [[nodiscard]] Cause cause(const segment::Stall& untrusted, Nanos threshold, bool is_open) const;
  /// Adds all that is known to an incident that has its labels, times and state.
  void describe(Cause cause, v1::Incident& incident) const;

  /// Stacks that have arrived and are being resolved.
  int unresolved = 0;

 private:
  struct Drains {
    std::uint32_t ticks;
    std::uint32_t microtasks;
    std::int64_t tick_depth;
    std::int64_t microtask_depth;
  };

  void note_refills(const segment::Segment& untrusted);

  Instant since_;
  ThreadTimes times_;
  segment::PerQueue<std::optional<std::uint32_t>> depths_{};
  Refills refills_;
  std::optional<Drains> last_drains_;

  std::optional<Instant> last_asked_;
  std::optional<Instant> unanswered_since_;
  bool was_asked_since_look_ = false;
  bool is_in_debugger_ = false;
  std::map<std::int64_t, int> system_calls_;

  StackTally stacks_;
  Instant last_stack_at_;
  std::vector<v1::Timer> late_timers_;
};

}  // namespace loopscope
