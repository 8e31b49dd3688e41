'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const os = require('node:os');
const { test } = require('node:test');
const { startAgent } = require('./support/agent');
const { apiOf } = require('./support/api');
const { near, until, withinShare } = require('./support/checks');
const { assertVerdict, lineOf, stored, storedWhen } = require('./support/incidents');
const { complete, fixture, loopscope, newFolder, nodeCase, run } = require('./support/processes');

async function agentWithStore(t, state = newFolder(), options = {}) {
  return Object.assign(await startAgent(t, { flags: ['--state-dir', state], ...options }), { state });
}

test('SIGKILL the program, SIGKILL the agent, restart the agent: the incident is there, whole', async (t) => {
  const agent = await agentWithStore(t);
  const app = agent.watch(nodeCase('faults', 'forever'));
  const line = lineOf(fixture('faults.js'), '// Line: neverReturns');
  assert.equal((await storedWhen(agent, (each) => each.culprit)).culprit.line, line);
  await app.stop('SIGKILL');
  const before = await storedWhen(agent, (each) => each.state === 'process_died');
  await agent.process.stop('SIGKILL');

  assert.deepEqual(
    (await stored('--state-dir', agent.state)).find(({ id }) => id === before.id),
    before,
    'with no agent',
  );
  await agent.start();
  assert.deepEqual(await storedWhen(agent, ({ id }) => id === before.id), before);
  assert.deepEqual([before.host, before.pid], [os.hostname(), app.pid]);
  near(Date.parse(before.start_time), Date.now(), 60000, 'the start');
  assert.equal(fs.statSync(`${agent.state}/incidents.db`).mode & 0o777, 0o600);

  const table = await complete([loopscope, 'incidents', '--dir', agent.dir]);
  assert.match(
    table.stdout,
    new RegExp(`^${before.id} .* process_died +1( +[\\d.]+ m?s){2} +cpu +neverReturns \\(`, 'm'),
  );
  const page = await complete([loopscope, 'show', ` ${before.id.toUpperCase()}\r`, '--state-dir', agent.state]);
  assert.match(page.stdout, /until the process died: neverReturns[^]*on the CPU/);
  assert.match(page.stdout, new RegExp(`^Stack, (9\\d|100)% of the time .*\\n  neverReturns \\(.*:${line}\\)$`, 'm'));
  const missing = await complete([loopscope, 'show', 'nothing', '--dir', agent.dir]);
  assert.deepEqual([missing.status, missing.stderr], [1, 'loopscope: no stored incident has the id "nothing"\n']);
});

test('an agent that dies first leaves the incident interrupted, or takes it up again', async (t) => {
  const agent = await agentWithStore(t);
  const [dies, lives] = [0, 1].map(() => agent.watch(nodeCase('faults', 'read_until_told')));
  const before = await Promise.all(
    [dies, lives].map(({ pid }) => storedWhen(agent, (each) => each.pid === pid && each.culprit)),
  );
  await agent.process.stop('SIGKILL');
  await dies.stop('SIGKILL');
  await agent.start();
  const interrupted = await storedWhen(agent, (each) => each.id === before[0].id && each.state === 'interrupted');
  assertVerdict(interrupted, 'blocking_call', before[0].culprit.function);

  await storedWhen(agent, (each) => each.id === before[1].id && each.state === 'open');
  await lives.finish();
  const ended = await storedWhen(agent, (each) => each.id === before[1].id && each.state === 'ended');
  assertVerdict(ended, 'blocking_call', before[1].culprit.function);
  assert.equal(ended.repeats, '2');
});

test('list, get and watch over gRPC', async (t) => {
  const agent = await agentWithStore(t);
  const api = apiOf(t, agent);
  const app = await agent.watchObedient();
  const heard = [];
  const watch = api.WatchIncidents({ service_name: 'obedient' }).on('error', () => {});
  t.after(() => watch.cancel());
  await new Promise((live) => {
    watch.on('data', ({ incidents }) => live(heard.push(...incidents)));
  });
  await app.order('block 600');
  const { id } = await until(() => heard.find((each) => each.state === 'ended' && each.culprit), 'the end');
  assert.equal(heard.find((each) => each.id === id).state, 'open');
  assert.equal((await api.call('GetIncident', { id })).culprit.function, 'burn');
  assert.equal((await api.call('ListIncidents', { limit: 1 })).incidents[0].id, id);
  assert.deepEqual((await api.call('ListIncidents', { service_name: 'other' })).incidents, []);
  await assert.rejects(api.call('GetIncident', { id: 'zz' }), /NOT_FOUND/);
});

