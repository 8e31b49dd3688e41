'use strict';

const assert = require('node:assert/strict');
const { test } = require('node:test');
const { get, startAgent } = require('./support/agent');
const { sleep } = require('./support/checks');
const { footprintOf } = require('./support/footprint');
const { startBackend } = require('./support/otlp');
const { nativeCase, nodeCase } = require('./support/processes');

const MINUTES = 20;
const median = (values) => values.sort((a, b) => a - b)[values.length >> 1];

test(`${MINUTES} minutes of load, stalls and restarts leave memory and descriptors flat on both sides`, async (t) => {
  const backend = await startBackend(t, 'http');
  const agent = await startAgent(t, { env: backend.env });
  const app = agent.watch(nodeCase('shop'));
  const url = `http://127.0.0.1:${(await app.says('port')).port}`;
  const readings = { agent: [], app: [] };

  for (let round = 0, end = performance.now() + MINUTES * 60000; performance.now() < end; round++) {
    await Promise.all(Array.from({ length: 100 }, () => get(url)));
    await get(`${url}/report/${round}?ms=130`);
    const passing = await agent.watchObedient();
    const tail = await agent.tail('--min-duration', '0');
    await passing.order('worker 3');
    const native = agent.watch(nativeCase('native_faults', 'sleep'));
    await agent.scrape();
    await sleep(400);
    await Promise.all([
      round % 2 ? passing.finish() : passing.kill(),
      round % 3 ? native.exited : native.kill(),
      tail.kill(),
    ]);
    await agent.scrapeWhen((now) => now.one('agent_processes') === 1 && now.one('agent_stream_clients') === 0);
    readings.agent.push(footprintOf(agent.process.pid));
    readings.app.push(footprintOf(app.pid));
    backend.requests.length = backend.spans.length = 0;
  }

  for (const [side, all] of Object.entries(readings)) {
    const quarter = (which, figure) =>
      median(all.slice((all.length * which) >> 2, (all.length * (which + 1)) >> 2).map((each) => each[figure]));
    const [megabytes, descriptors] = ['megabytes', 'descriptors'].map((figure) =>
      [0, 1, 2, 3].map((which) => quarter(which, figure)),
    );
    t.diagnostic(
      `${side}, by quarter of ${all.length} rounds: ${megabytes.map(Math.round)} MB, ${descriptors} descriptors`,
    );
    assert.ok(megabytes[3] <= megabytes[1] * 1.1, `${side}: ${megabytes} MB`);
    assert.ok(descriptors[3] <= descriptors[1], `${side}: ${descriptors} descriptors`);
  }
});
