'use strict';

const assert = require('node:assert/strict');
const dgram = require('node:dgram');
const { Resolver } = require('node:dns/promises');
const { once } = require('node:events');
const fs = require('node:fs');
const { test } = require('node:test');
const { startAgent } = require('./support/agent');
const { phaseOf, staged, timerOf, until, withinShare } = require('./support/checks');
const { complete, fixture, nativeCase, newFolder, run } = require('./support/processes');

const unmodified = (name) => run(nativeCase('libuv_cases', name), { env: { UNATTACHED: '1' } });

/** So that a run on another libuv cannot quietly use the system's. */
const assertLibuvUnderTest = (version) =>
  assert.ok(version.startsWith(process.env.LOOPSCOPE_TEST_LIBUV ?? '1.'), version);

test('a loop on each thread', async () => {
  const { report, status } = await unmodified('threads');
  const workers = report.loops.filter(({ loop }) => loop.startsWith('worker'));
  assert.deepEqual(
    workers.map((loop) => [loop.state, loop.timer_lateness.count]),
    Array(3).fill(['ended', '1']),
  );
  assert.equal(status, 0);
});

test('timers have their delay', async () => {
  const { report } = await staged(
    () => unmodified('late_timer'),
    (own) => own.late_ms > 28,
  );
  assert.equal(timerOf(report, 80), report.late_timers[0]);
});

test("a forked child that runs its parent's loop is a process of its own", async () => {
  const { report } = await unmodified('daemon');
  assert.deepEqual(
    report.loops.map((loop) => loop.timer_lateness.count),
    ['1', '2'],
  );
  assert.notEqual(report.loops[0].pid, report.loops[1].pid);
});

test('a timer that is armed by a tail call keeps its delay', async () => {
  const { report, loop } = await unmodified('tail_call');
  assert.equal(loop.timer_lateness.count, '2');
  assert.deepEqual(
    report.late_timers.filter((timer) => timer.delay_seconds === undefined),
    [],
  );
});

test('a program whose main thread leaves with pthread_exit still ends', async () => {
  assert.equal((await unmodified('main_leaves')).status, 0);
});

test('a program that uses the C API is recorded once', async () => {
  const { report, status } = await run(nativeCase('libuv_cases', 'late_timer'));
  assert.deepEqual([status, report.loops.map((loop) => loop.timer_lateness.count)], [0, ['2']]);
});

test('in a program with no libuv it does nothing', async () => {
  const look = ['sh', '-c', 'ls /proc/$$/fd; ls /proc/$$/task | wc -l; grep -c loopscope-preload /proc/$$/maps >&2'];
  const [alone, watched] = [await complete(look), await run(look)];
  assert.match(watched.stderr, /^[1-9]/, 'it is loaded');
  assert.deepEqual([watched.stdout, watched.report.loops], [alone.stdout, []]);
});

test('luv, which Lua loads late: known work is in the right phases', async () => {
  const { loop, truth, stderr } = await run(['lua5.1', fixture('luv_phases.lua')]);
  assert.equal(Object.keys(truth).length, 4, stderr);
  for (const [phase, ms] of Object.entries(truth))
    withinShare(phaseOf(loop, phase).busy_seconds * 1000, ms, 0.03, phase);
  assert.equal(loop.thread_pool_wait.count, '1');
  assertLibuvUnderTest(loop.libuv_version);
});

test('uvloop: a slow protocol is in poll, and a slow call_later in timers', async () => {
  const program = `
import asyncio, json, socket, time, uvloop
spent = {}
def work(phase):
    start = time.monotonic()
    time.sleep(0.4)
    spent[phase] = time.monotonic() - start
async def main():
    loop, (near, far) = asyncio.get_running_loop(), socket.socketpair()
    loop.call_later(0.05, lambda: (work('timers'), far.send(b'x')))
    done = loop.create_future()
    loop.add_reader(near, lambda: (loop.remove_reader(near), work('poll'), done.set_result(0)))
    await done
uvloop.install()
asyncio.run(main())
print(json.dumps(spent))`;
  const { loop, truth } = await run(['/usr/bin/python3', '-c', program]);
  for (const phase of ['timers', 'poll']) withinShare(phaseOf(loop, phase).busy_seconds, truth[phase], 0.03, phase);
  assertLibuvUnderTest(loop.libuv_version);
});

async function freeUdpPort() {
  const socket = dgram.createSocket('udp4').bind(0, '127.0.0.1');
  await once(socket, 'listening');
  const { port } = socket.address();
  await once(socket.close(), 'close');
  return port;
}

test("BIND's named: each query is a poll callback", async (t) => {
  const folder = newFolder();
  const port = await freeUdpPort();
  fs.writeFileSync(`${folder}/zone`, '$TTL 60\n@ SOA ns admin 1 60 60 60 60\n@ NS ns\nns A 127.0.0.1\n* A 127.0.0.7\n');
  fs.writeFileSync(
    `${folder}/named.conf`,
    `
    options { directory "${folder}"; pid-file none; session-keyfile none; recursion no; dnssec-validation no; notify no;
              listen-on port ${port} { 127.0.0.1; }; listen-on-v6 { none; }; };
    controls { };
    zone "example.test" { type primary; file "zone"; };`,
  );
  const agent = await startAgent(t);
  const named = agent.watch(['named', '-g', '-n', '2', '-c', `${folder}/named.conf`]);
  await until(
    () => / running\n/.test(named.stderr),
    () => `named:\n${named.stderr}`,
  );

  const resolver = new Resolver();
  resolver.setServers([`127.0.0.1:${port}`]);
  const before = await agent.scrape();
  const QUERIES = 60;
  const callbacks = async () => (await agent.scrape()).sum('callback_duration_seconds_count', { phase: 'poll' });
  for (let i = 0; i < QUERIES; i++) {
    const earlier = await callbacks();
    assert.deepEqual(await resolver.resolve4(`host${i}.example.test`), ['127.0.0.7']);
    // A callback reads for as long as there are queries, so the next is sent only once it has returned.
    await until(async () => (await callbacks()) > earlier, `a callback for query ${i}`);
  }
  const after = await agent.scrape();
  const growth = (name, labels) => after.sum(name, labels) - before.sum(name, labels);

  assert.ok(after.all('loop_info', { service_name: 'named' }).length >= 2, 'a loop on each thread');
  assertLibuvUnderTest(after.all('loop_info')[0].labels.libuv_version);
  assert.ok(growth('callback_duration_seconds_count', { phase: 'poll' }) >= QUERIES);
  assert.ok(growth('phase_duration_seconds_sum', { phase: 'poll' }) > growth('busy_seconds_total') / 2);
  assert.equal((await named.stop()).status, 0);
});
