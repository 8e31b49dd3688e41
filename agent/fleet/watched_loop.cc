#include "agent/fleet/watched_loop.h"

#include "agent/diagnosis/memory_wording.h"

namespace loopscope {

WatchedLoop::WatchedLoop(SegmentReader segment, std::optional<std::uint32_t>& process_slot, const Surroundings& around)
    : around_(around), segment_(std::move(segment)), loop_(take_slot(process_slot)) {}

LoopRef WatchedLoop::take_slot(std::optional<std::uint32_t>& process_slot) {
  LoopIdentity loop = segment_->identity();
  const std::optional<SavedPlace> saved = segment_->resume(totals_);
  if (!process_slot) process_slot = around_.slots.take_process_slot(loop.process, saved);
  const SavedPlace place =
      around_.slots.take_loop_slot(loop.process.service_name, *process_slot, segment_->is_main(), saved, totals_);
  segment_->begin(place, totals_.agent, around_.thresholds.stall);
  loop.slot = place.slot;
  offset_ = place.offset;
  if (!saved) earlier_jobs_ = around_.slots.jobs_of(loop.process.service_name, place.slot);
  return std::make_shared<const LoopIdentity>(std::move(loop));
}

bool WatchedLoop::is_at_rest() const {
  // Waking the agent costs the loop a few microseconds, which must stay rare.
  constexpr Nanos kLongWait = 50ms;
  return is_attached() && reading_.state == LoopState::kWaiting && reading_.at - reading_.since >= kLongWait &&
         reading_.depths[Queue::kThreadPool].value_or(0) == 0 && lifecycle_.is_empty() && !namer_.is_waiting();
}

void WatchedLoop::read(Instant at, Nanos least_span) {
  segment_->read(at, least_span, reading_);
  totals_.agent.busy_nanos = std::max<std::uint64_t>(totals_.agent.busy_nanos, reading_.busy.count());
  totals_.agent.idle_nanos = std::max<std::uint64_t>(totals_.agent.idle_nanos, reading_.idle.count());
  totals_.agent.dropped_events += reading_.missed_findings;
  totals_.iterations = std::max(totals_.iterations, reading_.iteration);
  for (std::size_t queue = 0; queue < kQueues; ++queue) peaks_[queue].add(reading_.at, reading_.peaks[queue]);

  const std::uint64_t missed = reading_.missed_spans + reading_.missed_findings;
  if (!reading_.brief_spans.empty() || missed > 0 || reading_.missed_brief_spans > 0 || reading_.changed_depths) {
    around_.publish(SpansSeen{
        loop_, {}, std::move(reading_.brief_spans), missed, reading_.missed_brief_spans, reading_.changed_depths});
  }
  reading_.pool.is_stopped = reading_.pool.longest_wait() >= around_.process->pool.notable_wait() &&
                             around_.process->files.is_stopped(reading_.thread);
  for (Detector* detector : detectors_) detector->observe(reading_, lifecycle_);
  namer_.add(reading_.at, reading_.spans);
  if (around_.thresholds.profiles) weigher_.observe(reading_);
  count_stalls();
}

void WatchedLoop::count_stalls() {
  for (const auto& [cause, duration] : stalls_.take_ended()) {
    ++totals_.agent.stalls[cause];
    totals_.agent.stall_duration.observe(duration);
  }
  segment_->save(totals_.agent);
}

void WatchedLoop::inspect(Nanos tick, bool is_profiled, int thinning, const AskProbe& ask) {
  stalls_.set_thinning(thinning);
  lifecycle_.set_thinning(thinning);
  auto question = stalls_.is_running_long(reading_)
                      ? stalls_.inspect(reading_, around_.process->files.read_thread(reading_.thread, reading_.at))
                      : std::nullopt;
  if (schedule_.may_be_busy(reading_) && is_profiled && !question) question = Question::kSample;
  if (question) ask(*question, loop_->loop_number);
  const auto periodic = around_.thresholds.profiles ? schedule_.for_profile(reading_, tick) : std::nullopt;
  if (periodic && ++periodic_questions_ % thinning == 0) ask(*periodic, loop_->loop_number);
  if (schedule_.wants_accept_queue(reading_)) ask(Question::kAcceptQueue, loop_->loop_number);
  PoolUse& pool = around_.process->pool;
  if (reading_.at < pool.backed_up_until()) segment_->set_pool_backed_up(pool.backed_up_until());
  if (pool.wants_stacks(loop_->loop_number, reading_.at)) ask(Question::kJobStacks, loop_->loop_number);
}

void WatchedLoop::add(const Sample& sample) {
  if (sample.job != 0) return around_.process->pool.add(sample);
  if (around_.thresholds.profiles) weigher_.add(sample, loopcore::now());
  if (sample.is_periodic) return;
  stalls_.add(sample);
  namer_.add(sample);
}

bool WatchedLoop::report(Instant at, bool is_in_hurry) {
  std::vector<Span> spans = namer_.take_named(at, is_in_hurry);
  for (const Span& span : spans) stalls_.add(span);
  if (!spans.empty()) around_.publish(SpansSeen{loop_, std::move(spans)});

  stalls_.set_evidence_pending(namer_.is_waiting());
  std::vector<Incident> incidents;
  lifecycle_.report(at, is_in_hurry, incidents);
  for (Incident& incident : incidents) {
    if (const auto status =
            incident.state == Outcome::kProcessDied ? around_.process->files.wait_status() : std::nullopt)
      add_ending(incident, *status);
    around_.publish(std::make_shared<const Incident>(std::move(incident)));
  }
  if (BusySamples busy = weigher_.take(at, is_in_hurry || !is_attached()); !busy.empty())
    around_.publish(std::move(busy));
  return is_attached() || !lifecycle_.is_empty() || namer_.is_waiting();
}

LoopSnapshot WatchedLoop::snapshot(Counting counting) {
  segment_->read_totals(totals_);
  const auto use = loop_->slot.loop == 0 ? around_.process->files.use() : std::nullopt;
  if (use) {
    totals_.agent.user_nanos = std::max<std::uint64_t>(totals_.agent.user_nanos, bounded(use->user).count());
    totals_.agent.system_nanos = std::max<std::uint64_t>(totals_.agent.system_nanos, bounded(use->system).count());
  }
  LoopSnapshot snapshot{loop_,
                        counting == Counting::kBySlot ? totals_ + offset_ : totals_,
                        Outcome::kOpen,
                        reading_.at,
                        reading_.state,
                        reading_.phase,
                        reading_.in_progress,
                        stalls_.stalled_in()};
  segment_->read_gauges(reading_, snapshot);
  if (use) snapshot.resident_bytes = use->resident_bytes;
  if (counting == Counting::kBySlot) {
    for (const JobFigures& jobs : earlier_jobs_) add_to(snapshot.jobs, jobs);
  }
  for (std::size_t queue = 0; queue < kQueues; ++queue) {
    const PeakWindow& peaks = peaks_[queue];
    if (reading_.depths[queue] || peaks.highest() > 0)
      snapshot.queues[queue] = {reading_.depths[queue].value_or(0), peaks.recent(), peaks.highest()};
  }
  return snapshot;
}

LoopSnapshot WatchedLoop::retire(Instant at, Outcome how) {
  const ProcessFiles& files = around_.process->files;
  if (how == Outcome::kProcessDied && files.was_killed_for_memory(at))
    memory_.killed_by_kernel(at, files.use() ? std::optional(files.use()->resident_bytes) : std::nullopt);
  std::for_each(detectors_.rbegin(), detectors_.rend(), [&](Detector* it) { it->loop_left(at, how); });
  count_stalls();
  LoopSnapshot last = snapshot(Counting::kByLoop);
  last.outcome = how;
  last.is_last = true;
  around_.slots.free_loop_slot(loop_, totals_ + offset_, snapshot(Counting::kBySlot).jobs, at);
  segment_.reset();
  return last;
}

}  // namespace loopscope
