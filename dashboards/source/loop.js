'use strict';

const { distribution, graph, labelVariable, linkToTraces, newDashboard, routePanels, traceTable } = require('./panels');

const chosen = 'service_name="$service", instance="$instance", process="$process", loop="$loop"';

/** @type {(metric: string) => string} */
const rate = (metric) => `rate(loopscope_${metric}{${chosen}}[$__rate_interval])`;
/** @type {(metric: string) => string} */
const gauge = (metric) => `loopscope_${metric}{${chosen}}`;
/** @type {(histogram: string) => Record<string, string>} */
const buckets = (histogram) => ({ '{{le}}': `sum by (le) (${rate(`${histogram}_seconds_bucket`)})` });
/** @type {(kind: string) => string} */
const spans = (kind) =>
  '{ resource.service.name = `${service}` && span.loopscope.process = "${process}" && ' +
  `span.loopscope.loop = "\${loop}" && span.loopscope.kind = "${kind}" }`;
/** @type {(kind: string) => ReturnType<typeof linkToTraces>} */
const to = (kind) => linkToTraces(spans(kind));

const [routeTime, routeStalls] = routePanels('service_name="$service", instance="$instance"');

module.exports = newDashboard('loopscope-loop', 'loopscope: one loop')
  .withVariable(labelVariable('service', 'service_name', ''))
  .withVariable(labelVariable('instance', 'instance', 'service_name="$service"'))
  .withVariable(labelVariable('process', 'process', 'service_name="$service", instance="$instance"'))
  .withVariable(labelVariable('loop', 'loop', 'service_name="$service", instance="$instance", process="$process"'))
  .withPanel(
    traceTable(
      'Stalls',
      'Each row has the line that blocked this loop, on any instance of the service. Open it for the host, the stack and the request.',
      spans('stall'),
    ),
  )
  .withPanel(routeTime)
  .withPanel(routeStalls)
  .withPanel(
    graph({
      title: 'Time per phase',
      description:
        'The share of time spent in each phase. The stack adds up to utilization, and an iteration counts once it ends.',
      unit: 'percentunit',
      stacked: true,
      queries: { '{{phase}}': rate('phase_duration_seconds_sum') },
      links: [to('phase')],
    }),
  )
  .withPanel(
    graph({
      title: 'Blocked',
      description:
        'The age of the open stall at each scrape. Stalls that fall between two scrapes show in the table alone.',
      unit: 's',
      queries: { blocked: `loopscope_blocked_seconds{${chosen}}` },
      links: [to('stall')],
    }),
  )
  .withPanel(
    distribution({
      title: 'Callback duration',
      description:
        'Callbacks per second in each range. Anything in the upper rows delays every other request by as much.',
      unit: 's',
      queries: buckets('callback_duration'),
      links: [to('callback')],
    }),
  )
  .withPanel(
    distribution({
      title: 'Timer lateness',
      description: 'Firings per second, by how long after they were due. Up to 2 ms is rounding.',
      unit: 's',
      queries: buckets('timer_lateness'),
      links: [to('timer')],
    }),
  )
  .withPanel(
    distribution({
      title: 'Thread-pool wait',
      description: 'File, crypto, compression and DNS jobs per second, by how long they waited for a thread.',
      unit: 's',
      queries: buckets('thread_pool_wait'),
      links: [to('thread_pool')],
    }),
  )
  .withPanel(
    graph({
      title: 'Queue depths',
      description:
        'The most entries in each queue during the last minute. A rising accept queue is connections that nobody answers.',
      unit: 'short',
      queries: { '{{queue}}': `loopscope_queue_depth_peak{${chosen}, queue!="thread_pool"}` },
      links: [to('iteration')],
    }),
  )
  .withPanel(
    graph({
      title: 'Thread-pool jobs',
      description: 'Jobs that hold a thread and jobs that wait for one. All loops of the process share the threads.',
      unit: 'short',
      queries: {
        running: gauge('thread_pool_running_jobs'),
        queued: gauge('thread_pool_queued_jobs'),
        'both, peak of the last minute': `loopscope_queue_depth_peak{${chosen}, queue="thread_pool"}`,
        threads: gauge('thread_pool_size'),
      },
      links: [to('thread_pool')],
    }),
  )
  .withPanel(
    graph({
      title: 'Threads held, by kind of job',
      description: 'How many threads each kind holds on average. DNS lookups can have only half of them.',
      unit: 'short',
      stacked: true,
      queries: { '{{kind}}': rate('thread_pool_busy_seconds_total') },
      links: [to('thread_pool')],
    }),
  )
  .withPanel(
    traceTable(
      'Thread-pool backlogs',
      'Each row has the line that submitted the jobs which held the threads. Open it for their kind and the request.',
      spans('thread_pool'),
    ),
  )
  .withPanel(
    graph({
      title: 'Memory',
      description:
        'What is in use may rise and fall. What is alive after a full collection must stay under its limit, and a leak makes it climb.',
      unit: 'bytes',
      queries: {
        'heap in use': gauge('heap_used_bytes'),
        alive: gauge('heap_live_bytes'),
        'limit of what is alive': gauge('heap_live_limit_bytes'),
        external: gauge('external_memory_bytes'),
        'resident, whole process': gauge('process_resident_bytes'),
      },
      links: [to('gc')],
    }),
  )
  .withPanel(
    graph({
      title: 'Garbage collection',
      description:
        'The share of time for which the loop is paused. Above 10%, look at allocation or the heap limit. Node only.',
      unit: 'percentunit',
      stacked: true,
      queries: { '{{kind}}': rate('gc_seconds_total') },
      links: [to('gc')],
    }),
  )
  .withPanel(
    graph({
      title: 'Handles',
      description: 'Open libuv handles by type. A line that only ever rises is a leak.',
      unit: 'short',
      queries: { '{{type}}': `loopscope_handles{${chosen}} > 0` },
      links: [to('iteration')],
    }),
  );
