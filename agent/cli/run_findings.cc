#include "agent/cli/run_findings.h"

#include <algorithm>
#include <tuple>

#include "agent/model/loop_identity.h"

namespace loopscope {

void RunFindings::span_seen(const v1::Span& span) {
  if (span.has_timer()) late_timers_.add(span.duration_seconds(), span.timer(), kMostLateTimers);
  Timeline* timeline = timeline_of({span.service_name(), span.process(), span.loop()});
  if (const auto event = timeline != nullptr ? to_event(span) : std::nullopt) timeline->add(*event);
}

void RunFindings::depths_seen(const LoopIdentity& loop, const DepthReading& reading) {
  if (Timeline* timeline = timeline_of({loop.process.service_name, loop.slot.process, loop.loop}))
    timeline->add(reading);
}

void RunFindings::loop_attached(const v1::Loop& loop) {
  if (!keeps_timelines_ || timelines_.size() >= kMostTimelines) return;
  timelines_.try_emplace({loop.service_name(), loop.process(), loop.loop()}, to_wall_time(loop.attach_time()),
                         kTimelineDetail);
}

Timeline* RunFindings::timeline_of(const Label& label) {
  const auto found = timelines_.find(label);
  return found == timelines_.end() ? nullptr : &found->second;
}

v1::RunReport RunFindings::with_timelines(v1::RunReport report) const {
  for (const auto& [label, kept] : timelines_) {
    v1::Timeline& timeline = *report.add_timelines() = kept.until(std::chrono::system_clock::now());
    timeline.set_service_name(std::get<0>(label));
    timeline.set_process(std::get<1>(label));
    timeline.set_loop(std::get<2>(label));
  }
  return report;
}

void RunFindings::incident_seen(const v1::Incident& incident) {
  if (incident.state() == "open") {
    open_incidents_[incident.id()] = incident;
  } else {
    open_incidents_.erase(incident.id());
    incidents_.add(incident.duration_seconds(), incident, kMostIncidents);
  }
}

void RunFindings::add_loop(const v1::Loop& loop) { loops_.add(loop.busy_seconds(), loop, kMostLoops); }

v1::RunReport RunFindings::report() const {
  v1::RunReport report;
  for (const auto& [busy, loop] : loops_.kept) *report.add_loops() = loop;
  std::ranges::sort(*report.mutable_loops(), {}, [](const v1::Loop& loop) {
    return std::tuple(loop.attach_time().seconds(), loop.attach_time().nanos());
  });
  report.set_omitted_loops(loops_.omitted);

  for (const auto& [lateness, timer] : late_timers_.kept) *report.add_late_timers() = timer;

  Largest<v1::Incident> incidents = incidents_;
  for (const auto& [id, incident] : open_incidents_)
    incidents.add(incident.duration_seconds(), incident, kMostIncidents);
  for (const auto& [duration, incident] : incidents.kept) *report.add_incidents() = incident;
  report.set_omitted_incidents(incidents.omitted);
  return report;
}

}  // namespace loopscope
