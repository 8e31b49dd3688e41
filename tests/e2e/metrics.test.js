'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { test } = require('node:test');
const { get, startAgent } = require('./support/agent');
const { near } = require('./support/checks');
const { build, nodeCase, root } = require('./support/processes');
const { startBackend } = require('./support/otlp');
const { startPyroscope } = require('./support/pyroscope');
const { assertPromtoolClean } = require('./support/prometheus');

test('forever: blocked and busy time grow during the block, and the stall is counted at death', async (t) => {
  const agent = await startAgent(t);
  const app = agent.watch(nodeCase('lifecycle', 'forever'));
  const first = await agent.scrapeWhen((now) => now.one('blocked_seconds') > 0 && now.one('idle_seconds_total') > 0);
  const second = await agent.scrapeWhen((now) => now.one('blocked_seconds') > first.one('blocked_seconds') + 0.3);
  const growth = (name) => second.one(name) - first.one(name);
  near(growth('busy_seconds_total'), growth('blocked_seconds'), 1e-6);
  assert.deepEqual([growth('idle_seconds_total'), growth('iterations_total')], [0, 0]);

  await app.stop('SIGKILL');
  const last = await agent.scrapeWhen((now) => now.one('agent_loops') === 0);
  assert.equal(last.one('blocked_seconds'), 0);
  assert.equal(last.sum('stalls_total'), second.sum('stalls_total') + 1);
  assert.ok(last.one('busy_seconds_total') >= second.one('busy_seconds_total'));
  assert.deepEqual([last.one('loop_info'), last.all('queue_depth')], [undefined, []]);
  await agent.logs(/msg="stall over".* state=process_died .*phase=timers/);
});

test('two scrapers, on IPv4 and IPv6, see the same counts', async (t) => {
  const agent = await startAgent(t, { metrics: '127.0.0.1:0,[::1]:0' });
  const app = await agent.watchObedient();
  await app.order('block 120');
  await app.order('timers 30');
  await agent.scrapeWhen((now) => now.one('timer_lateness_seconds_count') === 31);
  const counts = async (url) => (await agent.scrape(url)).series.filter(({ name }) => /^(timer_|stall)/.test(name));
  const [v4, v6, again] = [await counts(agent.urls[0]), await counts(agent.urls[1]), await counts(agent.urls[0])];
  assert.match(agent.urls[1], /\[::1\]/);
  assert.ok(v4.some(({ name, value }) => name === 'stalls_total' && value > 0));
  assert.deepEqual(v6, v4);
  assert.deepEqual(again, v4);
});

test('the scrape is clean, small, and as docs/metrics.md describes it', async (t) => {
  const agent = await startAgent(t, {
    env: { OTEL_EXPORTER_OTLP_ENDPOINT: (await startBackend(t, 'http')).url },
    flags: ['--pyroscope-url', (await startPyroscope(t)).url],
  });
  const app = await agent.watchObedient();
  for (const order of ['route 200', 'pool 1', 'collect']) await app.order(order);
  await agent.watch(nodeCase('queues', 'stuck_writes')).says('ready');
  await agent.watch([`${build}/examples/echo_server`]).says('port');
  const scrape = await agent.scrapeWhen((now) => now.one('agent_loops') === 3 && now.one('route_stalls_total'));
  await assertPromtoolClean(scrape.text);
  assert.equal(scrape.all('stalls_total', { service_name: 'queues' }).length, 11);
  assert.ok(scrape.series.filter(({ labels }) => labels.service_name === 'queues').length <= 400);

  const served = [...scrape.text.matchAll(/^# TYPE (\w+) (\w+)$/gm)].map(([, name, type]) => `${name} ${type}`);
  const manual = fs.readFileSync(`${root}/docs/metrics.md`, 'utf8');
  const documented = [...manual.matchAll(/^\| `(loopscope_\w+)` \| (\w+)/gm)].map(
    ([, name, type]) => `${name} ${type}`,
  );
  assert.deepEqual(documented.sort(), served.sort());
});

test('a hostile service name stays text in metrics and in the log', async (t) => {
  const agent = await startAgent(t);
  const name = String.raw`a"b\\c\nd\033[31m\377`;
  agent.watch([
    'sh',
    '-c',
    `OTEL_SERVICE_NAME="$(printf '${name}')" exec "$@"`,
    'sh',
    ...nodeCase('lifecycle', 'obedient'),
  ]);
  const scrape = await agent.scrapeWhen((now) => now.one('agent_loops') === 1);
  await assertPromtoolClean(scrape.text);
  assert.equal(scrape.all('loop_info')[0].labels.service_name, 'a\\"b\\\\c\\nd\x1b[31m?');
  const [line] = await agent.logs(/.*loop attached.*\n/);
  assert.ok(line.includes(String.raw`service_name="a\"b\\c\nd\x1b[31m?"`), line);
});

test('only /metrics, /healthz and /readyz exist', async (t) => {
  const agent = await startAgent(t);
  const statusOf = async (path) => (await get(`http://${agent.metrics}${path}`)).status;
  assert.deepEqual(await Promise.all(['/healthz', '/readyz', '/', '/metrics/x'].map(statusOf)), [200, 200, 404, 404]);
});

test('an agent that was stopped invents no stall for a process that died meanwhile', async (t) => {
  const agent = await startAgent(t, { flags: ['--stall-threshold', '500ms'] });
  const app = await agent.watchObedient();
  await app.order('spin');
  agent.process.send('SIGSTOP');
  await app.stop('SIGKILL');
  await (
    await agent.watch(nodeCase('timing', 'idle'))
  ).exited;
  agent.process.send('SIGCONT');
  await agent.logs(/msg="loop left" service_name=obedient.* state=process_died/);
  assert.doesNotMatch(agent.process.stderr, /msg="(loop blocked|stall over)" service_name=obedient/);
});

test('a scrape is packed with gzip if that is offered, and never with Brotli', async (t) => {
  const agent = await startAgent(t);
  for (const [offer, expected] of [
    ['br, GZip', 'gzip'],
    ['br;q=1, gzip;q=0.5', 'gzip'],
    ['br', null],
    ['gzip; q=0', null],
  ]) {
    const response = await fetch(agent.urls[0], { headers: { 'accept-encoding': offer } });
    assert.equal(response.headers.get('content-encoding'), expected, offer);
    assert.match(await response.text(), /^loopscope_agent_loops 0$/m);
  }
});