test('each blocker has a group with its count and total, which can rank them, and repeats are summed up in the log', async (t) => {
  const agent = await agentWithStore(t);
  const rounds = 14;
  const app = agent.watch(nodeCase('blame', 'two_sleepers', String(rounds)));
  const { longMs, shortMs } = await app.says('longMs');
  const request = { one_per_group: true, by_total: true };
  const api = apiOf(t, agent);
  const groups = await until(async () => {
    const blamed = (await api.call('ListIncidents', request)).incidents.filter(({ phase }) => phase !== 'startup');
    return blamed.every(({ state }) => state === 'ended') && Number(blamed[0]?.repeats) === rounds && blamed;
  }, 'all stalls');
  const blockerOf = ({ blame, group }) => blame.find((each) => each.group === group)?.culprit.function;
  assert.deepEqual(groups.slice(0, 2).map(blockerOf), ['longNap', 'shortNap']);
  withinShare(groups[0].group_total_seconds * 1000, longMs, 0.15, "longNap's total");
  withinShare(groups[1].group_total_seconds * 1000, shortMs, 0.2, "shortNap's total");
  const { stdout } = await complete([loopscope, 'incidents', '--by-total', '--dir', agent.dir]);
  assert.match(stdout, /TOTAL +LONGEST.*\n.* 14 +[\d.]+ s +\d+ ms +blocking_call +longNap .*\n.* shortNap /);

  await agent.process.stop();
  const ofGroup = agent.process.stderr.split('\n').filter((line) => line.includes(`group=${groups[0].group}`));
  const inFull = ofGroup.filter((line) => line.includes('msg="stall over"')).length;
  const counts = ofGroup.map((line) => Number(line.match(/incidents repeated.* count=(\d+)/)?.[1] ?? 0));
  assert.ok(inFull >= 1 && inFull < rounds / 2, agent.process.stderr);
  assert.equal(
    counts.reduce((sum, count) => sum + count, inFull),
    rounds,
  );
});

test('a newer or damaged store is named and left alone, and stops nothing', async (t) => {
  const good = newFolder();
  await run(nodeCase('timing', 'exits_inside'), { flags: ['--state-dir', good] });
  assert.ok((await stored('--state-dir', good)).length >= 1);
  const bytes = fs.readFileSync(`${good}/incidents.db`);
  const USER_VERSION_AT = 60;
  const newer = Buffer.from(bytes);
  newer.writeUInt32BE(99, USER_VERSION_AT);

  for (const [content, message] of [
    [newer, /has format 99, and this loopscope reads format 3/],
    [Buffer.from(bytes).fill(0xff, 3 * 4096), /is damaged; move it away/],
    [Buffer.from('my notes, which are no database at all'.repeat(50)), /is damaged; move it away/],
  ]) {
    const state = newFolder();
    fs.writeFileSync(`${state}/incidents.db`, content);
    const agent = await agentWithStore(t, state);
    await agent.logs(message);
    await (await agent.watchObedient()).order('block 200');
    await storedWhen(agent, (each) => each.state === 'ended');
    await agent.scrapeWhen((now) => now.one('agent_store_healthy') === 0 && now.sum('stalls_total') > 0);
    await agent.process.stop();
    const listing = await complete([loopscope, 'incidents', '--state-dir', state]);
    assert.equal(listing.status, 1);
    assert.match(listing.stderr, message);
    assert.ok(fs.readFileSync(`${state}/incidents.db`).equals(content));
  }
});

test("--state-dir reads that store, though the environment names an agent and that agent's store", async (t) => {
  const agent = await agentWithStore(t);
  const other = newFolder();
  await run(nodeCase('faults', 'regex'), { flags: ['--state-dir', other] });
  const env = { LOOPSCOPE_DIR: agent.dir, LOOPSCOPE_STATE_DIR: other };
  const listed = async (...words) => (await complete([loopscope, ...words, '--json'], { env })).stdout;
  assert.equal(await listed('incidents'), '');
  const [{ id }] = await stored('--state-dir', other);
  assert.ok((await listed('incidents', '--state-dir', other)).includes(id));
  assert.ok((await listed('show', id, `--state-dir=${other}`)).includes(id));
});

test('a folder whose name looks like part of a URL is that folder', async (t) => {
  const dir = `/${newFolder()}/a%20b #1?c=d,é`;
  const agent = await agentWithStore(t, `${dir}/state`, { dir });
  await (await agent.watchObedient()).order('block 200');
  await storedWhen(agent, ({ state }) => state === 'ended');
  assert.ok(fs.statSync(`${dir}/api.sock`).isSocket());
  assert.notDeepEqual(await stored('--state-dir', `${dir}/state`), []);
});
