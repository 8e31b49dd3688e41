#include "agent/api/messages.h"

#include <google/protobuf/util/time_util.h>

#include "wording/phrases.h"

namespace loopscope {
namespace {

template <class Message>
void set_name(Message& message, const Frame& frame) {
  message.set_function(frame.function->name);
  message.set_file(frame.function->file);
  message.set_line(frame.line);
}

v1::Work to_message(const Work& work) {
  v1::Work message;
  message.set_kind(name_of(work.kind));
  if (work.phase) message.set_phase(name_of(*work.phase));
  message.set_duration_seconds(seconds(work.duration));
  message.set_callbacks(work.callbacks.value_or(work.kind == WorkKind::kCallback ? 1 : 0));
  if (work.callback.function) set_name(message, work.callback);
  return message;
}

v1::Request to_message(const Request& request) {
  v1::Request message;
  message.set_method(request.method);
  message.set_path(request.path);
  message.set_traceparent(request.traceparent);
  message.set_route(request.route);
  return message;
}

void add_events(const std::vector<Span>& spans, google::protobuf::RepeatedPtrField<v1::Event>& events) {
  for (const Span& span : spans) {
    v1::Event& event = *events.Add();
    *event.mutable_start_time() = loopscope::to_message(span.start);
    *event.mutable_work() = to_message(span.work);
  }
}

v1::Timer timer_of(const LoopIdentity& loop, const Span& span) {
  v1::Timer timer;
  label(loop, timer);
  *timer.mutable_due_time() = loopscope::to_message(span.start);
  timer.set_lateness_seconds(seconds(span.work.duration));
  if (span.delay) timer.set_delay_seconds(seconds(*span.delay));
  if (const FunctionRef& callback = span.work.callback.function) {
    set_name(*timer.mutable_callback(), span.work.callback);
    const Origin origin = origin_of(*callback);
    timer.mutable_callback()->set_origin(name_of(origin));
    timer.mutable_callback()->set_is_own(origin == Origin::kOwn);
  }
  if (span.delayed_by) {
    *timer.mutable_delayed_by() = to_message(span.delayed_by->work);
    timer.mutable_delayed_by()->set_overlap_seconds(seconds(span.delayed_by->overlap));
  }
  timer.set_summary(wording::timer_sentence(timer));
  return timer;
}

v1::Evidence evidence_of(const Incident& incident) {
  v1::Evidence evidence;
  if (incident.times.observed() > 0ns) {
    evidence.set_on_cpu_seconds(seconds(incident.times.on_cpu));
    evidence.set_asleep_seconds(seconds(incident.times.asleep));
    evidence.set_waiting_for_core_seconds(seconds(incident.times.waiting_for_core));
    evidence.set_stopped_seconds(seconds(incident.times.stopped));
  }
  if (incident.iteration && incident.loop->can(kGcPauses)) evidence.set_gc_seconds(seconds(incident.iteration->gc));
  evidence.set_system_call(incident.system_call);
  for (std::size_t queue = 0; queue < kQueues; ++queue) {
    if (const auto depth = incident.depths[queue])
      (*evidence.mutable_queue_depths())[name_of(static_cast<Queue>(queue))] = *depth;
  }
  if (incident.longest_wait) evidence.set_longest_wait_seconds(seconds(*incident.longest_wait));
  if (incident.pool_size > 0) evidence.set_thread_pool_size(incident.pool_size);
  for (const JobFigures& jobs : incident.jobs) {
    v1::Jobs& message = *evidence.add_jobs() = loopscope::to_message(jobs);
    message.set_longest_run_seconds(seconds(jobs.longest_run));
    message.set_longest_wait_seconds(seconds(jobs.longest_wait));
  }
  const MemoryEvidence& memory = incident.memory;
  if (memory.heap) *evidence.mutable_heap() = loopscope::to_message(*memory.heap);
  if (incident.cause == Cause::kOutOfMemory && memory.grown_in > 0ns)
    evidence.set_live_growth_bytes_per_second(static_cast<double>(memory.growth) / seconds(memory.grown_in));
  return evidence;
}

v1::Ending ending_of(const Incident& incident) {
  v1::Ending ending;
  if (const auto status = incident.wait_status) {
    ending.set_signal(wording::signal_in(*status));
    if (ending.signal().empty()) ending.set_exit_status(WEXITSTATUS(*status));
  }
  ending.set_killed_for_memory(incident.memory.end == MemoryEnd::kKilled);
  if (incident.memory.heap) ending.set_abort_reason(incident.memory.heap->abort_reason.value_or(""));
  return ending;
}

void describe(const Iteration& iteration, v1::Incident& message) {
  for (std::size_t phase = 0; phase < kPhases; ++phase) {
    if (const Nanos spent = iteration.phases[phase]; spent > 0ns)
      (*message.mutable_phase_seconds())[name_of(static_cast<Phase>(phase))] = seconds(spent);
  }
  message.set_callbacks(iteration.callbacks);
  if (iteration.longest_callback.duration > 0ns)
    *message.mutable_longest_callback() = to_message(iteration.longest_callback);
  add_events(iteration.unfinished, *message.mutable_timeline()->mutable_unfinished());
}

}  // namespace

google::protobuf::Timestamp to_message(WallTime at) {
  return google::protobuf::util::TimeUtil::NanosecondsToTimestamp(at.time_since_epoch().count());
}

v1::Frame to_message(const Frame& frame) {
  const Function& function = *frame.function;
  v1::Frame message;
  set_name(message, frame);
  message.set_is_own(function.origin == Origin::kOwn);
  message.set_line_is_definition(frame.line_is_definition);
  message.set_column(frame.column);
  message.set_is_async(frame.is_async);
  message.set_passes_on(frame.passes_on);
  message.set_definition_line(function.definition_line);
  message.set_origin(name_of(function.origin));
  if (function.definition) message.set_definition(*function.definition);
  if (function.module) message.set_module(*function.module);
  if (function.module) message.set_offset(frame.offset);
  if (!function.build_id.empty()) message.set_build_id(function.build_id);
  return message;
}

v1::Stack to_message(const WeightedStack& weighted) {
  v1::Stack message;
  if (weighted.stack) {
    for (const Frame& frame : *weighted.stack) *message.add_frames() = to_message(frame);
  }
  message.set_samples(weighted.samples);
  message.set_seconds(seconds(weighted.weight));
  return message;
}

Stack from_message(const v1::Stack& message) {
  Stack stack;
  for (const v1::Frame& frame : message.frames()) {
    Function function{frame.function(), frame.file(), {}, {}, frame.build_id()};
    if (frame.has_definition()) function.definition = frame.definition();
    function.definition_line = frame.definition_line();
    if (frame.has_module()) function.module = frame.module();
    // The message does not say this, so it is whatever gives the same origin again.
    function.is_in_program =
        frame.has_module() && (frame.origin() == name_of(Origin::kRuntime)) != is_foreign_module(frame.module(), false);
    if (frame.origin() == name_of(Origin::kDependency)) function.origin = Origin::kDependency;
    stack.push_back({std::make_shared<const Function>(std::move(function)), frame.line(), frame.offset(),
                     frame.line_is_definition(), frame.column(), frame.is_async(), frame.passes_on()});
  }
  return stack;
}

v1::Span to_message(const LoopIdentity& loop, const Span& span) {
  v1::Span message;
  label(loop, message);
  message.set_kind(name_of(span.work.kind));
  *message.mutable_start_time() = to_message(span.start);
  message.set_duration_seconds(seconds(span.work.duration));
  message.set_iteration(span.iteration);
  if (span.work.phase) message.set_phase(name_of(*span.work.phase));
  if (span.work.callbacks) message.set_callbacks(*span.work.callbacks);
  if (span.work.kind == WorkKind::kTimer) {
    *message.mutable_timer() = timer_of(loop, span);
  } else if (span.work.callback.function) {
    set_name(*message.mutable_callback(), span.work.callback);
  }
  return message;
}

v1::Timeline to_message(const Timeline& timeline) {
  v1::Timeline message;
  *message.mutable_start_time() = to_message(timeline.start);
  message.set_duration_seconds(seconds(timeline.end - timeline.start));
  message.set_shortest_seconds(seconds(timeline.shortest));
  add_events(timeline.spans, *message.mutable_events());
  for (std::size_t queue = 0; queue < kQueues; ++queue) {
    v1::QueueHistory history;
    history.set_queue(name_of(static_cast<Queue>(queue)));
    std::uint32_t last = 0;
    for (const auto& [since, highest] : timeline.depths) {
      if (std::exchange(last, highest[queue]) == highest[queue]) continue;
      history.add_offsets_seconds(seconds(since - timeline.start));
      history.add_depths(last);
    }
    if (!history.depths().empty()) *message.add_queues() = std::move(history);
  }
  return message;
}

v1::Incident to_message(const Incident& incident) {
  v1::Incident message;
  label(*incident.loop, message);
  message.set_id(incident_id(*incident.loop, incident.kind, incident.start));
  message.set_group(group_of(incident, incident.culprit));
  message.set_kind(name_of(incident.kind));
  message.set_state(name_of(incident.state));
  *message.mutable_start_time() = to_message(incident.start);
  message.set_duration_seconds(seconds(incident.duration));
  message.set_cause(name_of(incident.cause));
  message.set_summary(incident.summary);
  message.set_advice(incident.advice);
  message.set_has_own_work(!incident.own_blocks.empty());
  *message.mutable_evidence() = evidence_of(incident);
  if (incident.state == Outcome::kProcessDied) *message.mutable_ending() = ending_of(incident);
  if (incident.timeline) *message.mutable_timeline() = to_message(*incident.timeline);
  if (incident.phase) message.set_phase(name_of(*incident.phase));
  if (incident.phase && incident.iteration) describe(*incident.iteration, message);

  if (incident.culprit) *message.mutable_culprit() = to_message(*incident.culprit);
  for (const WeightedStack& stack : incident.stacks) *message.add_stacks() = to_message(stack);
  message.set_other_stacks_seconds(seconds(bounded(incident.other_stacks)));
  if (incident.request) *message.mutable_request() = to_message(*incident.request);
  for (const Blocker& blocker : incident.blame) {
    v1::Blame& blame = *message.add_blame();
    blame.set_share(blocker.share);
    blame.set_seconds(blocker.share * message.duration_seconds());
    blame.set_group(group_of(incident, blocker.frame));
    blame.set_cause(name_of(blocker.cause));
    *blame.mutable_culprit() = to_message(blocker.frame);
    if (blocker.call) blame.set_call(blocker.call->name);
    if (blocker.request) *blame.mutable_request() = to_message(*blocker.request);
  }
  for (const Span& timer : incident.late_timers) *message.add_late_timers() = timer_of(*incident.loop, timer);
  add_events(incident.spans_before, *message.mutable_events_before());
  return message;
}

v1::Span span_of(const Incident& incident, v1::Incident message) {
  v1::Span span;
  label(*incident.loop, span);
  span.set_kind(message.kind());
  *span.mutable_start_time() = message.start_time();
  span.set_duration_seconds(message.duration_seconds());
  if (incident.iteration) span.set_iteration(incident.iteration->number);
  span.set_phase(message.phase());
  message.clear_timeline();
  *(incident.kind == IncidentKind::kStall ? span.mutable_stall() : span.mutable_incident()) = std::move(message);
  return span;
}

}  // namespace loopscope
