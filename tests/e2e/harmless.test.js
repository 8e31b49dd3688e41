'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { test } = require('node:test');
const { Agent, startAgent } = require('./support/agent');
const { queueOf, sleep, stallsOf, until } = require('./support/checks');
const { isLong } = require('./support/footprint');
const { complete, fixture, nativeCase, newFolder, node, nodeCase, run, withHungMount } = require('./support/processes');

const eager = ['--sample-after', '1ms'];

test('AsyncLocalStorage, fake timers, promisify, errors, --inspect and --cpu-prof work beside the probe', async () => {
  const cwd = newFolder();
  const command = [
    node,
    '--inspect=127.0.0.1:0',
    '--cpu-prof',
    '--cpu-prof-name=profile',
    fixture('rough.js'),
    'neighbours',
  ];
  const alone = await complete(command, { cwd: newFolder() });
  const watched = await run(command, { cwd, flags: eager });
  assert.deepEqual(watched.truth, alone.lines[0]);
  assert.deepEqual(watched.truth.seen.slice(0, 8), [
    ...Array(4).fill('kept'),
    'faked',
    'mocked',
    'promisified',
    'ERR_INVALID_ARG_TYPE',
  ]);
  assert.match(watched.stderr, /^Debugger listening/);
  assert.doesNotMatch(watched.stderr, /Waiting for the debugger/);
  assert.match(fs.readFileSync(`${cwd}/profile`, 'utf8'), /"profiled"/);
  assert.ok(stallsOf(watched.report).length > 0);
});

test('a program exits as it would, with jobs queued and the agent stopped', async (t) => {
  const agent = await startAgent(t);
  agent.process.send('SIGSTOP');
  for (let i = 0; i < 10; i++) {
    const { status, stderr } = await agent.watch(nodeCase('rough', 'exits_with_work_queued')).exited;
    assert.deepEqual({ status, stderr }, { status: 5, stderr: '' });
  }
});

const workers = isLong ? 500 : 80;
test(`${workers} workers, some terminated mid-stall: no crash, and no growth`, async (t) => {
  const agent = await startAgent(t, { flags: [...eager, '--stall-threshold', '15ms'] });
  const app = agent.watch(nodeCase('rough', 'workers', String(workers)));
  const { marks } = await until(() => app.lines[0] ?? assert.equal(app.signal, undefined), 'the workers', 200000);
  assert.equal(marks[3].descriptors, marks[0].descriptors);
  assert.ok(marks[3].rss - marks[1].rss < 12e6, JSON.stringify(marks));
  const scrape = await agent.scrapeWhen((now) => now.one('agent_loops') === 1);
  assert.deepEqual(
    scrape
      .all('iterations_total')
      .map(({ labels }) => labels.loop)
      .sort(),
    ['main', 'worker-1'],
  );
  assert.ok(scrape.sum('stalls_total', { loop: 'worker-1' }) >= workers / 8);
  assert.equal(fs.readFileSync(`/proc/${app.pid}/maps`, 'utf8').match(/memfd:loopscope/g).length, 1);
  assert.equal((await app.finish()).status, 0);
});

async function sampled(t, command, samples) {
  const agent = await startAgent(t, { flags: eager });
  const app = agent.watch(command);
  await until(
    async () => {
      assert.deepEqual([app.signal, app.status], [undefined, undefined], app.stderr);
      await sleep(200);
      return (await agent.scrape()).one('agent_stack_samples_total') >= samples;
    },
    'the samples',
    samples * 6 + 60000,
  );
  return app;
}

const [nodeSamples, nativeSamples] = isLong ? [100000, 10000] : [3000, 1500];
test(`Node: ${nodeSamples} samples amid GC, deoptimization, WebAssembly, stack overflow and terminated workers`, async (t) => {
  const app = await sampled(t, [node, '--expose-gc', fixture('hazards.js')], nodeSamples);
  const { status, stderr, lines } = await app.finish();
  assert.deepEqual([status, stderr, lines[0].cutShort, lines[0].wrong], [0, '', 0, 0]);
  assert.ok(lines[0].terminated > 0);
});

test(`native: ${nativeSamples} samples amid exceptions, allocation and loading`, async (t) => {
  const { status, stderr } = await (await sampled(t, nativeCase('rough_programs', 'churn'), nativeSamples)).stop();
  assert.deepEqual({ status, stderr }, { status: 0, stderr: '' });
});

