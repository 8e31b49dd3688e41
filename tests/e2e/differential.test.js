'use strict';

const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const { test } = require('node:test');
const { complete, fixture, nativeCase, newFolder, node } = require('./support/processes');
const { generatePrograms } = require('./support/schedule-generator');

const PROGRAMS = 400;
const seed = Number(process.env.SEED ?? 20260101);
const version = execFileSync(node, ['--version']).toString().trim();
const isNode10 = version.startsWith('v10.');

test(`${PROGRAMS} generated programs run in the same order on the runtime and on Node ${version}`, async () => {
  // Node 10 spends three microtasks on an await.
  const programs = generatePrograms(seed, PROGRAMS, { withAwait: !isNode10 });
  const input = `${programs.join('\n')}\n`;
  const file = `${newFolder()}/orders`;
  const onRuntime = (rule) => complete(nativeCase('schedule_interpreter', rule), { input, patienceMs: 120000 });
  const [reference, same, other] = await Promise.all([
    // Node 24 warns of a negative delay.
    complete([node, '--no-warnings', fixture('schedule-interpreter.js'), file], { input, patienceMs: 120000 }),
    onRuntime(isNode10 ? 'phase' : 'callback'),
    onRuntime(isNode10 ? 'callback' : 'phase'),
  ]);
  assert.deepEqual([reference.stderr, same.stderr], ['', '']);

  const expected = fs.readFileSync(file, 'utf8').split('\n');
  const actual = same.stdout.split('\n');
  assert.equal(expected.length, PROGRAMS + 1);
  programs.forEach((program, i) =>
    assert.equal(actual[i], expected[i], `SEED=${seed}, program ${i}: ${program}\n${actual[i]}\n${expected[i]}`),
  );

  const telling = other.stdout.split('\n').filter((order, i) => order !== expected[i]).length;
  assert.ok(telling > PROGRAMS / 2, `only ${telling} programs tell the two rules apart`);
});
