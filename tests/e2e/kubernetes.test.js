// Run by scripts/test-kubernetes. There is an API server and no kubelet, so pods are admitted but never started.
'use strict';

const assert = require('node:assert/strict');
const { randomUUID } = require('node:crypto');
const { once } = require('node:events');
const fs = require('node:fs');
const net = require('node:net');
const path = require('node:path');
const { test } = require('node:test');
const YAML = require('yaml');
const { until } = require('./support/checks');
const { deploy, parse } = require('./support/containers');
const { complete, newFolder, node, root, start } = require('./support/processes');
const { newIdentity } = require('./support/tls');

const chart = `${deploy}/helm/loopscope`;
const register = '/loopscope/node_modules/loopscope/register.cjs';
const ways = { 'client-side': [], 'server-side': ['--server-side'] };

// With these, neither kubectl nor Helm can find the developer's own cluster.
const home = newFolder();
const env = { HOME: home, KUBECONFIG: `${home}/config` };
for (const name of Object.keys(process.env)) if (/^(HELM_|KUBERNETES_|ETCD_|XDG_)/.test(name)) env[name] = undefined;

const attempt = (command, input) => complete(command, { env, input });
async function printed(command, input) {
  const { status, stdout, stderr } = await attempt(command, input);
  assert.equal(status, 0, `${command.join(' ')}\n${stdout}${stderr}`);
  return stdout;
}
const objectsIn = (text) => YAML.parseAllDocuments(text).flatMap((document) => document.toJS() ?? []);
const listOf = (items) => JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
const named = (items, name) => items.find((item) => (item.metadata ?? item).name === name);

const applying = (namespace, flags) => ['kubectl', 'apply', '-n', namespace, '-f', '-', '-o', 'json', ...flags];
/** Gives the objects as the server stored them. */
async function apply(namespace, objects, flags = []) {
  const stored = JSON.parse(await printed(applying(namespace, flags), listOf(objects)));
  return stored.items ?? [stored];
}

async function freePorts(count) {
  const servers = Array.from({ length: count }, () => net.createServer().listen(0, '127.0.0.1'));
  await Promise.all(servers.map((server) => once(server, 'listening')));
  const ports = servers.map((server) => server.address().port);
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return ports;
}

async function startApiServer(t) {
  const [clientPort, peerPort, port] = await freePorts(3);
  const [store, peer] = [clientPort, peerPort].map((each) => `http://127.0.0.1:${each}`);
  const { certFile, keyFile } = newIdentity();
  const token = randomUUID();
  fs.writeFileSync(`${home}/tokens`, `${token},admin,admin,system:masters\n`);
  fs.writeFileSync(
    env.KUBECONFIG,
    YAML.stringify({
      clusters: [{ name: 'test', cluster: { server: `https://127.0.0.1:${port}`, 'certificate-authority': certFile } }],
      users: [{ name: 'test', user: { token } }],
      contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
      'current-context': 'test',
    }),
    { mode: 0o600 },
  );
  const servers = [
    [
      'etcd',
      `--data-dir=${newFolder()}`,
      `--listen-client-urls=${store}`,
      `--advertise-client-urls=${store}`,
      `--listen-peer-urls=${peer}`,
      `--initial-advertise-peer-urls=${peer}`,
      `--initial-cluster=default=${peer}`,
    ],
    [
      'kube-apiserver',
      `--etcd-servers=${store}`,
      '--bind-address=127.0.0.1',
      '--advertise-address=127.0.0.1',
      '--endpoint-reconciler-type=none', // The others refuse to advertise loopback.
      `--secure-port=${port}`,
      `--tls-cert-file=${certFile}`,
      `--tls-private-key-file=${keyFile}`,
      `--token-auth-file=${home}/tokens`,
      '--authorization-mode=RBAC',
      '--service-account-issuer=test',
      `--service-account-key-file=${certFile}`,
      `--service-account-signing-key-file=${keyFile}`,
      '--service-cluster-ip-range=10.0.0.0/24',
      '--allow-privileged', // Otherwise validation would refuse the control before Pod Security saw it.
    ],
  ].map((command) => start(t, command, { env }));
  const logs = () => servers.map(({ stderr }) => stderr.slice(-3000)).join('\n');
  await until(
    async () => {
      for (const { child } of servers) assert.equal(child.exitCode, null, logs());
      return (await attempt(['kubectl', 'get', '--raw', '/readyz'])).status === 0;
    },
    () => `the API server:\n${logs()}`,
    120000,
  );
}

