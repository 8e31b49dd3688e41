'use strict';

const assert = require('node:assert/strict');
const { complete, loopscope, start } = require('./processes');

/** Returns once the program is as it will stay. Its `ready` is its pid as it sees that. */
async function stuck(t, command, options) {
  const program = start(t, command, options);
  await program.says('ready');
  return program;
}

/** `loopscope diagnose --json`: adds the report, its first loop and its longest incident. */
async function diagnose(pid, flags = ['--for', '400ms'], options = {}) {
  const result = await complete([loopscope, 'diagnose', `${pid}`, '--json', ...flags], options);
  assert.equal(result.status, 0, result.stderr);
  const report = JSON.parse(result.stdout);
  return { report, loop: report.loops[0], incident: report.incidents[0] };
}

module.exports = { stuck, diagnose };
