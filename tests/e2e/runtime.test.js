'use strict';

const assert = require('node:assert/strict');
const { once } = require('node:events');
const net = require('node:net');
const { test } = require('node:test');
const { startAgent } = require('./support/agent');
const { near, staged, stallsOf, timerOf, withinShare } = require('./support/checks');
const { build, fixture, nativeCase, root, run } = require('./support/processes');
const { assertSubmitter, backlogOf, lineOf } = require('./support/incidents');
const { assertPromtoolClean } = require('./support/prometheus');

test("the 105 ms example: the report has the delaying callback's file and line", async () => {
  const { report, truth, stderr } = await staged(
    () => run([`${build}/examples/late_timer`]),
    (own) => own.reply_at_ms < 98 && own.fired_at_ms - own.reply_at_ms < 12,
  );
  assert.equal(report.loops.length, 1, 'the preload library does not record it again');
  near(timerOf(report, 100).lateness_seconds * 1000, truth.fired_at_ms - 100, 1.5, 'lateness');
  const line = lineOf(`${root}/loopcore/examples/late_timer.cc`, '.then(handle_reply)');
  assert.match(
    stderr,
    new RegExp(
      `a 100 ms timer fired at 1\\d\\d ms, .* because an? 1\\d ms poll callback, .*late_timer\\.cc:${line}\\)`,
    ),
  );
});

test('a slow callback is named by its label, its co_await or the tick that did the work', async () => {
  const { report, loop } = await run(nativeCase('runtime_cases', 'named'));
  const line = (marker) => lineOf(fixture('runtime_cases.cc'), `// Named: ${marker}`);
  const named = stallsOf(report).map(({ longest_callback: it }) => [it.phase, it.function, it.line]);
  assert.deepEqual(named.sort(), [
    ['check', '', line('tick')],
    ['timers', '', line('await')],
    ['timers', 'rebuild index', line('label')],
  ]);
  assert.deepEqual([loop.service_name, loop.service_version, loop.runtime], ['cases', '1.2', 'loopcore']);
});

test('every queue depth is exact, while the loop is blocked', async (t) => {
  const agent = await startAgent(t);
  await agent.watch(nativeCase('runtime_cases', 'queues')).says('ready');
  const scrape = await agent.scrapeWhen((now) => now.one('blocked_seconds') > 0);
  const depths = ['timers', 'immediates', 'next_tick', 'microtasks', 'thread_pool'].map((queue) =>
    scrape.one('queue_depth', { queue }),
  );
  assert.deepEqual(depths, [39, 29, 20, 10, 6]);
  await assertPromtoolClean(scrape.text);
  assert.ok(scrape.series.filter(({ labels }) => labels.loop).length <= 400);
});

test("each queue's waiting time, and each job's, is measured", async () => {
  const result = await run(nativeCase('runtime_cases', 'waits'));
  const { loop, truth } = result;
  assert.equal(loop.queue_waits.length, 3);
  for (const { queue, count, sum_seconds: sum } of loop.queue_waits) {
    assert.equal(count, '1');
    withinShare(sum * 1000, truth[queue], 0.03, queue);
  }
  assert.equal(loop.thread_pool_wait.count, '12');
  withinShare(loop.thread_pool_wait.sum_seconds * 1000, truth.jobs, 0.03, 'the jobs');
  assertSubmitter(backlogOf(result), 'run_in_pool', fixture('runtime_cases.cc'), 'loop.run_in_pool([&job');
});

test('the echo example serves many clients, and stops cleanly', async (t) => {
  const agent = await startAgent(t);
  const server = agent.watch([`${build}/examples/echo_server`]);
  const { port } = await server.says('port');
  await Promise.all(
    Array.from({ length: 20 }, async (_, i) => {
      const sent = Buffer.alloc(1 << 20, i);
      const chunks = [];
      await once(
        net
          .connect(port, '127.0.0.1')
          .end(sent)
          .on('data', (chunk) => chunks.push(chunk)),
        'close',
      );
      assert.ok(Buffer.concat(chunks).equals(sent));
    }),
  );
  await agent.scrapeWhen((now) => now.one('handles', { type: 'tcp', service_name: 'echo' }) === 1);
  assert.equal((await server.stop()).status, 0);
});
