'use strict';

const assert = require('node:assert/strict');
const { test } = require('node:test');
const { near, staged, stallsOf, timerOf } = require('./support/checks');
const { node, nodeCase, root, run } = require('./support/processes');

const TOLERANCE_MS = 1.5;
const timing = (name) => run(nodeCase('timing', name));

// The program reads its clock just after the probe does. A run in which it was preempted between the two is void.
const undisturbed = (name, nominalMs) =>
  staged(
    () => timing(name),
    ({ late_ms: late }) => Math.abs(late - nominalMs) < 3,
  );

test('late_timer_105: a 10 ms poll callback makes a 100 ms timer fire at 105 ms', async () => {
  const { report, truth, stderr } = await staged(
    () => timing('late_timer_105'),
    (own) => own.read_at_ms > 94 && own.read_at_ms < 98 && own.fired_at_ms - own.read_at_ms < 12,
  );
  const timer = timerOf(report, 100);
  near(timer.lateness_seconds * 1000, truth.fired_at_ms - 100, TOLERANCE_MS, 'lateness');
  assert.deepEqual([timer.delayed_by.kind, timer.delayed_by.phase], ['callback', 'poll']);
  near(timer.delayed_by.duration_seconds * 1000, truth.read_took_ms, 2, 'the callback');
  assert.equal(timer.callback.function, 'onTimeout');
  assert.match(
    stderr,
    /a 100 ms timer fired at 1(0[4-9]|10) ms, .* late, because an? 1[0-2] ms poll callback(, <anonymous> \(.*timing\.js:\d+\),)? was running/,
  );
  assert.deepEqual(stallsOf(report), []);
});

test("the demo's example tells the same story", async () => {
  const { stderr } = await staged(
    () => run([node, `${root}/loopcore/examples/late-timer.js`]),
    (own) => own.reply_at_ms < 98 && own.fired_at_ms - own.reply_at_ms < 12,
  );
  assert.match(stderr, /late-timer\/0\/main: a 100 ms timer fired at 1\d\d ms, .* because an? 1\d ms poll callback/);
});

test('timer_behind_timer', async () => {
  const { report, truth, stderr } = await undisturbed('timer_behind_timer', 50);
  const timer = timerOf(report, 20);
  near(timer.lateness_seconds * 1000, truth.late_ms, TOLERANCE_MS, 'lateness');
  assert.deepEqual([timer.delayed_by.function, timer.delayed_by.phase], ['slowTimer', 'timers']);
  assert.match(stderr, /a 20 ms timer fired at \d+ ms, \d+ ms late, because a 6\d ms timers callback, slowTimer \(/);
});

test('many short callbacks are blamed together, and none by name', async () => {
  const { report } = await timing('timer_behind_immediates');
  const { kind, phase, callbacks, function: name } = timerOf(report, 20).delayed_by;
  assert.deepEqual({ kind, phase, callbacks, name }, { kind: 'phase', phase: 'check', callbacks: 300, name: '' });
});

test('the slow immediate is named, among quick and cancelled ones', async () => {
  const { report } = await timing('timer_behind_one_immediate');
  const { phase, function: name } = timerOf(report, 20).delayed_by;
  assert.deepEqual({ phase, name }, { phase: 'check', name: 'slowImmediate' });
});

test('every way of making a timer is measured', async () => {
  const { report, truth } = await timing('every_kind_of_timer');
  assert.equal(Object.keys(truth).length, 10);
  for (const [delay, { least, most }] of Object.entries(truth)) {
    const late = timerOf(report, delay).lateness_seconds * 1000;
    assert.ok(least <= late && late <= most, `the ${delay} ms timer was ${late} ms late, not ${least} to ${most}`);
  }
});

test('lateness counts from the latest refresh()', async () => {
  const { report, truth } = await undisturbed('refreshed', 15);
  near(timerOf(report, 40).lateness_seconds * 1000, truth.late_ms, TOLERANCE_MS);
});

test('an interval that overruns delays itself', async () => {
  const { report, truth } = await undisturbed('overrunning_interval', 30);
  const timer = timerOf(report, 15);
  near(timer.lateness_seconds * 1000, truth.late_ms, TOLERANCE_MS);
  assert.equal(timer.delayed_by.function, 'overrun');
});

test('a timer that is armed late in a long callback is not late for that', async () => {
  const { report, loop } = await staged(
    () => timing('armed_late'),
    (own) => own.late_ms < 1.5,
  );
  assert.equal(loop.timer_lateness.count, '2');
  assert.equal(timerOf(report, 30), undefined);
});
