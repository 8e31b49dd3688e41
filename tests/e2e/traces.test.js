'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const http = require('node:http');
const { once } = require('node:events');
const { test } = require('node:test');
const { startAgent } = require('./support/agent');
const { near, staged, until } = require('./support/checks');
const { lineOf, storedWhen } = require('./support/incidents');
const { startBackend } = require('./support/otlp');
const { complete, fixture, loopscope, nativeCase, newFolder, nodeCase, start } = require('./support/processes');
const { newIdentity } = require('./support/tls');

const isStall = ({ name, attributes }) => name === 'stall' && attributes['loopscope.phase'] !== 'startup';
const dropped = (scrape, reason) => scrape.one('agent_otlp_dropped_spans_total', { reason });

/** An agent that exports stalls of 300 ms or more, and nothing else. */
async function exporting(t, protocol, options, env) {
  const backend = await startBackend(t, protocol, options);
  const agent = await startAgent(t, {
    flags: ['--trace-threshold', '1h', '--stall-threshold', '300ms'],
    env: { ...backend.env, OTEL_EXPORTER_OTLP_HEADERS: 'Authorization=Basic%20SECRET==, x-tenant = one', ...env },
  });
  return { backend, agent, app: await agent.watchObedient() };
}

test('late_timer_105 arrives as a trace, with the lateness and what caused it', async (t) => {
  const backend = await startBackend(t, 'http');
  const agent = await startAgent(t, {
    env: { ...backend.env, OTEL_RESOURCE_ATTRIBUTES: 'service.name=agent,team=a%2Cb' },
  });
  const { truth, pid } = await staged(
    async () => {
      const app = await agent.watch(nodeCase('timing', 'late_timer_105')).exited;
      return Object.assign(app, { truth: app.lines[0] });
    },
    (own) => own.read_at_ms > 94 && own.read_at_ms < 98 && own.fired_at_ms - own.read_at_ms < 12,
  );

  const timer = await backend.span(
    (span) => span.resource['process.pid'] === pid && span.attributes['loopscope.timer.delay_seconds'] === 0.1,
  );
  near(timer.attributes['loopscope.timer.lateness_seconds'] * 1000, truth.fired_at_ms - 100, 1.5, 'lateness');
  assert.equal(timer.attributes['loopscope.delayed_by.phase'], 'poll');
  assert.deepEqual([timer.resource['service.name'], timer.resource.team], ['timing', 'a,b']);

  const trace = backend.spans.filter(({ traceId }) => traceId === timer.traceId);
  const parentOf = (span) => trace.find(({ id }) => id === span.parent);
  const callback = trace.find(
    ({ name, attributes }) => name === 'callback' && attributes['loopscope.duration_seconds'] >= 0.01,
  );
  assert.deepEqual(
    [parentOf(callback).name, parentOf(parentOf(callback)).name, parentOf(timer).name],
    ['poll', 'iteration', 'iteration'],
  );
  near(callback.startTimeUnixNano / 1e6, Date.now(), 60000, 'the time of day');
  assert.equal(backend.requests[0].path, '/v1/traces');
});

test("the log alone, and OTLP alone, name forever's line after both are killed and the store is deleted", async (t) => {
  const backend = await startBackend(t, 'grpc');
  const agent = await startAgent(t, { env: backend.env });
  const app = agent.watch(nodeCase('faults', 'forever'));
  const { attributes } = await backend.span(
    ({ name, attributes: its }) => name === 'stall (open)' && its['loopscope.phase'] === 'timers',
  );
  await Promise.all([agent.process.stop('SIGKILL'), app.stop('SIGKILL')]);
  fs.rmSync(`${agent.dir}/loopscope`, { recursive: true });

  const [name, file, line] = ['function.name', 'file.path', 'line.number'].map((key) => attributes[`code.${key}`]);
  assert.deepEqual([name, file, line], ['neverReturns', fixture('faults.js'), lineOf(file, '// Line: neverReturns')]);
  assert.match(attributes['code.stacktrace'], /^at neverReturns/);
  assert.match(
    agent.process.stderr,
    new RegExp(`incident=${attributes['loopscope.incident.id']} .*culprit="neverReturns \\(${file}:${line}\\)"`),
  );
});

test("a stall is one trace, linked to its request's own, also when the process is killed", async (t) => {
  const backend = await startBackend(t, 'http');
  const agent = await startAgent(t, { env: backend.env });
  const app = agent.watch(nodeCase('shop'));
  const headers = { traceparent: '00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01' };
  http
    .get({ host: '127.0.0.1', port: (await app.says('port')).port, path: '/report/1?ms=99999', headers })
    .on('error', () => {});
  const open = await backend.span((span) => span.attributes['url.path']);
  await app.stop('SIGKILL');
  const last = await backend.span(isStall);
  assert.deepEqual(
    [last.traceId, last.attributes['loopscope.state'], last.attributes['url.path']],
    [open.traceId, 'process_died', '/report/1'],
  );
  assert.equal(
    `00-${last.links[0].traceId.toString('hex')}-${last.links[0].spanId.toString('hex')}-01`,
    headers.traceparent,
  );
});