async function newRestrictedNamespace(name) {
  const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
  await apply(name, [
    { apiVersion: 'v1', kind: 'Namespace', metadata: { name, labels } },
    // No controller runs that would make it.
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'default' } },
  ]);
  return name;
}

// Pod Security only warns about a Deployment. It is enforced on the Pod.
const podOf = ({ metadata: { name }, spec: { template } }) => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { ...template.metadata, name },
  spec: template.spec,
});

const securityContext = {
  runAsNonRoot: true,
  allowPrivilegeEscalation: false,
  capabilities: { drop: ['ALL'] },
  seccompProfile: { type: 'RuntimeDefault' },
};
const container = (name, more) => ({ name, image: 'shop:1.0.0', securityContext, ...more });
const deploymentOf = (name, { app, pod, others = [], labels = {} }) => ({
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  metadata: { name, labels: { app: name, ...labels } },
  spec: {
    selector: { matchLabels: { app: name } },
    template: { metadata: { labels: { app: name } }, spec: { containers: [container(name, app), ...others], ...pod } },
  },
});

const settings = { NODE_OPTIONS: '--title=from-map', key: '--title=from-key' };
const envFrom = [{ configMapRef: { name: 'settings' } }];
const options = (value) => ({ name: 'NODE_OPTIONS', value });
/** `kept` is what must follow the --require. */
const apps = {
  bare: { kept: '$(NODE_OPTIONS)' },
  empty: { app: { env: [options('')] }, kept: '' },
  literal: { app: { env: [options('--no-warnings --title="a b"')] }, kept: '--no-warnings --title="a b"' },
  referring: {
    app: { env: [{ name: 'TITLE', value: 'shop' }, options('--title=$(TITLE)'), { name: 'PORT', value: '80' }] },
    kept: '--title=shop',
  },
  'value-from': {
    app: { env: [{ name: 'NODE_OPTIONS', valueFrom: { configMapKeyRef: { name: 'settings', key: 'key' } } }] },
    kept: '--title=from-key',
  },
  'env-from': { app: { envFrom }, kept: '--title=from-map' },
  overriding: { app: { envFrom, env: [options('--title=own')] }, kept: '--title=own' },
  extending: {
    app: { envFrom, env: [options('$(NODE_OPTIONS) --title=more')] },
    kept: '--title=from-map --title=more',
  },
  crowded: {
    app: { env: [{ name: 'MY_NODE_OPTIONS', value: 'x' }], volumeMounts: [{ name: 'sockets', mountPath: '/sockets' }] },
    others: [container('another', { env: [options('--title=another')] })],
    pod: {
      initContainers: [container('migrate'), container('seed')],
      volumes: [{ name: 'sockets', emptyDir: {} }],
    },
    kept: '$(NODE_OPTIONS)',
  },
};
const originals = Object.entries(apps).map(([name, app]) => deploymentOf(name, app));

/** As the kubelet does it: envFrom, then each entry in order, and a reference to nothing stays as it is. */
function variablesOf({ env: entries = [], envFrom: sources }) {
  const variables = sources ? { ...settings } : {};
  for (const { name, value = '', valueFrom } of entries) {
    variables[name] = valueFrom
      ? settings[valueFrom.configMapKeyRef.key]
      : value.replace(/\$\((\w+)\)/g, (reference, other) => variables[other] ?? reference);
  }
  return variables;
}

function assertOptionsKept(objects) {
  for (const [name, { kept }] of Object.entries(apps)) {
    const [app] = named(objects, name).spec.template.spec.containers;
    assert.equal(variablesOf(app).NODE_OPTIONS, `--require ${register} ${kept}`, name);
  }
}