test("1,000 forks and execs during sampling inherit nothing, and write nothing into the parent's figures", async () => {
  const { truth, loop, status } = await run(nativeCase('rough_programs', 'forks'), { flags: eager });
  assert.deepEqual([status, truth.forked, truth.failed], [0, 1000, 0]);
  assert.ok(truth.own >= 2, 'the parent has descriptors to inherit');
  assert.equal(queueOf(loop, 'next_tick').highest_peak, 0);
});

test('a program that closes every descriptor keeps the files that it then opens', async () => {
  const { truth, status } = await run(nativeCase('rough_programs', 'closes_everything'));
  assert.deepEqual([status, truth], [0, { touched: 0 }]);
});

test('10 million events with the agent absent, stopped, killed and restarted: flat memory, and no count lost', async (t) => {
  const agent = new Agent(t);
  const app = agent.watch(nodeCase('rough', 'events'));
  await app.says('ready');
  let total = 0;
  async function fire() {
    await app.order('2000000');
    total += 2000000;
  }
  const counted = () =>
    agent.scrapeWhen((now) => now.one('callback_duration_seconds_count', { phase: 'check' }) === total);

  await fire();
  await agent.start();
  await counted();
  await agent.tail('--min-duration', '0', '--service', 'rough');
  agent.process.send('SIGSTOP');
  await fire();
  await agent.process.stop('SIGKILL');
  await fire();
  await agent.start();
  await counted();
  await agent.process.stop();
  await fire();
  await agent.start();
  await fire();
  await counted();
  const [, , second, , , last] = app.lines;
  assert.ok(last.rss - second.rss < 16e6, `from ${second.rss} to ${last.rss}`);
  assert.ok(last.descriptors <= second.descriptors);
});

for (const [fault, cause] of [
  ['memfd_denied', /memfd_create: Operation not permitted/],
  ['no_descriptors', /memfd_create: Too many open files/],
  ['no_memory', /Cannot allocate memory/],
]) {
  test(`${fault}: the probe turns itself off with one line`, async (t) => {
    const agent = await startAgent(t);
    for (const command of [
      nodeCase('lifecycle', 'blocked_worker'),
      ['env', '-u', 'LD_PRELOAD', ...nativeCase('runtime_cases', 'named')],
      ['lua5.1', fixture('luv_phases.lua')],
    ]) {
      const { status, stderr } = await agent.watch(nativeCase('rough_programs', fault, ...command)).exited;
      assert.equal(status, 0);
      assert.match(stderr, /^loopscope: .*not watched.*\n$/);
      assert.match(stderr, cause);
    }
  });
}

test('with each number of descriptors to spare, a program that runs unwatched runs watched', async (t) => {
  const agent = await startAgent(t);
  let ran = 0;
  for (let limit = 8; limit <= 18; limit++) {
    const command = ['sh', '-c', `ulimit -n ${limit}; exec "$@"`, 'sh', ...nativeCase('libuv_cases', 'as_seen')];
    const env = { UNATTACHED: '1' };
    const alone = await complete(command, { env });
    if (alone.status !== 0) continue;
    const { status, stdout, stderr } = await agent.watch(command, { env }).exited;
    assert.deepEqual({ limit, status, stdout }, { limit, status: 0, stdout: alone.stdout });
    assert.ok(stderr.split('\n').length <= 2, stderr);
    ran++;
  }
  assert.ok(ran >= 5);
});

test('where a process may not read itself, JavaScript stacks still come by interrupt', async () => {
  const { report, status } = await run(nativeCase('rough_programs', 'reading_denied', ...nodeCase('faults', 'regex')));
  assert.deepEqual([status, stallsOf(report)[0].culprit.function], [0, 'validateName']);
});

test('a source map on a hung mount holds up no fork, no Worker and no stack', async () => {
  const hung = newFolder();
  const script = `${newFolder()}/app.js`;
  fs.writeFileSync(
    script,
    `setTimeout(function spin() {
      for (const end = Date.now() + 800; Date.now() < end; );
      console.log(require('child_process').execSync('echo forked', { encoding: 'utf8' }).trim());
      new (require('worker_threads').Worker)('console.log("started")', { eval: true });
    }, 50);\n//# sourceMappingURL=${hung}/app.js.map\n`,
  );
  const { status, stdout, report } = await run(withHungMount(hung, [node, script]));
  assert.deepEqual([status, stdout, stallsOf(report)[0].culprit.function], [0, 'forked\nstarted\n', 'spin']);
});
