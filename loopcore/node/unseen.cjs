// Reads objects that may be the program's, such as a timer that a reactive store has wrapped in a Proxy.
//
// Asking for each property's descriptor is safe but slow. So that is done once for each of V8's hidden classes.
'use strict';

/** @import { Addon, Unseen } from './addon' */

const { getOwnPropertyDescriptor, hasOwn } = Object;
const NOTHING = Object.freeze({ __proto__: null });

/** @type {(addon: Addon, exchange: Float64Array, held: unknown[]) => Unseen} */
function unseenReading({ indices: { INSPECTED, SHAPE }, behindProxies, readShape, readShapeAndClock }, exchange, held) {
  /** @type {(value: any) => any} */
  const targetOf = (value) => behindProxies(value) ?? NOTHING;

  /** @type {(object: object, keys: (string | symbol)[]) => object} */
  function plainView(object, keys) {
    const target = targetOf(object);
    /** @type {Record<string | symbol, unknown>} */
    const copy = { __proto__: null };
    let isPlain = target === object;
    for (let i = 0; i < keys.length; i++) {
      const descriptor = getOwnPropertyDescriptor(target, keys[i]);
      if (descriptor !== undefined && hasOwn(descriptor, 'value')) copy[keys[i]] = descriptor.value;
      else isPlain = false;
    }
    return isPlain ? object : copy;
  }

  /** @type {(keys: (string | symbol)[], readsClock?: boolean) => (value: unknown) => any} */
  function readerOf(keys, readsClock = false) {
    const plain = new Float64Array(4).fill(NaN);
    let learned = 0;
    return (value) => {
      if (typeof value !== 'object' || value === null) return NOTHING;
      held[INSPECTED] = value;
      // All readers share this code, and V8 is slow to call an addon from a place that calls several of its functions.
      if (readsClock) readShapeAndClock();
      else readShape();
      const shape = exchange[SHAPE];
      if (shape === plain[0] || shape === plain[1] || shape === plain[2] || shape === plain[3]) return value;
      const view = plainView(value, keys);
      if (view === value && shape > 0) plain[(learned = (learned + 1) % 4)] = shape;
      return view;
    };
  }

  return { targetOf, readerOf };
}

module.exports = { unseenReading };
