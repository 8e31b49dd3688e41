'use strict';

const assert = require('node:assert/strict');
const { test } = require('node:test');
const { near, stallsOf } = require('./support/checks');
const { assertVerdict, functionsOf, lineOf, longestStall } = require('./support/incidents');
const { fixture, nodeCase, run, start } = require('./support/processes');

const stallOf = async (...words) => longestStall(await run(nodeCase('blame', ...words)));
const line = (marker) => lineOf(fixture('blame.js'), marker);
const nameOf = ({ culprit }) => culprit.function.split('.').at(-1);
const causeOf = (name) => (name === 'pause' ? 'blocking_call' : 'cpu');

for (const plan of [
  { pause: 900, rank: 700, score: 400 },
  { score: 300, pause: 500, rank: 1200 },
]) {
  test(`each of ${JSON.stringify(plan)} has its share and its cause`, async () => {
    const result = await run(nodeCase('blame', 'shares', JSON.stringify(Object.entries(plan))));
    const stall = longestStall(result);
    const spent = Object.entries(result.truth).sort((one, other) => other[1] - one[1]);
    assert.deepEqual(
      stall.blame.map((blocker) => [nameOf(blocker), blocker.cause]),
      spent.map(([name]) => [name, causeOf(name)]),
    );
    for (const [i, [name, ms]] of spent.entries()) {
      near(stall.blame[i].share, ms / 1000 / stall.duration_seconds, 0.05, name);
      assert.ok(stall.summary.includes(name), stall.summary);
    }
    assert.deepEqual([stall.culprit, stall.cause], [stall.blame[0].culprit, stall.blame[0].cause]);
  });
}

test('slow routes at once are each blamed with their own request, and their middleware is not', async () => {
  const { report } = await run(nodeCase('blame', 'three_routes'));
  const blamed = stallsOf(report).flatMap(({ blame }) => blame.filter(({ seconds }) => seconds > 0.2));
  assert.deepEqual(
    blamed.map((blocker) => [nameOf(blocker), blocker.request?.path, blocker.cause]).sort(),
    ['pause', 'rank', 'score'].map((name) => [name, `/${name}`, causeOf(name)]),
  );
});

for (const [name, culprit, call, advice] of [
  ['short_builtin', 'formatPrice', 'toLocaleString', /one Intl formatter/],
  ['long_builtin', 'readCatalog', 'JSON.parse', /size of the document/],
  ['two_calls_alike', 'parseBoth', 'JSON.parse', /size of the document/],
  ['backtracking', 'checkName', 'RegExp.test', /regular expression/],
]) {
  test(`${name}: the time goes to ${call}, at the line that calls it`, async () => {
    const stall = await stallOf(name);
    assertVerdict(stall, 'cpu', culprit);
    assert.deepEqual(
      [stall.blame[0].call, stall.culprit.line, stall.culprit.line_is_definition],
      [call, line(`// Line: ${culprit}`), false],
    );
    assert.match(stall.advice, advice);
  });
}

test('a short stall is covered from its start', async () => {
  const { report, lines } = await run(nodeCase('blame', 'early_blocker'));
  const median = (numbers) => numbers.sort((one, other) => one - other)[numbers.length >> 1];
  const shares = stallsOf(report).map(({ blame }) => blame.find((each) => nameOf(each) === 'rank')?.share ?? 0);
  near(median(shares), median(lines.map(({ share }) => share)), 0.05, "rank's share");
});

test("an addon's frames are under the line that calls it", async () => {
  const stall = await stallOf('in_addon');
  assertVerdict(stall, 'cpu', 'signAll');
  assert.deepEqual([stall.blame[0].call, stall.culprit.line], ['digest', line('// Line: signAll')]);
  const [innermost, ...callers] = stall.stacks[0].frames;
  assert.deepEqual([innermost.function, innermost.file], ['mix_rounds', fixture('addon.c')]);
  assert.ok(callers.some((frame) => frame.function === 'signAll'));
  assert.doesNotMatch(functionsOf(stall).join(), /v8::|node::/);
});

test('a callback that runs the loop again is one stall, and is not given a request that was served meanwhile', async () => {
  const result = await run(nodeCase('blame', 'nested_run'));
  const stall = longestStall(result);
  assertVerdict(stall, 'blocking_call', 'waitForBeats');
  assert.equal(stall.culprit.line, line('// Line: waitForBeats'));
  assert.ok(stall.duration_seconds * 1000 >= result.truth.ms, stall.summary);
  assert.notEqual(stall.request?.path, '/inner');
});

test('a program that handles SIGURG gets none, and still has its blockers', async () => {
  const result = await run(nodeCase('blame', 'takes_sigurg'));
  assert.deepEqual(result.lines, [{ signalled: false }]);
  assert.deepEqual(longestStall(result).blame.map(nameOf), ['runsAndSleeps', 'pause']);
});

for (const [name, culprit, advice] of [
  ['spawning', 'startTools', /^spawn must copy/],
  ['reloading', 'loadCompiler', /^Load these modules at start-up/],
]) {
  test(`${name}: the advice follows the call`, async () => {
    const stall = await stallOf(name);
    assert.equal(stall.culprit?.function, culprit, stall.summary);
    assert.match(stall.advice, advice);
  });
}

test('a write to a full pipe names the stream', async () => {
  const stall = longestStall(
    await run(['sh', '-c', '"$@" 2>&1 | (sleep 2; cat >/dev/null)', 'sh', ...nodeCase('blame', 'full_stderr')]),
  );
  assertVerdict(stall, 'blocking_call', 'shout');
  assert.match(stall.summary, /asleep in write to stderr/);
});

test('evaluated code is named by its sourceURL', async () => {
  const { stacks } = await stallOf('evaluated');
  assert.deepEqual(
    stacks[0].frames.filter(({ file }) => file.startsWith('webpack:')).map(({ file }) => file),
    ['webpack://app/./second.js', 'webpack://app/./first.js'],
  );
});

test("with no JavaScript running, Node's work is put in words", async () => {
  const { report } = await run(nodeCase('blame', 'large_message'));
  const stall = stallsOf(report).find(({ loop }) => loop === 'main');
  assert.equal(stall.culprit, undefined);
  assert.match(stall.summary, /decoding a worker's message|garbage collection/);
  assert.doesNotMatch(stall.summary, /v8::/);
});

test("time in Node's streams names the code that drives them", async () => {
  assert.match((await stallOf('endless_stream')).summary, /blame\.js:\d+/);
});

test('an overload is one incident, with stacks and no blame, also on a busy machine', async (t) => {
  for (let i = 0; i < 2; i++) start(t, ['sh', '-c', 'while :; do :; done']);
  const { report, loop } = await run(nodeCase('blame', 'overloaded'));
  const overloads = stallsOf(report).filter(({ cause }) => cause === 'overload');
  assert.equal(overloads.length, 1);
  const [overload] = overloads;
  assert.ok(Number(loop.stalls.overload) >= 3 && overload.duration_seconds > 1, overload.summary);
  assert.ok(functionsOf(overload).includes('answer'));
  assert.deepEqual([overload.blame, overload.culprit, overload.request], [[], undefined, undefined]);
});
