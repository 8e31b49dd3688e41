// A Node that is newer than the probe is tried out first, in a process of its own, where a crash harms nothing.
'use strict';

const NEWEST_KNOWN_NODE = 26;

/**
 * Uses everything that the probe hooks, and throws unless both the program and the probe saw what they should.
 * @param {import('./addon').Addon} addon
 */
async function exercise(addon) {
  const { deepStrictEqual } = require('node:assert');
  const { IMMEDIATES, TICKS, TIMERS } = addon.indices;
  const queues = new Int32Array(addon.queues);
  /** @type {string[]} */
  const order = [];
  const note = (/** @type {string} */ step) => () => order.push(step);
  await new Promise((resolve) => {
    setImmediate(() => {
      clearTimeout(setTimeout(note('cancelled'), 1));
      clearImmediate(setImmediate(note('cancelled')));
      setImmediate(note('immediate'));
      setImmediate(() => setTimeout(() => resolve(order.push('timer')), 1));
      setTimeout(note('late'), 1e6).unref();
      queueMicrotask(note('microtask'));
      process.nextTick(note('tick'));
      deepStrictEqual([queues[TIMERS], queues[TICKS], queues[IMMEDIATES] >= 2], [1, 1, true]);
    });
  });
  // A job of the pool has its submitter's stack taken, and a collection has the heap read.
  await require('node:fs/promises').stat('/');
  globalThis.gc?.();
  deepStrictEqual([order, queues[TICKS]], [['tick', 'microtask', 'immediate', 'timer'], 0]);
  process.stdout.write('passed');
}

/** Throws unless the probe is known to work in this Node, or a trial shows it. */
function checkLaterNode() {
  if (parseInt(process.versions.node, 10) <= NEWEST_KNOWN_NODE) return;
  // A worker goes by what its main thread has found.
  if (require('node:fs').readFileSync('/proc/self/maps', 'latin1').includes('/loopscope.node')) return;
  // Any other program that embeds Node might take no notice of the options, and start again.
  const isPlainNode = /\/node[^/]*$/.test(process.execPath) && require('node:worker_threads').isMainThread;
  const { LD_LIBRARY_PATH } = process.env;
  const trial =
    isPlainNode &&
    require('node:child_process').spawnSync(
      process.execPath,
      ['--expose-gc', '-e', 'require(process.argv[1]).tryOut()', `${__dirname}/attach.cjs`],
      {
        env: { LD_LIBRARY_PATH, LOOPSCOPE_DIR: '/dev/null' },
        encoding: 'utf8',
        timeout: 10000,
        killSignal: 'SIGKILL',
      },
    );
  if (!trial || trial.status !== 0 || trial.stdout !== 'passed')
    throw new Error(`Node ${process.versions.node} is newer than the probe, and has not passed its trial`);
}

module.exports = { checkLaterNode, exercise };
