'use strict';

const { graph, labelVariable, link, newDashboard, routePanels, traceTable } = require('./panels');

const chosen = 'service_name=~"$service"';
const byLoop = 'service_name, instance, process, loop';
const legend = '{{service_name}} {{instance}} {{process}}/{{loop}}';

const toLoop = link(
  'This loop',
  '/d/loopscope-loop?${__url_time_range}&${prometheus:queryparam}&${tempo:queryparam}' +
    '&var-service=${__field.labels.service_name:percentencode}&var-instance=${__field.labels.instance:percentencode}' +
    '&var-process=${__field.labels.process}&var-loop=${__field.labels.loop}',
);

const [routeTime, routeStalls] = routePanels(chosen);

module.exports = newDashboard('loopscope-fleet', 'loopscope: fleet')
  .withVariable(labelVariable('service', 'service_name', '').multi(true).includeAll(true).allValue('.+'))
  .withPanel(
    graph({
      title: 'Blocked now',
      description:
        'How long each blocked loop has gone without polling. Empty is healthy, and a line that keeps rising is a frozen service.',
      unit: 's',
      queries: { [legend]: `loopscope_blocked_seconds{${chosen}} > 0` },
      links: [toLoop],
    }),
  )
  .withPanel(
    graph({
      title: 'Utilization',
      description:
        'The share of time that the 20 busiest loops are not waiting for I/O. Latency climbs steeply above 80%.',
      unit: 'percentunit',
      queries: { [legend]: `topk(20, rate(loopscope_busy_seconds_total{${chosen}}[$__rate_interval]))` },
      links: [toLoop],
    }),
  )
  .withPanel(routeTime)
  .withPanel(routeStalls)
  .withPanel(
    graph({
      title: 'Stalls by cause',
      description:
        'Stalls that ended, per second. cpu_starved and suspended are faults of the machine, and the others of the code.',
      unit: 'ops',
      stacked: true,
      queries: {
        [`{{cause}}: ${legend}`]: `topk(20, sum by (cause, ${byLoop}) (rate(loopscope_stalls_total{${chosen}}[$__rate_interval])) > 0)`,
      },
      links: [toLoop],
    }),
  )
  .withPanel(
    graph({
      title: 'Timer lateness, 99th percentile',
      description: 'How long after they were due the timers of the 20 worst loops fired. Up to 2 ms is rounding.',
      unit: 's',
      queries: {
        [legend]: `topk(20, histogram_quantile(0.99, rate(loopscope_timer_lateness_seconds_bucket{${chosen}}[$__rate_interval])) >= 0)`,
      },
      links: [toLoop],
    }),
  )
  .withPanel(
    traceTable(
      'Stalls',
      'Each row has the line that blocked a loop. Open it for the stack and the request.',
      // Between quotes, Tempo would reject the backslashes that Grafana adds.
      '{ resource.service.name =~ `${service:regex}` && span.loopscope.kind = "stall" }',
    ),
  );
