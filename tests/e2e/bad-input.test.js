'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { test } = require('node:test');
const { startAgent } = require('./support/agent');
const { complete, loopscope, newFolder, node } = require('./support/processes');

const program = ['--', node, '-p', '"ran"'];

async function assertRefused(words, status, message, options) {
  const result = await complete([loopscope, ...words], options);
  assert.match(result.stderr, /^loopscope: .*\n$/);
  assert.match(result.stderr, message);
  assert.deepEqual({ status: result.status, stdout: result.stdout }, { status, stdout: '' });
}

async function assertRunsOn(words, message, options) {
  const { status, stdout, stderr } = await complete([loopscope, ...words, ...program], options);
  assert.deepEqual({ status, stdout }, { status: 0, stdout: 'ran\n' });
  assert.equal(stderr.match(/^loopscope: /gm).length, 1, stderr);
  assert.match(stderr, message);
}

const agentIn = (dir, ...flags) => ['agent', '--dir', dir, '--metrics-addr', '127.0.0.1:0', ...flags];

test('a busy port', async (t) => {
  const first = await startAgent(t, { flags: ['--grpc-addr', '127.0.0.1:0'] });
  const inUse = (what, address) => new RegExp(`cannot serve ${what} on ${address}: Address already in use`);
  await assertRefused(
    ['agent', '--dir', newFolder(), '--metrics-addr', first.metrics],
    1,
    inUse('metrics', first.metrics),
  );
  await assertRefused(agentIn(newFolder(), '--grpc-addr', first.grpcAddress), 1, inUse('gRPC', first.grpcAddress));
  await assertRunsOn(['run', '--metrics-addr', first.metrics], inUse('metrics', first.metrics));
});

test('a folder that cannot be used', async (t) => {
  const file = `${newFolder()}/file`;
  fs.writeFileSync(file, '');
  await assertRefused(agentIn(`${file}/below`), 1, /cannot use the folder .*file\/below: Not a directory/);
  await assertRefused(agentIn('/proc/loopscope'), 1, /cannot use the folder \/proc\/loopscope: /);
  await assertRefused(agentIn(`${newFolder()}/${'x'.repeat(100)}`), 1, /too long for a Unix socket/);
  const open = newFolder();
  fs.chmodSync(open, 0o777);
  await assertRefused(agentIn(open), 1, /other users can write in it/);

  const agent = await startAgent(t);
  await assertRefused(agentIn(agent.dir), 1, /another agent is running there/);
  await agent.tail(); // Its sockets are still there.

  await assertRunsOn(['run'], /cannot make a folder in .*file \(TMPDIR\).*runs unwatched/, { env: { TMPDIR: file } });
  await assertRunsOn(['run', '--json', `${file}/report.json`], /cannot write .*report\.json: Not a directory/);
  await assertRunsOn(['run', '--json', '/dev/full'], /cannot write \/dev\/full: No space left/);
});

test('a bad duration or address', async () => {
  await assertRefused(
    ['run', '--stall-threshold', '100', ...program],
    2,
    /--stall-threshold: "100" has no unit; write 100ms/,
  );
  await assertRefused(['agent', '--stall-threshold', '1,5s'], 2, /"1,5s" is not a duration/);
  await assertRefused(['agent', '--stall-threshold', '0'], 2, /1ms or more/);
  await assertRefused(['tail'], 2, /LOOPSCOPE_MIN_DURATION: "soon" is not/, {
    env: { LOOPSCOPE_MIN_DURATION: 'soon' },
  });
  await assertRefused(['agent', '--metrics-addr', '9788'], 2, /--metrics-addr: "9788" is not an address such as/);
  await assertRefused(agentIn(newFolder(), '--grpc-addr', '0.0.0.0:0'), 1, /loopback/);
});

test('a missing command', async (t) => {
  const { dir } = await startAgent(t);
  const report = `${newFolder()}/report.json`;
  fs.writeFileSync(report, 'the last report');
  await assertRefused(['run', '--json', report, '--', 'no-such-program'], 127, /"no-such-program": command not found/);
  assert.equal(fs.readFileSync(report, 'utf8'), 'the last report');
  await assertRefused(['run', '--', report], 126, /Permission denied/);
  await assertRefused(['exec', '--dir', dir, '--', 'no-such-program'], 127, /"no-such-program": command not found/);
  for (const command of ['run', 'exec']) await assertRefused([command], 2, /no command to run/);
  await assertRefused(['run', '--jsno', 'x', ...program], 2, /--jsno/);
  await assertRefused(['tial'], 2, /tial/);
});

test('no agent', async (t) => {
  const dir = newFolder();
  const message = new RegExp(`no agent is running in ${dir}; start one with`);
  await assertRefused(['tail', '--dir', dir], 1, message);
  await assertRunsOn(['exec', '--dir', dir], message);

  await (await startAgent(t, { dir })).process.stop('SIGKILL');
  await assertRefused(['tail'], 1, message, { env: { LOOPSCOPE_DIR: dir } });
});
