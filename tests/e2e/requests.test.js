'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const http = require('node:http');
const { test } = require('node:test');
const { startAgent } = require('./support/agent');
const { stallsOf } = require('./support/checks');
const { lineOf, storedWhen } = require('./support/incidents');
const { complete, fixture, loopscope, nativeCase, nodeCase, run } = require('./support/processes');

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
  assert.deepEqual(direct.request, { method: 'GET', path: '/report/7', route: '/report/:id', traceparent });

  const afterBody = await stallOf('/admin/hash', {
    method: 'POST',
    body: '{"password":"SECRET-body"}',
    headers: { traceparent: 'SECRET-junk' },
  });
  assert.deepEqual(afterBody.request, { method: 'POST', path: '/admin/hash', route: '/admin/hash', traceparent: '' });

  // The work belongs to the first request, but runs inside the second one's callback.
  const waiting = request(port, '/wait');
  await app.says('waiting');
  assert.equal((await stallOf('/release')).request.path, '/wait');
  await waiting;

  const shown = await complete([loopscope, 'show', '--dir', agent.dir, direct.id.slice(0, 6)]);
  assert.match(shown.stdout, /request +GET \/report\/7 \(\/report\/:id\)\n/);
  assert.equal((await complete([loopscope, 'status', '--dir', agent.dir])).status, 0, 'each self-test has passed');
  const files = fs
    .readdirSync(`${agent.dir}/loopscope`)
    .map((file) => fs.readFileSync(`${agent.dir}/loopscope/${file}`, 'latin1'));
  const everything = [...files, shown.stdout, tail.stdout, agent.process.stderr, (await agent.scrape()).text].join('');
  assert.ok(files.join('').includes('/report/7'));
  assert.doesNotMatch(everything, /SECRET/);
});

/** By the name of each stall's culprit. */
async function stallsIn(command, options) {
  const result = await run(command, options);
  assert.equal(result.status, 0, result.stderr);
  const stalls = stallsOf(result.report).filter(({ culprit }) => culprit);
  return { ...result, by: Object.fromEntries(stalls.map((stall) => [stall.culprit.function, stall])) };
}
const requestsOf = ({ by }, names) =>
  Object.fromEntries(
    names.map((name) => {
      const { request } = by[name] ?? assert.fail(`no stall of ${name} among ${Object.keys(by)}`);
      return [name, request && [request.method, request.path, request.route].join(' ').trim()];
    }),
  );

for (const [name, expected] of Object.entries({
  protocols: {
    overTls: 'GET /secure',
    overHttp2: 'GET /compatible',
    inBareStream: 'GET /bare',
    afterRewrite: 'GET /old/7',
    afterItsEnd: 'GET /ended',
    inAStep: 'GET /steps',
  },
  bystanders: {
    inTimer: undefined,
    inEndlessLoop: undefined,
    inPooledCallback: undefined,
    inSharedLoad: undefined,
    inResolvedCallback: undefined,
    aheadInLine: undefined,
    inClientResponse: undefined,
  },
  express4: {
    inSubApp: 'GET /V1/tenants/7/file-a.txt /v1/tenants/:tenant/file-:name',
    atRoot: 'GET /second /second',
    afterFallingThrough: 'GET /first/passes',
    underExpression: 'GET /x42/any',
  },
})) {
  const all = { [name]: expected, ...(name === 'express4' && { express5: expected }) };
  for (const each of Object.keys(all)) {
    test(`${each}: each stall has its own request, or none`, async () => {
      assert.deepEqual(requestsOf(await stallsIn(nodeCase('served', each)), Object.keys(expected)), expected);
    });
  }
}

test('a stack in a dependency leads back to the line that awaits it, but not to middleware', async () => {
  const { by, report } = await stallsIn(nodeCase('served', 'dependency'));
  const stall = by.buildInvoice;
  assert.equal(stall?.culprit.line, lineOf(fixture('served.js'), '// Line: buildInvoice'), Object.keys(by).join());
  assert.deepEqual([stall.culprit.is_async, stall.blame[0].call], [true, 'render']);
  assert.deepEqual(
    stallsOf(report)
      .map(({ culprit }) => culprit?.function)
      .filter(Boolean)
      .sort(),
    ['buildInvoice', 'render'],
  );
});

test("with OpenTelemetry's SDK, a stall has the span of its request, though no header carried a trace", async () => {
  const { by, truth } = await stallsIn(nodeCase('served', 'traced'));
  assert.equal(by.inTrace.request.traceparent, `00-${truth.traceId}-${truth.spanId}-01`);
});

test("the runtime's label follows co_await, and not into work that nothing awaits", async () => {
  const expected = { 'shop::price_order': 'GET /orders/7 /orders/:id', 'shop::sweep_cache': undefined };
  assert.deepEqual(
    requestsOf(await stallsIn(nativeCase('native_faults', 'labelled')), Object.keys(expected)),
    expected,
  );
});
