// Counts Node's timers as they are armed and taken, and notes when each is due.
'use strict';

const { followReferencedTimers } = require('./referenced-timers.cjs');

/** @import { Shared } from './addon' */
/** @import { Scheduler, Timer } from './node-internals' */

/**
 * Node notes in whole milliseconds when a timer was armed. The exact time is kept as a difference from that, in these
 * units: a small integer, where a fraction would be one more object for each timer.
 */
const UNITS_PER_MS = 1e4;

/** @type {(value: unknown) => number} Arithmetic on anything else would call its valueOf. */
const numberIn = (value) => (typeof value === 'number' ? value : NaN);

/** @type {(scheduler: Scheduler, shared: Shared) => void} */
function hookTimers(scheduler, shared) {
  const { lists, timerListMap } = scheduler;
  const { addon, exchange, held, queues, setDepth, unseen } = shared;
  const { armingTime, timerFires } = addon;
  const { NOW, DUE, DELAY, TIMERS, TIMER_CALLBACK } = addon.indices;
  const { append, remove, peek } = lists;
  const { targetOf } = unseen;
  /** @type {(timer: unknown) => Timer} */
  const read = unseen.readerOf(['_idleNext', '_idleStart', '_idleTimeout', '_onTimeout', '_repeat', '_destroyed']);
  /** @type {(timer: unknown) => Timer} */
  const readWithClock = unseen.readerOf(['_idleNext', '_idleStart'], true);

  /** @type {(timer: any, fields: Timer) => number} NaN for a timer from before the probe. */
  const dueOf = (timer, fields) =>
    numberIn(fields._idleStart) + timer[armingTime] / UNITS_PER_MS + (numberIn(fields._idleTimeout) | 0);
  const referenced = addon.isMainThread
    ? null
    : followReferencedTimers(scheduler, shared, (timer) => dueOf(targetOf(timer), read(timer)));

  let armed = 0;
  for (const list of Object.values(timerListMap)) {
    for (let item = list._idleNext; item && item !== list; item = read(item)._idleNext) armed++;
  }
  setDepth(TIMERS, armed);

  /**
   * Node has it for as long as this does.
   * @type {Timer | null}
   */
  let firing = null;
  let firedAt = 0.5;

  lists.append = (list, given) => {
    const fields = readWithClock(given);
    /** @type {any} */
    const timer = fields === given ? given : targetOf(given);
    if (!fields._idleNext || fields._idleNext === timer) setDepth(TIMERS, ++armed);
    // Node counts an interval's next period from the start of its callback.
    const at = timer === firing ? firedAt : exchange[NOW];
    const difference = (at - numberIn(fields._idleStart)) * UNITS_PER_MS;
    timer[armingTime] = difference > -1e9 && difference < 1e9 ? difference | 0 : difference;
    append(list, given);
    referenced?.armed(given, at + list.msecs, armed);
  };

  lists.remove = (given) => {
    const fields = read(given);
    const timer = fields === given ? given : targetOf(given);
    if (fields._idleNext && fields._idleNext !== timer) queues[TIMERS] = --armed;
    // Cancelling marks a timer first. Any other is removed in order to be fired.
    if (!fields._destroyed && fields._onTimeout) {
      held[TIMER_CALLBACK] = fields._onTimeout;
      exchange[DELAY] = numberIn(fields._idleTimeout) | 0;
      exchange[DUE] = dueOf(timer, fields);
      timerFires();
      if (fields._repeat) {
        firing = timer;
        firedAt = exchange[NOW];
      }
    }
    remove(given);
    referenced?.removed(armed);
  };

  // Node looks for the next timer as soon as one has returned and been armed again.
  lists.peek = (list) => {
    firing = null;
    return peek(list);
  };
}

module.exports = { hookTimers };
