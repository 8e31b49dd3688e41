#include "agent/diagnosis/detective.h"

#include "agent/model/messages.h"
#include "exporters/text/incident_text.h"
#include "exporters/text/phrases.h"

namespace loopscope {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kRecentStacks = 32;
constexpr std::size_t kRecentEvents = 96;
constexpr std::size_t kRecentDepths = 32;
constexpr std::size_t kTimelineDetail = 128;
/// How far a timeline reaches back from its stall, at most.
constexpr Nanos kLeadIn = 250ms;
constexpr int kEventsBefore = 8;
constexpr std::size_t kMostCases = 64;

constexpr Nanos kTellEvery = 100ms;
/// The timers that a stall made late fire in the next iteration at the latest.
constexpr Nanos kWaitForLateTimers = 40ms;
constexpr Nanos kWaitForSymbols = 5s;

template <class Message>
void copy_place(const v1::Frame& from, Message& to) {
  to.set_function(from.function());
  to.set_file(from.file());
  to.set_line(from.line());
}

void add_sentences(v1::Incident& incident) {
  incident.set_summary(text::summary(incident));
  incident.set_advice(text::advice(incident));
}

}  // namespace

bool Detective::look(Instant at, Instant iteration_since, const segment::Segment& untrusted, const TaskFolder& tasks) {
  if (at - iteration_since < std::min<Nanos>({5ms, thresholds_.stall / 5, thresholds_.sample_after})) return false;
  Case& present = open(iteration_since);
  if (present.over_since) return false;
  present.inquiry.look(at, untrusted, tasks.read(untrusted.progress.thread, at));
  return present.inquiry.wants_sample(at, thresholds_.sample_after);
}

Detective::Case* Detective::find(Instant since) {
  const auto found = cases_.find(since);
  return found == cases_.end() ? nullptr : &found->second;
}

Detective::Case& Detective::open(Instant since) {
  if (Case* known = find(since)) return *known;
  std::erase_if(cases_, [](const auto& entry) { return !entry.second.incident; });
  if (cases_.size() >= kMostCases) settle({}, true);
  return cases_.emplace(since, Case{Inquiry(since)}).first->second;
}

void Detective::add(const segment::Pulse& untrusted) {
  if (Case* known = find(untrusted.header.iteration_since)) known->inquiry.add(untrusted);
}

void Detective::stack_expected(Instant iteration_since) {
  if (Case* known = find(iteration_since)) ++known->inquiry.unresolved;
}

void Detective::add(Instant iteration_since, StackSample sample) {
  if (Case* known = find(iteration_since)) {
    --known->inquiry.unresolved;
    known->inquiry.add(sample);
    // The first culprit is told without waiting for the next turn.
    if (known->incident && !known->over_since && !known->told_culprit && blames_code(known->cause))
      tell(*known, known->end);
  }
  if (sample.is_afterwards) return;
  recent_stacks_.push_back(std::move(sample));
  if (recent_stacks_.size() > kRecentStacks) recent_stacks_.pop_front();
}

std::optional<v1::Frame> Detective::sampled_between(Instant start, Instant end) const {
  StackTally tally;
  for (const StackSample& sample : recent_stacks_) {
    if (sample.at >= start && sample.at <= end) tally.add(sample, 1ms);
  }
  return tally.culprit(true);
}

void Detective::span_seen(v1::Span& span, const segment::Span& untrusted) {
  if (untrusted.kind == segment::SpanKind::kCallback && !span.has_callback()) {
    const Instant start = bounded(untrusted.start);
    if (auto frame = sampled_between(start, start + bounded(untrusted.duration)))
      *span.mutable_callback() = std::move(*frame);
  }
  std::optional<v1::Event> event = to_event(span);
  if (!event) return;
  for (auto& [since, known] : cases_) {
    if (known.timeline) known.timeline->add(*event);
  }
  recent_events_.push_back(std::move(*event));
  if (recent_events_.size() > kRecentEvents) recent_events_.pop_front();
}

void Detective::depths_seen(const DepthReading& reading) {
  for (auto& [since, known] : cases_) {
    if (known.timeline) known.timeline->add(reading);
  }
  recent_depths_.push_back(reading);
  if (recent_depths_.size() > kRecentDepths) recent_depths_.pop_front();
}