for (const protocol of ['http', 'grpc']) {
  test(`${protocol}: TLS with a client certificate, headers and gzip`, async (t) => {
    const tls = { server: newIdentity(), client: newIdentity() };
    const { backend, app } = await exporting(
      t,
      protocol,
      { tls },
      {
        OTEL_EXPORTER_OTLP_CERTIFICATE: tls.server.certFile,
        OTEL_EXPORTER_OTLP_TRACES_CLIENT_CERTIFICATE: tls.client.certFile,
        OTEL_EXPORTER_OTLP_CLIENT_KEY: tls.client.keyFile,
        OTEL_EXPORTER_OTLP_COMPRESSION: 'gzip',
      },
    );
    await app.order('block 350');
    await backend.span(isStall);
    const { headers } = backend.requests[0];
    assert.deepEqual([headers.authorization, headers['x-tenant']], ['Basic SECRET==', 'one']);
    if (protocol === 'http') assert.equal(headers['content-encoding'], 'gzip');
  });

  test(`${protocol}: a server that is not trusted gets nothing`, async (t) => {
    const tls = { server: newIdentity(), client: newIdentity() };
    const { backend, agent, app } = await exporting(
      t,
      protocol,
      { tls },
      {
        OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE: tls.client.certFile,
        OTEL_EXPORTER_OTLP_CLIENT_KEY: tls.client.keyFile,
      },
    );
    await app.order('block 350');
    await agent.logs(/msg="export failed"/);
    assert.deepEqual(backend.requests, []);
  });
}

for (const [protocol, reply, leastWaitMs] of [
  ['http', { status: 503 }, 300],
  ['http', { status: 429, retryAfter: 2 }, 1900],
  ['http', { hang: true }, 600],
  ['grpc', { status: 'UNAVAILABLE' }, 300],
  ['grpc', { status: 'RESOURCE_EXHAUSTED', retryAfter: 2 }, 1900],
  ['grpc', { hang: true }, 600],
]) {
  test(`${protocol}: after ${JSON.stringify(reply)} the same spans are sent again`, async (t) => {
    const { backend, agent, app } = await exporting(
      t,
      protocol,
      { replies: [reply] },
      { OTEL_EXPORTER_OTLP_TIMEOUT: '700' },
    );
    await app.order('block 350');
    const scrape = await agent.scrapeWhen((now) => now.one('agent_otlp_exported_spans_total') > 0);
    const [first, second] = backend.requests;
    assert.deepEqual(second.spans, first.spans);
    assert.ok(second.at - first.at >= leastWaitMs, `it waited ${second.at - first.at} ms`);
    assert.equal(scrape.sum('agent_otlp_dropped_spans_total'), 0);
    assert.doesNotMatch(agent.process.stderr, /SECRET/);
  });
}

for (const [protocol, reply] of [
  ['http', { status: 400 }],
  ['http', { rejected: 1 }],
  ['grpc', { status: 'RESOURCE_EXHAUSTED' }],
  ['grpc', { rejected: 1 }],
]) {
  test(`${protocol}: after ${JSON.stringify(reply)} they are counted, and not sent again`, async (t) => {
    const { backend, agent, app } = await exporting(t, protocol, { replies: [reply] });
    await app.order('block 350');
    const scrape = await agent.scrapeWhen((now) => dropped(now, 'rejected') > 0);
    assert.equal(dropped(scrape, 'rejected'), reply.rejected ?? backend.requests[0].spans.length);
    await app.order('block 350');
    await until(() => backend.requests.length > 1, 'the next request');
    assert.notEqual(backend.requests[1].spans[0].id, backend.requests[0].spans[0].id);
    assert.doesNotMatch(agent.process.stderr, /SECRET/);
  });
}

test('the rate limit keeps the worst, and counts the rest', async (t) => {
  const backend = await startBackend(t, 'http');
  const agent = await startAgent(t, { env: backend.env, flags: ['--trace-rate', '2', '--stall-threshold', '1h'] });
  const app = await agent.watchObedient();
  const start = performance.now();
  for (let i = 0; i < 60; i++) await app.order(i === 40 ? 'block 250' : 'block 11');
  await backend.span(({ attributes }) => attributes['loopscope.duration_seconds'] >= 0.25);
  assert.ok(dropped(await agent.scrape(), 'rate_limit') > 0);
  assert.ok(
    backend.spans.filter(({ name }) => name === 'iteration').length <= 2 * ((performance.now() - start) / 1000 + 2),
  );
});

