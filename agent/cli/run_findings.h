#pragma once

#include <map>
#include <string>
#include <vector>

#include "agent/model/observer.h"
#include "agent/model/timeline.h"
#include "loopscope/v1/report.pb.h"

namespace loopscope {

/// Gathers the report of `loopscope run`, in bounded memory however long the run.
class RunFindings final : public Observer {
 public:
  static constexpr std::size_t kMostLoops = 256;
  static constexpr std::size_t kMostLateTimers = 100;
  static constexpr std::size_t kMostIncidents = 1000;
  static constexpr std::size_t kTimelineDetail = 2000;
  static constexpr std::size_t kMostTimelines = 64;

  explicit RunFindings(bool keeps_timelines) : keeps_timelines_(keeps_timelines) {}

  void span_seen(const v1::Span& span) override;
  void depths_seen(const LoopIdentity& loop, const DepthReading& reading) override;
  void loop_attached(const v1::Loop& loop) override;
  void incident_seen(const v1::Incident& incident) override;
  void loop_left(const v1::Loop& loop) override { add_loop(loop); }
  void peer_refused(const char* why, std::optional<uid_t> /*peer*/) override { refusal_ = why; }

  void add_loop(const v1::Loop& loop);
  [[nodiscard]] v1::RunReport report() const;
  [[nodiscard]] v1::RunReport with_timelines(v1::RunReport report) const;
  /// Why a probe was last turned away, if one was.
  [[nodiscard]] const std::string& refusal() const { return refusal_; }

 private:
  template <class Message>
  struct Largest {
    std::multimap<double, Message, std::greater<>> kept;
    std::uint32_t omitted = 0;

    void add(double size, const Message& message, std::size_t most) {
      kept.emplace(size, message);
      if (kept.size() <= most) return;
      kept.erase(std::prev(kept.end()));
      ++omitted;
    }
  };

  /// A service, a process and a loop. Those who have one slot in turn share its timeline.
  using Label = std::tuple<std::string, std::uint32_t, std::string>;
  Timeline* timeline_of(const Label& label);

  bool keeps_timelines_;
  std::map<Label, Timeline> timelines_;
  Largest<v1::Loop> loops_;
  Largest<v1::Timer> late_timers_;
  Largest<v1::Incident> incidents_;
  std::map<std::string, v1::Incident> open_incidents_;
  std::string refusal_;
};

}  // namespace loopscope
