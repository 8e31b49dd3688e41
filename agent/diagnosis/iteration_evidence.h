#pragma once

#include "agent/diagnosis/causes.h"
#include "agent/diagnosis/thread_times.h"
#include "agent/profile/blame.h"
#include "agent/profile/own_work.h"

namespace loopscope {

/// The evidence about one long iteration. It is gathered from well before that is a stall, since most end soon after.
class IterationEvidence {
 public:
  IterationEvidence(Instant since, Nanos threshold) : since_(since), threshold_(threshold) {}

  /// At each tick while the iteration lasts. True if the probe must be asked for a sample.
  bool inspect(const Reading& reading, const std::optional<ThreadReading>& thread, Nanos sample_after, bool is_followed,
               int thinning);
  void add(const SampleReply& reply);
  void add(const Sample& sample) {
    stacks_.add(sample);
    own_.add(sample);
  }
  void add_late_timer(const Span& timer);

  [[nodiscard]] Cause cause(const Iteration& iteration, bool would_grow, const MemoryEvidence& memory) const;
  /// Adds all that is known to an incident that has its cause.
  void describe(Incident& incident) const;

 private:
  struct Drains {
    Instant read_at;
    std::uint32_t ticks;
    std::uint32_t microtasks;
    std::int64_t tick_depth;
    std::int64_t microtask_depth;
  };

  [[nodiscard]] Nanos asleep_for(Wait wait) const;
  [[nodiscard]] bool both_ran_and_slept() const;
  void blame_own_work(Incident& startup) const;
  void count_refills(const Reading& reading);

  Instant since_;
  Nanos threshold_;
  ThreadTimer timer_;
  PerQueue<std::optional<std::uint32_t>> depths_{};
  Refills refills_;
  std::optional<Drains> last_drains_;

  Instant last_asked_;
  std::optional<Instant> unanswered_since_;
  bool has_just_asked_ = false;
  bool is_in_debugger_ = false;
  std::map<std::pair<std::string, std::string>, int> system_calls_;  ///< With their streams.
  std::map<Wait, int> waits_;                                        ///< What the replies found.

  StackTally stacks_;
  OwnWork own_{threshold_};
  std::vector<Span> late_timers_;
};

}  // namespace loopscope
