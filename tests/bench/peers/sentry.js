// A heartbeat and a watchdog thread, which takes one stack of each stall of 100 ms, loopscope's default threshold.
'use strict';

const { Worker, isMainThread } = require('node:worker_threads');
const { captureStackTrace, getThreadsLastSeen, registerThread, threadPoll } = require('@sentry/node-native-stacktrace');

const THRESHOLD_MS = 100;

if (isMainThread) {
  registerThread();
  setInterval(() => threadPoll(), THRESHOLD_MS / 2).unref();
  new Worker(__filename, { execArgv: [] }).unref();
} else {
  let wasBlocked = false;
  setInterval(() => {
    const isBlocked = Object.values(getThreadsLastSeen()).some((ms) => ms > THRESHOLD_MS);
    if (isBlocked && !wasBlocked) captureStackTrace();
    wasBlocked = isBlocked;
  }, THRESHOLD_MS / 2);
}
