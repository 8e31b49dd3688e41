'use strict';

const { describeService } = require('./service.cjs');
const { findScheduler } = require('./find-scheduler.cjs');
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
    limitation = `timers and JavaScript queues are not recorded: ${/** @type {Error} */ (error).message}`;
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
  if (scheduler) hooks = hookScheduler(scheduler, addon);

  if (!addon.seesPhases) return `libuv ${process.versions.uv} is unknown, so phases and callbacks are not recorded`;
  return limitation;
}

module.exports = { attach };
