'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { test } = require('node:test');
const { startAgent } = require('./support/agent');
const { near, until } = require('./support/checks');
const { storedWhen } = require('./support/incidents');
const { complete, loopscope, newFolder, start } = require('./support/processes');
const { openTerminal } = require('./support/terminal');

const record = (agent, file, ...flags) => [loopscope, 'record', '--dir', agent.dir, '-o', file, ...flags];
const holds = (file, text) => until(() => fs.existsSync(file) && fs.readFileSync(file, 'utf8').includes(text), text);

/** The events by "process thread", once they are checked against the rules of Perfetto's importer. */
function tracksOf(text) {
  const events = JSON.parse(text);
  const nameOf = (kind, key, id) => events.find((event) => event.name === kind && event[key] === id).args.name;
  const tracks = {};
  for (const { pid, tid } of events.filter(({ name }) => name === 'thread_name')) {
    const own = events.filter((event) => event.ph !== 'M' && event.tid === tid && event.pid === pid);
    tracks[`${nameOf('process_name', 'pid', pid).replace(/ \(pid \d+\)/, '')} ${nameOf('thread_name', 'tid', tid)}`] =
      own;
    // It cuts times down to nanoseconds, and takes slices that begin together in the file's order.
    const slices = own
      .filter(({ ph }) => ph === 'X')
      .map(({ ts, dur }) => [ts, dur].map((us) => Math.trunc(us * 1000)));
    const ends = [];
    for (const [begin, length] of slices.sort((one, other) => one[0] - other[0])) {
      while (ends.at(-1) <= begin) ends.pop();
      assert.ok(begin >= 0 && !(begin + length > ends.at(-1)), 'slices of one track must nest');
      ends.push(begin + length);
    }
    const ids = (phase) => own.filter(({ ph }) => ph === phase).map(({ id2 }) => id2.local);
    assert.deepEqual(ids('b'), ids('e'));
  }
  assert.equal(Object.values(tracks).flat().length, events.filter(({ ph }) => ph !== 'M').length);
  return tracks;
}

test('a track for each loop, with progress shown, and a whole file after Ctrl-C', async (t) => {
  const agent = await startAgent(t);
  const [cart, stuck] = await Promise.all(['cart "\n', 'stuck', 'idle'].map((name) => agent.watchObedient(name)));
  const file = `${newFolder()}/trace.json`;
  const terminal = await openTerminal(t, record(agent, file), { columns: 200 });
  await terminal.shows(/recording 3 loops/);
  stuck.child.stdin.write('forever\n');
  for (const order of ['worker 5', 'block 2', 'collect', 'late 30']) await cart.order(order);
  await holds(file, '"summary":"a 1 ms timer');
  const { duration_seconds: atLeast } = await storedWhen(
    agent,
    ({ state, duration_seconds }) => state === 'open' && duration_seconds > 0.5,
  );
  await terminal.shows(/\d\.\d s: [\d,]+ spans/);
  await terminal.press('C-c');
  await terminal.shows(/wrote [\d,]+ spans from .* to .*trace.json[^]*exit status 0/);

  const tracks = tracksOf(fs.readFileSync(file, 'utf8'));
  assert.deepEqual(Object.keys(tracks).sort(), [
    'cart "\n/0 main',
    'cart "\n/0 worker-1',
    'idle/0 main',
    'stuck/0 main',
  ]);
  const main = tracks['cart "\n/0 main'];
  for (const name of ['iteration', 'poll', 'poll callback', 'gc'])
    assert.ok(
      main.some((event) => event.name === name),
      name,
    );
  assert.ok(main.some(({ cat, args }) => cat === 'timer' && /because an? \d+ ms poll callback/.test(args?.summary)));
  const [begin, end] = tracks['stuck/0 main'].filter(({ cat }) => cat === 'stall').slice(-2);
  assert.equal(begin.args.state, 'open');
  assert.ok(end.ts - begin.ts >= atLeast * 1e6);
  near((begin.ts / 1e6 + 43200) % 86400, (Date.now() / 1000 + 43200) % 86400, 600, 'the time of day');
});

test('--for stops it, stdout can take the trace, and a saturated loop loses spans aloud', async (t) => {
  const agent = await startAgent(t);
  await (await agent.watchObedient()).order('spin');
  const file = `${newFolder()}/trace.json`;
  const everything = start(t, record(agent, file, '--min-duration', '0'));
  await agent.scrapeWhen((now) => now.one('agent_stream_lost_spans_total') > 0);
  await until(() => fs.statSync(file).size > 1e6, 'spans');
  assert.match((await everything.stop('SIGTERM')).stderr, /lost [\d,]+ spans, which came too quickly/);
  assert.ok(tracksOf(fs.readFileSync(file, 'utf8'))['obedient/0 main'].length > 1000);

  const { status, stdout, stderr } = await complete(record(agent, '-', '--for', '200ms'));
  assert.equal(status, 0);
  assert.deepEqual(Object.keys(tracksOf(stdout)), ['obedient/0 main']);
  assert.doesNotMatch(stderr, /\r/);
});

test('an agent that goes away leaves a whole file, and no agent leaves the old one', async (t) => {
  const agent = await startAgent(t);
  const file = `${newFolder()}/trace.json`;
  const recorder = start(t, record(agent, file));
  await until(() => recorder.stderr.includes('recording'), 'the start');
  await (await agent.watchObedient()).order('block 20');
  await holds(file, '"cat":"callback"');
  await agent.process.stop('SIGKILL');
  assert.equal((await recorder.exited).status, 1);
  assert.match(recorder.stderr, /wrote .*\n.*has gone away\n$/);
  const trace = fs.readFileSync(file, 'utf8');
  assert.deepEqual(Object.keys(tracksOf(trace)), ['obedient/0 main']);

  assert.equal((await complete(record(agent, file))).status, 1);
  assert.equal(fs.readFileSync(file, 'utf8'), trace);
});
