'use strict';

const assert = require('node:assert/strict');
const { test } = require('node:test');
const { startAgent } = require('./support/agent');
const { near } = require('./support/checks');
const { startPrometheus } = require('./support/prometheus');

test("increase() is right across a worker's, a process's and the agent's restart", async (t) => {
  const agent = await startAgent(t);
  let app = await agent.watchObedient();
  await app.order('worker 1');
  // Only now, so that its first scrape has the timers of both starts.
  const prometheus = await startPrometheus(t, agent);
  await prometheus.scraped();
  const stallsBefore = (await agent.scrape()).sum('stalls_total');
  const step = async (order) => {
    await app.order(order);
    await prometheus.scraped();
  };

  await step('timers 100');
  await step('worker 200');
  await step('worker 300');

  await app.stop('SIGKILL');
  await agent.scrapeWhen((now) => now.one('agent_processes') === 0);
  app = await agent.watchObedient(); // Its start fires one timer.
  await step('timers 400');
  await step('block 150');

  await agent.process.stop('SIGKILL');
  await app.order('timers 500');
  await app.order('block 150');
  await agent.start();
  await agent.scrapeWhen((now) => now.one('agent_loops') === 1);
  await step('timers 600');

  const fired = (loop) => `loopscope_timer_lateness_seconds_count{loop="${loop}"}[1h]`;
  for (const [loop, expected] of [
    ['main', 1601],
    ['worker-1', 500],
  ]) {
    assert.equal(await prometheus.value(`max_over_time(${fired(loop)}) - min_over_time(${fired(loop)})`), expected);
    // increase() extrapolates by up to a scrape interval at each end.
    near(await prometheus.value(`increase(${fired(loop)})`), expected, expected * 0.25, `increase() for ${loop}`);
  }
  const counters = '{__name__=~"loopscope_.*_(total|count|sum|bucket)",__name__!~"loopscope_agent.*"}[1h]';
  for (const { metric, values } of await prometheus.query(counters)) {
    assert.ok(
      values.every(([, value], i) => i === 0 || Number(value) >= Number(values[i - 1][1])),
      `${JSON.stringify(metric)} went back`,
    );
  }
  assert.equal(await prometheus.value('count(last_over_time(loopscope_iterations_total[1h]))'), 2, 'no new series');
  assert.ok((await prometheus.value('sum(loopscope_stalls_total)')) >= stallsBefore + 2);
});

test('processes keep their slots across an agent restart, and freed slots are reused', async (t) => {
  const agent = await startAgent(t);
  const apps = [];
  for (let i = 0; i < 3; i++) apps.push(await agent.watchObedient());
  const slots = async (count) => {
    const scrape = await agent.scrapeWhen((now) => now.all('loop_info').length === count);
    return Object.fromEntries(scrape.all('loop_info').map(({ labels }) => [labels.process, Number(labels.pid)]));
  };
  await apps[0].finish();
  assert.deepEqual(await slots(2), { 1: apps[1].pid, 2: apps[2].pid });

  assert.equal((await agent.process.stop()).status, 0);
  await agent.start();
  assert.deepEqual(await slots(2), { 1: apps[1].pid, 2: apps[2].pid });
  const newcomer = await agent.watchObedient();
  assert.deepEqual(await slots(3), { 0: newcomer.pid, 1: apps[1].pid, 2: apps[2].pid });
});
