'use strict';

const assert = require('node:assert/strict');
const { test } = require('node:test');
const { near, stallsOf } = require('./support/checks');
const { assertVerdict, longestStall } = require('./support/incidents');
const { complete, nodeCase, run } = require('./support/processes');

async function parked(name) {
  const result = await run(nodeCase('parked', name));
  const stalls = stallsOf(result.report).filter(({ loop, cause }) => loop !== 'main' && cause !== 'cpu_starved');
  return { lines: result.lines, stalls, said: Object.assign({}, ...result.lines), worker: result.report.loops[1] };
}

for (const name of ['idle', 'timers_that_do_not_wait']) {
  test(`${name}: a worker in Atomics.wait is idle`, async () => {
    const { stalls, said, worker } = await parked(name);
    assert.deepEqual(stalls, []);
    assert.ok(worker.idle_seconds * 1000 > said.slept_ms * 0.9, `idle for ${worker.idle_seconds} s`);
    assert.deepEqual([worker.serves, worker.gaps.filter(({ fix }) => fix)], [false, []]);
  });
}

test('a wait ends the stall before it', async () => {
  const { stalls } = await parked('between_tasks');
  assert.equal(stalls.length, 2);
  for (const stall of stalls) {
    assertVerdict(stall, 'cpu', /burn|clockMs/);
    near(stall.duration_seconds, 0.3, 0.15, 'a task');
  }
});

test('a task after a wait at the top level is not start-up', async () => {
  assert.equal((await parked('at_top_level')).stalls.length, 1);
});

test('it is a stall from when a referenced timer is due', async () => {
  const { stalls, said } = await parked('overdue_timer');
  assert.equal(stalls.length, 1);
  assertVerdict(stalls[0], 'blocking_call', 'sleepThread');
  near(stalls[0].duration_seconds * 1000, said.late_ms, 60, 'the stall');
});

test('it is a stall from when a connection waits, and that worker serves', async () => {
  const { stalls } = await parked('waiting_connection');
  assert.equal(stalls.length, 1);
  assertVerdict(stalls[0], 'blocking_call', 'sleepThread');
  assert.ok(stalls[0].duration_seconds < 1.2 && stalls[0].evidence.queue_depths.accept === 1, stalls[0].summary);
});

test('on a main thread the wait is a stall', async () => {
  const result = await run(nodeCase('parked', 'on_main'));
  assertVerdict(longestStall(result), 'blocking_call', 'sleepThread');
  assert.equal(result.loop.serves, true);
});

test('Atomics.wait looks the same', async () => {
  assert.deepEqual((await parked('as_seen')).lines, (await complete(nodeCase('parked', 'as_seen'))).lines);
});
