'use strict';

const assert = require('node:assert/strict');
const { test } = require('node:test');
const { complete, fixture, node, run } = require('./support/processes');

for (const seed of ['1', '20270101', '777']) {
  test(`Proxies and getters see the same watched as unwatched, with the seed ${seed}`, async () => {
    const command = [node, '--no-deprecation', fixture('spies.js'), seed];
    const alone = await complete(command);
    assert.deepEqual([alone.status, alone.stderr], [0, '']);
    for (const spied of ['callback', 'timer', 'request', 'socket'])
      assert.ok(alone.stdout.includes(`\n${spied} `), spied);
    const watched = await run(command, { flags: ['--sample-after', '1ms'] });
    assert.equal(watched.status, 0, watched.stderr);
    assert.deepEqual(watched.stdout.split('\n'), alone.stdout.split('\n'));
    assert.equal(watched.loop.queues.find(({ queue }) => queue === 'immediates').depth, 0);
  });
}

test('a timer is counted and timed through a Proxy', async () => {
  const code = `const wrap = (timer) => new Proxy(timer, {});
    for (let i = 0; i < 5; i++) clearTimeout(wrap(setTimeout(() => {}, 1e5)));
    wrap(setTimeout(() => {}, 20)).refresh();`;
  const { loop } = await run([node, '-e', code]);
  const { depth, highest_peak: peak } = loop.queues.find(({ queue }) => queue === 'timers');
  assert.deepEqual([depth, peak, loop.timer_lateness.count], [0, 1, '1']);
});

test('the probe keeps nothing alive that the program has let go', async () => {
  const command = [node, '--expose-gc', fixture('lets-go.js')];
  const [alone] = (await complete(command)).lines;
  assert.ok(Object.values(alone).filter((count) => count === 0).length >= 5, JSON.stringify(alone));
  assert.deepEqual((await run(command)).truth, alone);
});

test('each slow immediate of a batch has its own name, also after one is cancelled or throws', async () => {
  const code = `const burn = (ms) => { for (const end = performance.now() + ms; performance.now() < end; ); };
    process.on('uncaughtException', () => {});
    setTimeout(() => {
      const cancelled = setImmediate(function never() {});
      setImmediate(function first() { burn(40); setImmediate(function later() { burn(40); }); });
      setImmediate(function second() { burn(40); clearImmediate(skipped); throw new Error(); });
      const skipped = setImmediate(function neither() {});
      setImmediate(function third() { burn(40); });
      clearImmediate(cancelled);
    }, 50);`;
  const { report } = await run([node, '-e', code], { flags: ['--stall-threshold', '30ms', '--sample-after', '1m'] });
  const names = report.incidents
    .flatMap(({ timeline }) => timeline.events)
    .filter(({ work }) => work.kind === 'callback' && work.phase === 'check' && work.duration_seconds >= 0.04)
    .map(({ start_time: at, work }) => `${at} ${work.function}`);
  assert.deepEqual(
    [...new Set(names)].sort().map((each) => each.split(' ')[1]),
    ['first', 'second', 'third', 'later'],
  );
});
