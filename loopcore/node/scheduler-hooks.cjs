// Counts Node's timers, immediates and ticks as they are queued and taken, and notes when each timer is due.
//
// No hook calls the program's code, so none appears in a stack trace. None uses a global that a program could replace.
'use strict';

const { Existing } = require('./existing.cjs');
const { tickBegins } = require('./requests.cjs');

/** @import { Addon } from './addon' */
/** @import { Immediate, Linked, Scheduler, Timer } from './node-internals' */

// Indices into the addon's `exchange`, as in node_probe.h.
const NOW = 0;
const DUE = 1;
const DELAY = 2;
const HOLDS_TIMER = 3;
const HOLDS_IMMEDIATES = 4;
const BATCH_TAKEN = 5;

// Indices of depths in the addon's `queues`, as in the segment. Each peak follows its depth.
const TIMERS = 0;
const IMMEDIATES = 2;
const TICKS = 4;

const UNITS_PER_MS = 1e4;

/**
 * Node notes in whole milliseconds when a timer was armed. The exact time is kept as a difference from that, in units of
 * 100 ns: a small integer, where a fraction would be one more object for each timer.
 */
class ArmingTime extends Existing {
  #difference = 0;

  /** @type {(timer: Timer, at: number) => void} */
  static set(timer, at) {
    const difference = (at - timer._idleStart) * UNITS_PER_MS;
    (#difference in timer ? timer : new ArmingTime(timer)).#difference =
      difference > -1e9 && difference < 1e9 ? difference | 0 : difference;
  }

  /** @type {(timer: Timer) => number} NaN for a timer from before the probe. */
  static get(timer) {
    return #difference in timer ? timer._idleStart + timer.#difference / UNITS_PER_MS : NaN;
  }
}

/** @type {(queues: Int32Array, queue: number, depth: number) => void} */
function setDepth(queues, queue, depth) {
  queues[queue] = depth;
  if (depth > queues[queue + 1]) queues[queue + 1] = depth;
}

/** @type {(item: Linked) => boolean} */
function isListed(item) {
  return !!item._idleNext && item._idleNext !== item;
}

/**
 * @param {Scheduler} scheduler
 * @param {Addon} addon
 * @param {Float64Array} exchange
 * @param {Int32Array} queues
 */
function hookTimers({ lists, timerListMap }, { readClock, timerFires }, exchange, queues) {
  const { append, remove, peek } = lists;
  let armed = 0;
  for (const list of Object.values(timerListMap)) {
    for (let item = list._idleNext; item && item !== list; item = item._idleNext) armed++;
  }
  setDepth(queues, TIMERS, armed);

  /** @type {Timer | null} */
  let firing = null;
  let firedAt = 0.5;
  /** @type {unknown} */
  let callback;

  lists.append = (list, timer) => {
    if (!isListed(timer)) setDepth(queues, TIMERS, ++armed);
    // Node counts an interval's next period from the start of its callback.
    if (timer === firing) {
      ArmingTime.set(timer, firedAt);
    } else {
      readClock();
      ArmingTime.set(timer, exchange[NOW]);
    }
    append(list, timer);
  };

  lists.remove = (timer) => {
    if (isListed(timer)) queues[TIMERS] = --armed;
    remove(timer);
    // Cancelling marks a timer first. Any other is removed in order to be fired.
    if (timer._destroyed || !timer._onTimeout) return;
    if (timer._repeat) firing = timer;
    callback = timer._onTimeout;
    exchange[HOLDS_TIMER] = 1;
    exchange[DELAY] = timer._idleTimeout | 0;
    exchange[DUE] = ArmingTime.get(timer) + exchange[DELAY];
    timerFires();
    if (timer._repeat) firedAt = exchange[NOW];
  };

  // Node looks for the next timer as soon as one has returned and been armed again.
  lists.peek = (list) => {
    firing = null;
    return peek(list);
  };

  return {
    running: () => callback,
    release() {
      firing = null;
      callback = undefined;
      exchange[HOLDS_TIMER] = 0;
    },
  };
}

/**
 * Node forgets an immediate's callback as it returns, before the probe knows whether it was slow. So they are noted.
 * @typedef {{ immediate: Immediate, callback: unknown, next: Note | null }} Note
 */

/**
 * @param {Scheduler} scheduler
 * @param {Addon} addon
 * @param {Float64Array} exchange
 * @param {Int32Array} queues
 */
function hookImmediates({ immediateQueue, immediateInfo, afterUncaught }, { callbackThrew }, exchange, queues) {
  /** @type {import('./node-internals').ImmediateQueue} */
  const original = Object.getPrototypeOf(immediateQueue);
  /**
   * The immediates that are queued together. Only this one variable changes, since each store into a long-lived object
   * costs as much as the rest of the hook.
   * @type {{ first: Note, last: Note, firstOfOlder: Note | null } | null}
   */
  let batch = null;
  const cancelled = new WeakSet();
  const markCancelled = cancelled.add.bind(cancelled);
  const isCancelled = cancelled.has.bind(cancelled);
  const append = original.append.bind(immediateQueue);
  const remove = original.remove.bind(immediateQueue);
  setDepth(queues, IMMEDIATES, immediateInfo[0]);

  immediateQueue.append = (immediate) => {
    // Nothing is drained after a callback that throws, so this is the only sign that it is over.
    if (immediate._onImmediate === afterUncaught) callbackThrew();
    const note = { immediate, callback: immediate._onImmediate, next: null };
    if (batch === null || exchange[BATCH_TAKEN] !== 0) {
      batch = { first: note, last: note, firstOfOlder: batch && batch.first };
      exchange[BATCH_TAKEN] = 0;
      exchange[HOLDS_IMMEDIATES] = 1;
    } else {
      batch.last = batch.last.next = note;
    }
    setDepth(queues, IMMEDIATES, immediateInfo[0]);
    append(immediate);
  };

  immediateQueue.remove = (immediate) => {
    markCancelled(immediate);
    queues[IMMEDIATES] = immediateInfo[0];
    remove(immediate);
  };

  return {
    /** Node marks an immediate as destroyed when it starts it, so the running one is the last that is so marked. */
    running() {
      let running;
      if (batch === null) return undefined;
      const first = exchange[BATCH_TAKEN] !== 0 ? batch.first : batch.firstOfOlder;
      for (let note = first; note?.immediate._destroyed; note = note.next) {
        if (!isCancelled(note.immediate)) running = note;
      }
      if (running === undefined) return undefined;
      // The next search starts here.
      if (first === batch.first) batch.first = running;
      else batch.firstOfOlder = running;
      return running.callback;
    },
    release() {
      batch = null;
      exchange[HOLDS_IMMEDIATES] = 0;
    },
  };
}

/**
 * @param {Scheduler} scheduler
 * @param {Int32Array} queues
 * @param {Uint32Array} drained
 */
function hookTicks({ tickQueue }, queues, drained) {
  const push = tickQueue.push.bind(tickQueue);
  const shift = tickQueue.shift.bind(tickQueue);
  queues[TICKS] = 0;
  tickQueue.push = (tick) => {
    push(tick);
    setDepth(queues, TICKS, queues[TICKS] + 1);
  };
  tickQueue.shift = () => {
    const tick = shift();
    if (tick !== null) {
      drained[0]++;
      tickBegins(tick);
    }
    // Ticks from before the probe were not counted.
    queues[TICKS] = tick === null || queues[TICKS] === 0 ? 0 : queues[TICKS] - 1;
    return tick;
  };
}

/**
 * @param {Scheduler} scheduler
 * @param {Addon} addon attached already
 */
function hookScheduler(scheduler, addon) {
  const exchange = new Float64Array(addon.exchange);
  const queues = new Int32Array(addon.queues);
  const timers = hookTimers(scheduler, addon, exchange, queues);
  const immediates = hookImmediates(scheduler, addon, exchange, queues);
  hookTicks(scheduler, queues, new Uint32Array(addon.drained));
  return {
    /** @type {(isTimer: boolean) => unknown} */
    runningCallback: (isTimer) => (isTimer ? timers : immediates).running(),
    /** @type {(immediatesToo: boolean) => void} */
    releaseCallbacks(immediatesToo) {
      timers.release();
      if (immediatesToo) immediates.release();
    },
  };
}

module.exports = { hookScheduler };
