'use strict';

const assert = require('node:assert/strict');
const { test } = require('node:test');
const { near, phaseOf, stallsOf, withinShare } = require('./support/checks');
const { complete, nodeCase, run } = require('./support/processes');

const timing = (name) => run(nodeCase('timing', name));

test('phases: each sum is within 3% of the work injected', async () => {
  const { loop, truth, report } = await timing('phases');
  assert.deepEqual(Object.keys(truth), ['timers', 'poll', 'check', 'close']);
  for (const [phase, ms] of Object.entries(truth)) {
    withinShare(phaseOf(loop, phase).duration.sum_seconds * 1000, ms, 0.03, phase);
    withinShare(phaseOf(loop, phase).callback_duration.sum_seconds * 1000, ms, 0.03, `${phase}'s callbacks`);
  }
  near(
    loop.phases.reduce((sum, phase) => sum + phase.busy_seconds, 0),
    loop.busy_seconds,
    1e-6,
    'all phases',
  );
  // The loop polls between the timer and the rest, which run without a break.
  assert.deepEqual(
    stallsOf(report).map(({ phase, state }) => [phase, state]),
    [
      ['close', 'ended'],
      ['timers', 'ended'],
    ],
  );
});

test('a callback includes the ticks and microtasks that it causes', async () => {
  const { loop, truth } = await timing('continuation');
  const {
    sum_seconds: sum,
    bucket_counts: counts,
    upper_bounds_seconds: bounds,
  } = phaseOf(loop, 'poll').callback_duration;
  assert.ok(sum * 1000 >= truth.spent_ms);
  assert.equal(
    counts.slice(bounds.indexOf(0.05) + 1).reduce((all, count) => all + Number(count), 0),
    1,
  );
});

test('process.exit() inside a callback ends the loop, and counts the callback', async () => {
  const { loop, truth, report } = await timing('exits_inside');
  assert.equal(loop.state, 'ended');
  assert.ok(phaseOf(loop, 'timers').callback_duration.sum_seconds * 1000 >= truth.spent_ms);
  assert.deepEqual(
    stallsOf(report).map(({ state }) => state),
    ['ended'],
  );
});

test('idle: no stall, and no added iteration', async () => {
  const [{ loop, truth, report }, alone] = await Promise.all([timing('idle'), complete(nodeCase('timing', 'idle'))]);
  assert.deepEqual(stallsOf(report), []);
  assert.ok(loop.idle_seconds > 1.3 && loop.busy_seconds - phaseOf(loop, 'startup').busy_seconds < 0.1);
  // One wait, a second if libuv wakes a moment early, and Node's closing of its own handles.
  assert.ok(Number(loop.iterations) <= 5, `${loop.iterations} iterations`);
  // libuv's own count, on the versions that have one.
  near(truth.polls ?? 0, alone.lines[0].polls ?? 0, 1, "libuv's count");
});

test('healthy_busy: utilization near 1, no stall, one iteration per step', async () => {
  const { loop, truth, report } = await timing('healthy_busy');
  assert.ok(loop.utilization > 0.99, `utilization is ${loop.utilization}`);
  assert.deepEqual(stallsOf(report), []);
  assert.equal(Number(phaseOf(loop, 'check').callback_duration.count), truth.steps - 1);
  near(Number(loop.iterations), truth.steps, 3, 'iterations');
});

test('GC pauses are measured', async () => {
  const { loop, truth } = await timing('collects');
  assert.ok(Number(loop.gc_duration.count) >= 5);
  const pausedMs = loop.gc_duration.sum_seconds * 1000;
  assert.ok(pausedMs > truth.gc_ms * 0.7 && pausedMs < loop.busy_seconds * 1000, `${pausedMs} of ${truth.gc_ms} ms`);
});
