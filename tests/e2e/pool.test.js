'use strict';

const assert = require('node:assert/strict');
const { test } = require('node:test');
const { startAgent } = require('./support/agent');
const { near, until, withinShare } = require('./support/checks');
const { backlogOf, assertSubmitter, storedWhen } = require('./support/incidents');
const { fixture, newFolder, nodeCase, run, withSlowResolver } = require('./support/processes');

const file = fixture('pool.js');
const jobsOf = (incident, kind) => incident.evidence.jobs.find((jobs) => jobs.kind === kind);

test('one burst: what holds the threads, who submitted it, and how long its victims waited', async () => {
  const folder = newFolder();
  const result = await run(nodeCase('pool', 'burst', folder));
  const incident = backlogOf(result);
  assertSubmitter(incident, 'fs.open', file, '// the burst');
  near(incident.evidence.longest_wait_seconds * 1000, result.truth.waited_ms, result.truth.waited_ms / 10, 'the wait');
  const [opens, stats] = [jobsOf(incident, 'fs.open'), jobsOf(incident, 'fs.stat')];
  assert.deepEqual([opens.running, opens.queued, incident.evidence.thread_pool_size], [4, 1, 4]);
  withinShare(opens.longest_run_seconds * 1000, result.truth.waited_ms, 0.25, 'the longest open');
  assert.ok(stats.queued > 4 && stats.thread_seconds < opens.thread_seconds / 10);
  assert.match(
    incident.summary,
    /fs\.open jobs held 4 of its 4 threads.* The queue held up to \d+ fs\.stat and 1 fs\.open/,
  );
  assert.match(incident.advice, /slow disk/);
  assert.ok(incident.stacks[0].samples <= 4, 'a job has one stack');
  assert.ok(!JSON.stringify(result.report).includes(folder), 'no path is recorded');
});

test('four functions with one job each share the blame', async () => {
  const { blame } = backlogOf(await run(nodeCase('pool', 'one_each', newFolder())));
  const names = blame.map(({ culprit }) => culprit.function).sort();
  assert.deepEqual(names, ['openAudit', 'openInbox', 'openOutbox', 'openSpool']);
  for (const { share } of blame) near(share, 0.25, 0.1, 'a share');
});

test('a lookup that waits for other jobs is their victim', async () => {
  const incident = backlogOf(await run(nodeCase('pool', 'behind_opens', newFolder())));
  assertSubmitter(incident, 'fs.open', file, '// the opens');
});

test('the submitter has its request', async () => {
  const incident = backlogOf(await run(nodeCase('pool', 'route')));
  assertSubmitter(incident, 'crypto.pbkdf2', file, '// the hash');
  assert.deepEqual([incident.request.path, incident.blame[0].call], ['/login', 'pbkdf2']);
});

test("jobs that Node submits by itself go to the program's line", async () => {
  const incident = backlogOf(await run(nodeCase('pool', 'compression')));
  assertSubmitter(incident, 'zlib', file, '// the compression');
  assert.match(incident.advice, /Compress/);
});

test("a loop that waits for a worker's jobs names the worker's line", async () => {
  const result = await run(nodeCase('pool', 'in_worker'));
  const incident = backlogOf(result, 'main');
  assertSubmitter(incident, 'crypto.pbkdf2', file, '// the hash');
});

test('metrics: running and queued jobs, the size, and thread time by kind while it is still held', async (t) => {
  const agent = await startAgent(t);
  const app = agent.watch(nodeCase('pool', 'held', newFolder()));
  await app.says('ready');
  const time = (scrape, kind) => scrape.one('thread_pool_busy_seconds_total', { kind });
  const held = await agent.scrapeWhen((now) => time(now, 'fs.open') > 0.4 && now.one('thread_pool_queued_jobs') === 9);
  assert.deepEqual([held.one('thread_pool_running_jobs'), held.one('thread_pool_size')], [4, 4]);
  assert.deepEqual(
    ['crypto.pbkdf2', 'crypto.scrypt', 'zlib'].map((kind) => time(held, kind)),
    [0, 0, 0],
  );
  assert.ok(time(held, 'fs.open') <= 4 * held.one('uptime_seconds'));
  app.child.stdin.write('go');
  const free = await agent.scrapeWhen(
    (now) => now.one('queue_depth', { queue: 'thread_pool' }) === 0 && now.one('thread_pool_running_jobs') === 0,
  );
  assert.ok(time(free, 'crypto.pbkdf2') > time(free, 'zlib') && time(free, 'zlib') > 0);
});

test('jobs that wait because the process was stopped blame no code', async (t) => {
  const agent = await startAgent(t, { flags: ['--stall-threshold', '600ms'] });
  const app = agent.watch(nodeCase('pool', 'stopped'));
  await agent.logs(/thread pool backed up/);
  app.send('SIGCONT');
  const incident = await storedWhen(agent, ({ kind, state }) => kind === 'thread_pool' && state === 'ended');
  assert.deepEqual([incident.culprit, incident.blame], [undefined, []]);
  assert.match(incident.summary, /the process was stopped for .* no code is to blame/);
});

test('slow lookups get half of the threads, and their names are not recorded', async () => {
  const result = await run(withSlowResolver(150, nodeCase('pool', 'lookups')));
  const incident = backlogOf(result);
  assertSubmitter(incident, 'dns.lookup', file, '// the lookup');
  assert.deepEqual([jobsOf(incident, 'dns.lookup').running, jobsOf(incident, 'dns.lookup').queued], [2, 4]);
  // The last two wait for two rounds of three.
  withinShare(incident.evidence.longest_wait_seconds * 1000, (result.truth.took_ms * 2) / 3, 0.2, 'the wait');
  assert.match(incident.summary, /only half of the threads/);
  assert.match(incident.advice, /resolver/);
  assert.doesNotMatch(JSON.stringify(result.report), /secret/);
});

test('queues that move fast, on three loops: every job is counted, and comes back once', async (t) => {
  const each = process.env.LOOPSCOPE_TEST_LONG ? 340000 : 10000;
  const agent = await startAgent(t, { flags: ['--stall-threshold', '20ms'] });
  const app = agent.watch(nodeCase('pool', 'flood', `${each}`, newFolder()));
  await until(
    () => app.lines.length === 4,
    () => app.stderr,
    600000,
  );
  assert.deepEqual(app.lines.slice(0, 3), Array(3).fill({ finished: each }));
  const scrape = await agent.scrapeWhen((now) => now.sum('queue_depth', { queue: 'thread_pool' }) === 0);
  assert.deepEqual(
    ['main', 'worker-1', 'worker-2'].map((loop) => scrape.one('thread_pool_wait_seconds_count', { loop })),
    [each + app.lines[3].held, each, each],
  );
  assert.equal(scrape.sum('thread_pool_queued_jobs') + scrape.sum('thread_pool_running_jobs'), 0);
  await agent.logs(/thread pool backed up/);
});
