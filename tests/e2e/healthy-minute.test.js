'use strict';

const assert = require('node:assert/strict');
const { test } = require('node:test');
const { startAgent } = require('./support/agent');
const { stallsOf } = require('./support/checks');
const { stored } = require('./support/incidents');
const { complete, nodeCase } = require('./support/processes');

test('a minute of a healthy service under wrk gives no stall that it did not feel, and none that blames it', async (t) => {
  const agent = await startAgent(t);
  const app = agent.watch(nodeCase('shop'), { env: { MEASURE_DELAYS: '1' } });
  const url = `http://127.0.0.1:${(await app.says('port')).port}`;
  await complete(['wrk', '-t1', '-c20', '-d60s', url], { patienceMs: 90000 });
  assert.ok((await agent.scrape()).one('busy_seconds_total') > 30);
  const stalls = stallsOf({ incidents: await stored('--dir', agent.dir) });
  app.child.stdin.end();
  const { longest_delay_ms } = await app.says('served');
  // A busy machine can hold up any program.
  const isMachines = ({ cause, duration_seconds }) =>
    ['cpu_starved', 'suspended'].includes(cause) && duration_seconds * 1000 <= longest_delay_ms;
  assert.deepEqual(
    stalls.filter((stall) => !isMachines(stall)),
    [],
  );
});
