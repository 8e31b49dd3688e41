// Keeps the addon told when a worker's first referenced timer is due. Asleep in Atomics.wait, the worker is idle until
// then, and at that point no JavaScript can run to find out.
'use strict';

/** @import { Shared } from './addon' */
/** @import { Scheduler, Timer } from './node-internals' */

/** With more timers than this, the time is only ever brought forward, which costs nothing. */
const FEW = 32;

const { values } = Object;

/**
 * @param {Scheduler} scheduler
 * @param {Shared} shared
 * @param {(timer: Timer) => number} dueOf
 */
function followReferencedTimers({ timerListMap, referencedTimers, kRefed }, { addon, exchange, unseen }, dueOf) {
  const { FIRST_DUE, FIRST_DUE_BUT_NEWEST, REFERENCED_TIMERS } = addon.indices;
  /** @type {(timer: unknown) => Timer & Record<symbol, unknown>} */
  const read = unseen.readerOf(['_idlePrev', kRefed]);

  /** @type {(leftOut: Timer | null) => number} */
  function firstDue(leftOut) {
    let first = Infinity;
    const lists = referencedTimers[0] > 0 ? values(timerListMap) : [];
    for (let i = 0; i < lists.length; i++) {
      // A list's oldest timer comes last.
      let timer = lists[i]._idlePrev;
      for (let left = FEW; left > 0 && timer && timer !== lists[i]; left--) {
        const fields = read(timer);
        const due = timer !== leftOut && fields[kRefed] ? dueOf(/** @type {Timer} */ (timer)) : NaN;
        if (due < first) first = due;
        timer = due >= 0 ? null : fields._idlePrev;
      }
    }
    return first;
  }

  return {
    /** @type {(timer: Timer, due: number, armed: number) => void} */
    armed(timer, due, armed) {
      const others = armed <= FEW ? firstDue(timer) : exchange[FIRST_DUE];
      exchange[FIRST_DUE_BUT_NEWEST] = others;
      exchange[FIRST_DUE] = due < others && read(timer)[kRefed] ? due : others;
      exchange[REFERENCED_TIMERS] = referencedTimers[0];
    },
    /** @type {(armed: number) => void} */
    removed(armed) {
      if (armed <= FEW) exchange[FIRST_DUE] = exchange[FIRST_DUE_BUT_NEWEST] = firstDue(null);
    },
  };
}

module.exports = { followReferencedTimers };
