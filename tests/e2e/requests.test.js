'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const http = require('node:http');
const { test } = require('node:test');
const { startAgent } = require('./support/agent');
const { storedWhen } = require('./support/incidents');
const { complete, loopscope, nodeCase } = require('./support/processes');

const traceparent = '00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01';

function request(port, path, { body, ...options } = {}) {
  const headers = {
    traceparent,
    authorization: 'SECRET-header',
    'content-type': 'application/json',
    ...options.headers,
  };
  return new Promise((resolve, reject) => {
    http
      .request({ host: '127.0.0.1', port, path, agent: false, ...options, headers }, (response) =>
        response.resume().on('end', resolve),
      )
      .on('error', reject)
      .end(body);
  });
}

test('a stall names its request where that is certain, and keeps no secret', async (t) => {
  const agent = await startAgent(t);
  const tail = await agent.tail('--json');
  const app = agent.watch([...nodeCase('shop'), 'SECRET-argument'], { env: { PASSWORD: 'SECRET-variable' } });
  const { port } = await app.says('port');
  const seen = new Set();
  async function stallOf(...given) {
    await request(port, ...given);
    const stall = await storedWhen(agent, (each) => each.state === 'ended' && each.culprit && !seen.has(each.id));
    seen.add(stall.id);
    return stall;
  }

  const direct = await stallOf('/report/7?ms=300&token=SECRET-query');
  assert.deepEqual(direct.request, { method: 'GET', path: '/report/7', traceparent });

  const afterBody = await stallOf('/admin/hash', {
    method: 'POST',
    body: '{"password":"SECRET-body"}',
    headers: { traceparent: 'SECRET-junk' },
  });
  assert.deepEqual(afterBody.request, { method: 'POST', path: '/admin/hash', traceparent: '' });

  // The work belongs to the first request, but runs inside the second one's callback.
  const waiting = request(port, '/wait');
  await app.says('waiting');
  assert.equal((await stallOf('/release')).request, undefined);
  await waiting;

  const shown = await complete([loopscope, 'show', '--dir', agent.dir, direct.id.slice(0, 6)]);
  assert.match(shown.stdout, /request +GET \/report\/7\n/);
  assert.equal((await complete([loopscope, 'status', '--dir', agent.dir])).status, 0, 'each self-test has passed');
  const files = fs
    .readdirSync(`${agent.dir}/loopscope`)
    .map((file) => fs.readFileSync(`${agent.dir}/loopscope/${file}`, 'latin1'));
  const everything = [...files, shown.stdout, tail.stdout, agent.process.stderr, (await agent.scrape()).text].join('');
  assert.ok(files.join('').includes('/report/7'));
  assert.doesNotMatch(everything, /SECRET/);
});
