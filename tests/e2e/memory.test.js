'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { test } = require('node:test');
const { startAgent } = require('./support/agent');
const { near, until, withinShare } = require('./support/checks');
const { longestStall } = require('./support/incidents');
const { fixture, newFolder, node, nodeCase, run } = require('./support/processes');

const MIB = 2 ** 20;
const limited = (name, ...flags) => [node, '--max-old-space-size=40', ...flags, fixture('memory.js'), name];

/** The one incident that tells of the end. */
function lastOf({ report, stderr }) {
  const last = report.incidents.filter(({ state, phase }) => state === 'process_died' && phase !== 'startup');
  assert.equal(last.length, 1, stderr);
  assert.equal(last[0].cause, 'out_of_memory', last[0].summary);
  return last[0];
}

function assertLeak(incident) {
  const { culprit, ending, evidence, summary, advice } = incident;
  assert.equal(culprit, undefined, 'what allocated last is not the leak');
  assert.equal(ending.signal, 'SIGABRT');
  assert.match(ending.abort_reason, /heap limit/);
  assert.equal(Number(evidence.heap.live_limit_bytes), 40 * MIB);
  assert.ok(Number(evidence.heap.live_bytes) > 30 * MIB && evidence.live_growth_bytes_per_second > MIB);
  assert.match(summary, /heap was full, with \d+ MiB alive and a limit of 40 MiB\. The live heap grew by .*SIGABRT/);
  assert.match(advice, /heap snapshots/);
}

test('a leak that ends in an abort, inside a stall or outside', async () => {
  for (const [threshold, kind] of [
    ['20ms', 'stall'],
    ['1m', 'memory'],
  ]) {
    const result = await run(limited('leak'), { flags: ['--stall-threshold', threshold] });
    assert.equal(result.signal, 'SIGABRT');
    assert.match(result.stderr, /JavaScript heap out of memory/, "Node's own report is still written");
    assertLeak(lastOf(result));
    if (kind === 'memory') assert.equal(lastOf(result).kind, kind);
  }
});

test('one callback that fills the heap by itself is named', async () => {
  const { culprit, advice } = lastOf(await run(limited('runaway')));
  assert.equal(culprit?.function, 'readEverything');
  assert.match(advice, /hold less at once/);
});

test('running out of memory is never normal start-up', async () => {
  const result = await run(limited('at_start'));
  lastOf(result);
  assert.doesNotMatch(result.stderr, /This is normal/);
});

test('--heapsnapshot-near-heap-limit still writes its snapshot', async () => {
  const cwd = newFolder();
  const command = [node, '--max-old-space-size=12', '--max-semi-space-size=1', '--heapsnapshot-near-heap-limit=1'];
  const result = await run([...command, fixture('memory.js'), 'leak'], { cwd });
  lastOf(result);
  const [snapshot] = fs.readdirSync(cwd).filter((name) => name.endsWith('.heapsnapshot'));
  assert.ok(JSON.parse(fs.readFileSync(`${cwd}/${snapshot}`, 'utf8')).snapshot.node_count > 10000);
});

test('a worker that reaches its limit ends as it does unwatched, with an incident', async () => {
  const { truth, status, report, stderr } = await run(nodeCase('memory', 'leaking_worker'));
  assert.deepEqual([truth.code, status], ['ERR_WORKER_OUT_OF_MEMORY', 0]);
  const found = report.incidents.filter(({ summary }) => summary.includes('its heap reached its limit'));
  assert.ok(found.length > 0, stderr);
  for (const { loop, cause, state } of found)
    assert.deepEqual([loop, cause, state], ['worker-1', 'out_of_memory', 'ended']);
});

test("each worker's own limit is found", async () => {
  const { report } = await run(nodeCase('memory', 'limited_workers'));
  const limits = report.loops.slice(1).map(({ heap }) => Number(heap.live_limit_bytes) / MIB);
  assert.deepEqual(limits.sort(), [55, 66, 77]);
});

test('a process that dies in a stall: by which signal', async () => {
  const { state, cause, ending, summary } = longestStall(await run(nodeCase('memory', 'crashes', 'SIGKILL')));
  assert.deepEqual([state, ending.signal, ending.killed_for_memory], ['process_died', 'SIGKILL', false]);
  assert.notEqual(cause, 'out_of_memory');
  assert.match(summary, /ended by SIGKILL\.$/);
});

/** A group below this process's own, in whichever hierarchy has the memory controller. */
function limitedGroup(t, bytes) {
  const groups = fs.readFileSync('/proc/self/cgroup', 'utf8');
  const first = groups.match(/:memory:(.*)/)?.[1];
  const group = `/sys/fs/cgroup${first ? `/memory${first}` : ''}/loopscope-test-${process.pid}`;
  fs.mkdirSync(group);
  t.after(async () => {
    await until(() => fs.readFileSync(`${group}/cgroup.procs`, 'utf8') === '', 'the group to be empty');
    fs.rmdirSync(group);
  });
  fs.writeFileSync(`${group}/${first ? 'memory.limit_in_bytes' : 'memory.max'}`, `${bytes}`);
  return ['sh', '-c', `echo $$ >${group}/cgroup.procs && exec "$@"`, 'sh'];
}

test("the kernel's kill at a cgroup's limit", async (t) => {
  const { ending, summary, culprit } = lastOf(
    await run([...limitedGroup(t, 80 * MIB), ...nodeCase('memory', 'buffers')]),
  );
  assert.deepEqual([ending.signal, ending.killed_for_memory, culprit], ['SIGKILL', true, undefined]);
  assert.match(summary, /out-of-memory killer/);
});

test("the heap's sizes and the process's are current while the loop is blocked", async (t) => {
  const agent = await startAgent(t);
  const app = agent.watch([node, '--max-old-space-size=300', '--expose-gc', fixture('memory.js'), 'measured']);
  const truth = await app.says('live');
  const cpu = (scrape) => scrape.sum('process_cpu_seconds_total');
  const scrape = await agent.scrapeWhen((now) => cpu(now) > truth.cpu + 0.3 && now.one('blocked_seconds') > 0);
  near(scrape.one('heap_used_bytes'), truth.used_heap_size, 2 * MIB, 'used');
  near(scrape.one('heap_size_bytes'), truth.total_heap_size, 2 * MIB, 'size');
  near(scrape.one('external_memory_bytes'), truth.external_memory, MIB, 'external');
  assert.ok(
    scrape.one('heap_live_bytes') > truth.live - MIB && scrape.one('heap_live_bytes') < truth.used_heap_size + MIB,
  );
  assert.deepEqual(
    [scrape.one('heap_limit_bytes'), scrape.one('heap_live_limit_bytes')],
    [truth.heap_size_limit, 300 * MIB],
  );
  withinShare(scrape.one('process_resident_bytes'), truth.rss, 0.2, 'resident');
  assert.ok(cpu(scrape) < truth.cpu + scrape.one('blocked_seconds') + 0.2);
  near(scrape.sum('gc_seconds_total'), scrape.one('gc_duration_seconds_sum'), 1e-6, 'all kinds of GC');
  for (const kind of ['minor', 'major']) assert.ok(scrape.one('gc_seconds_total', { kind }) > 0, kind);
});
