'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { test } = require('node:test');
const { Agent, startAgent } = require('./support/agent');
const { apiOf } = require('./support/api');
const { sleep, until } = require('./support/checks');
const { isLong } = require('./support/footprint');
const { stored, storedWhen } = require('./support/incidents');
const { build, complete, fixture, loopscope, newFolder, nodeCase, start } = require('./support/processes');

const kills = isLong ? 100 : 12;
test(`SIGKILL at ${kills} moments while incidents are written loses none that a client had seen`, async (t) => {
  const state = newFolder();
  const agent = new Agent(t, { flags: ['--state-dir', state, '--stall-threshold', '10ms'] });
  for (let round = 0; round < kills; round++) {
    await agent.start();
    const seen = new Map();
    const api = apiOf(t, agent);
    api
      .WatchIncidents({})
      .on('error', () => {})
      .on('data', ({ incidents }) => incidents.forEach((each) => seen.set(each.id, each)));
    const app = agent.watch(nodeCase('rough', 'keeps_stalling'));
    await until(() => seen.size > 0, 'an incident');
    await sleep((round * 37) % 120);
    await agent.process.stop('SIGKILL');
    await app.kill();
    api.close();

    const kept = new Map((await stored('--state-dir', state)).map((each) => [each.id, each]));
    for (const { id, duration_seconds: duration, state: was } of seen.values()) {
      assert.ok(kept.has(id), `round ${round} lost ${id}`);
      if (was !== 'open') assert.deepEqual([kept.get(id).state, kept.get(id).duration_seconds], [was, duration]);
    }
  }
});

test('a full disk stops nothing, and what happened meanwhile is stored once there is room', async (t) => {
  const state = newFolder();
  const mount = `mount -t tmpfs -o size=1m none ${state} && exec "$@"`;
  const launch = (...words) => ['unshare', '--map-root-user', '--mount', 'sh', '-c', mount, 'sh', loopscope, ...words];
  const agent = await new Agent(t, { flags: ['--state-dir', state], launch }).start();
  const filler = `/proc/${agent.process.pid}/root${state}/filler`;
  assert.throws(() => fs.writeFileSync(filler, Buffer.alloc(2e6)), /ENOSPC/);

  await (await agent.watchObedient()).order('block 300');
  await agent.logs(/msg="store failed".* disk is full/);
  await agent.logs(/msg="stall over".* phase=poll/);
  await agent.scrapeWhen((now) => now.one('agent_store_healthy') === 0 && now.sum('stalls_total') === 1);
  fs.rmSync(filler);
  await storedWhen(agent, ({ state: its }) => its === 'ended');
  await agent.scrapeWhen((now) => now.one('agent_store_healthy') === 1);
});

test('a step of the wall clock corrupts no duration, and expires nothing', async (t) => {
  const step = `${newFolder()}/step`;
  const agent = await startAgent(t, {
    env: { LD_PRELOAD: `${build}/fixtures/libstepped_clock.so`, CLOCK_STEP_FILE: step },
  });
  await (await agent.watchObedient()).order('block 200');
  const earlier = await storedWhen(agent, ({ state }) => state === 'ended');

  const began = performance.now();
  const app = agent.watch(nodeCase('faults', 'read_until_told'));
  const { id } = await storedWhen(agent, ({ state }) => state === 'open');
  fs.writeFileSync(step, Buffer.alloc(400));
  await app.finish();
  const across = await storedWhen(agent, (each) => each.id === id && each.state === 'ended');
  assert.ok(Date.parse(across.start_time) > Date.now() + 399 * 864e5, 'the agent saw the step');
  assert.ok(across.duration_seconds * 1000 < performance.now() - began);
  await storedWhen(agent, (each) => each.id === earlier.id);
});

