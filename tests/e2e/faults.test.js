'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { test } = require('node:test');
const ts = require('typescript');
const { startAgent } = require('./support/agent');
const { near, staged, stallsOf, timerOf, withinShare, phaseOf } = require('./support/checks');
const { assertVerdict, functionsOf, lineOf, longestStall, storedWhen } = require('./support/incidents');
const { fixture, newFolder, node, nodeCase, run } = require('./support/processes');

const fault = (name, options) => run(nodeCase('faults', name), options);
const line = (marker) => lineOf(fixture('faults.js'), `// Line: ${marker}`);

for (const [name, cause, culprit, more] of [
  ['regex', 'cpu', 'validateName'],
  [
    'exec_sync',
    'blocking_call',
    'runBackup',
    (stall) => {
      assert.match(stall.evidence.system_call, /^epoll_p?wait$/);
      assert.equal(stall.culprit.line, line('runBackup'));
    },
  ],
  ['slow_namesake', 'blocking_call', '', (stall) => assert.equal(stall.culprit.line, line('slow_namesake'))],
  [
    'two_calls',
    'blocking_call',
    'deploy',
    (stall) => {
      const { line: inStack } = stall.stacks[0].frames.find((frame) => frame.function === 'deploy');
      assert.deepEqual([stall.culprit.line, inStack], [line('two_calls'), line('two_calls')]);
      assert.match(stall.summary, /was waiting for execSync, asleep in/);
    },
  ],
  ['native_cpu', 'cpu', 'hashPassword', (stall) => assert.ok(functionsOf(stall).includes('pbkdf2Sync'))],
  ['json_parse', 'cpu', 'parseUpload'],
  ['tick_starvation', 'tick_starvation', 'retryAgain'],
  ['microtask_starvation', 'microtask_starvation', 'retryAgain'],
  ['await_loop', 'microtask_starvation', 'pollQueue'],
  ['one_long_tick', 'cpu', 'validateName'],
  ['one_long_microtask', 'cpu', 'validateName'],
  ['backlog', 'backlog', 'handleItem', (stall) => assert.deepEqual([stall.phase, stall.callbacks], ['check', 2000])],
  ['gc', 'gc', 'collectGarbage'],
  [
    'blocked_worker',
    'cpu',
    'hashPassword',
    (stall, report) =>
      assert.deepEqual(
        stallsOf(report).map(({ loop }) => loop),
        ['worker-1'],
      ),
  ],
  [
    'atomics_wait',
    'blocking_call',
    'sleepThread',
    (stall) => assert.match(stall.summary, /waiting for Atomics\.wait, asleep in futex/),
  ],
  ['compress', 'cpu', 'compress'],
  ['inlined', 'cpu', 'hotLoop'],
  ['debugger_statement', 'suspended', undefined],
]) {
  test(`${name}: ${cause}, ${culprit}`, async () => {
    const result = await fault(name);
    const stall = longestStall(result);
    assertVerdict(stall, cause, culprit);
    assert.ok(result.stderr.includes(stall.summary) && result.stderr.includes(stall.advice), 'the report has it');
    assert.equal(result.report.loops.find(({ loop }) => loop === stall.loop).stalls[cause] > 0, true);
    more?.(stall, result.report);
  });
}

for (const [name, cause, culprit, statement] of [
  ['exec_sync_until_told', 'blocking_call', 'runBackup', 'Line: runBackup'],
  ['native_cpu_for_ages', 'cpu', 'hashPassword', "'salt', rounds"],
  ['read_until_told', 'blocking_call', /größe$/, 'fs.readSync(0'],
  ['forever', 'cpu', 'neverReturns', 'Line: neverReturns'],
]) {
  test(`${name}: the culprit is visible while it lasts, and kept after SIGKILL`, async (t) => {
    const agent = await startAgent(t);
    const app = agent.watch(nodeCase('faults', name));
    const open = await storedWhen(agent, (each) => each.state === 'open' && each.culprit);
    assertVerdict(open, cause, culprit);
    assert.equal(open.culprit.file, fixture('faults.js'));
    assert.equal(open.culprit.line, lineOf(fixture('faults.js'), statement));
    await agent.logs(new RegExp(`msg="loop blocked".* cause=${cause} .*culprit="[^"]*faults.js:\\d+\\)".* stack=`));

    // On a busy machine, one that is cut short at once may rightly be put down to its wait for a core.
    await storedWhen(agent, (each) => each.id === open.id && each.duration_seconds > 0.6);
    await app.kill();
    assertVerdict(
      await storedWhen(agent, (each) => each.id === open.id && each.state === 'process_died'),
      cause,
      culprit,
    );
    await agent.logs(/msg="stall over".* state=process_died .*culprit="[^"]*faults.js/);
  });
}

