'use strict';

const assert = require('node:assert/strict');
const { setTimeout: sleep } = require('node:timers/promises');

/** Polls until `look` gives something truthy, and returns that. */
async function until(look, what, patienceMs = 30000) {
  for (const deadline = performance.now() + patienceMs; ; await sleep(15)) {
    const found = await look();
    if (found) return found;
    if (performance.now() > deadline) assert.fail(`gave up waiting for ${typeof what === 'function' ? what() : what}`);
  }
}

function near(actual, expected, tolerance, what = 'the figure') {
  assert.ok(Math.abs(actual - expected) <= tolerance, `${what} is ${actual}, not ${expected} ± ${tolerance}`);
}

const withinShare = (actual, expected, share, what) => near(actual, expected, expected * share, what);

/**
 * For a scenario that a busy machine can spoil. It is run again only if `occurred`, which may look at nothing but the
 * workload's own figures, says that it did not take place.
 */
async function staged(attempt, occurred) {
  let result;
  for (let left = 5; left > 0; left--) {
    result = await attempt();
    if (occurred(result.truth)) return result;
  }
  return assert.fail(`the scenario did not occur in five runs; last: ${result.stdout}${result.stderr}`);
}

const phaseOf = (loop, name) => loop.phases.find(({ phase }) => phase === name);
const queueOf = (loop, name) => loop.queues.find(({ queue }) => queue === name);
const timerOf = (report, delayMs) => report.late_timers.find((timer) => timer.delay_seconds === delayMs / 1000);

/** Start-up takes as long as the machine makes it. */
const stallsOf = (report) => report.incidents.filter(({ kind, phase }) => kind === 'stall' && phase !== 'startup');

module.exports = { until, near, withinShare, staged, phaseOf, queueOf, timerOf, stallsOf, sleep };
