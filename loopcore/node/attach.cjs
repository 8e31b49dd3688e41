'use strict';

const { describeService } = require('./service.cjs');
const { findScheduler } = require('./find-scheduler.cjs');
const { followRequests, serving } = require('./requests.cjs');
const { hookScheduler } = require('./scheduler-hooks.cjs');

/**
 * Puts the probe into this thread's loop.
 * @returns {string | undefined} what it cannot record here, if anything
 */
function attach() {
  const loaded = { exports: /** @type {import('./addon').Addon} */ ({}) };
  process.dlopen(loaded, `${__dirname}/loopscope.node`);
  const addon = loaded.exports;

  let limitation;
  let scheduler;
  try {
    scheduler = findScheduler();
  } catch (error) {
    // The parent process of `node --test` has no inspector, and runs none of the program.
    if (!process.execArgv.includes('--test')) limitation = `timers and JavaScript queues are not recorded: ${error}`;
  }

  /** @type {ReturnType<typeof hookScheduler> | undefined} */
  let hooks;
  const service = addon.isMainThread ? describeService() : { name: '', version: '' };
  addon.attach({
    serviceName: service.name,
    serviceVersion: service.version,
    nodeVersion: process.versions.node,
    immediateInfo: scheduler?.immediateInfo,
    runningCallback: (isTimer) => hooks?.runningCallback(isTimer),
    releaseCallbacks: (immediatesToo) => hooks?.releaseCallbacks(immediatesToo),
  });
  if (scheduler) {
    hooks = hookScheduler(scheduler, addon);
    followRequests();
  }
  (function landmark() {
    addon.startSampling(landmark, serving);
  })();

  if (!addon.seesPhases) return `libuv ${process.versions.uv} is unknown, so phases and callbacks are not recorded`;
  return limitation;
}

module.exports = { attach };
