'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { test } = require('node:test');
const grpc = require('@grpc/grpc-js');
const { get, Scrape, startAgent } = require('./support/agent');
const { connect } = require('./support/api');
const { until } = require('./support/checks');
const { deploy, ofCompose, ofKubernetes, parse, podOf } = require('./support/containers');
const { assertVerdict, functionsOf } = require('./support/incidents');
const { startBackend } = require('./support/otlp');
const {
  complete,
  fixture,
  loopscope,
  nativeCase,
  newFolder,
  node,
  officialNode,
  root,
  start,
} = require('./support/processes');
const { newIdentity } = require('./support/tls');

const appFiles = {
  '/app/node': officialNode(24),
  '/app/node_modules': `${root}/node_modules`,
  '/app/native_faults': nativeCase('native_faults')[0],
  ...Object.fromEntries(['pooled-shop.js', 'workload.js'].map((file) => [`/app/${file}`, fixture(file)])),
};

for (const described of [ofKubernetes, ofCompose]) {
  test(`${described.name}: Express and a Piscina pool have their real stalls stored, and no false one`, async (t) => {
    assert.equal(process.getuid(), 0, 'this test needs root, to make the other users');
    const pod = await podOf(described());
    assert.equal((await complete(pod.within(pod.installer, pod.installer.command))).status, 0);
    // Only the addresses differ from the files'.
    const backend = await startBackend(t, 'http');
    const env = { ...backend.env, LOOPSCOPE_METRICS_ADDR: '127.0.0.1:0' };
    const agent = start(t, pod.within(pod.agent, pod.agent.command, { env }));
    const [, metrics] = await until(
      () => agent.stderr.match(/metrics=(\S+)\n/),
      () => agent.stderr,
    );
    const asAgent = (...words) => complete(pod.within(pod.agent, ['loopscope', ...words]));
    const stalls = async () => (await asAgent('incidents', '--json')).lines.filter(({ phase }) => phase !== 'startup');
    const stallsWhen = (holds) =>
      until(
        async () => (await stalls()).filter(holds).at(0),
        () => `${holds} in:\n${agent.stderr}`,
      );

    const app = start(t, pod.within(pod.app, ['/app/node', '/app/pooled-shop.js'], { files: appFiles }));
    const { port } = await app.says('port');
    const visit = (path) => get(`http://127.0.0.1:${port}${path}`);
    await Promise.all([visit('/resize/1'), visit('/resize/1')]);
    for (let i = 0; i < 4; i++) await visit('/page');
    await visit('/resize/400');
    const pages = async () =>
      (await stalls()).filter(({ state, request }) => state === 'ended' && request?.path === '/page');
    await until(
      async () => (await pages()).length === 4,
      () => `four stalls in:\n${agent.stderr}`,
    );
    assert.ok(JSON.stringify(await pages()).length > 400e3);
    const task = await stallsWhen((each) => each.state === 'ended' && functionsOf(each).includes('resize'));
    assert.match(task.loop, /^worker-/);

    const scrape = new Scrape((await get(metrics)).body);
    const byLoop = (name) => Object.fromEntries(scrape.all(name).map(({ labels, value }) => [labels.loop, value]));
    assert.deepEqual(byLoop('blocked_seconds'), { main: 0, 'worker-1': 0, 'worker-2': 0 });
    assert.deepEqual(byLoop('loop_serves'), { main: 1, 'worker-1': 0, 'worker-2': 0 });
    assert.deepEqual(
      (await stalls()).filter(({ cause }) => cause === 'blocking_call'),
      [],
    );
    assert.match((await asAgent('status')).stdout, /No problems with the set-up/);

    visit('/ask').catch(() => {});
    assertVerdict(
      await stallsWhen(({ culprit }) => culprit?.function === 'askOperator'),
      'blocking_call',
      'askOperator',
    );
    start(t, pod.within(pod.app, ['/app/native_faults', 'read'], { files: appFiles }));
    const native = await stallsWhen(({ service_name: name, culprit }) => name === 'native_faults' && culprit);
    assertVerdict(native, 'blocking_call', 'shop::await_reply');
    assert.ok(native.pid === 1 && native.culprit.line > 0);

    const files = { '/usr/local': pod.installed, '/store': `${pod.volumes}/incidents` };
    const asApp = async (...words) => (await complete(pod.within(pod.app, words, { files }))).stderr;
    assert.match(await asApp('loopscope', 'tail'), /it belongs to another user/);
    assert.match(await asApp('cat', '/store/incidents.db'), /Permission denied/);
    assert.match(await asApp('rm', '-f', `${pod.app.env.LOOPSCOPE_DIR}/probe.sock`), /Read-only file system/);
  });
}

