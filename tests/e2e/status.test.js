'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { test } = require('node:test');
const { startAgent } = require('./support/agent');
const { until } = require('./support/checks');
const { startBackend } = require('./support/otlp');
const { build, complete, loopscope, nativeCase, newFolder, node, nodeCase, start } = require('./support/processes');

/** Waits for a page that matches, and checks that each of its problems has a fix and that the exit status agrees. */
async function says(agent, pattern) {
  let last;
  await until(
    async () => pattern.test((last = await complete([loopscope, 'status', '--dir', agent.dir])).stdout),
    () => `${pattern} in:\n${last.stdout}${last.stderr}`,
  );
  assert.doesNotMatch(last.stdout, /PROBLEM: .*\n(?! +Fix: \w)/);
  assert.equal(last.status, last.stdout.includes('PROBLEM') ? 1 : 0);
}

test('no agent, no program, and then all is well', async (t) => {
  const dir = newFolder();
  const { status, stderr } = await complete([loopscope, 'status', '--dir', dir]);
  assert.equal(status, 1);
  assert.match(stderr, /no agent is running in .*; start one with `loopscope agent --dir/);

  const agent = await startAgent(t, { dir });
  await says(agent, /PROBLEM: no program is being watched.\n +Fix: Start one with `loopscope exec/);
  const app = await agent.watchObedient();
  await says(
    agent,
    new RegExp(
      `obedient/0/main \\(pid ${app.pid}, node .*\n +cannot report the depth of the microtask queue: V8[^]*\nNo problems with the set-up.\n$`,
    ),
  );
  const json = JSON.parse((await complete([loopscope, 'status', '--dir', dir, '--json'])).stdout);
  assert.equal(json.loops[0].pid, app.pid);
});

test('what a loop cannot report, and why', async (t) => {
  const agent = await startAgent(t);
  agent.watch(nativeCase('native_faults', 'saturated'), {
    env: { LD_PRELOAD: `${build}/fixtures/libfuture_libuv.so` },
  });
  await says(agent, /PROBLEM: cannot report phases.*: the probe does not know libuv 1.99.0.\n +Fix: Use libuv/);

  agent.watch(['env', '--ignore-signal=URG', ...nativeCase('native_faults', 'saturated')]);
  start(t, [loopscope, 'profile', '--dir', agent.dir, '--for', '1m']);
  await says(agent, /PROBLEM: cannot report stacks of native code .*SIGURG/);
});

test('a refused probe, and a store that cannot be written', async (t) => {
  const file = `${newFolder()}/file`;
  fs.writeFileSync(file, '');
  const agent = await startAgent(t, { flags: ['--state-dir', file] });
  start(t, nativeCase('hostile_producer', 'other_version'), { env: { LOOPSCOPE_DIR: agent.dir } });
  await says(
    agent,
    /PROBLEM: it has just turned a peer away, because its probe has format[^]*do not reach the disk\n +PROBLEM: cannot make/,
  );
});

test('whether OTLP is delivering', async (t) => {
  const backend = await startBackend(t, 'http/protobuf');
  const agent = await startAgent(t, { env: backend.env });
  await says(agent, /nothing has been sent to http:\S+ yet/);
  const app = await agent.watchObedient();
  await app.order('block 150');
  await says(agent, /\d spans? delivered to http:[^]*No problems/);
  backend.replies.push(...Array(100).fill({ status: 401 }));
  await app.order('block 150');
  await says(agent, /dropped \(rejected\)\n +PROBLEM: the last export failed: .*401.*\n +Fix: .*_HEADERS/);
});

test('a feature whose self-test fails', async (t) => {
  const agent = await startAgent(t);
  // Node's own code publishes this, as a future server might, but not from the function that is expected.
  const code = `const channel = require('diagnostics_channel').channel('http.server.request.start');
    process.nextTick(channel.publish.bind(channel), { request: { method: 'GET', url: '/', rawHeaders: [] } });
    process.stdin.resume();`;
  agent.watch([node, '-e', code]);
  await says(agent, /PROBLEM: cannot report the request of a stall: the HTTP server does not hand over/);
  agent.watch(nativeCase('rough_programs', 'reading_denied', ...nodeCase('lifecycle', 'idle_workers', '1')));
  await says(agent, /PROBLEM: cannot report that a worker in Atomics.wait is idle/);
});
