'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { test } = require('node:test');
const { Agent, startAgent } = require('./support/agent');
const { installAndMove } = require('./support/installation');
const { build, complete, newFolder, node, nodeCase, register, run, start } = require('./support/processes');

test('cluster workers, forks, shell children and threads are each watched', async () => {
  const { report } = await run(nodeCase('lifecycle', 'family'));
  const timers = report.loops.map((loop) => `${loop.loop} ${loop.timer_lateness.count}`).sort();
  assert.deepEqual(timers, ['main 0', 'main 3', 'main 3', 'main 3', 'main 3', 'worker-1 3']);
  assert.equal(new Set(report.loops.map(({ pid }) => pid)).size, 5);
});

test('NODE_OPTIONS alone is enough, and the agent may start later', async (t) => {
  const agent = new Agent(t);
  const env = { NODE_OPTIONS: `--require ${register}`, LOOPSCOPE_DIR: agent.dir };
  const app = start(t, nodeCase('lifecycle', 'obedient'), { env });
  await app.says('ready');
  await app.order('timers 4');
  await app.order('block 150');
  await agent.start();
  const scrape = await agent.scrapeWhen((now) => now.one('timer_lateness_seconds_count') === 5);
  assert.ok(scrape.sum('stalls_total') >= 1, 'the stall from before the agent is counted');
  assert.equal(app.stderr, '');
});

test("with no folder named, probe and agent meet in the user's", async (t) => {
  const runtime = newFolder();
  const agent = await startAgent(t, { dir: `${runtime}/loopscope`, env: { XDG_RUNTIME_DIR: runtime } });
  assert.equal(fs.statSync(agent.dir).mode & 0o777, 0o700);
  start(t, nodeCase('lifecycle', 'obedient'), {
    env: { NODE_OPTIONS: `--require ${register}`, XDG_RUNTIME_DIR: runtime },
  });
  await agent.scrapeWhen((now) => now.one('agent_loops') === 1);
});

test('the service is named by OTEL_SERVICE_NAME, its package or its script', async () => {
  const folder = newFolder();
  fs.mkdirSync(`${folder}/dist`);
  fs.writeFileSync(`${folder}/dist/server.js`, '');
  fs.writeFileSync(`${folder}/dist/package.json`, '{"type":"commonjs"}');
  const named = async (words, env) => (await run([node, ...words], { env })).loop;
  assert.equal((await named([`${folder}/dist/server.js`])).service_name, 'server');
  assert.equal((await named(['-e', '0', `${folder}/an-argument`])).service_name, 'node');

  fs.writeFileSync(
    `${folder}/package.json`,
    '\uFEFF{\r\n"name":"@shop/cart","version":"2.1.0","main":"dist/server.js"}',
  );
  for (const script of [`${folder}/dist/server.js`, `${folder}/dist/server`]) {
    const { service_name: name, service_version: version } = await named([script]);
    assert.deepEqual([name, version], ['@shop/cart', '2.1.0']);
  }
  assert.equal((await named([`${folder}/dist/server.js`], { OTEL_SERVICE_NAME: 'chosen' })).service_name, 'chosen');
});

test("an installation works after being moved to an awkward path, beside the user's NODE_OPTIONS", async () => {
  const moved = await installAndMove('my "tools"');
  // The second copy of the probe finds the loop taken, and says nothing.
  const { stdout, stderr } = await complete([`${moved}/bin/loopscope`, 'run', '--', node, '-p', 'process.title'], {
    env: { NODE_OPTIONS: `--title=kept --require ${register}` },
  });
  assert.equal(stdout, 'kept\n');
  assert.equal(stderr.match(/\/main \(pid/g).length, 1);
  assert.doesNotMatch(stderr, /^loopscope: /m);
});

test('a probe that cannot load says so once, and the program runs', async () => {
  const folder = newFolder();
  fs.cpSync(`${build}/lib/loopscope/node_modules/loopscope`, folder, { recursive: true });
  fs.writeFileSync(`${folder}/linux-${process.arch}/loopscope.node`, 'damaged');
  const { status, stderr } = await complete(nodeCase('lifecycle', 'blocked_worker'), {
    env: { NODE_OPTIONS: `--require ${folder}/register.cjs` },
  });
  assert.equal(status, 0);
  assert.match(stderr, /^loopscope: this process is not watched: .*loopscope\.node.*\n$/);
});

test("node --test runs quietly, and the probe's files are not in its coverage", async () => {
  const cwd = newFolder();
  fs.writeFileSync(`${cwd}/one.test.js`, "require('node:test').test('passes', () => {});");
  const { status, stdout, stderr } = await run([node, '--test', '--experimental-test-coverage', 'one.test.js'], {
    cwd,
  });
  assert.equal(status, 0);
  assert.match(stdout, /coverage report/);
  assert.doesNotMatch(stdout, /\.cjs/);
  assert.doesNotMatch(stderr, /^loopscope: /m);
});

test('under the permission model the program runs, unwatched', async () => {
  const script = `${newFolder()}/app.js`;
  fs.writeFileSync(script, 'console.log("ran")');
  const { stdout: help } = await complete([node, '--help']);
  const flag = ['--permission', '--experimental-permission'].find((each) => help.includes(` ${each}`));
  const flags = flag ? [flag, `--allow-fs-read=${script}`] : ['--no-addons'];
  const { stdout, stderr } = await run([node, ...flags, script]);
  assert.equal(stdout, 'ran\n');
  assert.match(stderr, /^loopscope: .*not watched/m);
});

test('in an ES module bundle the probe says that it cannot load, and the program runs', async () => {
  const bundle = `${newFolder()}/app.mjs`;
  const input = `import ${JSON.stringify(register)}; console.log('ran');`;
  await complete(['esbuild', '--bundle', '--format=esm', '--platform=node', `--outfile=${bundle}`], { input });
  const { status, stdout, stderr } = await complete([node, bundle]);
  assert.deepEqual([status, stdout], [0, 'ran\n']);
  assert.match(stderr, /^loopscope: this process is not watched: .*make loopscope an external package\n$/);
});
