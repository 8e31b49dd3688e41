#include "exporters/prometheus/exposition.h"

#include "exporters/prometheus/families.h"

namespace loopscope::prometheus {
namespace {

constexpr std::string_view kCounter = "counter";
constexpr std::string_view kGauge = "gauge";
constexpr std::string_view kHistogram = "histogram";
constexpr std::string_view kSummary = "summary";

// Every metric is declared here, once. A test holds docs/metrics.md to this list.
constexpr Metric kPhaseDuration{"phase_duration_seconds", kHistogram, "Busy time of a phase in one iteration."};
constexpr Metric kCallbackDuration{"callback_duration_seconds", kHistogram, "Duration of one callback."};
constexpr Metric kTimerLateness{"timer_lateness_seconds", kHistogram, "How long after it was due a timer fired."};
constexpr Metric kBusy{"busy_seconds_total", kCounter, "Time outside the wait for I/O, the current stall included."};
constexpr Metric kIdle{"idle_seconds_total", kCounter, "Time waiting for I/O, the current wait included."};
constexpr Metric kIterations{"iterations_total", kCounter, "Iterations of the loop."};
constexpr Metric kQueueDepth{"queue_depth", kGauge, "Entries in a queue."};
constexpr Metric kQueuePeak{"queue_depth_peak", kGauge, "Most entries in a queue in the last minute."};
constexpr Metric kQueueWait{"queue_wait_seconds", kSummary, "Time from being queued to being run."};
constexpr Metric kPoolWait{"thread_pool_wait_seconds", kHistogram, "How long a job waited for a thread of the pool."};
constexpr Metric kPoolSize{"thread_pool_size", kGauge, "Threads of the pool."};
constexpr Metric kJobsRunning{"thread_pool_running_jobs", kGauge, "Jobs that hold a thread of the pool."};
constexpr Metric kJobsQueued{"thread_pool_queued_jobs", kGauge, "Jobs that wait for one."};
constexpr Metric kPoolTime{"thread_pool_busy_seconds_total", kCounter, "Time for which jobs held a thread."};
constexpr Metric kHeapUsed{"heap_used_bytes", kGauge, "In use in V8's heap, garbage included."};
constexpr Metric kHeapSize{"heap_size_bytes", kGauge, "What V8's heap has taken from the system."};
constexpr Metric kHeapLimit{"heap_limit_bytes", kGauge, "The limit of V8's whole heap."};
constexpr Metric kHeapLive{"heap_live_bytes", kGauge, "In use after the last full collection."};
constexpr Metric kHeapLiveLimit{"heap_live_limit_bytes", kGauge, "How much may be alive before V8 aborts."};
constexpr Metric kExternal{"external_memory_bytes", kGauge, "Buffers and the like, outside V8's heap."};
constexpr Metric kGcTime{"gc_seconds_total", kCounter, "Time in garbage collection pauses."};
constexpr Metric kResident{"process_resident_bytes", kGauge, "Resident memory of the whole process."};
constexpr Metric kCpuTime{"process_cpu_seconds_total", kCounter, "CPU time of the whole process."};
constexpr Metric kHandles{"handles", kGauge, "Open libuv handles."};
constexpr Metric kBlocked{"blocked_seconds", kGauge, "Age of the current stall, else 0."};
constexpr Metric kStalls{"stalls_total", kCounter, "Stalls that are over."};
constexpr Metric kStallDuration{"stall_duration_seconds", kHistogram, "Duration of stalls that are over."};
constexpr Metric kGcDuration{"gc_duration_seconds", kHistogram, "Duration of garbage collection pauses."};
constexpr Metric kLoopInfo{"loop_info", kGauge, "1 while a loop is attached."};
constexpr Metric kServes{"loop_serves", kGauge, "1 for a main loop, or a worker with a listening socket."};
constexpr Metric kUptime{"uptime_seconds", kGauge, "Time since the probe attached to the loop."};
constexpr Metric kDropped{"dropped_events_total", kCounter, "Stalls and late timers overwritten before being read."};
constexpr Metric kRouteBusy{"route_busy_seconds_total", kCounter, "Busy time that was sampled in a route."};
constexpr Metric kRouteStalls{"route_stalls_total", kCounter, "Stalls that are over, and blame a route."};
constexpr Metric kAgentInfo{"agent_info", kGauge, "1, with the agent's version."};
constexpr Metric kThreshold{"agent_stall_threshold_seconds", kGauge, "Busy time without polling that is a stall."};
constexpr Metric kAgentProcesses{"agent_processes", kGauge, "Connected processes."};
constexpr Metric kAgentLoops{"agent_loops", kGauge, "Attached loops."};
constexpr Metric kStreamClients{"agent_stream_clients", kGauge, "Open span streams."};
constexpr Metric kStreamLost{"agent_stream_lost_spans_total", kCounter, "Spans that stream clients did not get."};
constexpr Metric kStoreHealthy{"agent_store_healthy", kGauge, "1 while incidents and profiles reach the disk."};
constexpr Metric kOtlpExported{"agent_otlp_exported_spans_total", kCounter, "Spans that the backend accepted."};
constexpr Metric kOtlpDropped{"agent_otlp_dropped_spans_total", kCounter, "Spans that did not reach the backend."};
constexpr Metric kPushed{"agent_pyroscope_pushed_profiles_total", kCounter, "Profiles that Pyroscope accepted."};
constexpr Metric kUnpushed{"agent_pyroscope_dropped_profiles_total", kCounter, "Profiles that did not reach it."};
constexpr Metric kProfileDropped{"agent_dropped_profile_samples_total", kCounter, "Samples that were not kept."};
constexpr Metric kStackSamples{"agent_stack_samples_total", kCounter, "Stacks that probes have taken."};
constexpr Metric kStacksDropped{"agent_dropped_stack_samples_total", kCounter, "Stacks that came too quickly."};
constexpr Metric kIncidentsDropped{"agent_dropped_incidents_total", kCounter, "Incidents that could not be stored."};
constexpr Metric kThinning{"agent_thinning", kGauge, "How many times rarer stacks are for want of CPU, else 1."};
constexpr Metric kTickDuration{"agent_tick_duration_seconds", kHistogram, "Time to read every loop once."};
constexpr Metric kScrapeDuration{"agent_scrape_duration_seconds", kHistogram, "Time to prepare an answer to /metrics."};
constexpr Metric kRefusals{"agent_refusals_total", kCounter, "Connections, segments and streams turned away."};

void add_counters(Families& families, const Labels& labels, const v1::Loop& loop) {
  families.add(kBusy, labels, loop.busy_seconds());
  families.add(kIdle, labels, loop.idle_seconds());
  families.add(kIterations, labels, static_cast<double>(loop.iterations()));
  families.add(kDropped, labels, static_cast<double>(loop.dropped_events()));
  families.add_each(kStalls, labels, "cause", loop.stalls());
  for (const auto& phase : loop.phases()) {
    families.add(kPhaseDuration, labels.with("phase", phase.phase()), phase.duration());
    families.add(kCallbackDuration, labels.with("phase", phase.phase()), phase.callback_duration());
  }
  for (const auto& wait : loop.queue_waits()) families.add(kQueueWait, labels.with("queue", wait.queue()), wait);
  families.add(kTimerLateness, labels, loop.timer_lateness());
  families.add(kPoolWait, labels, loop.thread_pool_wait());
  families.add(kStallDuration, labels, loop.stall_duration());
  families.add(kGcDuration, labels, loop.gc_duration());
  families.add_each(kGcTime, labels, "kind", loop.gc_seconds());
}

void add_pool(Families& families, const Labels& labels, const v1::Loop& loop) {
  if (!loop.has_thread_pool_wait()) return;
  if (loop.has_thread_pool_size()) families.add(kPoolSize, labels, loop.thread_pool_size());
  double running = 0;
  double queued = 0;
  for (const v1::Jobs& jobs : loop.jobs()) {
    families.add(kPoolTime, labels.with("kind", jobs.kind()), jobs.thread_seconds());
    running += jobs.running();
    queued += jobs.queued();
  }
  families.add(kJobsRunning, labels, running);
  families.add(kJobsQueued, labels, queued);
}

void add_memory(Families& families, const Labels& labels, const v1::Loop& loop) {
  const auto add = [&](const Metric& metric, std::uint64_t bytes) {
    families.add(metric, labels, static_cast<double>(bytes));
  };
  if (loop.has_process_use()) {
    add(kResident, loop.process_use().resident_bytes());
    families.add(kCpuTime, labels.with("mode", "user"), loop.process_use().user_seconds());
    families.add(kCpuTime, labels.with("mode", "system"), loop.process_use().system_seconds());
  }
  if (!loop.has_heap()) return;
  const v1::Heap& heap = loop.heap();
  add(kHeapUsed, heap.used_bytes());
  add(kHeapSize, heap.size_bytes());
  add(kHeapLimit, heap.limit_bytes());
  if (heap.has_live_bytes()) add(kHeapLive, heap.live_bytes());
  if (heap.has_live_limit_bytes()) add(kHeapLiveLimit, heap.live_limit_bytes());
  add(kExternal, heap.external_bytes());
}

void add_gauges(Families& families, const Labels& labels, const v1::Loop& loop) {
  families.add(kBlocked, labels, loop.blocked_seconds());
  families.add(kServes, labels, loop.serves() ? 1 : 0);
  if (!loop.attached()) return;
  const Labels info = labels.with("pid", std::to_string(loop.pid()))
                          .with("runtime", loop.runtime())
                          .with("runtime_version", loop.runtime_version())
                          .with("libuv_version", loop.libuv_version());
  families.add(kLoopInfo, info, 1);
  families.add(kUptime, labels, loop.uptime_seconds());
  for (const auto& queue : loop.queues()) {
    families.add(kQueueDepth, labels.with("queue", queue.queue()), queue.depth());
    families.add(kQueuePeak, labels.with("queue", queue.queue()), queue.peak());
  }
  families.add_each(kHandles, labels, "type", loop.handles());
  add_pool(families, labels, loop);
  add_memory(families, labels, loop);
}

void add_agent(Families& families, const v1::AgentHealth& agent) {
  families.add(kAgentInfo, Labels().with("version", agent.version()), 1);
  families.add(kThreshold, {}, agent.stall_threshold_seconds());
  families.add(kAgentProcesses, {}, agent.processes());
  families.add(kAgentLoops, {}, agent.loops());
  families.add(kStoreHealthy, {}, agent.store_problem().empty() && agent.profile_store_problem().empty() ? 1 : 0);
  families.add(kStackSamples, {}, static_cast<double>(agent.stack_samples()));
  families.add(kStacksDropped, {}, static_cast<double>(agent.dropped_stack_samples()));
  families.add(kIncidentsDropped, {}, static_cast<double>(agent.dropped_incidents()));
  families.add(kThinning, {}, agent.thinning());
  families.add(kTickDuration, {}, agent.tick_duration());
  families.add(kScrapeDuration, {}, agent.scrape_duration());
  families.add(kStreamClients, {}, agent.stream_clients());
  families.add(kStreamLost, {}, static_cast<double>(agent.stream_lost_spans()));
  families.add_each(kRefusals, {}, "reason", agent.refusals());
  families.add(kProfileDropped, {}, static_cast<double>(agent.dropped_profile_samples()));
  if (agent.has_pyroscope()) families.add(kPushed, {}, static_cast<double>(agent.pyroscope().pushed_profiles()));
  families.add_each(kUnpushed, {}, "reason", agent.pyroscope().dropped_profiles());
  if (agent.has_otlp()) families.add(kOtlpExported, {}, static_cast<double>(agent.otlp().exported_spans()));
  families.add_each(kOtlpDropped, {}, "reason", agent.otlp().dropped_spans());
}

}  // namespace

Body exposition(const v1::ListLoopsResponse& fleet) {
  Families families;
  for (const v1::Loop& loop : fleet.loops()) {
    const Labels labels = Labels()
                              .with("service_name", loop.service_name())
                              .with("process", std::to_string(loop.process()))
                              .with("loop", loop.loop());
    add_counters(families, labels, loop);
    add_gauges(families, labels, loop);
  }
  for (const v1::RouteCounters& route : fleet.routes()) {
    const Labels labels =
        Labels().with("service_name", route.service_name()).with("method", route.method()).with("route", route.route());
    families.add(kRouteBusy, labels, route.busy_seconds());
    families.add(kRouteStalls, labels, static_cast<double>(route.stalls()));
  }
  add_agent(families, fleet.agent());
  return std::move(families).parts();
}

}  // namespace loopscope::prometheus
