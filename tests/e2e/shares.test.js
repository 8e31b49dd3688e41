// The samples of a stall against what generated programs measure of themselves, line by line.
'use strict';

const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const { test } = require('node:test');
const { near } = require('./support/checks');
const { longestStall } = require('./support/incidents');
const { newFolder, node, run } = require('./support/processes');
const { generateShares } = require('./support/share-generator');

const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);
const ownDepth = ({ frames }) => frames.findIndex(({ is_own }) => is_own);

async function assertShares(seed, flags, options) {
  const { source, working } = generateShares(seed, options);
  const file = `${newFolder()}/generated.js`;
  fs.writeFileSync(file, source);
  const result = await run([node, ...flags, file]);
  const stall = longestStall(result);
  const whole = sum(stall.stacks.map(({ seconds }) => seconds)) + stall.other_stacks_seconds;
  const at = (line) => stall.stacks.filter((stack) => stack.frames[ownDepth(stack)]?.line === line);
  const shareOf = (stacks) => sum(stacks.map(({ seconds }) => seconds)) / whole;

  for (const [i, text] of source.split('\n').entries()) {
    const stacks = at(i + 1);
    const work = working.find(({ line }) => line === i + 1);
    const truth = work ? result.truth[work.line] / sum(Object.values(result.truth)) : 0;
    near(shareOf(stacks), truth, work ? 0.05 : 0.02, `the share of line ${i + 1}, ${text.trim()},`);
    if (!work?.call) continue;
    const calls = stacks.map((stack) => stack.frames[ownDepth(stack) - 1]?.function);
    const named = stacks.filter((stack, k) => calls[k] === work.call);
    assert.ok(shareOf(named) * 2 > shareOf(stacks), `${work.call} is called ${calls}`);
  }
}

// With no optimizer all is baseline code, and without that compiler too all is interpreted.
const unoptimized = [
  '--no-opt',
  ...(execFileSync(node, ['--v8-options']).includes('--maglev ') ? ['--no-maglev'] : []),
];
const tiers = [[], [], unoptimized, [...unoptimized, '--no-sparkplug']];
for (let seed = 0; seed < (process.env.LOOPSCOPE_TEST_LONG ? 24 : 4); seed++) {
  const flags = tiers[seed % tiers.length];
  test(`seed ${seed} ${flags.join(' ')}: each line has its share, and an idle one none`, () =>
    assertShares(seed, flags));
}
