// A timer is set for 100 ms. At 95 ms a reply arrives, and handling it takes 10 ms. So the timer fires at 105 ms.
'use strict';

const { Worker, isMainThread, parentPort } = require('node:worker_threads');

/** The same clock in both threads. */
const clockMs = () => Number(process.hrtime.bigint()) / 1e6;

/** @param {number} endMs */
function workUntil(endMs) {
  while (clockMs() < endMs);
}

/** @param {Worker} server */
function askAndWait(server) {
  let replyAt = NaN;
  server.once('message', function onReply() {
    replyAt = clockMs() - start;
    workUntil(clockMs() + 10);
  });
  setTimeout(function onTimeout() {
    const firedAt = clockMs() - start;
    console.log(JSON.stringify({ reply_at_ms: replyAt, fired_at_ms: firedAt }));
    server.unref();
  }, 100);
  const start = clockMs();
  server.postMessage(start + 95);
}

if (isMainThread) {
  const server = new Worker(__filename);
  server.once('message', () => setTimeout(askAndWait, 100, server));
} else {
  parentPort?.on('message', (replyAtMs) => {
    // The timer may be a millisecond or two late itself, so the last stretch is slept exactly.
    setTimeout(() => {
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, replyAtMs - clockMs());
      parentPort?.postMessage('reply');
    }, 88);
  });
  parentPort?.postMessage('ready');
}
