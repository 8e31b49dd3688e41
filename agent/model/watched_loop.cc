#include "agent/model/watched_loop.h"

#include "agent/model/gaps.h"
#include "agent/model/messages.h"

namespace loopscope {
namespace {

using namespace std::chrono_literals;
using segment::State;

constexpr auto kRelaxed = std::memory_order_relaxed;

void raise(std::uint64_t& total, Nanos value) { total = std::max(total, static_cast<std::uint64_t>(value.count())); }

const char* state_name(State state) {
  switch (state) {
    case State::kBusy: return "busy";
    case State::kWaiting:
    case State::kParked: return "waiting";
    case State::kEnded: return "ended";
    default: return "outside";
  }
}

}  // namespace

WatchedLoop::WatchedLoop(MappedSegment segment, const ProcessInfo& process, std::uint32_t process_slot,
                         const Surroundings& around)
    : segment_(std::move(segment)), around_(around) {
  const segment::Identity untrusted = segment_->identity;
  attached_at_ = untrusted.attached_at;
  segment_->control.stall_threshold = around_.thresholds.stall;
  brief_spans_read_ = segment_->brief_spans.count();

  const std::optional<Notes> notes = read_notes(*segment_);
  if (notes) {
    stalls_read_ = notes->bookmark.stalls_read;
    late_timers_read_ = notes->bookmark.late_timers_read;
    long_spans_read_ = segment_->long_spans.count();
    totals_.agent = notes->bookmark.totals;
    totals_.iterations = segment_->activity.latest().value_or(activity_).iteration;
    totals_.raise_to(*segment_);
  }
  const auto [slot, offset] =
      around_.slots.take_loop_slot(process.service_name, process_slot, untrusted.is_main != 0, notes, totals_);
  offset_ = offset;
  identity_ = std::make_shared<const LoopIdentity>(
      LoopIdentity{process, slot, loop_name(slot), untrusted.loop_number, untrusted.abilities});
  detective_ = std::make_shared<Detective>(identity_, around_.thresholds, around_.observer);
  write_notes(*segment_, {{stalls_read_, late_timers_read_, totals_.agent}, slot, offset_});
  depths_.fill(segment::QueueGauge::kAbsent);
}

void WatchedLoop::refresh(Instant at) {
  const Instant last_refresh = now_ == Instant{} ? at + identity_->process.clock_ahead : now_;
  now_ = std::max(now_, at + identity_->process.clock_ahead);
  // The activity comes first: by the time that it moves on, the probe has written the record of a stall that it ends.
  read_activity();
  read_queues(last_refresh);
  read_spans();
  read_stalls();
  read_late_timers();
  follow_open_stall();
  if (identity_->can(segment::kThreadPoolWait)) detective_->look_at_pool(now_, *segment_, recent_jobs_);
  write_bookmark(*segment_, {stalls_read_, late_timers_read_, totals_.agent});
}

void WatchedLoop::read_activity() {
  const auto untrusted = segment_->activity.latest();
  if (!untrusted) {
    activity_.since = now_;  // The loop is moving too quickly to be read, so it is not blocked.
    return;
  }
  activity_ = {untrusted->state, bounded(untrusted->since), bounded(untrusted->busy), bounded(untrusted->idle),
               untrusted->iteration};
  activity_ = activity_.as_of(now_, segment_->parked_until);
  const Nanos current = bounded(now_ - activity_.since);
  raise(totals_.agent.busy_nanos, activity_.busy + (activity_.state == State::kBusy ? current : 0ns));
  raise(totals_.agent.idle_nanos,
        activity_.idle + (activity_.state == State::kWaiting || activity_.state == State::kParked ? current : 0ns));
  totals_.iterations = std::max(totals_.iterations, std::min<std::uint64_t>(activity_.iteration, kLongestTime.count()));
}

void WatchedLoop::read_queues(Instant last_refresh) {
  DepthReading reading{};
  for (std::size_t queue = 0; queue < segment::kQueues; ++queue) {
    segment::QueueGauge& gauge = segment_->queues[queue];
    const std::int32_t before = std::exchange(depths_[queue], gauge.depth.load(kRelaxed));
    const std::int32_t peak = gauge.peak.load(kRelaxed) > 0 ? gauge.peak.exchange(0, kRelaxed) : 0;
    const auto highest = static_cast<std::uint32_t>(std::max({peak, depths_[queue], 0}));
    peaks_[queue].add(now_, highest);
    reading.highest[queue] = std::max(highest, static_cast<std::uint32_t>(std::max(before, 0)));
    if (static_cast<segment::Queue>(queue) == segment::Queue::kThreadPool) recent_jobs_ = highest;
  }
  if (reading.highest == last_reading_.highest) return;
  reading.since = identity_->wall_time_of(last_refresh);
  last_reading_ = reading;
  detective_->depths_seen(reading);
  around_.observer.depths_seen(*identity_, reading);
}

void WatchedLoop::read_spans() {
  segment_->control.least_brief_span.store(around_.feed.least_wanted(*identity_), kRelaxed);
  std::vector<segment::Span> brief;
  const std::uint64_t overwritten =
      segment_->brief_spans.drain(brief_spans_read_, [&](const segment::Span& span) { brief.push_back(span); });
  if (overwritten > 0 || !brief.empty()) around_.feed.brief_spans_seen(identity_, brief, overwritten);

  const std::uint64_t missed = segment_->long_spans.drain(long_spans_read_, [this](const segment::Span& untrusted) {
    auto span = to_message(*identity_, untrusted, &segment_->names);
    if (!span) return;
    detective_->span_seen(*span, untrusted);
    around_.observer.span_seen(*span);
  });
  if (missed > 0) around_.feed.long_spans_missed(*identity_, missed);
}

void WatchedLoop::read_stalls() {
  const std::uint64_t missed = segment_->stalls.drain(stalls_read_, [this](const segment::Stall& untrusted) {
    if (std::exchange(last_ended_stall_, untrusted.start) == untrusted.start) return;
    const bool was_open = open_stall_ && open_stall_->start == untrusted.start;
    if (was_open) open_stall_.reset();
    // Until an agent told it otherwise, the probe went by the default threshold.
    if (was_open || untrusted.duration >= around_.thresholds.stall) report_stall(untrusted, "ended");
  });
  count_dropped(missed);
}

void WatchedLoop::read_late_timers() {
  count_dropped(segment_->late_timers.drain(late_timers_read_, [this](const segment::LateTimer& untrusted) {
    v1::Span span = to_message(*identity_, untrusted, segment_->names);
    detective_->late_timer_seen(*span.mutable_timer(), untrusted);
    around_.observer.span_seen(span);
  }));
}

void WatchedLoop::count_dropped(std::uint64_t count) {
  if (count == 0) return;
  totals_.agent.dropped_events += std::min<std::uint64_t>(count, UINT32_MAX);
  around_.feed.long_spans_missed(*identity_, count);
}

void WatchedLoop::follow_open_stall() {
  const bool is_stalled = activity_.state == State::kBusy && now_ - activity_.since >= around_.thresholds.stall &&
                          activity_.since != last_ended_stall_;
  // The probe has no record of one that fell between two of its clock readings.
  if (open_stall_ && (!is_stalled || open_stall_->start != activity_.since)) {
    last_ended_stall_ = open_stall_->start;
    report_stall(*std::exchange(open_stall_, std::nullopt), "ended");
  }
  if (!is_stalled) return;
  open_stall_ = iteration_so_far();
  report_stall(*open_stall_, "open");
}

void WatchedLoop::report_stall(const segment::Stall& untrusted, const char* state) {
  v1::Incident incident = to_message(*identity_, untrusted, segment_->names);
  incident.set_state(state);
  if (incident.state() != "ended" && identity_->can(segment::kPhaseTimes)) add_unfinished(*incident.mutable_timeline());
  const bool counts = incident.state() != "open" && incident.phase() != kPhaseNames[segment::Phase::kStartup];
  const Cause cause = detective_->stall_seen(now_, untrusted, std::move(incident));
  if (!counts) return;
  ++totals_.agent.stalls[cause];
  totals_.agent.stall_duration.observe(bounded(untrusted.duration));
}

/// The probe records a phase or a callback when it ends, and those of a stall may never.
void WatchedLoop::add_unfinished(v1::Timeline& timeline) const {
  const segment::Progress& untrusted = segment_->progress;
  for (const auto& [kind, start] :
       {std::pair{"phase", untrusted.phase_since.load()}, {"callback", untrusted.callback_since.load()}}) {
    if (start < activity_.since || start > now_ - segment::kLongSpan) continue;
    v1::Event& event = *timeline.add_unfinished();
    *event.mutable_start_time() = identity_->time_of(start);
    event.mutable_work()->set_kind(kind);
    event.mutable_work()->set_phase(kPhaseNames[untrusted.phase % segment::kPhases]);
    event.mutable_work()->set_duration_seconds(seconds(bounded(now_ - start)));
  }
}

segment::Stall WatchedLoop::iteration_so_far() const {
  const segment::Progress& untrusted = segment_->progress;
  segment::Stall so_far{activity_.since, bounded(now_ - activity_.since), activity_.iteration, untrusted.callbacks};
  for (std::size_t phase = 0; phase < segment::kPhases; ++phase)
    so_far.phases[phase] = bounded(untrusted.finished[phase]);
  const auto phase = static_cast<segment::Phase>(untrusted.phase % segment::kPhases);
  so_far.phases[phase] += bounded(now_ - std::max(bounded(untrusted.phase_since), activity_.since));
  const auto age_of = [this](Instant since) { return since == Instant{} ? 0ns : bounded(now_ - bounded(since)); };
  so_far.gc = bounded(untrusted.gc_finished) + age_of(untrusted.gc_since);
  so_far.longest_callback = age_of(untrusted.callback_since);
  so_far.longest_callback_phase = phase;
  if (const Nanos finished = bounded(untrusted.longest_callback); finished > so_far.longest_callback) {
    so_far.longest_callback = finished;
    so_far.longest_callback_name = untrusted.longest_callback_name;
    so_far.longest_callback_phase = static_cast<segment::Phase>(untrusted.longest_callback_phase.load());
  }
  return so_far;
}

std::optional<segment::RequestKind> WatchedLoop::investigate(const TaskFolder& tasks, bool is_profiled) {
  const bool is_busy = activity_.state == State::kBusy;
  const bool has_moved = std::exchange(investigated_in_, activity_.iteration) != activity_.iteration;
  if (is_busy && activity_.since != last_ended_stall_ && detective_->look(now_, activity_.since, *segment_, tasks)) {
    return segment::RequestKind::kSample;
  }
  // A loop that has slept since the last tick is left to sleep.
  if (!is_profiled || (!is_busy && !has_moved)) return std::nullopt;
  // A glance may miss inlined functions, and one of those may be the culprit of a long iteration.
  const bool is_long = is_busy && now_ - activity_.since >= around_.thresholds.sample_after;
  return is_long ? segment::RequestKind::kSample : segment::RequestKind::kGlance;
}

void WatchedLoop::add_gaps(bool sees_thread, v1::Loop& loop) const {
  loopscope::add_gaps(*identity_, segment_->hindrances | (sees_thread ? 0U : segment::kNoProc), loop);
}

Instant WatchedLoop::would_stall_at() const {
  const Instant at = activity_.since + around_.thresholds.stall;
  return activity_.state == State::kBusy && at > now_ ? at - identity_->process.clock_ahead : Instant::max();
}

bool WatchedLoop::wants_accept_queue_measured() {
  const std::int32_t depth = depths_[segment::Queue::kAccept];
  if (depth == segment::QueueGauge::kAbsent) return false;
  // Connections pile up while a loop does not poll. An idle process is not woken at all.
  const bool may_be_waiting = depth > 0 || activity_.state == State::kParked ||
                              (activity_.state == State::kBusy && now_ - activity_.since >= 10ms);
  if (!may_be_waiting && activity_.iteration == accept_queue_asked_in_) return false;
  if (now_ - accept_queue_asked_at_ < (may_be_waiting ? 50ms : 1s)) return false;
  accept_queue_asked_at_ = now_;
  accept_queue_asked_in_ = activity_.iteration;
  return true;
}

v1::Loop WatchedLoop::describe_own() { return describe({}); }
v1::Loop WatchedLoop::describe_slot() { return describe(offset_); }

v1::Loop WatchedLoop::describe(const Totals& offset) {
  v1::Loop loop;
  identity_->label(loop);
  loop.set_runtime(identity_->process.runtime);
  loop.set_runtime_version(identity_->process.runtime_version);
  loop.set_libuv_version(identity_->process.libuv_version);
  *loop.mutable_attach_time() = identity_->time_of(attached_at_);
  loop.set_attached(true);
  loop.set_serves(identity_->slot.loop == 0 || segment_->listening_sockets != 0);
  loop.set_uptime_seconds(seconds(bounded(now_ - bounded(attached_at_))));
  loop.set_state(state_name(activity_.state));
  if (open_stall_) {
    loop.set_blocked_seconds(seconds(open_stall_->duration));
    loop.set_open_stall_id(new_incident(*identity_, "stall", open_stall_->start, {}).id());
  }

  totals_.raise_to(*segment_);
  (totals_ + offset).describe(identity_->abilities, loop);
  if (activity_.state == State::kBusy && identity_->can(segment::kPhaseTimes)) {
    loop.set_phase(kPhaseNames[segment_->progress.phase % segment::kPhases]);
    std::size_t phase = 0;
    const segment::Stall so_far = iteration_so_far();
    for (v1::PhaseFigures& figures : *loop.mutable_phases()) {
      figures.set_busy_seconds(figures.busy_seconds() + seconds(so_far.phases[phase++]));
    }
  }

  for (std::size_t queue = 0; queue < segment::kQueues; ++queue) {
    if (depths_[queue] < 0 && peaks_[queue].highest() == 0) continue;
    v1::QueueFigures& figures = *loop.add_queues();
    figures.set_queue(kQueueNames[queue]);
    figures.set_depth(static_cast<std::uint32_t>(std::max(depths_[queue], 0)));
    figures.set_peak(peaks_[queue].recent());
    figures.set_highest_peak(peaks_[queue].highest());
  }
  for (std::size_t type = 0; identity_->can(segment::kHandleCounts) && type < segment::kHandleTypes; ++type) {
    if (kHandleNames[type] != nullptr)
      (*loop.mutable_handles())[kHandleNames[type]] = segment_->handles[type].load(kRelaxed);
  }
  return loop;
}

v1::Loop WatchedLoop::retire(const char* state, Instant at) {
  if (open_stall_) report_stall(*std::exchange(open_stall_, std::nullopt), state);
  detective_->loop_left(state);
  v1::Loop loop = describe_own();
  loop.set_state(state);
  loop.set_attached(false);
  around_.slots.free_loop_slot(identity_->process.service_name, identity_->slot, identity_->abilities,
                               totals_ + offset_, at);
  return loop;
}

}  // namespace loopscope