test('thread_pool: an incident of its own kind, and no stall', async () => {
  const { report, truth } = await run(nodeCase('queues', 'thread_pool'), { flags: ['--stall-threshold', '80ms'] });
  const incidents = report.incidents.filter(({ kind }) => kind === 'thread_pool');
  assert.equal(incidents.length, 1);
  withinShare(incidents[0].evidence.longest_wait_seconds * 1000, truth.waited_ms, 0.1, 'the wait');
  withinShare(incidents[0].evidence.queue_depths.thread_pool, truth.jobs, 0.2, 'the jobs');
  assert.deepEqual(
    stallsOf(report).filter(({ culprit }) => culprit),
    [],
  );
});

test('functions with no name are blockers apart', async () => {
  const { blame } = longestStall(await fault('namesakes'));
  const waiting = blame.filter(({ call }) => call === 'execSync');
  assert.deepEqual(
    waiting.map(({ culprit, cause }) => [culprit.function, cause]),
    Array(2).fill(['', 'blocking_call']),
  );
  for (const { share } of waiting) near(share, 0.25, 0.08, 'its share');
});

test('start-up work is marked as such', async () => {
  const [stall] = (await fault('slow_start')).report.incidents;
  assert.equal(stall.phase, 'startup');
  assertVerdict(stall, 'cpu', 'validateName');
});

test('a 50 ms and a 25 ms helper get samples of about 2:1', async () => {
  const stall = longestStall(await fault('alternating'));
  const samplesIn = (name) =>
    stall.stacks
      .filter(({ frames }) => frames.some((frame) => frame.function === name))
      .reduce((sum, { samples }) => sum + samples, 0);
  near(samplesIn('longHelper') / samplesIn('shortHelper'), 2.1, 0.7, 'the ratio');
  assertVerdict(stall, 'cpu', 'longHelper');
});

test('an incident has the timers that it made late, and what ran just before', async () => {
  const stall = longestStall(await fault('hurts_timers'));
  assert.deepEqual(
    stall.late_timers.map(({ callback }) => callback.function),
    ['heartbeat'],
  );
  assert.ok(stall.events_before.some(({ work }) => work.function === 'warmCache'));
});

test('--sample-after names a callback that is too short to be a stall', async () => {
  const { report } = await staged(
    () => run(nodeCase('timing', 'timer_behind_poll'), { flags: ['--sample-after', '2ms'] }),
    (own) => own.late_ms > 20,
  );
  assert.equal(timerOf(report, 20).delayed_by.function, 'onStat');
});

test('a callback that throws is not confused with the next', async () => {
  const { report, loop } = await fault('throws');
  for (const delay of [20, 100]) assert.equal(timerOf(report, delay).delayed_by.function, 'guilty');
  assert.ok(Number(phaseOf(loop, 'poll').callback_duration.count) >= 5);
});

const typescript = `import { execSync } from 'node:child_process';

interface Options {
  seconds: number;
}

function runBackup(options: Options): void { execSync(\`sleep \${options.seconds}\`); }

type Unused = never;

function spinFor(ms: number): void {
  for (const end = Date.now() + ms; Date.now() < end; );
}

setTimeout(() => runBackup({ seconds: 0.6 }), 50);
setTimeout(() => spinFor(400), 800);
`;

for (const [kind, script, compilerOptions] of [
  ['a .map file', 'jobs.js', { sourceMap: true, module: 'commonjs' }],
  ['an inline map in an ES module', 'jobs.mjs', { inlineSourceMap: true, inlineSources: true, module: 'esnext' }],
]) {
  test(`TypeScript resolves through ${kind}`, async () => {
    const folder = `${newFolder()}/my app`;
    fs.mkdirSync(folder);
    const output = ts.transpileModule(typescript, {
      fileName: 'jobs.ts',
      compilerOptions: { target: 'es2020', ...compilerOptions },
    });
    // As a cache buster and a later build step leave it.
    fs.writeFileSync(`${folder}/${script}`, `${output.outputText.replace(/\.map$/, '.map?v=3')}\n// Built today.\n`);
    if (output.sourceMapText) fs.writeFileSync(`${folder}/jobs.js.map`, output.sourceMapText);
    const { report } = await run([node, `${folder}/${script}`]);
    const culprits = stallsOf(report).map(({ culprit }) => [culprit.function, culprit.file, culprit.line]);
    assert.deepEqual(culprits.sort(), [
      ['runBackup', `${folder}/jobs.ts`, 7],
      ['spinFor', `${folder}/jobs.ts`, 12],
    ]);
  });
}
