#include "agent/cli/run_findings.h"

#include "agent/api/messages.h"
#include "agent/api/profile_message.h"

namespace loopscope {

void RunFindings::add(const Event& event) {
  std::visit([this](const auto& it) { add(it); }, event);
}

void RunFindings::add(const SpansSeen& seen) {
  for (const Span& span : seen.spans) {
    if (span.work.kind == WorkKind::kTimer) late_timers_.add(span.work.duration, {seen.loop, span}, kMostLateTimers);
  }
  const auto found = timelines_.find({seen.loop->process.service_name, seen.loop->slot});
  if (found == timelines_.end()) return;
  TimelineBuilder& timeline = found->second.builder;
  for (const Span& span : seen.spans) timeline.add(span);
  if (seen.depths) timeline.add(*seen.depths);
}

void RunFindings::add(const IncidentRef& incident) {
  const std::string id = incident_id(*incident->loop, incident->kind, incident->start);
  if (incident->state == Outcome::kOpen) {
    open_incidents_[id] = incident;
  } else {
    open_incidents_.erase(id);
    incidents_.add(incident->duration, incident, kMostIncidents);
  }
}

void RunFindings::add(const std::shared_ptr<const LoopSnapshot>& snapshot) {
  const LoopRef& loop = snapshot->loop;
  const std::pair slot(loop->process.service_name, loop->slot);
  if (snapshot->is_last) {
    loops_.add(Nanos(snapshot->totals.agent.busy_nanos), snapshot, kMostLoops);
  } else if (keeps_timelines_ && timelines_.size() < kMostTimelines) {
    timelines_.try_emplace(slot, SlotTimeline{loop, TimelineBuilder(loop->attached_at, kTimelineDetail)});
  }
  if (const auto found = timelines_.find(slot); found != timelines_.end())
    found->second.end = snapshot->is_last ? std::optional(snapshot->at) : std::nullopt;
}

v1::RunReport RunFindings::report() const {
  v1::RunReport report;
  for (const auto& [busy, snapshot] : loops_.kept) {
    v1::Loop& loop = *report.add_loops() = to_message(*snapshot);
    if (loop.attached()) add_gaps(*snapshot, loop);
  }
  std::ranges::sort(*report.mutable_loops(), {}, [](const v1::Loop& loop) {
    return std::tuple(loop.attach_time().seconds(), loop.attach_time().nanos());
  });
  report.set_omitted_loops(loops_.omitted);

  for (const auto& [lateness, timer] : late_timers_.kept)
    *report.add_late_timers() = to_message(*timer.first, timer.second).timer();
  report.set_omitted_late_timers(late_timers_.omitted);

  Largest<IncidentRef> incidents = incidents_;
  for (const auto& [id, incident] : open_incidents_) incidents.add(incident->duration, incident, kMostIncidents);
  for (const auto& [duration, incident] : incidents.kept) *report.add_incidents() = to_message(*incident);
  report.set_omitted_incidents(incidents.omitted);
  *report.mutable_profile() = to_message(busy_, wall_time(started_), wall_time(loopcore::now()));
  return report;
}

v1::RunReport RunFindings::with_details(v1::RunReport report) const {
  // The page is to be attached to something, so it must stay small.
  constexpr int kStacksOfAPage = 256;
  BusyStacks stacks = busy_.stacks;
  stacks.merge_lighter_than(stacks.whole() / kStacksOfAPage);
  add_stacks(stacks, *report.mutable_profile());
  for (const auto& [slot, kept] : timelines_)
    label(*kept.loop, *report.add_timelines() = to_message(kept.builder.until(kept.end.value_or(loopcore::now()))));
  return report;
}

}  // namespace loopscope
