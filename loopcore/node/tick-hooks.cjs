// Counts ticks as they are queued and taken.
'use strict';

/** @import { Shared } from './addon' */
/** @import { Scheduler, Tick } from './node-internals' */

/** @type {(scheduler: Scheduler, shared: Shared, tickBegins: (tick: Tick) => void) => void} */
function hookTicks({ tickQueue, initHooksExist }, { addon, queues, setDepth, unseen }, tickBegins) {
  const { TICKS, DRAINED_TICKS } = addon.indices;
  const drained = new Uint32Array(addon.drained);
  const push = tickQueue.push.bind(tickQueue);
  const shift = tickQueue.shift.bind(tickQueue);
  /** @type {(tick: unknown) => Tick} */
  const readTick = unseen.readerOf(['callback', 'args']);

  queues[TICKS] = 0;
  tickQueue.push = (tick) => {
    push(tick);
    setDepth(TICKS, queues[TICKS] + 1);
  };
  tickQueue.shift = () => {
    const tick = shift();
    if (tick !== null) {
      drained[DRAINED_TICKS]++;
      // Only an async hook is ever given a tick.
      tickBegins(initHooksExist() ? readTick(tick) : tick);
    }
    // Ticks from before the probe were not counted.
    queues[TICKS] = tick === null || queues[TICKS] === 0 ? 0 : queues[TICKS] - 1;
    return tick;
  };
}

module.exports = { hookTicks };
