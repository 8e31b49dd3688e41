// Reaches the objects behind Node's timers, immediates and ticks.
//
// Hooking those changes nothing that a program can see, whereas wrapping setTimeout or nextTick changes functions,
// stack traces or a timer's keys, and misses Node's own uses. They are closure variables, which only the inspector can
// read. Its session is inside the process, opens no port, and is closed again before the program starts.
'use strict';

const HANDOVER = 'loopscope.handover';
const UNEXPECTED = "Node's scheduler is not as expected; if another --require replaces it, load loopscope first";

/**
 * @typedef {{ dispatch(message: string): void, disconnect(): void }} Connection
 * @typedef {new (onMessage: (message: string) => void) => Connection} ConnectionClass
 */

/**
 * The class behind inspector.Session. Loading node:inspector itself would add half to the start-up of a small program.
 * @returns {ConnectionClass}
 */
function connectionClass() {
  if (!process.features.inspector) throw new Error('this Node was built without the inspector');
  const internal = /** @type {{ binding(name: string): { Connection: ConnectionClass }, noDeprecation?: boolean }} */ (
    /** @type {unknown} */ (process)
  );
  if (internal.noDeprecation) return internal.binding('inspector').Connection;
  internal.noDeprecation = true;
  try {
    return internal.binding('inspector').Connection;
  } finally {
    delete internal.noDeprecation;
  }
}

/**
 * @param {((earlier: Record<string, any>[]) => Function)[]} functions each may come from an earlier one's module
 * @returns {Record<string, any>[]} the variables of the module that defines each
 */
function scopesOf(functions) {
  /** @type {any} */
  let reply;
  const connection = new (connectionClass())((message) => {
    reply = JSON.parse(message);
  });
  /** @type {(method: string, params: object) => any} */
  const ask = (method, params) => {
    connection.dispatch(JSON.stringify({ id: 1, method, params }));
    if (reply.error) throw new Error(reply.error.message);
    return reply.result;
  };
  /** @type {(objectId: string) => any} */
  const propertiesOf = (objectId) => ask('Runtime.getProperties', { objectId, ownProperties: true });

  /** @type {Record<string, any>[]} */
  const scopes = [];
  Reflect.set(globalThis, HANDOVER, { functions, scopes });
  try {
    const handover = `globalThis['${HANDOVER}']`;
    for (const index of functions.keys()) {
      const { objectId } = ask('Runtime.evaluate', {
        expression: `${handover}.functions[${index}](${handover}.scopes)`,
      }).result;
      const list = (objectId && propertiesOf(objectId).internalProperties)?.find(
        (/** @type {{ name: string }} */ property) => property.name === '[[Scopes]]',
      );
      if (!list) throw new Error(UNEXPECTED);
      ask('Runtime.callFunctionOn', {
        objectId: list.value.objectId,
        functionDeclaration: `function () { ${handover}.scopes.push(this[0].object); }`,
      });
    }
  } finally {
    Reflect.deleteProperty(globalThis, HANDOVER);
    connection.disconnect();
  }
  return scopes;
}

/**
 * Throws if Node's internals are not as expected.
 * @returns {import('./node-internals').Scheduler}
 */
function findScheduler() {
  const [timers, timerInternals, ticks, execution] = scopesOf([
    () => require('node:timers').clearImmediate,
    ([{ decRefCount }]) => decRefCount,
    () => process.nextTick,
    () => Reflect.get(process, '_fatalException'),
  ]);
  const { L: lists, timerListMap, immediateQueue, immediateInfo, kRefed } = timers;
  const { timeoutInfo: referencedTimers } = timerInternals;
  const { queue: tickQueue, initHooksExist } = ticks;
  const afterUncaught = execution.noop;
  const functions = [lists?.append, lists?.remove, lists?.peek, immediateQueue?.append, immediateQueue?.remove];
  functions.push(tickQueue?.push, tickQueue?.shift, initHooksExist);
  const hasData = timerListMap && immediateInfo?.length === 3 && referencedTimers?.length === 1 && kRefed;
  if (!hasData || !functions.every((each) => typeof each === 'function')) {
    throw new Error(UNEXPECTED);
  }
  return {
    lists,
    timerListMap,
    immediateQueue,
    immediateInfo,
    tickQueue,
    afterUncaught,
    referencedTimers,
    kRefed,
    initHooksExist,
  };
}

module.exports = { findScheduler };
