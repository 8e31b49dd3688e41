// Counts immediates, and holds the callback of the running one: Node forgets that as it returns, before the probe knows
// whether it was slow and needs a name.
'use strict';

/** @import { Shared } from './addon' */
/** @import { Immediate, ImmediateQueue, Scheduler } from './node-internals' */

// Indices of Node's immediateInfo.
const COUNT = 0;
const HAS_OUTSTANDING = 2;

/**
 * @param {Scheduler} scheduler
 * @param {Shared} shared
 */
function hookImmediates(scheduler, { addon, held, queues, setDepth, unseen }) {
  const { immediateQueue, immediateInfo, afterUncaught, initHooksExist } = scheduler;
  const { IMMEDIATES, QUEUED, QUEUED_CALLBACK, RUNNING, RUNNING_CALLBACK } = addon.indices;
  /** @type {ImmediateQueue} */
  const original = Object.getPrototypeOf(immediateQueue);
  const append = original.append.bind(immediateQueue);
  const remove = original.remove.bind(immediateQueue);
  /** @type {(immediate: unknown) => Immediate} */
  const read = unseen.readerOf(['_idleNext', '_onImmediate']);

  /** Node takes the whole queue to run it, and no hook sees that. */
  function noticeTakenQueue() {
    if (held[QUEUED] === 0 || held[QUEUED] === immediateQueue.head) return;
    held[RUNNING] = held[QUEUED];
    held[RUNNING_CALLBACK] = held[QUEUED_CALLBACK];
    held[QUEUED] = held[QUEUED_CALLBACK] = 0;
  }

  /** Between two immediates that were queued together. */
  function next() {
    noticeTakenQueue();
    held[RUNNING] = read(held[RUNNING])._idleNext || 0;
    held[RUNNING_CALLBACK] = read(held[RUNNING])._onImmediate;
  }

  setDepth(IMMEDIATES, immediateInfo[COUNT]);
  immediateQueue.append = (immediate) => {
    // It is new, so only an async hook can have had it.
    const callback = (initHooksExist() ? read(immediate) : immediate)._onImmediate;
    // Nothing is drained after a callback that throws, so this is the only sign that it is over.
    if (callback === afterUncaught) {
      addon.callbackThrew();
      if (immediateInfo[HAS_OUTSTANDING] !== 0) next();
    }
    if (immediateQueue.tail === null) {
      noticeTakenQueue();
      held[QUEUED] = immediate;
      held[QUEUED_CALLBACK] = callback;
    }
    setDepth(IMMEDIATES, immediateInfo[COUNT]);
    append(immediate);
  };

  immediateQueue.remove = (immediate) => {
    noticeTakenQueue();
    queues[IMMEDIATES] = immediateInfo[COUNT];
    remove(immediate);
    held[QUEUED] = immediateQueue.head ?? 0;
    held[QUEUED_CALLBACK] = read(immediateQueue.head)._onImmediate;
  };

  return {
    next,
    running() {
      noticeTakenQueue();
      return held[RUNNING_CALLBACK];
    },
  };
}

module.exports = { hookImmediates };