async function throughComponent(objects, kustomization = 'resources: [deployment.yaml]\ncomponents: [loopscope]\n') {
  const folder = newFolder();
  fs.cpSync(`${deploy}/kubernetes/component`, `${folder}/loopscope`, { recursive: true });
  fs.writeFileSync(`${folder}/deployment.yaml`, objects.map((each) => JSON.stringify(each)).join('\n---\n'));
  fs.writeFileSync(`${folder}/kustomization.yaml`, kustomization);
  return objectsIn(await printed(['kubectl', 'kustomize', folder]));
}

const values = {
  prometheusRelease: 'stack',
  grafanaUrl: 'https://example.com/grafana/',
  runbookUrl: 'https://example.com/docs/runbook.md',
};
function valueFlags(changes) {
  const file = `${newFolder()}/values.json`;
  fs.writeFileSync(file, JSON.stringify({ ...values, ...changes }));
  return ['--values', file];
}
const rendering = (changes, from = chart) => ['helm', 'template', 'watch', from, ...valueFlags(changes)];
const ofKind = (objects, wanted) => objects.filter(({ kind }) => kind === wanted);

const minimalCrd = (kind, plural = `${kind.toLowerCase()}s`) => ({
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: `${plural}.monitoring.coreos.com` },
  spec: {
    group: 'monitoring.coreos.com',
    scope: 'Namespaced',
    names: { kind, plural },
    versions: [
      {
        name: 'v1',
        served: true,
        storage: true,
        schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
      },
    ],
  },
});

test('the component keeps what a Deployment has, and its NODE_OPTIONS', async () => {
  const ignored = deploymentOf('redis', { labels: { loopscope: 'ignored' } });
  const rendered = await throughComponent([...originals, ignored]);
  assert.deepEqual(named(rendered, 'redis'), ignored);
  assertOptionsKept(rendered);
  for (const original of originals) {
    const { metadata, spec } = structuredClone(named(rendered, original.metadata.name).spec.template);
    const before = structuredClone(original.spec.template.spec);
    assert.deepEqual(metadata.labels, { app: original.metadata.name, loopscope: 'watched' });

    const isOwn = ({ name }) => !/^(install-probe$|loopscope|LOOPSCOPE_DIR$|NODE_OPTIONS)/.test(name);
    for (const each of [spec, before]) {
      const [app] = each.containers;
      for (const list of ['initContainers', 'volumes']) each[list] = (each[list] ?? []).filter(isOwn);
      for (const list of ['env', 'volumeMounts']) app[list] = (app[list] ?? []).filter(isOwn);
    }
    assert.deepEqual(spec, before);
  }
});

test('the component adds what deployment.yaml has', async () => {
  const [rendered] = await throughComponent([named(originals, 'bare')]);
  const added = JSON.parse(JSON.stringify(rendered.spec.template.spec).replaceAll('"loopscope-', '"'));
  const { spec } = parse('kubernetes/deployment.yaml').spec.template;
  const expected = spec.initContainers.map((each) => ({
    ...each,
    args: each.name === 'loopscope' ? [...each.args, '--log-format', 'json'] : each.args,
    ...(each.env && { env: each.env.filter(({ name }) => name !== 'OTEL_EXPORTER_OTLP_ENDPOINT') }),
    securityContext: { ...spec.securityContext, ...each.securityContext },
  }));
  assert.deepEqual([added.initContainers, added.volumes], [expected, spec.volumes]);
  assert.deepEqual(added.containers[0].volumeMounts, spec.containers[0].volumeMounts);
  const { NODE_OPTIONS, LOOPSCOPE_DIR } = variablesOf(added.containers[0]);
  assert.deepEqual(
    { NODE_OPTIONS: NODE_OPTIONS.replace(' $(NODE_OPTIONS)', ''), LOOPSCOPE_DIR },
    variablesOf(spec.containers[0]),
  );
});