test('slow writes hold up no reader, and slow reads are not taken for a dead agent', async (t) => {
  const [SLOW_WRITES, SLOW_READS] = [`${newFolder()}/slow`, `${newFolder()}/slow`];
  const agent = await startAgent(t, {
    env: { LD_PRELOAD: `${build}/fixtures/libslow_disk.so`, SLOW_WRITES, SLOW_READS },
  });
  const app = await agent.watchObedient();
  await app.order('block 200');
  const { id } = await storedWhen(agent, ({ state }) => state === 'ended');
  fs.writeFileSync(SLOW_WRITES, '');
  await app.order('block 600');
  assert.ok((await stored('--dir', agent.dir)).some((each) => each.id === id));

  fs.rmSync(SLOW_WRITES);
  await storedWhen(agent, (each) => each.state === 'ended' && each.duration_seconds >= 0.6);
  await app.order('block 1000');
  await agent.logs(/msg="stall over".* duration_seconds=1\./);
  fs.writeFileSync(SLOW_READS, '');
  const refusal = await until(
    async () => (await complete([loopscope, 'incidents', '--dir', agent.dir])).stderr,
    'a read',
  );
  assert.match(refusal, /is running, but its store's disk is slow/);
});

test('with its stderr full, the agent still answers and ends on SIGTERM', async (t) => {
  const pipe = `${newFolder()}/pipe`;
  await complete(['mkfifo', pipe]);
  const ends = fs.openSync(pipe, fs.constants.O_RDWR | fs.constants.O_NONBLOCK);
  t.after(() => fs.closeSync(ends));
  assert.throws(() => {
    for (;;) fs.writeSync(ends, '.');
  }, /EAGAIN/);
  const dir = newFolder();
  const agent = start(t, [
    'sh',
    '-c',
    `exec "$@" 2>${pipe}`,
    'sh',
    loopscope,
    'agent',
    '--dir',
    dir,
    '--metrics-addr',
    '127.0.0.1:0',
  ]);
  await until(
    async () => (await complete([loopscope, 'status', '--dir', dir])).stdout.includes('answers'),
    'the agent',
  );
  agent.send('SIGTERM');
  await until(() => agent.status !== undefined, 'its end');
  assert.equal(agent.status, 0);
});

/** Later releases may add fields. */
const known = (actual, like) =>
  typeof like !== 'object'
    ? actual
    : Array.isArray(like)
      ? actual.map((each, at) => known(each, like[at]))
      : Object.fromEntries(Object.keys(like).map((key) => [key, known(actual[key], like[key])]));

test('a stored profile opens whole, with and without an agent', async (t) => {
  const state = newFolder();
  fs.copyFileSync(fixture('store-format-3/profiles.db'), `${state}/profiles.db`);
  const expected = JSON.parse(fs.readFileSync(fixture('store-format-3/profile.json'), 'utf8'));
  const span = ['--since', '2026-12-31T00:00Z', '--until', '2027-01-03T00:00Z'];
  const read = async (...source) =>
    JSON.parse((await complete([loopscope, 'profile', '--json', ...span, ...source])).stdout);
  assert.deepEqual(known(await read('--state-dir', state), expected), expected);
  const agent = await startAgent(t, { flags: ['--state-dir', state, '--retain', '7000d'] });
  assert.deepEqual(known(await read('--dir', agent.dir), expected), expected);
});

for (const written of ['store-format-1', 'store-of-0.1.0', 'store-format-2', 'store-format-3'])
  test(`${written} opens whole, for reading and for writing`, async (t) => {
    const state = newFolder();
    fs.copyFileSync(fixture(`${written}/incidents.db`), `${state}/incidents.db`);
    const expected = JSON.parse(fs.readFileSync(fixture(`${written}/incidents.json`), 'utf8'));
    assert.deepEqual(known(await stored('--state-dir', state), expected), expected);

    const agent = await startAgent(t, { flags: ['--state-dir', state, '--retain', '7000d'] });
    assert.equal((await agent.scrape()).one('agent_store_healthy'), 1);
    assert.deepEqual(known(await stored('--dir', agent.dir), expected), expected);
    assert.match((await complete([loopscope, 'show', '--dir', agent.dir, expected[0].id])).stdout, /Evidence/);
  });
