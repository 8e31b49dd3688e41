'use strict';

const assert = require('node:assert/strict');
const { once } = require('node:events');
const net = require('node:net');
const { test } = require('node:test');
const { get, startAgent } = require('./support/agent');
const { apiOf, streamSpans } = require('./support/api');
const { until } = require('./support/checks');
const { footprintOf } = require('./support/footprint');
const { complete, loopscope, nativeCase, newFolder, node, start, withHungMount } = require('./support/processes');
const { assertPromtoolClean } = require('./support/prometheus');

const refusals = (scrape, reason) => scrape.one('agent_refusals_total', { reason });
const own = { service_name: 'obedient' };

for (const [name, shows, logged] of [
  ['scribble', (now) => now.sum('dropped_events_total') > 0],
  ['unsealed', (now) => refusals(now, 'malformed') === 1, /not a sealed memfd/],
  ['other_version', (now) => refusals(now, 'version') === 1, /its probe has format 8, and this agent reads format 7/],
  ['silent', () => true],
  ['flood', (now) => now.one('agent_processes') === 2],
  ['too_many_loops', (now) => refusals(now, 'limit') === 76, /1024 loops/],
  ['too_many_connections', (now) => refusals(now, 'limit') >= 105, /4096 processes/],
  ['shrinking_module', (now) => now.one('agent_stack_samples_total') > 0],
  ['hung_files', (now) => now.one('agent_stack_samples_total') > 0 && refusals(now, 'malformed') === 1],
]) {
  test(`${name}: another loop's figures and diagnosis are unharmed`, async (t) => {
    // LeakSanitizer must stop every thread at exit, and one that waits on a hung mount never stops.
    const agent = await startAgent(t, { env: name === 'hung_files' ? { LSAN_OPTIONS: 'detect_leaks=0' } : {} });
    const app = await agent.watchObedient();
    const env = { LOOPSCOPE_DIR: agent.dir, HUNG_MOUNT: newFolder() };
    const producer = nativeCase('hostile_producer', name);
    await start(t, name === 'hung_files' ? withHungMount(env.HUNG_MOUNT, producer) : producer, { env }).says('done');
    await agent.scrapeWhen(shows);
    if (logged) await agent.logs(logged);

    await app.order('timers 20');
    await app.order('block 500');
    const scrape = await agent.scrapeWhen((now) => now.sum('stalls_total', own) > 0);
    assert.equal(scrape.one('timer_lateness_seconds_count', own), 21);
    await until(
      async () => (await apiOf(t, agent).call('ListIncidents', own)).incidents.some(({ culprit }) => culprit),
      'its culprit',
    );
    if (name === 'scribble') await assertPromtoolClean(scrape.text);
    assert.ok(footprintOf(agent.process.pid).megabytes < 500);
    assert.equal((await agent.process.stop()).status, 0);
  });
}

test("under concurrent writes, a histogram's count is its +Inf bucket and no counter goes back", async (t) => {
  const agent = await startAgent(t);
  await (await agent.watchObedient()).order('spin');
  const counters = ({ series }) => series.filter(({ name }) => /_(total|count|sum|bucket)$/.test(name));
  let before = await agent.scrape();
  for (let i = 0; i < 150; i++) {
    const after = await agent.scrape();
    const earlier = counters(before);
    counters(after).forEach(({ name, value }, at) => assert.ok(value >= earlier[at].value, `${name} went back`));
    for (const { name, labels, value } of after.series.filter((each) => each.name.endsWith('_count'))) {
      assert.equal(after.one(name.replace(/count$/, 'bucket'), { ...labels, le: '+Inf' }), value);
    }
    before = after;
  }
});

test('stuck scrapers block no other, and past the limits the refusal is quick and counted', async (t) => {
  const agent = await startAgent(t);
  const [host, port] = agent.metrics.split(':');
  const sockets = [];
  t.after(() => sockets.forEach((socket) => socket.destroy()));
  async function stuck(text) {
    const socket = net.connect(port, host).on('error', () => {});
    sockets.push(socket);
    await once(socket, 'connect');
    socket.write(text);
    return socket;
  }
  for (let i = 0; i < 100; i++) await stuck('GET /metrics HTTP/1.1\r\n');
  assert.equal(refusals(await agent.scrape(), 'limit'), 0);
  assert.ok(
    sockets.every((socket) => socket.bytesRead === 0),
    'the others are still stuck',
  );

  await stuck(`GET /metrics HTTP/1.1\r\nX: ${'x'.repeat(1e6)}`);
  await agent.scrapeWhen((now) => refusals(now, 'limit') === 1);

  // 128 are served at once, so 12 of these 140 are not.
  const answers = [];
  for (let i = 0; i < 40; i++) (await stuck('')).once('data', (answer) => answers.push(String(answer)));
  await until(() => answers.length >= 12, 'the refusals');
  for (const answer of answers) assert.match(answer, /^HTTP\/1.1 503/);
  sockets.forEach((socket) => socket.destroy());
  await until(async () => (await get(agent.urls[0]).catch(() => ({}))).status === 200, 'room again');
  assert.ok(refusals(await agent.scrape(), 'limit') >= 1 + 12);
});

test('past the limits on streams and on request size, gRPC refuses', async (t) => {
  const agent = await startAgent(t);
  const api = apiOf(t, agent);
  await Promise.all(Array.from({ length: 64 }, () => streamSpans(t, api)));
  await assert.rejects(streamSpans(t, api), /RESOURCE_EXHAUSTED: 64 span streams are open already/);
  await assert.rejects(api.call('ListLoops', { service_name: 'x'.repeat(1e5) }), /RESOURCE_EXHAUSTED/);
  assert.equal((await api.call('ListLoops')).agent.refusals.limit, 1);
});

test('hostile names stay text in the log, the stream, the table, the page and JSON', async (t) => {
  const agent = await startAgent(t);
  const tail = await agent.tail();
  const name = '<b>"\n\x1b[2J\x9b';
  const code = `const name = ${JSON.stringify(name)};
    const { [name]: slow } = { [name]() { for (const end = Date.now() + 400; Date.now() < end; ); } };
    Object.defineProperty(slow, 'name', { value: name });
    setTimeout(slow, 20);
    //# sourceURL=/app/\x1b[31m<i>.js`;
  await agent.watch([node, '-e', code], { env: { OTEL_SERVICE_NAME: `${name}${'é'.repeat(200)}x` } }).exited;
  const [, id] = await agent.logs(/msg="stall over".* incident=(\w+) .*phase=timers/);
  const ask = async (...words) => (await complete([loopscope, ...words, '--dir', agent.dir])).stdout;
  const incident = await until(async () => JSON.parse((await ask('show', '--json', id)) || 'null'), 'the incident');
  assert.ok(incident.service_name.startsWith(`${name}éé`) && incident.service_name.length < 128);
  await until(() => tail.stdout.includes('stall'), 'the stream');
  for (const text of [agent.process.stderr, tail.stdout, await ask('incidents'), await ask('show', id)]) {
    assert.ok(text.includes(String.raw`<b>\"\n\x1b[2J\x9b`), text);
    assert.ok(!text.includes('\x1b') && !text.includes('\x9b'));
  }
});
