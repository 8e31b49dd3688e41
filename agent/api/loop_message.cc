#include "agent/api/messages.h"

namespace loopscope {
namespace {

double seconds_of(std::uint64_t nanos) { return static_cast<double>(nanos) / 1e9; }

void describe_totals(const LoopSnapshot& snapshot, v1::Loop& loop) {
  const LoopIdentity& identity = *snapshot.loop;
  const Totals& totals = snapshot.totals;
  loop.set_busy_seconds(seconds_of(totals.agent.busy_nanos));
  loop.set_idle_seconds(seconds_of(totals.agent.idle_nanos));
  if (loop.busy_seconds() > 0) loop.set_utilization(loop.busy_seconds() / (loop.busy_seconds() + loop.idle_seconds()));
  loop.set_iterations(totals.iterations);
  loop.set_dropped_events(totals.agent.dropped_events);
  for (std::size_t cause = 0; cause < kCauses; ++cause)
    (*loop.mutable_stalls())[name_of(static_cast<Cause>(cause))] = totals.agent.stalls[cause];
  *loop.mutable_stall_duration() = to_message(totals.agent.stall_duration);

  for (std::size_t index = 0; identity.can(kPhaseTimes) && index < kPhases; ++index) {
    const auto phase = static_cast<Phase>(index);
    v1::PhaseFigures& figures = *loop.add_phases();
    figures.set_phase(name_of(phase));
    figures.set_busy_seconds(seconds_of(totals.phase_duration[phase].sum_nanos) +
                             (snapshot.in_progress ? seconds(snapshot.in_progress->phases[phase]) : 0));
    *figures.mutable_duration() = to_message(totals.phase_duration[phase]);
    if (identity.can(kCallbackTimes) && phase != Phase::kStartup)
      *figures.mutable_callback_duration() = to_message(totals.callback_duration[phase]);
  }
  if (identity.can(kTimerLateness)) *loop.mutable_timer_lateness() = to_message(totals.timer_lateness);
  if (identity.can(kThreadPoolJobs)) *loop.mutable_thread_pool_wait() = to_message(totals.thread_pool_wait);
  if (identity.can(kGcPauses)) *loop.mutable_gc_duration() = to_message(totals.gc_duration);
  for (std::size_t kind = 0; identity.can(kGcPauses) && kind < kGcKinds; ++kind)
    (*loop.mutable_gc_seconds())[name_of(static_cast<GcKind>(kind))] = seconds_of(totals.gc_nanos[kind]);
  if (!identity.can(kQueueWaits)) return;
  for (const Queue queue : {Queue::kImmediates, Queue::kNextTick, Queue::kMicrotasks}) {
    v1::QueueWait& wait = *loop.add_queue_waits();
    wait.set_queue(name_of(queue));
    wait.set_count(totals.queue_wait_counts[queue]);
    wait.set_sum_seconds(seconds_of(totals.queue_wait_nanos[queue]));
  }
}

void describe_gauges(const LoopSnapshot& snapshot, v1::Loop& loop) {
  for (std::size_t queue = 0; queue < kQueues; ++queue) {
    const auto& seen = snapshot.queues[queue];
    if (!seen) continue;
    v1::QueueFigures& figures = *loop.add_queues();
    figures.set_queue(name_of(static_cast<Queue>(queue)));
    figures.set_depth(seen->depth);
    figures.set_peak(seen->recent_peak);
    figures.set_highest_peak(seen->highest_peak);
  }
  for (std::size_t type = 0; snapshot.loop->can(kHandleCounts) && type < kHandleTypes; ++type) {
    if (kHandleNames[type] != nullptr) (*loop.mutable_handles())[kHandleNames[type]] = snapshot.handles[type];
  }
  if (snapshot.pool_size > 0) loop.set_thread_pool_size(snapshot.pool_size);
  for (const JobFigures& jobs : snapshot.jobs) *loop.add_jobs() = to_message(jobs);
  if (snapshot.heap && snapshot.heap->limit > 0) *loop.mutable_heap() = to_message(*snapshot.heap);
  if (snapshot.resident_bytes) {
    loop.mutable_process_use()->set_resident_bytes(*snapshot.resident_bytes);
    loop.mutable_process_use()->set_user_seconds(seconds_of(snapshot.totals.agent.user_nanos));
    loop.mutable_process_use()->set_system_seconds(seconds_of(snapshot.totals.agent.system_nanos));
  }
}

}  // namespace

v1::Jobs to_message(const JobFigures& jobs) {
  v1::Jobs message;
  message.set_kind(jobs.kind);
  message.set_running(jobs.running);
  message.set_queued(jobs.queued);
  message.set_thread_seconds(seconds(jobs.thread_time));
  return message;
}

v1::Heap to_message(const HeapSizes& heap) {
  v1::Heap message;
  message.set_used_bytes(heap.used);
  message.set_size_bytes(heap.size);
  message.set_limit_bytes(heap.limit);
  if (heap.live) message.set_live_bytes(*heap.live);
  if (heap.live_limit != 0) message.set_live_limit_bytes(heap.live_limit);
  message.set_external_bytes(heap.external);
  return message;
}

v1::Histogram to_message(const HistogramTotals& totals) {
  v1::Histogram histogram;
  histogram.set_sum_seconds(seconds_of(totals.sum_nanos));
  for (const Nanos bound : kBucketBounds) histogram.add_upper_bounds_seconds(seconds(bound));
  histogram.mutable_bucket_counts()->Add(totals.buckets.begin(), totals.buckets.end());
  for (const std::uint64_t count : totals.buckets) histogram.set_count(histogram.count() + count);
  return histogram;
}

v1::Loop to_message(const LoopSnapshot& snapshot) {
  const LoopIdentity& identity = *snapshot.loop;
  v1::Loop loop;
  label(identity, loop);
  loop.set_runtime(identity.process.runtime);
  loop.set_runtime_version(identity.process.runtime_version);
  loop.set_libuv_version(identity.process.libuv_version);
  *loop.mutable_attach_time() = to_message(identity.attached_at);
  loop.set_attached(snapshot.outcome == Outcome::kOpen);
  loop.set_serves(identity.slot.loop == 0 || snapshot.is_listening);
  loop.set_uptime_seconds(seconds(bounded(snapshot.at - identity.attached_at)));
  loop.set_state(loop.attached() ? name_of(snapshot.state) : name_of(snapshot.outcome));
  if (snapshot.in_progress && identity.can(kPhaseTimes)) loop.set_phase(name_of(snapshot.phase));
  if (snapshot.in_progress && snapshot.stalled_in) {
    loop.set_blocked_seconds(seconds(snapshot.in_progress->duration));
    loop.set_open_stall_id(incident_id(identity, IncidentKind::kStall, *snapshot.stalled_in));
  }
  describe_totals(snapshot, loop);
  describe_gauges(snapshot, loop);
  return loop;
}

}  // namespace loopscope
