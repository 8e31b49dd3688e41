'use strict';

const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const { test } = require('node:test');
const { complete, newFolder, node, register, run } = require('./support/processes');

const program = ['-e', 'console.log("ran"); process.exitCode = 3'];
const isTooOld = parseInt(execFileSync(node, ['-p', 'process.versions.node']), 10) < 18;

function assertRanUnwatched({ stdout, stderr, status }) {
  assert.deepEqual({ stdout, status }, { stdout: 'ran\n', status: 3 });
  assert.match(stderr, /^loopscope: this process is not watched: Node [\d.]+ is not supported, only 18 and later\n/);
}

if (isTooOld) {
  test('a real old Node is named as the cause, and runs on', async () =>
    assertRanUnwatched(await run([node, ...program])));
} else {
  const pretending = (version, more = '') => {
    const pretence = `${newFolder()}/pretence.js`;
    fs.writeFileSync(pretence, `Object.defineProperty(process.versions, 'node', { value: '${version}' }); ${more}`);
    return ['env', '-u', 'NODE_OPTIONS', node, '-r', pretence, '-r', register];
  };

  test('a Node that claims to be 16 is named as the cause, and runs on', async () => {
    const result = await complete([...pretending('16.20.2'), ...program]);
    assertRanUnwatched(result);
    assert.equal(result.stderr.split('\n').length, 2);
  });

  test('a later Node is watched in full once it has passed the trial, and the trial is no loop of the report', async () => {
    const { report, loop, stderr } = await run([...pretending('99.0.0'), '-e', 'setTimeout(() => {}, 5)']);
    assert.equal(report.loops.length, 1, stderr);
    assert.deepEqual([loop.runtime_version, loop.timer_lateness.count], ['99.0.0', '1']);
  });

  test('one that crashes in the trial runs unwatched', async () => {
    const crashing = `${newFolder()}/node`;
    fs.writeFileSync(crashing, '#!/bin/sh\nkill -KILL $$', { mode: 0o755 });
    const { stdout, stderr, status } = await complete([
      ...pretending('99.0.0', `process.execPath = '${crashing}';`),
      ...program,
    ]);
    assert.deepEqual({ stdout, status }, { stdout: 'ran\n', status: 3 });
    assert.match(stderr, /^loopscope: this process is not watched: Node 99.0.0 is newer than the probe/);
  });
}
