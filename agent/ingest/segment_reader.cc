#include "agent/ingest/segment_reader.h"

namespace loopscope {
namespace {

constexpr std::size_t kWord = sizeof(std::uint64_t);
constexpr auto kRelaxed = std::memory_order_relaxed;
constexpr std::uint64_t kSaved = 0x7361766564'000001;

/// Every total is bounded, so that neither a sum of buckets nor a slot's total wraps.
void raise(std::uint64_t& total, std::uint64_t untrusted) {
  total = std::max(total, std::min<std::uint64_t>(untrusted, kLongestTime.count()));
}

void raise(HistogramTotals& totals, const segment::Histogram& untrusted) {
  raise(totals.sum_nanos, untrusted.sum_nanos.load(kRelaxed));
  for (std::size_t i = 0; i < kBuckets; ++i) raise(totals.buckets[i], untrusted.buckets[i].load(kRelaxed));
}

LoopState state_of(segment::State untrusted) {
  constexpr std::array kStates{LoopState::kBusy, LoopState::kWaiting, LoopState::kOutside, LoopState::kEnded,
                               LoopState::kParked};
  const auto index = static_cast<std::size_t>(untrusted);
  return index < kStates.size() ? kStates[index] : LoopState::kOutside;
}

std::optional<Nanos> delay_of(Nanos untrusted) {
  return untrusted == segment::kUnknownDelay ? std::nullopt : std::optional(bounded(untrusted));
}

}  // namespace

SegmentReader::SegmentReader(MappedSegment segment, const ProcessInfo& process)
    : segment_(std::move(segment)),
      identity_{process,
                {},
                segment_->identity.loop_number,
                segment_->identity.abilities,
                agents_time(segment_->identity.attached_at, process.clock_ahead)},
      is_main_(segment_->identity.is_main != 0),
      brief_spans_read_(segment_->brief_spans.count()) {}

bool SegmentReader::says_it_has_ended() const {
  return segment_->activity.latest().value_or(segment::Activity{}).state == segment::State::kEnded;
}

// ---- The agent's own part

std::optional<SavedPlace> SegmentReader::resume(Totals& totals) {
  static_assert(sizeof(Saved) <= sizeof(segment::Segment::agent_state));
  std::array<std::uint64_t, sizeof(Saved) / sizeof(std::uint64_t)> words{};
  std::copy_n(segment_->agent_state.begin(), words.size(), words.begin());
  const auto saved = std::bit_cast<Saved>(words);
  if (saved.mark != kSaved) return std::nullopt;
  bookmark_ = saved.bookmark;
  long_spans_read_ = segment_->long_spans.count();
  totals.agent = bookmark_.totals;
  raise(totals.iterations, segment_->activity.latest().value_or(segment::Activity{}).iteration);
  read_totals(totals);
  return saved.place;
}

template <class Part>
void SegmentReader::store(std::size_t offset, const Part& part) {
  std::size_t at = offset / sizeof(std::uint64_t);
  for (const std::uint64_t word : std::bit_cast<std::array<std::uint64_t, sizeof(Part) / kWord>>(part)) {
    segment_->agent_state[at++].store(word, kRelaxed);
  }
}

void SegmentReader::begin(const SavedPlace& place, const AgentTotals& totals, Nanos stall_threshold) {
  segment_->control.stall_threshold = stall_threshold;
  save(totals);
  store(offsetof(Saved, place), place);
  store(offsetof(Saved, mark), kSaved);
}

void SegmentReader::save(const AgentTotals& totals) {
  bookmark_.totals = totals;
  store(offsetof(Saved, bookmark), bookmark_);
}

// ---- The probe's

void SegmentReader::read(Instant at, Nanos least_span, Reading& reading) {
  const Instant last_read = reading.at == Instant{} ? at : reading.at;
  reading.at = std::max(last_read, at);
  // The activity comes first: by the time that it moves on, the probe has written the record of a stall that it ends.
  read_activity(reading);
  read_queues(last_read, reading);
  if (identity_.can(kThreadPoolJobs)) pool_.read(segment_->pool, reading.at, reading.pool);
  if (identity_.can(kGcPauses)) reading.heap = heap();

  segment_->control.least_brief_span.store(least_span, kRelaxed);
  reading.spans.clear();
  reading.brief_spans.clear();
  reading.stalls.clear();
  const auto add_long = [&](const auto& untrusted) { add(untrusted, reading.spans); };
  reading.missed_brief_spans =
      segment_->brief_spans.drain(brief_spans_read_, [&](const auto& it) { add(it, reading.brief_spans); });
  reading.missed_spans = segment_->long_spans.drain(long_spans_read_, add_long);
  reading.missed_findings = narrowed(
      segment_->stalls.drain(bookmark_.stalls_read, [&](const auto& it) { reading.stalls.push_back(checked(it)); }));
  reading.missed_findings += narrowed(segment_->late_timers.drain(bookmark_.late_timers_read, add_long));
}

void SegmentReader::read_activity(Reading& reading) const {
  reading.in_progress.reset();
  const auto untrusted = segment_->activity.latest();
  if (!untrusted) {
    reading.since = reading.at;  // The loop is moving too quickly to be read, so it is not blocked.
    return;
  }
  const segment::Activity activity =
      segment::Activity{untrusted->state, time(untrusted->since), bounded(untrusted->busy), bounded(untrusted->idle),
                        untrusted->iteration}
          .as_of(reading.at, time(segment_->parked_until));
  reading.state = state_of(activity.state);
  reading.since = activity.since;
  reading.iteration = std::min<std::uint64_t>(activity.iteration, kLongestTime.count());
  const Nanos current = bounded(reading.at - reading.since);
  const bool is_idle = reading.state == LoopState::kWaiting || reading.state == LoopState::kParked;
  reading.busy = activity.busy + (reading.state == LoopState::kBusy ? current : 0ns);
  reading.idle = activity.idle + (is_idle ? current : 0ns);
  if (reading.state != LoopState::kBusy) return;
  reading.phase = static_cast<Phase>(segment_->progress.phase % kPhases);
  reading.thread = segment_->progress.thread;
  reading.in_progress = in_progress(reading);
}

Iteration SegmentReader::in_progress(const Reading& reading) const {
  const segment::Progress& untrusted = segment_->progress;
  const auto age_of = [&](Instant since) {
    return since == Instant{} ? 0ns : bounded(reading.at - std::max(time(since), reading.since));
  };
  Iteration so_far{reading.since, bounded(reading.at - reading.since), reading.iteration,
                   narrowed(untrusted.callbacks)};
  for (std::size_t index = 0; index < kPhases; ++index) so_far.phases[index] = bounded(untrusted.finished[index]);
  const Nanos in_phase = age_of(untrusted.phase_since);
  const Nanos in_callback = age_of(untrusted.callback_since);
  so_far.phases[reading.phase] += in_phase;
  so_far.gc = bounded(untrusted.gc_finished) + age_of(untrusted.gc_since);
  so_far.longest_callback = {WorkKind::kCallback, phase(reading.phase), in_callback, 1};
  if (const Nanos finished = bounded(untrusted.longest_callback); finished > in_callback) {
    so_far.longest_callback = {WorkKind::kCallback, phase(static_cast<Phase>(untrusted.longest_callback_phase.load())),
                               finished, 1, name(untrusted.longest_callback_name)};
  }
  for (const auto& [kind, age] : {std::pair{WorkKind::kPhase, in_phase}, {WorkKind::kCallback, in_callback}}) {
    if (age >= kLongSpan && identity_.can(kPhaseTimes))
      so_far.unfinished.push_back({reading.at - age, {kind, reading.phase, age}});
  }
  return so_far;
}

void SegmentReader::read_queues(Instant last_read, Reading& reading) {
  PerQueue<std::uint32_t> highest{};
  for (std::size_t queue = 0; queue < kQueues; ++queue) {
    segment::QueueGauge& gauge = segment_->queues[queue];
    const std::int32_t depth = gauge.depth.load(kRelaxed);
    const std::int32_t peak = gauge.peak.load(kRelaxed) > 0 ? gauge.peak.exchange(0, kRelaxed) : 0;
    reading.peaks[queue] = static_cast<std::uint32_t>(std::max({peak, depth, 0}));
    highest[queue] = std::max(reading.peaks[queue], reading.depths[queue].value_or(0));
    reading.depths[queue] = depth >= 0 ? std::optional<std::uint32_t>(depth) : std::nullopt;
  }
  reading.changed_depths.reset();
  if (std::exchange(last_highest_, highest) != highest) reading.changed_depths = {last_read, highest};
  reading.periodic_samples = segment_->periodic_samples;
  reading.queues_read_at = reading.at;
  reading.ticks_run = segment_->drained.ticks;
  reading.microtasks_run = segment_->drained.microtasks;
}

HeapSizes SegmentReader::heap() const {
  const segment::HeapWatch& untrusted = segment_->heap;
  const auto bytes = [](std::uint64_t count) { return std::min(count, std::uint64_t{1} << 50U); };
  const std::uint64_t limit = untrusted.limit;
  HeapSizes heap{bytes(untrusted.used), bytes(untrusted.size), bytes(limit), bytes(untrusted.live_limit),
                 bytes(untrusted.external)};
  heap.full_gcs = untrusted.full_gcs;
  if (heap.full_gcs > 0) heap.live = bytes(untrusted.live);
  if (untrusted.has_aborted != 0) heap.abort_reason = text_of(untrusted.abort_reason);
  return heap;
}

std::optional<Phase> SegmentReader::phase(Phase untrusted) const {
  const bool is_known = identity_.can(kPhaseTimes) && static_cast<std::size_t>(untrusted) < kPhases;
  return is_known ? std::optional(untrusted) : std::nullopt;
}

/// An overwritten name is left out.
Frame SegmentReader::name(segment::NameId untrusted) const {
  const auto found = untrusted == 0 ? std::nullopt : segment_->names.read(untrusted - 1);
  if (!found) return {};
  return {std::make_shared<const Function>(Function{text_of(found->function), text_of(found->file)}),
          narrowed(found->line)};
}

/// Leaves out a span that this probe cannot vouch for.
void SegmentReader::add(const segment::Span& untrusted, std::vector<Span>& spans) const {
  using segment::SpanKind;
  Span span{time(untrusted.start),
            {{}, phase(untrusted.phase), bounded(untrusted.duration), {}, name(untrusted.name)},
            untrusted.iteration};
  const auto callbacks = identity_.can(kCallbackTimes) ? std::optional(narrowed(untrusted.detail)) : std::nullopt;
  if (untrusted.kind == SpanKind::kIteration) {
    span.work = {WorkKind::kIteration, std::nullopt, span.work.duration, callbacks};
  } else if (untrusted.kind == SpanKind::kPhase && identity_.can(kPhaseTimes)) {
    span.work = {WorkKind::kPhase, span.work.phase, span.work.duration, callbacks};
  } else if (untrusted.kind == SpanKind::kTimer) {
    span.work = {WorkKind::kTimer, Phase::kTimers, span.work.duration};
    span.delay = delay_of(Nanos{untrusted.detail});
  } else if (untrusted.kind == SpanKind::kGc || (untrusted.kind == SpanKind::kCallback && callbacks)) {
    span.work.kind = untrusted.kind == SpanKind::kGc ? WorkKind::kGc : WorkKind::kCallback;
  } else {
    return;
  }
  spans.push_back(std::move(span));
}

void SegmentReader::add(const segment::LateTimer& untrusted, std::vector<Span>& spans) const {
  spans.push_back({time(untrusted.due),
                   {WorkKind::kTimer, Phase::kTimers, bounded(untrusted.lateness), {}, name(untrusted.name)},
                   untrusted.iteration,
                   delay_of(untrusted.delay)});
  const segment::Obstacle& obstacle = untrusted.delayed_by;
  if (!identity_.can(kPhaseTimes) || obstacle.overlap <= 0ns) return;
  constexpr std::array kKinds{WorkKind::kCallback, WorkKind::kPhase, WorkKind::kWait, WorkKind::kCallbackBeforeWait};
  const WorkKind kind = kKinds[static_cast<std::size_t>(obstacle.kind) % kKinds.size()];
  spans.back().delayed_by = std::make_shared<const Obstacle>(
      Obstacle{{kind, kind == WorkKind::kWait ? std::nullopt : phase(obstacle.phase), bounded(obstacle.duration),
                narrowed(obstacle.callbacks), name(obstacle.name)},
               time(obstacle.end),
               bounded(obstacle.overlap)});
}

Iteration SegmentReader::checked(const segment::Stall& untrusted) const {
  Iteration stall{time(untrusted.start), bounded(untrusted.duration), untrusted.iteration,
                  narrowed(untrusted.callbacks)};
  std::ranges::transform(untrusted.phases, stall.phases.begin(), &bounded);
  stall.gc = bounded(untrusted.gc);
  stall.longest_callback = {WorkKind::kCallback, phase(untrusted.longest_callback_phase),
                            bounded(untrusted.longest_callback), 1, name(untrusted.longest_callback_name)};
  return stall;
}

void SegmentReader::read_totals(Totals& totals) const {
  for (std::size_t index = 0; index < kPhases; ++index) {
    raise(totals.phase_duration[index], segment_->phase_duration[index]);
    raise(totals.callback_duration[index], segment_->callback_duration[index]);
  }
  raise(totals.timer_lateness, segment_->timer_lateness);
  raise(totals.thread_pool_wait, segment_->thread_pool_wait);
  raise(totals.gc_duration, segment_->gc_duration);
  for (std::size_t kind = 0; kind < kGcKinds; ++kind) raise(totals.gc_nanos[kind], segment_->gc_nanos[kind]);
  for (std::size_t queue = 0; queue < kQueues; ++queue) {
    raise(totals.queue_wait_counts[queue], segment_->queue_waits[queue].count);
    raise(totals.queue_wait_nanos[queue], segment_->queue_waits[queue].sum_nanos);
  }
}

void SegmentReader::read_gauges(const Reading& reading, LoopSnapshot& snapshot) const {
  snapshot.pool_size = reading.pool.size;
  snapshot.jobs = pool_.totals(reading.pool);
  snapshot.heap = reading.heap;
  std::ranges::copy(segment_->handles, snapshot.handles.begin());
  snapshot.is_listening = segment_->listening_sockets != 0;
  snapshot.failed_checks = segment_->failed_checks;
}

}  // namespace loopscope
