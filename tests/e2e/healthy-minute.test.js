'use strict';

const assert = require('node:assert/strict');
const { test } = require('node:test');
const { startAgent } = require('./support/agent');
const { stallsOf } = require('./support/checks');
const { stored } = require('./support/incidents');
const { complete, nodeCase } = require('./support/processes');

test('a minute of a healthy service under wrk gives no stall that blames its code', async (t) => {
  const agent = await startAgent(t);
  const app = agent.watch(nodeCase('shop'));
  const url = `http://127.0.0.1:${(await app.says('port')).port}`;
  await complete(['wrk', '-t1', '-c20', '-d60s', url], { patienceMs: 90000 });
  assert.ok((await agent.scrape()).one('busy_seconds_total') > 30);
  const stalls = stallsOf({ incidents: await stored('--dir', agent.dir) });
  assert.deepEqual(
    stalls.filter(({ culprit }) => culprit),
    [],
  );
});
