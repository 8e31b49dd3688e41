// The file that `node --require` loads. An error here would end the program, so nothing may escape, and any Node must
// be able to parse it.
'use strict';

const OLDEST_NODE = 18;
const NEWEST_NODE = 26;

/**
 * Workers stay silent, so that a process says at most one line.
 * @param {string} message
 */
function say(message) {
  try {
    if (nodeMajor() >= 12 && !require('worker_threads').isMainThread) return;
    require('fs').writeSync(2, 'loopscope: ' + message.split('\n')[0] + '\n');
  } catch (_closedStderr) {
    // There is nowhere left to say it.
  }
}

/** @returns {number} */
function nodeMajor() {
  return parseInt(process.versions.node, 10);
}

try {
  if (nodeMajor() < OLDEST_NODE || nodeMajor() > NEWEST_NODE) {
    throw new Error('Node ' + process.versions.node + ' is not supported, only ' + OLDEST_NODE + ' to ' + NEWEST_NODE);
  }
  const limitation = require('./attach.cjs').attach();
  if (limitation) say(limitation);
} catch (error) {
  const failure = /** @type {NodeJS.ErrnoException} */ (error);
  if (failure.code !== 'EEXIST') say('this process is not watched: ' + failure.message);
}
