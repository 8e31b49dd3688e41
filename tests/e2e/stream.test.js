'use strict';

const assert = require('node:assert/strict');
const { once } = require('node:events');
const fs = require('node:fs');
const { test } = require('node:test');
const { startAgent } = require('./support/agent');
const { apiOf, connect, streamSpans } = require('./support/api');
const { near, until } = require('./support/checks');
const { nodeCase } = require('./support/processes');

const startOf = ({ start_time: time }) => (time.seconds % 1e6) + time.nanos / 1e9;
const endOf = (span) => startOf(span) + span.duration_seconds;

test('a callback lies within its phase and its iteration, and the timer that it delayed names it', async (t) => {
  const agent = await startAgent(t);
  const { spans } = await streamSpans(t, apiOf(t, agent));
  agent.watch(nodeCase('timing', 'timer_behind_timer'));
  const { timer } = await until(() => spans.find((span) => span.timer?.delay_seconds === 0.02), 'the timer');
  assert.equal(timer.delayed_by.function, 'slowTimer');
  assert.deepEqual([timer.callback.origin, timer.callback.is_own], ['own', true]);

  const callback = await until(() => spans.find((span) => span.callback?.function === 'slowTimer'), 'the callback');
  for (const kind of ['phase', 'iteration']) {
    const outer = await until(
      () =>
        spans.find(
          (span) =>
            span.kind === kind &&
            span.iteration === callback.iteration &&
            span.duration_seconds >= callback.duration_seconds,
        ),
      kind,
    );
    assert.ok(startOf(outer) <= startOf(callback) + 1e-6 && endOf(callback) <= endOf(outer) + 1e-6);
  }
  near(callback.start_time.seconds, Date.now() / 1000, 60, 'the time of day');
});

test('a stall is sent when it opens and when it ends', async (t) => {
  const agent = await startAgent(t);
  const app = await agent.watchObedient();
  const { spans } = await streamSpans(t, apiOf(t, agent), { min_duration: { nanos: 2e8 } });
  const stalls = () => spans.filter(({ kind }) => kind === 'stall').map(({ stall }) => stall);
  app.child.stdin.write('forever\n');
  await until(() => stalls().length === 1, 'the opening');
  await app.stop('SIGKILL');
  await until(() => stalls().length === 2, 'the end');
  const [opened, over] = stalls();
  assert.deepEqual([opened.state, over.state, over.id, over.phase], ['open', 'process_died', opened.id, 'poll']);
  assert.ok(opened.duration_seconds >= 0.2 && over.duration_seconds >= opened.duration_seconds);
});

test('tail filters by service, loop and least duration', async (t) => {
  const agent = await startAgent(t);
  const [cart, search] = [await agent.watchObedient('cart'), await agent.watchObedient('search')];
  const long = await agent.tail('--json', '--service', 'cart', '--min-duration', '30ms');
  const worker = await agent.tail('--json', '--loop', 'worker-1', '--min-duration', '0');
  const readable = await agent.tail('--service', 'search');
  await search.order('block 40');
  await search.order('worker 5');
  await cart.order('block 5');
  await cart.order('block 40');

  await until(() => long.lines.some(({ kind }) => kind === 'iteration') && worker.lines.length > 0, 'spans');
  assert.ok(long.lines.every((span) => span.service_name === 'cart' && span.duration_seconds >= 0.03));
  assert.ok(worker.lines.every((span) => span.loop === 'worker-1'));
  await until(
    () => /^\d\d:\d\d:\d\d\.\d{3} {2}search\/0\/main {2}callback +\d+ ms {2}poll(, .*)?$/m.test(readable.stdout),
    'a line',
  );

  await agent.process.stop();
  assert.equal((await long.exited).status, 1);
  assert.match(long.stderr, /the agent in .* has gone away\n$/);
});

test('a slow client loses old spans, is told how many, and slows nobody', async (t) => {
  const agent = await startAgent(t);
  const app = await agent.watchObedient();
  const slow = await agent.tail('--json', '--min-duration', '0');
  const quick = await streamSpans(t, apiOf(t, agent), { min_duration: { nanos: 2e7 } });
  slow.send('SIGSTOP');
  await app.order('spin');
  await agent.scrapeWhen((now) => now.one('agent_stream_lost_spans_total') > 500000);

  await app.order('block 150');
  await until(() => quick.spans.some((span) => span.stall?.state === 'ended'), "the other client's spans");
  assert.equal(quick.lost, 0);

  await app.finish();
  const lost = (await agent.scrapeWhen((now) => now.one('agent_loops') === 0)).one('agent_stream_lost_spans_total');
  slow.send('SIGCONT');
  const told = () =>
    [...slow.stderr.matchAll(/lost ([\d,]+) span/g)].reduce(
      (sum, [, count]) => sum + Number(count.replaceAll(',', '')),
      0,
    );
  await until(
    () => told() === lost,
    () => `${lost} lost spans, not ${told()}`,
  );
  await until(() => slow.stdout.includes('"state":"ended"'), 'the stall, which routine spans must not push out');
});

test('loops are listed over TCP too, and the socket is private', async (t) => {
  const agent = await startAgent(t, { flags: ['--grpc-addr', '127.0.0.1:0'] });
  assert.equal(fs.statSync(`${agent.dir}/api.sock`).mode & 0o777, 0o600);
  const [cart] = [await agent.watchObedient('cart'), await agent.watchObedient('search')];
  const api = connect(t, agent.grpcAddress);
  const { loops, agent: health } = await api.call('ListLoops', { service_name: 'cart' });
  assert.deepEqual(
    loops.map(({ pid, loop, runtime }) => [pid, loop, runtime]),
    [[cart.pid, 'main', 'node']],
  );
  assert.equal(health.loops, 2);
});

test('health and reflection', async (t) => {
  const agent = await startAgent(t);
  const pick = ({ standard: { Standard } }) => {
    const service = {
      Check: { ...Standard.service.Check, path: '/grpc.health.v1.Health/Check' },
      Reflect: { ...Standard.service.Reflect, path: '/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo' },
    };
    return require('@grpc/grpc-js').makeClientConstructor(service, 'Standard');
  };
  const client = apiOf(t, agent, { file: 'standard.proto', pick });
  const name = 'loopscope.v1.LoopscopeService';
  const SERVING = 1;
  for (const service of ['', name]) assert.equal((await client.call('Check', { service })).status, SERVING);

  const reflection = client.Reflect();
  const ask = async (question) => (reflection.write(question), await once(reflection, 'data'))[0];
  assert.ok((await ask({ list_services: '' })).list.services.some((service) => service.name === name));
  assert.ok((await ask({ file_containing_symbol: name })).files.descriptors[0].includes('StreamSpans'));
  await once(reflection.end(), 'status');
});