test("the manual's kustomization sets the image and the address for traces", async () => {
  const [example] = fs.readFileSync(`${root}/docs/kubernetes.md`, 'utf8').match(/^resources:[^`]*/m);
  const [{ spec }] = await throughComponent([deploymentOf('shop', {})], example);
  const { initContainers } = spec.template.spec;
  assert.deepEqual(
    initContainers.map(({ name, image }) => [name, path.dirname(image)]),
    ['install-probe', 'loopscope'].map((name) => [name, 'registry.example.com']),
  );
  assert.match(named(initContainers[1].env, 'OTEL_EXPORTER_OTLP_ENDPOINT').value, /collector/);
});

test('Node passes over a leftover $(NODE_OPTIONS), and over every option after it', async () => {
  const probe = `${newFolder()}/probe.cjs`;
  fs.writeFileSync(probe, 'globalThis.isProbed = true;');
  const seenWith = async (rest) => {
    const command = [node, '-p', '[globalThis.isProbed, process.title === "set", process.argv.length].join()'];
    const { status, stdout, stderr } = await complete(command, { env: { NODE_OPTIONS: `--require ${probe} ${rest}` } });
    assert.deepEqual({ status, stderr }, { status: 0, stderr: '' });
    return stdout.trim();
  };
  assert.equal(await seenWith('$(NODE_OPTIONS)'), 'true,false,1');
  assert.equal(await seenWith('$(NODE_OPTIONS) --title=set'), 'true,false,1');
  assert.equal(await seenWith(' --title=set'), 'true,true,1');
});

test('the chart is clean, and says which value is missing or wrong', async () => {
  assert.doesNotMatch(await printed(['helm', 'lint', '--strict', chart, ...valueFlags()]), /WARNING|ERROR/);
  for (const [changes, message] of [
    ...Object.keys(values).map((name) => [{ [name]: '' }, new RegExp(`set ${name} to the `)]),
    [{ grafanaUrl: 'example.com' }, /grafanaUrl must be a whole http/],
    [{ runbookUrl: 'https://example.com/runbook#top' }, /runbookUrl must be .* no query or anchor/],
    [{ namespace: ['shop'] }, /namespace.* not allowed/],
  ]) {
    const { status, stderr } = await attempt(rendering(changes));
    assert.notEqual(status, 0);
    assert.match(stderr, message);
  }
});

test('the chart has the shipped rules, with links that are whole URLs', async () => {
  const [{ spec }] = ofKind(objectsIn(await printed(rendering())), 'PrometheusRule');
  const file = `${newFolder()}/rules.yml`;
  fs.writeFileSync(file, JSON.stringify(spec));
  assert.match(await printed(['promtool', 'check', 'rules', file]), /SUCCESS: [1-9]\d* rules/);

  const expected = YAML.parse(fs.readFileSync(`${root}/dashboards/prometheus/rules.yml`, 'utf8'));
  for (const { alert, annotations } of expected.groups.flatMap(({ rules }) => rules)) {
    annotations.runbook_url = `https://example.com/docs/runbook.md#${alert.toLowerCase()}`;
    if (annotations.dashboard_url)
      annotations.dashboard_url = `https://example.com/grafana${annotations.dashboard_url}`;
  }
  assert.deepEqual(spec, expected);
  assert.match(
    spec.groups[0].rules[0].annotations.dashboard_url,
    /^https:\/\/example.com\/grafana\/d\/loopscope-loop\?/,
  );
});

test('the chart has every dashboard, and the labels that kube-prometheus-stack selects', async () => {
  const objects = objectsIn(await printed(rendering()));
  for (const { metadata } of objects) assert.equal(metadata.labels.release, 'stack');
  const maps = ofKind(objects, 'ConfigMap');
  for (const { metadata } of maps) assert.equal(metadata.labels.grafana_dashboard, '1');
  const folder = `${root}/dashboards/grafana`;
  assert.deepEqual(
    maps.map(({ data }) => data),
    fs
      .readdirSync(folder)
      .filter((file) => file.endsWith('.json'))
      .map((file) => ({ [`loopscope-${file}`]: fs.readFileSync(`${folder}/${file}`, 'utf8') })),
  );

  const [monitor] = ofKind(objects, 'PodMonitor');
  const plain = parse('kubernetes/pod-monitor.yaml');
  assert.deepEqual(monitor.spec, { ...plain.spec, namespaceSelector: { any: true } });
  assert.ok(plain.metadata.labels.release);
  assert.match(monitor.metadata.name, /loopscope/, 'LoopscopeAgentDown would not match its job');

  const changes = { namespaces: ['shop'], scrapeInterval: '5s', labels: { team: 'web' } };
  const [{ metadata, spec }] = ofKind(objectsIn(await printed(rendering(changes))), 'PodMonitor');
  assert.deepEqual(
    [spec.namespaceSelector, spec.podMetricsEndpoints[0].interval, metadata.labels.team],
    [{ matchNames: ['shop'] }, '5s', 'web'],
  );
});

test('a package of the chart stands alone, and a copy without its links is refused', async () => {
  const folder = newFolder();
  await printed(['helm', 'package', chart, '--destination', folder]);
  const [archive] = fs.readdirSync(folder);
  assert.equal(await printed(rendering({}, `${folder}/${archive}`)), await printed(rendering()));

  await printed(['tar', '-xf', `${folder}/${archive}`, '-C', folder]);
  // This is what Git writes where it makes no symbolic links.
  fs.writeFileSync(`${folder}/loopscope/files/loop.json`, fs.readlinkSync(`${chart}/files/loop.json`));
  assert.match((await attempt(rendering({}, `${folder}/loopscope`))).stderr, /loop.json must be a symbolic link/);
});

test('a real API server', async (t) => {
  await startApiServer(t);
  const crds = process.env.LOOPSCOPE_TEST_CRDS;
  const minimal = listOf([minimalCrd('PodMonitor'), minimalCrd('PrometheusRule')]);
  await printed(['kubectl', 'apply', '--server-side', '-f', crds || '-'], minimal);
  await until(async () => {
    return (await attempt(['kubectl', 'get', 'podmonitors,prometheusrules'])).status === 0;
  }, "the operator's kinds");
  const example = parse('kubernetes/deployment.yaml');
  const rendered = await throughComponent(originals);

  for (const [way, flags] of Object.entries(ways)) {
    const namespace = await newRestrictedNamespace(way);

    await t.test(`${way}: restricted admits deployment.yaml's pod, and refuses a privileged one`, async () => {
      await apply(namespace, [example, podOf(example)], flags);
      const control = podOf(deploymentOf('control', { app: { securityContext: { privileged: true } } }));
      const { stderr } = await attempt(applying(namespace, flags), listOf([control]));
      assert.match(stderr, /forbidden: violates PodSecurity "restricted:latest": privileged/);
    });

    await t.test(`${way}: the component changes live Deployments, and restricted admits their pods`, async () => {
      await apply(namespace, originals, flags);
      const stored = await apply(namespace, rendered, flags);
      assertOptionsKept(stored);
      assert.equal((await apply(namespace, stored.map(podOf), flags)).length, originals.length);
    });

    await t.test(`${way}: the chart's objects and pod-monitor.yaml are admitted`, async () => {
      const objects = objectsIn(await printed([...rendering(), '--namespace', namespace]));
      objects.push(parse('kubernetes/pod-monitor.yaml'));
      const stored = await apply(namespace, objects, flags);
      const contents = ({ spec, data }) => spec ?? data;
      assert.deepEqual(stored.map(contents), objects.map(contents));
    });
  }

  await t.test('server-side apply refuses two entries of one name, so the component has none', async () => {
    const doubled = deploymentOf('doubled', { app: { env: [options('a'), options('b')] } });
    const { stderr } = await attempt(applying('server-side', ['--server-side']), listOf([doubled]));
    assert.match(stderr, /duplicate entries/);
  });

  await t.test('Helm installs the chart', async () => {
    const namespace = await newRestrictedNamespace('monitoring');
    await printed(['helm', 'install', 'loopscope', chart, '--namespace', namespace, ...valueFlags()]);
    const listing = ['get', 'podmonitors,prometheusrules,configmaps', '-l', 'release=stack', '-o', 'name'];
    assert.deepEqual((await printed(['kubectl', '-n', namespace, ...listing])).trim().split('\n'), [
      'podmonitor.monitoring.coreos.com/loopscope',
      'prometheusrule.monitoring.coreos.com/loopscope',
      'configmap/loopscope-fleet',
      'configmap/loopscope-loop',
    ]);
  });
});
