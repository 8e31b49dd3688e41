// One pass over everything that depends on the version of Node.
'use strict';

const assert = require('node:assert/strict');
const { test } = require('node:test');
const { phaseOf, queueOf, stallsOf, timerOf } = require('./support/checks');
const { assertVerdict, longestStall } = require('./support/incidents');
const { complete, fixture, node, nodeCase, run } = require('./support/processes');

test('a late timer is blamed on the timer before it, by name', async () => {
  const { report, stderr } = await run([node, fixture('module.mjs')]);
  const { delayed_by: obstacle } = timerOf(report, 15);
  assert.deepEqual([obstacle.function, obstacle.line, obstacle.phase], ['slowTimer', 6, 'timers']);
  assert.match(obstacle.file, /module\.mjs$/);
  assert.doesNotMatch(stderr, /^loopscope: |Warning/m);
});

test('each timer and each immediate is one callback', async () => {
  const { loop } = await run(nodeCase('timing', 'counted'));
  assert.equal(phaseOf(loop, 'timers').callback_duration.count, '41');
  assert.equal(loop.timer_lateness.count, '41');
  assert.equal(phaseOf(loop, 'check').callback_duration.count, '70');
  assert.equal(queueOf(loop, 'immediates').highest_peak, 70);
});

test('a blocked worker stalls its own loop alone', async () => {
  const { report } = await run(nodeCase('lifecycle', 'blocked_worker'));
  assert.deepEqual(
    report.loops.map(({ loop }) => loop),
    ['main', 'worker-1'],
  );
  assert.deepEqual(
    stallsOf(report).map(({ loop, phase }) => [loop, phase]),
    [['worker-1', 'timers']],
  );
});

test('stacks are taken in JavaScript and during a native call', async () => {
  assertVerdict(
    longestStall(await run(nodeCase('faults', 'microtask_starvation'))),
    'microtask_starvation',
    'retryAgain',
  );
  assertVerdict(longestStall(await run(nodeCase('faults', 'exec_sync'))), 'blocking_call', 'runBackup');
});

test('the thread pool is seen', async () => {
  const { loop } = await run(nodeCase('queues', 'thread_pool'));
  assert.ok(queueOf(loop, 'thread_pool').highest_peak > 40);
  assert.ok(loop.thread_pool_wait.sum_seconds > 0.05);
});

test('the program notices nothing', async () => {
  // V8 starts a timer of its own once the heap has grown by a page, whichever module that was for.
  const command = [node, '--no-memory-reducer', '--expose-gc', '--pending-deprecation', fixture('observant.js')];
  const alone = await complete(command);
  const watched = await run(command);
  assert.equal(alone.status, 7, alone.stderr);
  assert.deepEqual(JSON.parse(watched.stdout), JSON.parse(alone.stdout));
  assert.equal(watched.status, 7);
  assert.match(watched.stderr, /^\nloopscope report/);
});
