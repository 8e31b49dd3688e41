'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { test } = require('node:test');
const grpc = require('@grpc/grpc-js');
const YAML = require('yaml');
const { Agent, startAgent } = require('./support/agent');
const { connect } = require('./support/api');
const { until } = require('./support/checks');
const { assertVerdict } = require('./support/incidents');
const {
  build,
  complete,
  fixture,
  loopscope,
  nativeCase,
  newFolder,
  node,
  root,
  start,
} = require('./support/processes');
const { newIdentity } = require('./support/tls');

const AGENT_USER = 65532;
const deploy = `${root}/agent/deploy`;

/** Like a container: its own user, PID 1, its own /proc, no capabilities, and these folders hidden from it. */
function contained(user, hidden, command) {
  const hide = hidden.map((folder) => `mount -t tmpfs none '${folder}' && `).join('');
  return [
    'unshare',
    '--pid',
    '--fork',
    '--kill-child',
    '--mount-proc',
    'sh',
    '-c',
    `${hide}exec "$@"`,
    'sh',
    'setpriv',
    `--reuid=${user}`,
    `--regid=${user}`,
    '--clear-groups',
    '--no-new-privs',
    '--bounding-set=-all',
    ...command,
  ];
}

function folderWithMode(mode) {
  const folder = newFolder();
  fs.chmodSync(folder, mode);
  return folder;
}

test('app and agent as different users, in separate PID and mount namespaces, sharing one folder', async (t) => {
  assert.equal(process.getuid(), 0, 'this test needs root, to make the other users');
  const [image, appFiles] = [folderWithMode(0o755), folderWithMode(0o755)];
  const [probe, sockets, state] = [0, 1, 2].map(() => folderWithMode(0o777));
  await complete(['cmake', '--install', build, '--prefix', image]);
  for (const file of ['faults.js', 'workload.js']) fs.copyFileSync(fixture(file), `${appFiles}/${file}`);
  fs.copyFileSync(...nativeCase('native_faults'), `${appFiles}/native_faults`);
  const asAgent = (...words) => contained(AGENT_USER, [appFiles], [`${image}/bin/loopscope`, ...words]);
  const dir = `${sockets}/agent`;

  const installed = await complete(['sh', '-c', 'umask 077; exec "$@"', 'sh', ...asAgent('install-probe', probe)]);
  const env = { NODE_OPTIONS: installed.stdout.match(/^NODE_OPTIONS=(.*)/m)[1], LOOPSCOPE_DIR: dir };
  const agent = await new Agent(t, { dir, flags: ['--state-dir', state], launch: asAgent }).start();
  for (const [user, ...command] of [
    [1001, node, `${appFiles}/faults.js`, 'forever'],
    [1002, node, `${appFiles}/faults.js`, 'read_until_told'],
    [1003, `${appFiles}/native_faults`, 'read'],
  ]) {
    start(t, contained(user, [state, image], command), { env });
  }

  const incidents = await until(
    async () => {
      const { lines } = await complete(asAgent('incidents', '--json', '--dir', dir));
      const blamed = lines.filter((each) => each.culprit && each.phase === 'timers');
      return blamed.length === 3 && blamed.sort((a, b) => a.culprit.function.localeCompare(b.culprit.function));
    },
    () => `three culprits in:\n${agent.process.stderr}`,
  );
  assertVerdict(incidents[0], 'blocking_call', /größe/);
  assertVerdict(incidents[1], 'cpu', 'neverReturns');
  assertVerdict(incidents[2], 'blocking_call', 'shop::await_reply');
  assert.ok(incidents.every(({ pid, culprit }) => pid === 1 && culprit.line > 0));
  const scrape = await agent.scrape();
  assert.deepEqual(
    scrape.all('blocked_seconds', { service_name: 'faults' }).map(({ value }) => value > 0),
    [true, true],
  );

  const asApp = (...words) => complete(contained(1001, [], words));
  assert.match((await asApp(`${image}/bin/loopscope`, 'tail', '--dir', dir)).stderr, /it belongs to another user/);
  assert.match((await asApp('cat', `${state}/incidents.db`)).stderr, /Permission denied/);
  assert.match((await asApp('rm', '-f', `${dir}/probe.sock`)).stderr, /Permission denied/);
});

test('install-probe replaces files by renaming, and the probes need the C library alone', async () => {
  const folder = `${newFolder()}/new/probe`;
  const addon = `${folder}/node_modules/loopscope/loopscope.node`;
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

test('the image has every library that the agent links', async () => {
  const needed = (await complete(['readelf', '-d', `${build}/libexec/loopscope`])).stdout.match(
    /(?<=Shared library: \[).*(?=\])/g,
  );
  const { stdout } = await complete(['dpkg-query', '-S', ...needed.map((library) => `*-linux-gnu/${library}`)]);
  const inImage = [...fs.readFileSync(`${deploy}/Dockerfile`, 'utf8').split(/\s+/), 'libc6', 'libgcc-s1', 'libstdc++6'];
  assert.deepEqual(
    stdout.match(/^[^:]+/gm).filter((name) => !inImage.includes(name.trim())),
    [],
  );
});

test('the Kubernetes and Compose files agree with the product, and keep the store from the app', async (t) => {
  const parse = (file) => YAML.parse(fs.readFileSync(`${deploy}/${file}`, 'utf8'), { merge: true });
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
