'use strict';

const assert = require('node:assert/strict');
const { test } = require('node:test');
const { startAgent } = require('./support/agent');
const { assertVerdict, lineOf, longestStall, storedWhen } = require('./support/incidents');
const { complete, fixture, nativeCase, newFolder, run } = require('./support/processes');

// One is optimized and has no frame pointers. The other is not, and needs them.
for (const program of ['native_faults', 'native_faults_debug']) {
  for (const [name, cause, culprit, systemCall] of [
    ['spin', 'cpu', 'crunch_numbers'],
    ['sleep', 'blocking_call', 'take_a_nap', '(clock_)?nanosleep'],
    ['mutex', 'blocking_call', 'update_ledger', 'futex'],
    ['read', 'blocking_call', 'await_reply', 'read'],
  ]) {
    test(`${program} ${name}: ${cause}, ${culprit}`, async () => {
      const stall = longestStall(await run(nativeCase(program, name)));
      assertVerdict(stall, cause, `shop::${culprit}`);
      const file = fixture('native_faults.cc');
      assert.deepEqual([stall.culprit.file, stall.culprit.line], [file, lineOf(file, `// Line: ${culprit}`)]);
      if (systemCall) assert.match(stall.evidence.system_call, new RegExp(`^${systemCall}$`));
      assert.ok(
        stall.stacks[0].frames.some((frame) => frame.function === 'main'),
        JSON.stringify(stall.stacks[0]),
      );
    });
  }
}

test('a callback that runs the loop again is one stall, and its stack unwinds through the inner run', async () => {
  const stall = longestStall(await run(nativeCase('libuv_cases', 'nested_run'), { env: { UNATTACHED: '1' } }));
  assertVerdict(stall, 'blocking_call', 'wait_for_beats');
  assert.ok(stall.duration_seconds > 0.4, stall.summary);
  assert.equal(stall.stacks[0].frames.filter((frame) => frame.function === 'uv_run').length, 2);
});

test('the runtime: tick starvation blames the repeated callback', async () => {
  const stall = longestStall(await run(nativeCase('native_faults', 'tick_starvation')));
  assertVerdict(stall, 'tick_starvation', /retry_again/);
});

test('waits that are not retried run their full time while they are sampled', async () => {
  const result = await run(nativeCase('native_faults', 'unretried_waits'), { flags: ['--sample-after', '1ms'] });
  assert.equal(result.truth.cut_short, 0);
  const samplesIn = (name) =>
    longestStall(result)
      .stacks.filter(({ frames }) => frames.some((frame) => name.test(frame.function)))
      .reduce((sum, { samples }) => sum + samples, 0);
  for (const name of [/crunch_numbers/, /^_*poll/, /epoll_wait/, /nanosleep/])
    assert.ok(samplesIn(name) > 3, `${name} was sampled`);
});

test("the program's own SIGURG handler is left alone", async () => {
  const result = await run(nativeCase('native_faults', 'own_sigurg'));
  assert.equal(result.truth.signals, 1);
  assertVerdict(longestStall(result), 'cpu', undefined);
});

test('a stripped program that has been deleted gives module, offset and build id', async (t) => {
  const program = `${newFolder()}/stripped`;
  await complete(['strip', '-o', program, ...nativeCase('libuv_cases')]);
  const { stdout: notes } = await complete(['readelf', '-n', program]);
  const agent = await startAgent(t);
  agent.watch(['sh', '-c', 'exec 3<"$0"; rm "$0"; exec /proc/self/fd/3 poll_forever', program], {
    env: { UNATTACHED: '1' },
  });
  const { stacks } = await storedWhen(agent, (each) => each.stacks.length > 0 && each.duration_seconds > 1);
  for (const { frames } of stacks) {
    const own = frames.filter(({ module }) => module.startsWith(program));
    assert.deepEqual(new Set(own.map(({ build_id }) => build_id)), new Set([notes.match(/Build ID: (\w+)/)[1]]));
    const offsets = own.map(({ offset }) => Number(offset).toString(16));
    const { stdout } = await complete(['addr2line', '-fie', ...nativeCase('libuv_cases'), ...offsets]);
    assert.match(stdout, /^never_returns\n.*\nmain\n/m);
    assert.ok(
      frames.some((each) => each.function === 'uv_run'),
      'it unwinds through the stripped frames',
    );
  }
});

test('overloads are not one function, so each has its own share', async () => {
  const stall = longestStall(await run(nativeCase('native_faults', 'overloads')));
  assertVerdict(stall, 'blocking_call', /take_a_nap$/);
  assert.equal(new Set(stall.blame.map(({ culprit }) => culprit.line)).size, 3);
});
