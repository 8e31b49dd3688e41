// What a service is called, and which processes are watched.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { test } = require('node:test');
const { startAgent } = require('./support/agent');
const { until } = require('./support/checks');
const { startBackend } = require('./support/otlp');
const { complete, loopscope, newFolder, node, nodeCase, run, start } = require('./support/processes');
const { startPyroscope } = require('./support/pyroscope');

const brief = [node, '-e', 'setTimeout(() => {}, 1)'];
const namesOf = ({ report }) => report.loops.map((loop) => `${loop.service_name}/${loop.loop}`).sort();

test('OTEL_SERVICE_NAME comes before service.name, which is read as people write it', async () => {
  for (const [attributes, chosen, expected] of [
    ['team=a, service.name = caf%C3%A9%2Cbar ,', '', 'café,bar'],
    ['service.name="shop"\r', '', 'shop'],
    ['broken,service.name=100%', '', '100%'],
    ['service.name=shop', 'chosen', 'chosen'],
    ['service.namespace=shop,service.name=', '', 'node'],
  ]) {
    const { loop } = await run(brief, { env: { OTEL_RESOURCE_ATTRIBUTES: attributes, OTEL_SERVICE_NAME: chosen } });
    assert.equal(loop.service_name, expected);
  }
});

test("the program's namespace, version, instance and environment are on its traces and profiles", async (t) => {
  const [backend, pyroscope] = [await startBackend(t, 'http'), await startPyroscope(t)];
  const agent = await startAgent(t, {
    env: { ...backend.env, OTEL_RESOURCE_ATTRIBUTES: 'service.namespace=monitoring,k8s.pod.name=pod-1' },
    flags: ['--pyroscope-url', pyroscope.url, '--pyroscope-interval', '200ms'],
  });
  const own = {
    'service.name': 'shop',
    'service.namespace': 'retail',
    'service.version': '2.1',
    'service.instance.id': 'shop-7',
    'deployment.environment.name': 'staging',
  };
  const attributes = Object.entries({ ...own, secret: 'kept' }).map((pair) => pair.join('='));
  const app = agent.watch(nodeCase('lifecycle', 'obedient'), { env: { OTEL_RESOURCE_ATTRIBUTES: attributes.join() } });
  await app.says('ready');
  await app.order('block 300');
  const { resource } = await backend.span(({ name }) => name === 'stall');
  const sample = await until(() => pyroscope.samples[0], 'a profile');
  for (const [key, value] of Object.entries(own))
    assert.deepEqual([resource[key], sample[key.replaceAll('.', '_')]], [value, value], key);
  assert.deepEqual([resource['k8s.pod.name'], resource.secret], ['pod-1', undefined]);
});

test('`npm start` gives the app alone, and --include and --exclude choose by name', async () => {
  const cwd = newFolder();
  const scripts = { start: `${node} app.js && OTEL_SERVICE_NAME=shop-jobs ${node} app.js` };
  fs.writeFileSync(`${cwd}/package.json`, JSON.stringify({ name: 'shop', scripts }));
  fs.writeFileSync(`${cwd}/app.js`, 'setTimeout(() => {}, 1);');
  const env = { npm_config_update_notifier: 'false' };
  const watched = async (...flags) => namesOf(await run(['npm', 'start'], { cwd, env, flags }));
  assert.deepEqual(await watched(), ['shop-jobs/main', 'shop/main']);
  assert.deepEqual(await watched('--include', 'npm, shop*', '--exclude', '*-jobs'), ['npm/main', 'shop/main']);
});

test('a tool in node_modules is named after the project that it runs for, if there is one', async () => {
  const [project, elsewhere] = [newFolder(), newFolder()];
  const tool = `${project}/node_modules/server`;
  fs.mkdirSync(tool, { recursive: true });
  fs.writeFileSync(`${project}/package.json`, '{ "name": "shop", "version": "3.0.0" }');
  fs.writeFileSync(`${tool}/package.json`, '{ "name": "server", "version": "9.9.9" }');
  fs.writeFileSync(`${tool}/cli.js`, 'setTimeout(() => {}, 1);');
  for (const [cwd, words, expected] of [
    [project, ['start'], 'shop 3.0.0'],
    [elsewhere, ['start', project], 'shop 3.0.0'],
    [elsewhere, ['start'], 'server 9.9.9'],
  ]) {
    const { loop } = await run([node, `${tool}/cli.js`, ...words], { cwd });
    assert.equal(`${loop.service_name} ${loop.service_version}`, expected);
  }
});

test('--log-format json writes one object a line, whatever the names hold', async (t) => {
  const dir = newFolder();
  const agent = start(t, [loopscope, 'agent', '--dir', dir, '--metrics-addr', '127.0.0.1:0', '--log-format', 'json']);
  const lines = () => agent.stderr.split('\n').slice(0, -1).map(JSON.parse);
  await until(() => lines().length > 0, 'its first line');
  const name = 'a "shop"\n\u001b[31m é';
  const blocks = 'setTimeout(function nap() { require("child_process").execSync("sleep 0.3"); }, 50);';
  await complete([loopscope, 'exec', '--dir', dir, '--', node, '-e', blocks], { env: { OTEL_SERVICE_NAME: name } });
  const over = await until(
    () => lines().find(({ msg, phase }) => msg === 'stall over' && phase === 'timers'),
    () => agent.stderr,
  );
  assert.deepEqual([over.level, over.service_name, over.cause], ['warning', name, 'blocking_call']);
  assert.ok(Date.parse(over.time) > 0 && over.duration_seconds >= 0.3 && typeof over.duration_seconds === 'number');
  assert.match(over.culprit, /^nap /);
  assert.ok(!agent.stderr.includes('\u001b'));
});
