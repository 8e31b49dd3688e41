// Counts Node's timers as they are armed and taken, and notes when each is due.
'use strict';

const { Existing } = require('./existing.cjs');
const { followReferencedTimers } = require('./referenced-timers.cjs');

/** @import { Shared } from './addon' */
/** @import { Scheduler, Timer } from './node-internals' */

const UNITS_PER_MS = 1e4;

/**
 * Node notes in whole milliseconds when a timer was armed. The exact time is kept as a difference from that, in units of
 * 100 ns: a small integer, where a fraction would be one more object for each timer.
 */
class ArmingTime extends Existing {
  #difference = 0;

  /** @type {(timer: Timer, start: number, at: number) => void} */
  static set(timer, start, at) {
    const difference = (at - start) * UNITS_PER_MS;
    (#difference in timer ? timer : new ArmingTime(timer)).#difference =
      difference > -1e9 && difference < 1e9 ? difference | 0 : difference;
  }

  /** @type {(timer: Timer, start: number) => number} NaN for a timer from before the probe. */
  static get(timer, start) {
    return #difference in timer ? start + timer.#difference / UNITS_PER_MS : NaN;
  }
}

/** @type {(value: unknown) => number} Arithmetic on anything else would call its valueOf. */
const numberIn = (value) => (typeof value === 'number' ? value : NaN);

/** @type {(scheduler: Scheduler, shared: Shared) => void} */
function hookTimers(scheduler, shared) {
  const { lists, timerListMap } = scheduler;
  const { addon, exchange, held, queues, setDepth, unseen } = shared;
  const { readClock, timerFires } = addon;
  const { NOW, DUE, DELAY, TIMERS, TIMER_CALLBACK } = addon.indices;
  const { append, remove, peek } = lists;
  const { targetOf } = unseen;
  /** @type {(timer: unknown) => Timer} */
  const read = unseen.readerOf(['_idleNext', '_idleStart', '_idleTimeout', '_onTimeout', '_repeat', '_destroyed']);

  /** @type {(timer: Timer, fields: Timer) => number} */
  const dueOf = (timer, fields) =>
    ArmingTime.get(timer, numberIn(fields._idleStart)) + (numberIn(fields._idleTimeout) | 0);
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
    const fields = read(given);
    const timer = fields === given ? given : targetOf(given);
    if (!fields._idleNext || fields._idleNext === timer) setDepth(TIMERS, ++armed);
    // Node counts an interval's next period from the start of its callback.
    if (timer !== firing) readClock();
    const at = timer === firing ? firedAt : exchange[NOW];
    ArmingTime.set(timer, numberIn(fields._idleStart), at);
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
