'use strict';

const assert = require('node:assert/strict');
const { test } = require('node:test');
const { startAgent } = require('./support/agent');
const { near, phaseOf, queueOf, staged, stallsOf, withinShare } = require('./support/checks');
const { assertSubmitter, backlogOf } = require('./support/incidents');
const { build, complete, fixture, nativeCase, run } = require('./support/processes');

const withoutPreload = ['env', '-u', 'LD_PRELOAD'];
const hosts = [
  { name: 'C API', program: 'libuv_cases' },
  { name: 'C API, static libuv', program: 'libuv_cases_static' },
  { name: 'preload', program: 'libuv_cases', env: { UNATTACHED: '1' } },
];

for (const { name: host, program, env } of hosts) {
  const command = (name) => [...(env ? [] : withoutPreload), ...nativeCase(program, name)];
  const watched = (name) => run(command(name), { env });

  test(`${host}: each of the six phases is within 3% of the work injected`, async () => {
    const { loop, truth } = await watched('phases');
    assert.equal(Object.keys(truth).length, 6);
    for (const [phase, ms] of Object.entries(truth)) {
      withinShare(phaseOf(loop, phase).duration.sum_seconds * 1000, ms, 0.03, phase);
    }
    const counts = Object.keys(truth).map((phase) => Number(phaseOf(loop, phase).callback_duration.count));
    assert.deepEqual(counts, [1, 2, 2, 1, 1, 1]);
    assert.equal(queueOf(loop, 'pending').highest_peak, 1);
    assert.ok(loop.idle_seconds > 0.2, "poll's wait is idle time");
    assert.equal(loop.gc_duration, undefined);
  });

  test(`${host}: descriptors and a signal that are ready together are separate callbacks`, async () => {
    const { loop, truth } = await watched('ready_together');
    const { count, sum_seconds: sum, bucket_counts: counts } = phaseOf(loop, 'poll').callback_duration;
    assert.equal(count, '4');
    assert.deepEqual(counts.slice(0, 8).map(Number), Array(8).fill(0), 'none is under 10 ms');
    assert.ok(sum * 1000 >= truth.poll);
    assert.equal(queueOf(loop, 'ready_io').highest_peak, 4);
  });

  test(`${host}: a late timer`, async () => {
    const { report, truth } = await staged(
      () => watched('late_timer'),
      (own) => own.late_ms > 28 && own.late_ms < 65,
    );
    const [timer] = report.late_timers;
    near(timer.lateness_seconds * 1000, truth.late_ms, 1.5, 'lateness');
    assert.match(timer.delayed_by.kind, /^callback/);
    assert.equal(timer.delayed_by.phase, 'timers');
  });

  test(`${host}: time between calls of uv_run is not the loop's`, async () => {
    const { loop, report, truth } = await watched('embedded');
    assert.deepEqual(stallsOf(report), []);
    assert.ok(loop.busy_seconds < 0.24, `busy for ${loop.busy_seconds} s`);
    assert.ok(phaseOf(loop, 'timers').busy_seconds * 1000 >= truth.timers);
  });

  test(`${host}: the thread pool`, async () => {
    const result = await watched('thread_pool');
    const { loop, truth } = result;
    assert.equal(queueOf(loop, 'thread_pool').highest_peak, truth.jobs);
    const { count, sum_seconds: sum } = loop.thread_pool_wait;
    assert.equal(Number(count), truth.jobs);
    withinShare(sum * 1000, truth.all_waited_ms, 0.03, 'all waits');
    assertSubmitter(backlogOf(result), 'uv_queue_work', fixture('libuv_cases.c'), 'uv_queue_work(&loop, &jobs[i]');
  });

  test(`${host}: uv_walk, uv_loop_alive, uv_run and uv_loop_close answer as they do unwatched`, async () => {
    const alone = await complete(nativeCase(program, 'as_seen'), { env: { UNATTACHED: '1' } });
    const { lines, status, loop } = await watched('as_seen');
    assert.equal(alone.lines.length, 7);
    assert.deepEqual({ lines, status, state: loop.state }, { lines: alone.lines, status: 0, state: 'ended' });
  });

  test(`${host}: a poll callback that never returns shows as blocked`, async (t) => {
    const agent = await startAgent(t);
    agent.watch(command('poll_forever'), { env });
    const first = await agent.scrapeWhen((now) => now.one('blocked_seconds') > 0);
    const second = await agent.scrapeWhen((now) => now.one('blocked_seconds') > first.one('blocked_seconds') + 0.2);
    near(
      second.one('busy_seconds_total') - first.one('busy_seconds_total'),
      second.one('blocked_seconds') - first.one('blocked_seconds'),
      1e-6,
      'the growth of busy time',
    );
    await agent.logs(/msg="loop blocked".* phase=poll/);
  });
}

test('the probe can detach and attach again from inside callbacks', async () => {
  const { truth, status, report } = await run(nativeCase('libuv_cases', 'detach_inside'));
  assert.deepEqual({ truth, status }, { truth: { checks: 6 }, status: 0 });
  assert.equal(report.loops.length, 10);
});

// Debian's own is too old to pass for a later one.
const canPassTrial = Boolean(process.env.LOOPSCOPE_TEST_LIBUV);
const onFutureLibuv = (name, FUTURE = '') =>
  run(nativeCase('libuv_cases', name), { env: { LD_PRELOAD: `${build}/fixtures/libfuture_libuv.so`, FUTURE } });

test('a later libuv is trusted only if it passes the trial', async () => {
  const { loop, truth } = await onFutureLibuv('thread_pool');
  assert.equal(loop.libuv_version, '1.99.0');
  assert.deepEqual(
    [loop.phases.length, loop.thread_pool_wait?.count],
    canPassTrial ? [7, `${truth.jobs}`] : [0, undefined],
  );
  for (const change of ['crashes', 'uses spare words']) {
    const changed = await onFutureLibuv('late_timer', change);
    assert.deepEqual([changed.status, changed.loop.phases], [0, []], change);
  }
});

test('on a libuv that is not trusted, busy time and stalls are recorded, and phases are absent', async () => {
  const { loop, truth, report, stderr } = await onFutureLibuv('phases', 'crashes');
  withinShare(
    loop.busy_seconds * 1000,
    Object.values(truth).reduce((sum, ms) => sum + ms),
    0.03,
  );
  assert.deepEqual([loop.phases, loop.timer_lateness, loop.handles], [[], undefined, {}]);
  assert.ok(report.incidents.length > 0 && report.incidents.every(({ phase }) => phase === ''));
  assert.match(stderr, /libuv 1\.99\.0[^]*Phases cannot be recorded on this libuv/);
});
