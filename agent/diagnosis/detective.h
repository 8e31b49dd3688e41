#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>

#include "agent/diagnosis/inquiry.h"
#include "agent/diagnosis/pool_backlog.h"
#include "agent/diagnosis/thresholds.h"
#include "agent/model/loop_identity.h"
#include "agent/model/observer.h"
#include "agent/model/timeline.h"

namespace loopscope {

/// Turns one loop's stalls and backlogs into incidents with a cause. It outlives the loop until the last is told.
/// Its instants are of the loop's clock.
class Detective {
 public:
  Detective(std::shared_ptr<const LoopIdentity> loop, Thresholds thresholds, Observer& observer)
      : loop_(std::move(loop)), thresholds_(thresholds), observer_(observer), pool_(thresholds.stall) {}

  /// At each tick for which the loop is busy. True if the probe must be asked for a sample.
  bool look(Instant at, Instant iteration_since, const segment::Segment& untrusted, const TaskFolder& tasks);
  void look_at_pool(Instant at, segment::Segment& untrusted, std::uint32_t recent_jobs);

  void add(const segment::Pulse& untrusted);
  void stack_expected(Instant iteration_since);
  void add(Instant iteration_since, StackSample sample);

  /// These two give a name to a callback that has none, if it was sampled.
  void span_seen(v1::Span& span, const segment::Span& untrusted);
  void late_timer_seen(v1::Timer& timer, const segment::LateTimer& untrusted);
  void depths_seen(const DepthReading& reading);

  [[nodiscard]] const LoopIdentity& loop() const { return *loop_; }

  /// `incident` has its labels, times and state. The cause is final unless that state is open.
  Cause stall_seen(Instant at, const segment::Stall& untrusted, v1::Incident incident);
  void loop_left(const char* state);

  /// Tells of the stalls that are over, once their last stacks and late timers are in, or at once if `hurry`.
  /// False when there is no more to tell.
  bool settle(Instant at, bool hurry);

 private:
  struct Case {
    Inquiry inquiry;
    std::optional<v1::Incident> incident{};  ///< Once it is a stall.
    std::optional<Timeline> timeline{};      ///< Likewise.
    std::uint64_t iteration = 0;
    Cause cause = Cause::kUnknown;
    Instant end{};
    std::optional<Instant> over_since{};
    std::optional<Instant> told_at{};
    bool told_culprit = false;
  };

  Case* find(Instant since);
  Case& open(Instant since);
  void begin_stall(Case& stall, Instant start, v1::Incident& incident);
  void tell(Case& stall, Instant at);
  void tell(const PoolBacklog::Episode& episode, const char* state);
  [[nodiscard]] std::optional<v1::Frame> sampled_between(Instant start, Instant end) const;

  std::shared_ptr<const LoopIdentity> loop_;
  Thresholds thresholds_;
  Observer& observer_;
  std::map<Instant, Case> cases_;
  std::deque<StackSample> recent_stacks_;
  std::deque<v1::Event> recent_events_;  ///< In the order in which they ended.
  std::deque<DepthReading> recent_depths_;
  PoolBacklog pool_;
  Instant pool_told_at_;
};

}  // namespace loopscope
