// Counts ticks as they are queued and taken.
'use strict';

/** @import { Shared } from './addon' */
/** @import { Scheduler } from './node-internals' */

/** @type {(scheduler: Scheduler, shared: Shared) => void} */
function hookTicks({ tickQueue }, { addon, queues, setDepth }) {
  const { TICKS, DRAINED_TICKS } = addon.indices;
  const drained = new Uint32Array(addon.drained);
  const push = tickQueue.push.bind(tickQueue);
  const shift = tickQueue.shift.bind(tickQueue);

  queues[TICKS] = 0;
  tickQueue.push = (tick) => {
    push(tick);
    setDepth(TICKS, queues[TICKS] + 1);
  };
  tickQueue.shift = () => {
    const tick = shift();
    if (tick !== null) drained[DRAINED_TICKS]++;
    // Ticks from before the probe were not counted.
    queues[TICKS] = tick === null || queues[TICKS] === 0 ? 0 : queues[TICKS] - 1;
    return tick;
  };
}

module.exports = { hookTicks };
