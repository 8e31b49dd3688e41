#include "agent/model/messages.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

namespace loopscope {
namespace {

using segment::ObstacleKind;
using segment::SpanKind;

std::uint32_t narrowed(std::uint64_t count) {
  return static_cast<std::uint32_t>(std::min<std::uint64_t>(count, std::numeric_limits<std::uint32_t>::max()));
}

/// For Frame and Work, which have the same three fields. An overwritten name is left out.
template <class Message>
bool set_name(Message& message, segment::NameId id, const Names* names) {
  const auto name = id == 0 || names == nullptr ? std::nullopt : names->read(id - 1);
  if (!name) return false;
  message.set_function(valid_utf8(name->function.view()));
  message.set_file(valid_utf8(name->file.view()));
  message.set_line(narrowed(name->line));
  return true;
}

template <class Message>
void set_callback(Message& message, segment::NameId id, const Names* names) {
  if (v1::Frame frame; set_name(frame, id, names)) *message.mutable_callback() = std::move(frame);
}

v1::Work to_work(const segment::Obstacle& untrusted, const Names& names) {
  v1::Work work;
  const bool is_wait = untrusted.kind == ObstacleKind::kWait;
  constexpr std::array kKinds{"callback", "phase", "wait", "callback_before_wait"};
  work.set_kind(kKinds[static_cast<std::size_t>(untrusted.kind) % kKinds.size()]);
  if (!is_wait) work.set_phase(phase_name(untrusted.phase));
  work.set_duration_seconds(seconds(bounded(untrusted.duration)));
  work.set_callbacks(narrowed(untrusted.callbacks));
  set_name(work, untrusted.name, &names);
  return work;
}

v1::Span new_span(const LoopIdentity& loop, const char* kind, Instant start, Nanos duration, std::uint64_t iteration) {
  v1::Span span;
  loop.label(span);
  span.set_kind(kind);
  *span.mutable_start_time() = loop.time_of(start);
  span.set_duration_seconds(seconds(bounded(duration)));
  span.set_iteration(iteration);
  return span;
}

v1::Span timer_span(const LoopIdentity& loop, Instant due, Nanos lateness, Nanos delay, std::uint64_t iteration) {
  v1::Span span = new_span(loop, "timer", due, lateness, iteration);
  span.set_phase(kPhaseNames[segment::Phase::kTimers]);
  v1::Timer& timer = *span.mutable_timer();
  loop.label(timer);
  *timer.mutable_due_time() = span.start_time();
  timer.set_lateness_seconds(span.duration_seconds());
  if (delay != segment::kUnknownDelay) timer.set_delay_seconds(seconds(bounded(delay)));
  return span;
}

}  // namespace

std::optional<v1::Span> to_message(const LoopIdentity& loop, const segment::Span& untrusted, const Names* names) {
  const char* kind = nullptr;
  switch (untrusted.kind) {
    case SpanKind::kIteration: kind = "iteration"; break;
    case SpanKind::kPhase: kind = loop.can(segment::kPhaseTimes) ? "phase" : nullptr; break;
    case SpanKind::kCallback: kind = loop.can(segment::kCallbackTimes) ? "callback" : nullptr; break;
    case SpanKind::kGc: kind = "gc"; break;
    case SpanKind::kTimer:
      return timer_span(loop, untrusted.start, untrusted.duration, Nanos{untrusted.detail}, untrusted.iteration);
  }
  if (kind == nullptr) return std::nullopt;

  v1::Span span = new_span(loop, kind, untrusted.start, untrusted.duration, untrusted.iteration);
  if (untrusted.kind != SpanKind::kIteration && loop.can(segment::kPhaseTimes))
    span.set_phase(phase_name(untrusted.phase));
  const bool counts_callbacks = untrusted.kind == SpanKind::kIteration || untrusted.kind == SpanKind::kPhase;
  if (counts_callbacks && loop.can(segment::kCallbackTimes)) {
    span.set_callbacks(narrowed(static_cast<std::uint64_t>(untrusted.detail)));
  }
  set_callback(span, untrusted.name, names);
  return span;
}

v1::Span to_message(const LoopIdentity& loop, const segment::LateTimer& untrusted, const Names& names) {
  v1::Span span = timer_span(loop, untrusted.due, untrusted.lateness, untrusted.delay, untrusted.iteration);
  v1::Timer& timer = *span.mutable_timer();
  set_callback(timer, untrusted.name, &names);
  if (loop.can(segment::kPhaseTimes) && untrusted.delayed_by.overlap > Nanos{0}) {
    *timer.mutable_delayed_by() = to_work(untrusted.delayed_by, names);
    timer.mutable_delayed_by()->set_overlap_seconds(seconds(bounded(untrusted.delayed_by.overlap)));
  }
  return span;
}

v1::Incident new_incident(const LoopIdentity& loop, const char* kind, Instant start, Nanos duration) {
  v1::Incident incident;
  loop.label(incident);
  // The same for every agent that sees it.
  const std::string key = fmt::format("{} {} {} {} {}", kind, loop.process.uid, loop.process.instance, loop.loop_number,
                                      start.time_since_epoch().count());
  incident.set_id(fmt::format("{:012x}", std::hash<std::string>{}(key) >> 16U));
  incident.set_kind(kind);
  *incident.mutable_start_time() = loop.time_of(start);
  incident.set_duration_seconds(seconds(bounded(duration)));
  return incident;
}

v1::Incident to_message(const LoopIdentity& loop, const segment::Stall& untrusted, const Names& names) {
  v1::Incident incident = new_incident(loop, "stall", untrusted.start, untrusted.duration);
  if (loop.can(segment::kGcPauses)) incident.mutable_evidence()->set_gc_seconds(seconds(bounded(untrusted.gc)));
  if (!loop.can(segment::kPhaseTimes)) return incident;

  const auto longest = std::ranges::max_element(untrusted.phases) - untrusted.phases.begin();
  incident.set_phase(kPhaseNames[static_cast<std::size_t>(longest)]);
  for (std::size_t phase = 0; phase < segment::kPhases; ++phase) {
    const Nanos spent = bounded(untrusted.phases[phase]);
    if (spent > Nanos{0}) (*incident.mutable_phase_seconds())[kPhaseNames[phase]] = seconds(spent);
  }
  incident.set_callbacks(narrowed(untrusted.callbacks));
  if (untrusted.longest_callback > Nanos{0}) {
    *incident.mutable_longest_callback() = to_work({{},
                                                    untrusted.longest_callback,
                                                    {},
                                                    1,
                                                    untrusted.longest_callback_name,
                                                    ObstacleKind::kCallback,
                                                    untrusted.longest_callback_phase,
                                                    0},
                                                   names);
  }
  return incident;
}

v1::Span stall_span(const v1::Incident& stall, std::uint64_t iteration) {
  v1::Span span;
  span.set_service_name(stall.service_name());
  span.set_process(stall.process());
  span.set_loop(stall.loop());
  span.set_pid(stall.pid());
  span.set_service_version(stall.service_version());
  span.set_host(stall.host());
  span.set_kind("stall");
  *span.mutable_start_time() = stall.start_time();
  span.set_duration_seconds(stall.duration_seconds());
  span.set_iteration(iteration);
  span.set_phase(stall.phase());
  *span.mutable_stall() = stall;
  span.mutable_stall()->clear_timeline();
  return span;
}

}  // namespace loopscope
