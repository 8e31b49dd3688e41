// `loopscope diagnose` on a Node that has no probe.
'use strict';

const assert = require('node:assert/strict');
const { test } = require('node:test');
const { near, until } = require('./support/checks');
const { diagnose, stuck } = require('./support/diagnosis');
const { assertVerdict, lineOf } = require('./support/incidents');
const { fixture, node, nodeCase } = require('./support/processes');

const file = fixture('stuck.js');

for (const [name, cause, culprit, call] of [
  ['spin', 'cpu', 'spinForever', ''],
  ['topLevel', 'cpu', 'spinForever', ''],
  ['regexp', 'cpu', 'validateName', 'RegExp.test'],
  ['execSync', 'blocking_call', 'runBackup', 'execSync'],
  ['pbkdf2', 'cpu', 'hashPassword', 'pbkdf2Sync'],
]) {
  test(`${name}: the function, its line and its call are named`, async (t) => {
    const { loop, incident } = await diagnose((await stuck(t, nodeCase('stuck', name))).pid);
    assertVerdict(incident, cause, culprit);
    assert.deepEqual(
      [incident.state, incident.culprit.file, incident.culprit.line, incident.blame[0].call],
      ['open', file, lineOf(file, `Line: ${culprit}`), call],
    );
    assert.ok(loop.blocked_seconds >= 0.39 && loop.utilization > 0.99, JSON.stringify(loop));
  });
}

for (const [name, cause, culprit] of [
  ['ticks', 'tick_starvation', 'tickAgain'],
  ['microtasks', 'microtask_starvation', 'awaitAgain'],
]) {
  // The second look finds a stall that is older than the look is long, and neither has a core to itself.
  test(`${name}: the cause is ${cause}, also on a busy machine`, async (t) => {
    const programs = await Promise.all([0, 1].map(() => stuck(t, nodeCase('stuck', name))));
    for (const { pid } of programs) assertVerdict((await diagnose(pid)).incident, cause, culprit);
  });
}

test('gc: the cause is gc', async (t) => {
  const program = await stuck(t, [node, '--expose-gc', file, 'gc']);
  assertVerdict((await diagnose(program.pid)).incident, 'gc', 'hoard');
});

test('code that keeps starting timers is blocking, though it moves the time of its loop', async (t) => {
  const { incident } = await diagnose((await stuck(t, nodeCase('stuck', 'arming'))).pid, ['--for', '600ms']);
  assertVerdict(incident, 'blocking_call', 'sleepThread');
});

test('a block after an await has its request and route, and no query', async (t) => {
  const { incident } = await diagnose((await stuck(t, nodeCase('stuck', 'route'))).pid);
  assertVerdict(incident, 'cpu', 'spinForever');
  assert.deepEqual(incident.request, { method: 'GET', path: '/orders/7', route: '/orders/:id', traceparent: '' });
});

test('a blocked worker is named, while the main loop and a parked worker are idle', async (t) => {
  const program = await stuck(t, nodeCase('stuck', 'workers'));
  await until(() => program.lines.length === 2, 'both workers');
  const { report } = await diagnose(program.pid);
  assert.deepEqual(
    report.loops.map(({ loop, utilization }) => [loop, Math.round(utilization)]),
    [
      ['main', 0],
      ['worker-1', 0],
      ['worker-2', 1],
    ],
  );
  assert.deepEqual(
    report.incidents.map(({ loop }) => loop),
    ['worker-2'],
  );
  assertVerdict(report.incidents[0], 'cpu', 'spinForever');
});

for (const name of ['idle', 'halfBusy', 'saturated']) {
  test(`${name}: it is not blocked, and its utilization is what it measures itself`, async (t) => {
    const program = await stuck(t, nodeCase('stuck', name));
    await program.order('begin');
    // A busy machine may really hold it up for the usual threshold.
    const { loop, incident } = await diagnose(program.pid, ['--for', '600ms', '--stall-threshold', '400ms']);
    await program.order('end');
    assert.deepEqual([incident, loop.blocked_seconds], [undefined, 0]);
    near(loop.utilization, program.lines.at(-1).utilization, 0.1);
  });
}
