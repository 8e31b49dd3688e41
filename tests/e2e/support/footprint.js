'use strict';

const fs = require('node:fs');

/** `isLong` is set for the second registration of a test, which only --full runs. */
const isLong = process.env.LOOPSCOPE_TEST_LONG === '1';

function footprintOf(pid) {
  const [, kilobytes] = fs.readFileSync(`/proc/${pid}/status`, 'utf8').match(/VmRSS:\s+(\d+)/);
  return { megabytes: kilobytes / 1024, descriptors: fs.readdirSync(`/proc/${pid}/fd`).length };
}

module.exports = { isLong, footprintOf };