void Detective::late_timer_seen(v1::Timer& timer, const segment::LateTimer& untrusted) {
  if (timer.delayed_by().kind().starts_with("callback") && timer.delayed_by().file().empty()) {
    const Instant end = bounded(untrusted.delayed_by.end);
    if (const auto frame = sampled_between(end - bounded(untrusted.delayed_by.duration), end)) {
      copy_place(*frame, *timer.mutable_delayed_by());
    }
  }
  timer.set_summary(text::timer_sentence(timer));
  const Instant due = bounded(untrusted.due);
  const Instant fired = due + bounded(untrusted.lateness);
  for (auto& [since, known] : cases_) {
    const Instant end = known.over_since ? known.end : fired;
    if (std::min(end, fired) - std::max(since, due) >= segment::kLateTimer) known.inquiry.add(timer);
  }
}

Cause Detective::stall_seen(Instant at, const segment::Stall& untrusted, v1::Incident incident) {
  const Instant start = bounded(untrusted.start);
  const bool is_open = incident.state() == "open";
  Case& stall = open(start);
  if (stall.incident) {
    incident.mutable_events_before()->Swap(stall.incident->mutable_events_before());
  } else {
    begin_stall(stall, start, incident);
  }
  stall.incident = std::move(incident);
  stall.iteration = untrusted.iteration;
  stall.end = start + bounded(untrusted.duration);
  const Cause before =
      std::exchange(stall.cause, stall.inquiry.cause(untrusted, thresholds_.stall, stall.incident->state() != "ended"));
  if (!is_open) {
    stall.over_since = at;
  } else if (!stall.told_at || stall.cause != before || at - *stall.told_at >= kTellEvery) {
    stall.told_at = at;
    tell(stall, stall.end);
  }
  return stall.cause;
}

void Detective::begin_stall(Case& stall, Instant start, v1::Incident& incident) {
  const WallTime began = loop_->wall_time_of(start);
  auto& before = *incident.mutable_events_before();
  for (const v1::Event& event : recent_events_) {
    if (event.work().kind() == "callback" && to_wall_time(event.start_time()) < began) *before.Add() = event;
  }
  before.DeleteSubrange(0, std::max(before.size() - kEventsBefore, 0));

  // It begins no earlier than what is remembered, so that a blank stretch means a quiet loop.
  WallTime from = began - kLeadIn;
  if (recent_events_.size() == kRecentEvents) from = std::max(from, end_of(recent_events_.front()));
  if (recent_depths_.size() == kRecentDepths) from = std::max(from, recent_depths_.front().since);
  Timeline& timeline = stall.timeline.emplace(std::min(from, began), kTimelineDetail);
  for (const v1::Event& event : recent_events_) timeline.add(event);
  for (const DepthReading& reading : recent_depths_) timeline.add(reading);
}

void Detective::tell(Case& stall, Instant at) {
  v1::Incident incident = *stall.incident;
  incident.mutable_timeline()->MergeFrom(stall.timeline->until(loop_->wall_time_of(at)));
  stall.inquiry.describe(stall.cause, incident);
  add_sentences(incident);
  stall.told_culprit = incident.has_culprit();
  observer_.incident_seen(incident);
  observer_.span_seen(stall_span(incident, stall.iteration));
}

bool Detective::settle(Instant at, bool hurry) {
  bool has_more = false;
  for (auto entry = cases_.begin(); entry != cases_.end();) {
    Case& stall = entry->second;
    const Nanos patience = hurry ? Nanos::min() : stall.inquiry.unresolved > 0 ? kWaitForSymbols : kWaitForLateTimers;
    const bool is_due = stall.over_since && at - *stall.over_since >= patience;
    has_more |= stall.over_since && !is_due;
    if (is_due) tell(stall, std::clamp(at, stall.end, stall.end + kWaitForLateTimers));
    entry = is_due ? cases_.erase(entry) : std::next(entry);
  }
  return has_more;
}

void Detective::look_at_pool(Instant at, segment::Segment& untrusted, std::uint32_t recent_jobs) {
  if (const auto over = pool_.look(at, untrusted, recent_jobs)) tell(*over, "ended");
  if (!pool_.open() || at - pool_told_at_ < kTellEvery) return;
  pool_told_at_ = at;
  tell(*pool_.open(), "open");
}

void Detective::loop_left(const char* state) {
  if (const auto episode = pool_.close()) tell(*episode, state);
}

void Detective::tell(const PoolBacklog::Episode& episode, const char* state) {
  v1::Incident incident = new_incident(*loop_, "thread_pool", episode.start, episode.last_seen - episode.start);
  incident.set_state(state);
  incident.set_cause(kCauseNames[Cause::kBacklog]);
  incident.mutable_evidence()->set_longest_wait_seconds(seconds(episode.longest_wait));
  (*incident.mutable_evidence()->mutable_queue_depths())[kQueueNames[segment::Queue::kThreadPool]] = episode.most_jobs;
  add_sentences(incident);
  observer_.incident_seen(incident);
}

}  // namespace loopscope
