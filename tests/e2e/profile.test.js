'use strict';

const assert = require('node:assert/strict');
const { test } = require('node:test');
const { startAgent } = require('./support/agent');
const { near, sleep, until } = require('./support/checks');
const { storedWhen } = require('./support/incidents');
const { complete, loopscope, nativeCase, nodeCase, start } = require('./support/processes');

const profile = (agent, ...flags) => [loopscope, 'profile', '--dir', agent.dir, ...flags];
const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);
const samplesTaken = async (agent) => (await agent.scrape()).one('agent_stack_samples_total');

/** Profiles until there are that many stacks, and then stops it as Ctrl-C would. */
async function profileOf(t, agent, stacks, ...flags) {
  const before = await samplesTaken(agent);
  const profiler = start(t, profile(agent, '--for', '1m', ...flags));
  await until(async () => (await sleep(200), (await samplesTaken(agent)) >= before + stacks), 'samples');
  const { status, stdout, stderr } = await profiler.stop('SIGINT');
  assert.equal(status, 0, stderr);
  return stdout;
}

test("a saturated loop's shares are those that it measured of itself, a native call's too", async (t) => {
  const agent = await startAgent(t, { flags: ['--stall-threshold', '25ms', '--no-profile'] }); // Which samples every 5 ms.
  const app = agent.watch(nodeCase('saturated'));
  await app.says('ready');
  const [found] = JSON.parse(await profileOf(t, agent, 2500, '--json')).profiles;
  app.child.stdin.write('\n');
  const { spentMs } = await app.says('spentMs');
  for (const [name, ms] of Object.entries(spentMs)) {
    const its = found.stacks.filter(({ frames }) => frames.some((frame) => frame.function === name));
    // Five standard deviations.
    near(sum(its.map(({ seconds }) => seconds)) / found.seconds, ms / sum(Object.values(spentMs)), 0.05, name);
  }
  // Samples in JavaScript, at a function's entry and in a native call must agree on which function is which.
  const frames = found.stacks.flatMap((stack) => stack.frames).filter(({ is_own }) => is_own);
  const names = new Set(frames.map((frame) => frame.function));
  assert.equal(new Set(frames.map((frame) => `${frame.function} ${frame.definition}`)).size, names.size);
  assert.ok(frames.every(({ definition }) => definition > 0));
  near(found.utilization, 1, 0.02, 'utilization');
  assert.match(found.culprit.file, /saturated\.js$/);

  await until(
    async () => (await samplesTaken(agent)) === (await sleep(300), await samplesTaken(agent)),
    'sampling to stop',
  );
});

test('a native loop, as a table and as folded text', async (t) => {
  const agent = await startAgent(t);
  agent.watch(nativeCase('native_faults', 'saturated'));
  await agent.scrapeWhen((now) => now.one('agent_loops') === 1);
  assert.match(
    await profileOf(t, agent, 30),
    /^\S+\/0\/main: The loop was busy for .*crunch_numbers.*\n +ITSELF +WITH CALLEES/,
  );
  assert.match(await profileOf(t, agent, 10, '--folded'), /^\S+\/0\/main;.*uv_run.*;shop::crunch_numbers.* \d+$/m);
});

test('an idle loop is not woken and nothing is blamed; with no loop, it says so at once', async (t) => {
  const agent = await startAgent(t);
  const none = await complete(profile(agent));
  assert.deepEqual([none.status, none.stdout], [1, '']);
  assert.match(none.stderr, /no matching loop is attached/);

  await agent.watchObedient();
  const idle = await complete(profile(agent, '--for', '500ms'));
  assert.deepEqual([idle.status, idle.stdout], [0, '']);
  assert.match(idle.stderr, /no sample found a loop busy/);
});

test("an incident's stacks as folded text add up to its samples", async (t) => {
  const agent = await startAgent(t);
  agent.watch(nodeCase('faults', 'alternating'));
  const { id, stacks, other_stacks_seconds: other } = await storedWhen(agent, ({ state }) => state === 'ended');
  const lines = (await complete([loopscope, 'show', id, '--folded', '--dir', agent.dir])).stdout.trimEnd().split('\n');
  for (const line of lines) assert.match(line, /^(processTimers .*;.*|\(no stack was kept\)) \d+$/);
  near(
    sum(lines.map((line) => Number(line.match(/\d+$/)))),
    (sum(stacks.map(({ seconds }) => seconds)) + other) * 1000,
    lines.length + 1,
  );
});
