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
  assert.match(stderr, /^loopscope: this process is not watched: Node [\d.]+ is not supported, only 18 to 26\n/);
}

if (isTooOld) {
  test('a real old Node is named as the cause, and runs on', async () =>
    assertRanUnwatched(await run([node, ...program])));
} else {
  for (const version of ['16.20.2', '99.0.0']) {
    test(`a Node that claims to be ${version} is named as the cause, and runs on`, async () => {
      const pretence = `${newFolder()}/pretence.js`;
      fs.writeFileSync(pretence, `Object.defineProperty(process.versions, 'node', { value: '${version}' });`);
      const result = await complete([node, '-r', pretence, '-r', register, ...program]);
      assertRanUnwatched(result);
      assert.equal(result.stderr.split('\n').length, 2);
    });
  }
}
