#pragma once

#include <map>
#include <string>
#include <vector>

#include "agent/core/events.h"
#include "agent/diagnosis/timeline.h"
#include "agent/profile/busy_summary.h"
#include "loopscope/v1/report.pb.h"

namespace loopscope {

/// Gathers the report of `loopscope run`, in bounded memory however long the run.
class RunFindings {
 public:
  static constexpr std::size_t kMostLoops = 256;
  static constexpr std::size_t kMostLateTimers = 100;
  static constexpr std::size_t kMostIncidents = 1000;
  static constexpr std::size_t kTimelineDetail = 2000;
  static constexpr std::size_t kMostTimelines = 64;

  explicit RunFindings(bool keeps_timelines) : keeps_timelines_(keeps_timelines) {}

  void add(const Event& event);
  [[nodiscard]] v1::RunReport report() const;
  /// Adds the timelines, and the stacks of the profile.
  [[nodiscard]] v1::RunReport with_details(v1::RunReport report) const;
  /// Why a probe was last turned away, if one was.
  [[nodiscard]] const std::string& refusal() const { return refusal_; }

 private:
  template <class Item>
  struct Largest {
    std::multimap<Nanos, Item, std::greater<>> kept;
    std::uint32_t omitted = 0;

    void add(Nanos size, const Item& item, std::size_t most) {
      kept.emplace(size, item);
      if (kept.size() <= most) return;
      kept.erase(std::prev(kept.end()));
      ++omitted;
    }
  };

  /// Those who have one slot in turn share its timeline.
  struct SlotTimeline {
    LoopRef loop;
    TimelineBuilder builder;
    std::optional<Instant> end{};  ///< While the slot is vacant.
  };

  using IncidentRef = std::shared_ptr<const Incident>;

  void add(const SpansSeen& seen);
  void add(const SampleSeen& /*sample*/) {}
  void add(const BusySamples& samples) {
    for (const BusySample& sample : samples) busy_.add(sample.labels, sample.seen);
  }
  void add(const Refused& refused) { refusal_ = refused.why; }
  void add(const IncidentRef& incident);
  void add(const std::shared_ptr<const LoopSnapshot>& snapshot);

  bool keeps_timelines_;
  std::map<std::pair<std::string, Slot>, SlotTimeline> timelines_;
  Largest<std::shared_ptr<const LoopSnapshot>> loops_;
  Largest<std::pair<LoopRef, Span>> late_timers_;
  Largest<IncidentRef> incidents_;
  std::map<std::string, IncidentRef> open_incidents_;
  Instant started_ = loopcore::now();
  BusySummary busy_;
  std::string refusal_;
};

}  // namespace loopscope
