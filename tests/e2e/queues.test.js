'use strict';

const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const net = require('node:net');
const { test } = require('node:test');
const { startAgent } = require('./support/agent');
const { queueOf, withinShare } = require('./support/checks');
const { newFolder, nodeCase, run } = require('./support/processes');

const depth = (scrape, queue) => scrape.one('queue_depth', { queue });
const peak = (scrape, queue) => scrape.one('queue_depth_peak', { queue });

async function watched(t, name, ...words) {
  const agent = await startAgent(t);
  return { agent, app: agent.watch(nodeCase('queues', name, ...words)) };
}

test('timers, immediates and ticks are counted exactly, while the loop is blocked', async (t) => {
  const { agent, app } = await watched(t, 'scheduled');
  await app.says('ready');
  const scrape = await agent.scrape();
  assert.deepEqual(
    ['timers', 'immediates', 'next_tick'].map((queue) => depth(scrape, queue)),
    [300, 200, 100],
  );
  assert.deepEqual(
    ['timers', 'immediates', 'next_tick'].map((queue) => peak(scrape, queue)),
    [500, 300, 100],
  );
  assert.equal(depth(scrape, 'microtasks'), undefined, 'V8 does not tell, so it is absent');
  assert.equal(depth(scrape, 'accept'), undefined, 'nothing listens, so it is absent');
});

test('drained queues read zero, and keep their peak', async (t) => {
  const { agent, app } = await watched(t, 'drained');
  await app.says('ready');
  const scrape = await agent.scrapeWhen((now) => now.sum('queue_depth') === 0);
  assert.deepEqual([peak(scrape, 'timers'), peak(scrape, 'immediates')], [51, 60]);
  assert.ok(peak(scrape, 'next_tick') >= 70);
});

test('DNS lookups count as jobs, and each has its wait', async (t) => {
  const fifo = `${newFolder()}/fifo`;
  execFileSync('mkfifo', [fifo]);
  const { agent, app } = await watched(t, 'stuck_lookups', fifo);
  await agent.scrapeWhen((now) => depth(now, 'thread_pool') === 14 && now.one('idle_seconds_total') > 0.7);
  const writer = fs.openSync(fifo, 'w');
  t.after(() => fs.closeSync(writer));
  const { waited_ms: waited } = await app.says('waited_ms');
  const scrape = await agent.scrapeWhen((now) => depth(now, 'thread_pool') === 0);
  // Only the lookups queued: the four opens each had a thread.
  assert.equal(scrape.one('thread_pool_wait_seconds_count'), 14);
  assert.equal(scrape.one('thread_pool_wait_seconds_bucket', { le: '0.5' }), 4);
  withinShare((scrape.one('thread_pool_wait_seconds_sum') * 1000) / 10, waited, 0.1);
});

test('socket writes are not mistaken for jobs', async (t) => {
  const { agent, app } = await watched(t, 'stuck_writes');
  await app.says('ready');
  const scrape = await agent.scrapeWhen((now) => now.one('handles', { type: 'tcp' }) === 41);
  assert.equal(peak(scrape, 'thread_pool'), 0);
  assert.equal(scrape.one('thread_pool_wait_seconds_count'), 0);
});

test('the program can still choose the size of its pool', async () => {
  assert.equal((await run(nodeCase('queues', 'sizes_its_pool'))).truth.new_threads, 9);
});

test('the accept backlog grows while the loop is blocked, and empties after', async (t) => {
  const { agent, app } = await watched(t, 'blocked_listener');
  const { port } = await app.says('port');
  const clients = Array.from({ length: 25 }, () => net.connect(port, '127.0.0.1').on('error', () => {}));
  t.after(() => clients.forEach((client) => client.destroy()));
  await agent.scrapeWhen((now) => depth(now, 'accept') === 25);
  app.child.stdin.write('x');
  const scrape = await agent.scrapeWhen(
    (now) => depth(now, 'accept') === 0 && now.one('handles', { type: 'tcp' }) === 26,
  );
  assert.equal(peak(scrape, 'accept'), 25);
});

test('ready I/O and closing handles', async () => {
  const { loop } = await run(nodeCase('queues', 'ready_and_closing'));
  assert.ok(queueOf(loop, 'ready_io').highest_peak >= 30);
  assert.equal(queueOf(loop, 'closing').highest_peak, 61);
});

test('handle counts catch up after a busy loop falls silent', async (t) => {
  const { agent } = await watched(t, 'churns_then_sleeps');
  await agent.scrapeWhen((now) => now.one('handles', { type: 'tcp' }) === 7);
});
