// No hook calls the program's code, reads its values where a getter or Proxy could see that, or uses a global that it
// could replace.
'use strict';

const { addonFile } = require('./addon-file.cjs');
const { checkLaterNode, exercise } = require('./later-node.cjs');
const { describeService, isLoaderThread } = require('./service.cjs');
const { findScheduler } = require('./find-scheduler.cjs');
const { hookImmediates } = require('./immediate-hooks.cjs');
const { keepFirstUrls } = require('./requests.cjs');
const { hookTicks } = require('./tick-hooks.cjs');
const { hookTimers } = require('./timer-hooks.cjs');
const { unseenReading } = require('./unseen.cjs');

/** @import { Addon, Shared } from './addon' */
/** @import { Scheduler } from './node-internals' */

/** @type {(scheduler: Scheduler, addon: Addon, held: unknown[]) => ReturnType<typeof hookImmediates>} */
function hookScheduler(scheduler, addon, held) {
  const { PEAK } = addon.indices;
  const exchange = new Float64Array(addon.exchange);
  const queues = new Int32Array(addon.queues);
  /** @type {Shared} */
  const shared = {
    addon,
    exchange,
    held,
    queues,
    setDepth(queue, depth) {
      queues[queue] = depth;
      if (depth > queues[queue + PEAK]) queues[queue + PEAK] = depth;
    },
    unseen: unseenReading(addon, exchange, held),
  };
  hookTimers(scheduler, shared);
  hookTicks(scheduler, shared);
  keepFirstUrls(shared);
  return hookImmediates(scheduler, shared);
}

/** A promise that never settles, and a function that waits for it. Nothing of this ever runs again. */
function promiseTrial() {
  const promise = new Promise(() => {});
  const waiter = async (/** @type {object} */ argument) => {
    await promise;
    return argument;
  };
  return { promise, waiter, result: waiter(promise) };
}

/** @type {(addon: Addon, held: unknown[]) => void} */
function observeParking(addon, held) {
  if (typeof SharedArrayBuffer !== 'function') return;
  const cell = new Int32Array(new SharedArrayBuffer(4));
  held[addon.indices.ATOMICS_WAIT] = Atomics.wait;
  addon.observeParking((timeoutMs) => Atomics.wait(cell, 0, 0, timeoutMs));
}

function loadAddon() {
  const loaded = { exports: /** @type {Addon} */ ({}) };
  process.dlopen(loaded, addonFile());
  return loaded.exports;
}

/**
 * @param {Addon} addon
 * @returns {string | undefined} what it cannot record here, if anything
 */
function watch(addon) {
  const { HELD, INSPECTED, TIMER_CALLBACK } = addon.indices;

  /** @type {unknown} */
  let whyNoHooks = "this build of V8's arrays is unknown";
  let scheduler;
  try {
    scheduler = findScheduler();
  } catch (error) {
    whyNoHooks = error;
  }

  const held = new Array(HELD).fill(0);
  held[INSPECTED] = Object.create(null);
  /** @type {ReturnType<typeof hookImmediates> | undefined} */
  let immediates;
  const service = addon.isMainThread ? describeService() : { name: '', version: '', role: '' };
  addon.attach({
    serviceName: service.name,
    serviceVersion: service.version,
    role: service.role,
    nodeVersion: process.versions.node,
    immediateInfo: scheduler?.immediateInfo,
    referencedTimers: scheduler?.referencedTimers,
    held,
    dictionary: held[INSPECTED],
    runningCallback: () => held[TIMER_CALLBACK] || immediates?.running(),
    nextImmediate: () => immediates?.next(),
  });
  if (scheduler && addon.takesHooks) immediates = hookScheduler(scheduler, addon, held);
  (function landmark() {
    addon.startSampling(landmark);
  })();
  addon.tryPromises(promiseTrial());
  if (!addon.isMainThread) observeParking(addon, held);

  if (!addon.seesPhases) return `libuv ${process.versions.uv} is unknown, so phases and callbacks are not recorded`;
  // The parent process of `node --test` has no inspector, and runs none of the program.
  if (immediates || process.execArgv.includes('--test')) return undefined;
  return `timers and JavaScript queues are not recorded: ${whyNoHooks}`;
}

/** Puts the probe into this thread's loop, and gives what watch() does. */
function attach() {
  checkLaterNode();
  const addon = loadAddon();
  return !addon.isMainThread && isLoaderThread() ? undefined : watch(addon);
}

function tryOut() {
  const addon = loadAddon();
  watch(addon);
  return exercise(addon);
}

module.exports = { attach, tryOut };
