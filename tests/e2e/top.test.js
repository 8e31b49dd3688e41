'use strict';

const assert = require('node:assert/strict');
const { test } = require('node:test');
const { get, startAgent } = require('./support/agent');
const { until } = require('./support/checks');
const { complete, loopscope, nodeCase } = require('./support/processes');
const { openTerminal } = require('./support/terminal');

const top = (agent, ...before) => [
  'env',
  '-u',
  'NO_COLOR',
  ...before,
  loopscope,
  'top',
  '--dir',
  agent.dir,
  '--interval',
  '200ms',
];
// eslint-disable-next-line no-control-regex
const colour = /\x1b\[(\d+;)*[34][0-7]m/;

async function threeServices(t) {
  const agent = await startAgent(t);
  const [, busy, stuck] = await Promise.all(['calm', 'busy', 'stuck'].map((name) => agent.watchObedient(name)));
  await busy.order('spin');
  stuck.child.stdin.write('forever\n');
  return { agent, stuck };
}

test('at 80 columns: worst first, the culprit in view, and Enter opens the incidents', async (t) => {
  const { agent, stuck } = await threeServices(t);
  const terminal = await openTerminal(t, top(agent));
  await terminal.shows(
    /1 blocked[^]*> stuck\/0\/main +100% ▇{16} .*\n +BLOCKED +[\d.]+ m?s in poll, cpu: forever \(.*lifecycle.js:\d+\)\n +heaviest \d+% forever \(.*\n +busy\/0\/main +100% ▇{16} .*\n(?: +heaviest .*\n)? +calm\/0\/main +0% \.{16} +- +0 +empty\n/,
  );
  assert.match(await terminal.screen('-e'), colour);

  await terminal.press('Enter');
  await terminal.shows(/incidents of stuck\/0\/main[^]*> .* open +cpu +forever \(lifecycle.js:\d+\)/);
  await terminal.press('Enter');
  await terminal.shows(/The loop was blocked in poll for .* so far: forever/);
  await terminal.press('End');
  await terminal.shows(/^(?![^]*The loop was blocked)[^]*Stack, /);
  await terminal.press('Left', 'Left', 'Down', 'Down');
  await terminal.shows(/> calm/);
  await stuck.stop('SIGKILL');
  await terminal.shows(/2 loops +\d\d:[^]*> calm/);

  await terminal.press('q');
  assert.doesNotMatch(await terminal.shows(/exit status 0/), /PHASES/);
});

test('with NO_COLOR and no locale, through resizing and a restart of the agent', async (t) => {
  const agent = await startAgent(t);
  const name = `\x1b[31m注文-${'long-'.repeat(12)}name`;
  await (await agent.watchObedient(name)).order('spin');
  const terminal = await openTerminal(t, top(agent, 'NO_COLOR=1', 'LC_ALL=C'));
  await terminal.shows(/> \\x1b\[31m注文.*…\/0\/main 100% [a-z]*c[a-z]* /);
  assert.doesNotMatch(await terminal.screen('-e'), colour);

  for (const [columns, rows] of [
    [20, 5],
    [2, 2],
    [160, 40],
  ]) {
    await terminal.resize(columns, rows);
    await terminal.shows(columns === 2 ? /^[^]{0,8}$/ : /…|long-name/);
  }
  assert.match((await terminal.shows(/long-name\/0\/main[^]*q quit\n$/)).split('\n')[39], /q quit/);

  await agent.process.stop('SIGKILL');
  assert.doesNotMatch(await terminal.shows(/Waiting for the agent/), /main/);
  await agent.start();
  await terminal.shows(/long-name\/0\/main 100%/);

  agent.process.send('SIGSTOP');
  await terminal.press('q');
  await terminal.shows(/exit status 0/);
});

test('a long list scrolls with its selection', async (t) => {
  const agent = await startAgent(t);
  const app = agent.watch(nodeCase('lifecycle', 'idle_workers', '8'));
  await app.says('ready');
  const terminal = await openTerminal(t, top(agent), { rows: 9 });
  await terminal.shows(/9 loops[^]*main +0%[^]*worker-1 +0%[^]*worker-2 +0%[^]*worker-3 +0%/);
  await terminal.press('End');
  assert.doesNotMatch(await terminal.shows(/> \S+worker-8/), /\/main/);
});

test('each loop has its heaviest route and function, on the screen and in a pipe', async (t) => {
  const agent = await startAgent(t);
  const [{ port }] = await Promise.all([
    agent.watch(nodeCase('findings', 'serves')).says('port'),
    agent.watchObedient('calm'),
  ]);
  for (const path of ['cart/1', 'invoice/2']) await get(`http://127.0.0.1:${port}/${path}`);
  const terminal = await openTerminal(t, top(agent));
  await terminal.shows(
    /findings\/0\/main .*\n +heaviest \d\d% GET \/invoice\/:id +\d\d% renderInvoice \(findings.js:\d+\)\n/,
  );
  const { stdout } = await complete(top(agent));
  assert.match(stdout, /^findings\S+ .* \d\d% GET \/invoice\/:id +\d\d% renderInvoice \(\/.*findings.js:\d+\) +-$/m);
  assert.doesNotMatch(stdout, /^calm.*invoice/m);
});

test('into a pipe it prints one plain table', async (t) => {
  const { agent } = await threeServices(t);
  const { stdout, stderr, status } = await until(async () => {
    const result = await complete(top(agent));
    return result.stdout.includes('forever') && result;
  }, 'the culprit');
  assert.deepEqual({ stderr, status }, { stderr: '', status: 0 });
  assert.match(
    stdout,
    /^LOOP +PID +BUSY +PHASES +LATE +POOL +QUEUES +ROUTE +FUNCTION +BLOCKED\nstuck\S+ +\d+ +100% +p{16} .* in poll, cpu: forever .*\nbusy\S+ +\d+ +100% .* -\ncalm.* -\n$/,
  );
});