test('install-probe replaces files by renaming, and the probes need the C library alone', async () => {
  const folder = `${newFolder()}/new/probe`;
  const addon = `${folder}/node_modules/loopscope/linux-${process.arch}/loopscope.node`;
  await complete([loopscope, 'install-probe', folder]);
  const loaded = fs.openSync(addon, 'r');
  assert.equal((await complete([loopscope, 'install-probe', folder])).status, 0);
  assert.notEqual(fs.statSync(addon).ino, fs.fstatSync(loaded).ino);
  fs.closeSync(loaded);
  for (const file of [addon, `${folder}/preload/libloopscope-preload.so`]) {
    const needed = (await complete(['readelf', '-d', file])).stdout.match(/(?<=Shared library: \[).*(?=\])/g);
    assert.deepEqual(
      needed.filter((library) => !/^(libc\.so|ld-linux)/.test(library)),
      [],
    );
  }
  assert.match(
    (await complete([loopscope, 'install-probe', '/dev/null/x'])).stderr,
    /cannot copy the probe to \/dev\/null\/x: /,
  );
});

test('gRPC with TLS serves only clients of the authority', async (t) => {
  const [server, client, stranger] = [newIdentity(), newIdentity(), newIdentity()];
  const flags = ['--grpc-addr', '127.0.0.1:0', '--grpc-tls-cert', server.certFile, '--grpc-tls-key', server.keyFile];
  const agentWith = (...more) =>
    complete([loopscope, 'agent', '--dir', newFolder(), '--metrics-addr', '127.0.0.1:0', ...more]);
  assert.match((await agentWith(...flags)).stderr, /needs TLS and client authentication/);
  assert.match(
    (await agentWith(...flags.slice(0, -1), client.keyFile, '--grpc-client-ca', client.certFile)).stderr,
    /its key .* is not valid/,
  );

  const agent = await startAgent(t, { flags: [...flags, '--grpc-client-ca', client.certFile] });
  const address = agent.grpcAddress.replace('127.0.0.1', 'localhost');
  const ask = (credentials) => connect(t, address, { credentials }).call('ListLoops');
  const as = (identity) => grpc.credentials.createSsl(server.cert, identity?.key, identity?.cert);
  assert.deepEqual((await ask(as(client))).loops, []);
  for (const credentials of [as(stranger), as(), grpc.credentials.createInsecure()])
    await assert.rejects(ask(credentials), /UNAVAILABLE/);
});

test('the Kubernetes and Compose files agree with the product, and keep the store from the app', async (t) => {
  const {
    initContainers: [installer, sidecar],
    containers: [app],
  } = parse('kubernetes/deployment.yaml').spec.template.spec;
  const { services } = parse('compose/compose.yaml');
  const folder = newFolder();
  const [options] = (await complete([loopscope, 'install-probe', folder])).stdout
    .replace(folder, installer.args[1])
    .match(/--require.*/);
  assert.deepEqual([app.env[0].value, services.app.environment.NODE_OPTIONS], [options, options]);
  assert.ok(fs.readFileSync(`${deploy}/Dockerfile`, 'utf8').includes(`LOOPSCOPE_DIR=${app.env[1].value} `));
  assert.deepEqual(
    app.volumeMounts.map(({ name, readOnly }) => [name, readOnly]),
    [
      ['probe', true],
      ['sockets', true],
    ],
  );
  assert.equal(parse('kubernetes/pod-monitor.yaml').spec.podMetricsEndpoints[0].port, sidecar.ports[0].name);
  for (const source of Object.values(services)
    .flatMap(({ volumes }) => volumes)
    .filter((volume) => volume.startsWith('.'))) {
    assert.ok(fs.existsSync(`${deploy}/compose/${source.split(':')[0]}`), source);
  }

  const agent = await startAgent(t);
  agent.watch([node, `${deploy}/compose/shop.js`]);
  await agent.logs(/culprit="hashPassword .*request="GET \/login"/);
});
