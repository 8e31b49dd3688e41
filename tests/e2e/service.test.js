'use strict';

const assert = require('node:assert/strict');
const { test } = require('node:test');
const { get, startAgent } = require('./support/agent');
const { apiOf, streamSpans } = require('./support/api');
const { near, until } = require('./support/checks');
const { complete, nodeCase } = require('./support/processes');
const { assertPromtoolClean, startPrometheus } = require('./support/prometheus');

test('an Express service under wrk, seen through a real Prometheus and grpc-js', async (t) => {
  const agent = await startAgent(t);
  const app = agent.watch(nodeCase('shop'), { env: { OTEL_SERVICE_NAME: 'shop' } });
  const url = `http://127.0.0.1:${(await app.says('port')).port}`;
  const prometheus = await startPrometheus(t, agent);
  const { spans } = await streamSpans(t, apiOf(t, agent), { service_name: 'shop', min_duration: { nanos: 2e8 } });

  const load = complete(['wrk', '-t1', '-c20', '-d4s', url]);
  await prometheus.holds('rate(loopscope_busy_seconds_total{service_name="shop"}[1s]) > 0.5');
  await prometheus.holds('loopscope_handles{type="tcp"} >= 21');
  await assertPromtoolClean((await agent.scrape()).text);
  const { spent_ms: spent } = JSON.parse((await get(`${url}/report/7?ms=700`)).body);
  const wrk = await load;
  assert.equal(wrk.status, 0, wrk.stderr);
  assert.doesNotMatch(wrk.stdout, /Non-2xx|Socket errors/);
  await app.finish();
  const { served } = await app.says('served');
  await prometheus.scraped();

  assert.equal(await prometheus.value('min_over_time(up[1h])'), 1, 'no scrape failed');
  await prometheus.holds('max_over_time(loopscope_blocked_seconds[1h]) > 0.1');
  await prometheus.holds('sum(loopscope_stalls_total{service_name="shop"}) >= 1');
  await prometheus.holds('topk(1, loopscope_phase_duration_seconds_sum) and on (phase) {phase="poll"}');
  await prometheus.holds(
    'histogram_quantile(0.5, rate(loopscope_callback_duration_seconds_bucket{phase="poll"}[1h])) < 0.05',
  );
  const callbacks = await prometheus.value('loopscope_callback_duration_seconds_count{phase="poll"}');
  near(callbacks / served, 1, 0.2, `poll callbacks per request, of ${served},`);

  const slow = await until(
    () => spans.find((span) => span.kind === 'callback' && span.duration_seconds >= 0.7),
    'a span',
  );
  assert.ok(slow.phase === 'poll' && slow.duration_seconds * 1000 >= spent);
});