test('SIGTERM flushes what is waiting, and a backend that hangs does not hold the agent', async (t) => {
  const backend = await startBackend(t, 'http');
  const agent = await startAgent(t, { env: backend.env });
  await (await agent.watchObedient()).order('block 33');
  await agent.scrapeWhen((now) => now.one('phase_duration_seconds_sum', { phase: 'poll' }) > 0.033);
  assert.equal((await agent.process.stop()).status, 0);
  assert.ok(
    backend.spans.some(({ name, attributes }) => name === 'poll' && attributes['loopscope.duration_seconds'] >= 0.033),
  );

  const stuck = await exporting(
    t,
    'http',
    { replies: Array(9).fill({ hang: true }) },
    { OTEL_EXPORTER_OTLP_TIMEOUT: '600000' },
  );
  await stuck.app.order('block 350');
  await until(() => stuck.backend.requests.length > 0, 'the request');
  await stuck.app.order('block 350');
  await stuck.agent.scrapeWhen((now) => now.sum('stalls_total') === 2);
  stuck.agent.process.send('SIGTERM');
  await until(() => stuck.agent.process.status === 0, 'the agent to exit');
});

async function assertReported(agent, message) {
  await agent.logs(message);
  const { status, stdout } = await complete([loopscope, 'status', '--dir', agent.dir]);
  assert.equal(status, 1);
  assert.match(stdout, new RegExp(`PROBLEM: .*${message.source}`));
  assert.doesNotMatch(agent.process.stderr + stdout, /SECRET/);
  return stdout;
}

test('a thread-pool incident reaches OTLP and the stream, as it does the store', async (t) => {
  const backend = await startBackend(t, 'http');
  const agent = await startAgent(t, { env: backend.env });
  const tail = start(t, [loopscope, 'tail', '--json', '--dir', agent.dir]);
  await until(() => tail.stderr.includes('streaming'), 'the stream');
  agent.watch(nativeCase('libuv_cases', 'thread_pool'), { env: { UNATTACHED: '1' } });

  const { id, summary } = await storedWhen(agent, ({ kind, state }) => kind === 'thread_pool' && state !== 'open');
  const { attributes } = await backend.span(({ name }) => name === 'thread_pool');
  assert.deepEqual([attributes['loopscope.incident.id'], attributes['loopscope.summary']], [id, summary]);
  await until(
    () => tail.lines.some(({ kind, incident }) => kind === 'thread_pool' && incident.summary === summary),
    'its span',
  );
});

test('bad settings are named and ignored, without repeating a credential', async (t) => {
  const bad = [
    ['EXPORTER_OTLP_HEADERS', 'Authorization: SECRET', /OTLP_HEADERS must be key=value pairs.*ignored/],
    ['EXPORTER_OTLP_TRACES_HEADERS', '"Authorization=SECRET"', /TRACES_HEADERS has a character.*ignored/],
    ['EXPORTER_OTLP_PROTOCOL', 'http/json', /must be grpc or http\/protobuf; it is ignored/],
    ['EXPORTER_OTLP_COMPRESSION', 'zstd', /must be gzip or none; it is ignored/],
    ['EXPORTER_OTLP_TIMEOUT', '10s', /must be a number of milliseconds; it is ignored/],
    ['RESOURCE_ATTRIBUTES', 'team=a,SECRET', /ATTRIBUTES must be key=value pairs.*ignored/],
  ];
  const env = Object.fromEntries(bad.map(([name, value]) => [`OTEL_${name}`, value]));
  const { backend, agent, app } = await exporting(t, 'http', {}, env);
  await app.order('block 350');
  await backend.span(({ name }) => name === 'stall');
  for (const [, , message] of bad) await assertReported(agent, message);
});

test('an endpoint or a TLS setting that cannot be used turns export off', async (t) => {
  const damaged = `${newFolder()}/damaged.pem`;
  fs.writeFileSync(damaged, '-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n');
  for (const [name, value, message] of [
    ['ENDPOINT', 'user:SECRET@localhost:4318', /OTLP_ENDPOINT is not a URL/],
    ['CERTIFICATE', '/dev/null', /is not a PEM file; traces are not exported/],
    ['CERTIFICATE', damaged, /is damaged.*; traces are not exported/],
    ['CLIENT_KEY', newIdentity().keyFile, /must be set together; traces are not exported/],
  ]) {
    const { backend, agent, app } = await exporting(t, 'http', {}, { [`OTEL_EXPORTER_OTLP_${name}`]: value });
    await app.order('block 350');
    assert.match(await assertReported(agent, message), /Traces +not exported\n/);
    assert.equal((await agent.process.stop()).status, 0);
    assert.deepEqual(backend.requests, []);
  }
});

for (const [protocol, variable] of [
  ['http', 'HTTP_PROXY'],
  ['grpc', 'HTTPS_PROXY'],
]) {
  test(`${protocol}: ${variable} works in upper case`, async (t) => {
    const asked = [];
    const refuse = (request) => (asked.push(request.url), request.socket.destroy());
    const proxy = http.createServer(refuse).on('connect', refuse).listen(0, '127.0.0.1');
    t.after(() => proxy.close());
    await once(proxy, 'listening');
    const { app } = await exporting(t, protocol, {}, { [variable]: `http://127.0.0.1:${proxy.address().port}` });
    await app.order('block 350');
    await until(() => asked.length > 0, 'a request to the proxy');
  });
}
