// The file that `node --require` loads. An error here would end the program, so nothing may escape, and any Node must
// be able to parse it.
'use strict';

const OLDEST_NODE = 18;

/** @returns {boolean} */
function isWorker() {
  try {
    return !require('worker_threads').isMainThread;
  } catch (_oldNodeOrBundle) {
    return false;
  }
}

/**
 * Workers stay silent, so that a process says at most one line.
 * @param {string} message
 */
function say(message) {
  // This needs no require(), which an ES module bundle lacks, and does not set up process.stderr.
  const write = Reflect.get(process, '_rawDebug');
  if (write && !isWorker()) write('%s', 'loopscope: ' + message.split('\n')[0]);
}

/** @returns {number} */
function nodeMajor() {
  return parseInt(process.versions.node, 10);
}

try {
  if (nodeMajor() < OLDEST_NODE) {
    throw new Error('Node ' + process.versions.node + ' is not supported, only ' + OLDEST_NODE + ' and later');
  }
  if (typeof __dirname !== 'string') throw new Error('the probe is in a bundle; make loopscope an external package');
  const limitation = require('./attach.cjs').attach();
  if (limitation) say(limitation);
} catch (error) {
  const failure = /** @type {NodeJS.ErrnoException} */ (error);
  if (failure.code !== 'EEXIST') say('this process is not watched: ' + failure.message);
}
