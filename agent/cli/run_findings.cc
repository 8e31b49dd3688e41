#include "agent/cli/run_findings.h"

#include <algorithm>
#include <tuple>

namespace loopscope {

void RunFindings::span_seen(const v1::Span& span) {
  if (span.has_timer()) late_timers_.add(span.duration_seconds(), span.timer(), kMostLateTimers);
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
