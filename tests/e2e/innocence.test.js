'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { test } = require('node:test');
const { startAgent } = require('./support/agent');
const { near, stallsOf } = require('./support/checks');
const { assertVerdict, longestStall, stored, storedWhen } = require('./support/incidents');
const { nodeCase, run, start } = require('./support/processes');

const [core] = fs.readFileSync('/proc/self/status', 'utf8').match(/(?<=Cpus_allowed_list:\s+)\d+/);
const onOneCore = (command) => ['taskset', '-c', core, ...command];

function startSpinners(t) {
  for (let i = 0; i < 3; i++) start(t, onOneCore(['sh', '-c', 'while :; do :; done']));
}

function assertBlameless(incident, cause) {
  assertVerdict(incident, cause, undefined);
  assert.deepEqual([incident.blame, incident.request, incident.longest_callback], [[], undefined, undefined]);
  if (cause === 'suspended') assert.deepEqual(incident.stacks, []);
}

test('SIGSTOP of a busy process: suspended, while it is stopped and afterwards', async (t) => {
  const agent = await startAgent(t);
  const app = agent.watch(nodeCase('faults', 'busy_until_told'));
  await app.says('ready');
  app.send('SIGSTOP');
  const open = await storedWhen(agent, (each) => each.state === 'open' && each.duration_seconds > 0.3);
  assertBlameless(open, 'suspended');
  app.send('SIGCONT');
  assertBlameless(await storedWhen(agent, (each) => each.id === open.id && each.state === 'ended'), 'suspended');
});

test('SIGSTOP of an idle process: no stall, and its late timer blames no code', async (t) => {
  const agent = await startAgent(t);
  const tail = await agent.tail('--json');
  const app = agent.watch(nodeCase('timing', 'idle'));
  await agent.scrapeWhen((now) => now.one('idle_seconds_total') > 0.1);
  app.send('SIGSTOP');
  await agent.scrapeWhen((now) => now.one('idle_seconds_total') > 1.7);
  app.send('SIGCONT');
  assert.equal((await tail.says('timer')).timer.delayed_by.kind, 'wait');
  assert.deepEqual(stallsOf({ incidents: await stored('--dir', agent.dir) }), []);
});

test('on one core with three spinners, 40 ms callbacks are cpu_starved', async (t) => {
  startSpinners(t);
  const stalls = stallsOf((await run(onOneCore(nodeCase('faults', 'forty_ms_callbacks')))).report);
  assert.ok(stalls.length >= 4, `${stalls.length} stalls`);
  for (const stall of stalls) {
    assertBlameless(stall, 'cpu_starved');
    assert.match(stall.summary, /and ran for [\d.]+ ms/);
  }
  assert.ok(stalls.flatMap(({ stacks }) => stacks).some(({ frames }) => frames.some(({ is_own }) => is_own)));
});

test('there, an endless loop is still cpu, with the wait as evidence', async (t) => {
  startSpinners(t);
  const agent = await startAgent(t);
  agent.watch(onOneCore(nodeCase('faults', 'forever')));
  const stall = await storedWhen(agent, (each) => each.duration_seconds > 1.5);
  assertVerdict(stall, 'cpu', 'neverReturns');
  assert.ok(stall.evidence.waiting_for_core_seconds > stall.evidence.on_cpu_seconds);
  assert.match(stall.summary, /waited for a core \d+% of the time/);
});

test('without schedstat, as on gVisor, the verdicts come from stat', async () => {
  const hide = 'mount --bind /dev/null /proc/$$/task/$$/schedstat && exec "$@"';
  for (const [name, cause, culprit] of [
    ['regex', 'cpu', 'validateName'],
    ['exec_sync', 'blocking_call', 'runBackup'],
  ]) {
    const result = await run(['unshare', '--mount', 'sh', '-c', hide, 'sh', ...nodeCase('faults', name)]);
    const stall = longestStall(result);
    assertVerdict(stall, cause, culprit);
    near((stall.evidence.on_cpu_seconds + 0.001) % 0.01, 0.001, 1e-6, "what is left over from stat's steps");
  }
});

test('busy workers do not make an idle main loop look busy', async () => {
  const { report, loop } = await run(nodeCase('faults', 'busy_workers'));
  assert.deepEqual(
    stallsOf(report)
      .map((stall) => stall.loop)
      .sort(),
    ['worker-1', 'worker-2', 'worker-3'],
  );
  assert.ok(loop.utilization < 0.3, `utilization is ${loop.utilization}`);
});
