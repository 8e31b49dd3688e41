// Real launchers. Each must give the app's own name, and no loop of its own.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { startAgent } = require('./support/agent');
const { complete, loopscope, newFolder, node, root, run } = require('./support/processes');

const modules = `${root}/tests/frameworks/node_modules`;
const env = { PATH: `${path.dirname(node)}:${modules}/.bin:${process.env.PATH}`, COREPACK_ENABLE_NETWORK: '0' };

function newProject() {
  const cwd = newFolder();
  fs.writeFileSync(
    `${cwd}/package.json`,
    '{ "name": "shop", "license": "MIT", "scripts": { "start": "node app.js" } }',
  );
  fs.writeFileSync(`${cwd}/tsconfig.json`, '{ "compilerOptions": { "module": "commonjs" } }');
  fs.writeFileSync(`${cwd}/app.js`, 'setTimeout(() => {}, 50);');
  fs.writeFileSync(`${cwd}/app.ts`, 'const delay: number = 50;\nsetTimeout(() => {}, delay);');
  fs.writeFileSync(`${cwd}/fails.js`, 'setTimeout(process.exit, 50, 1);');
  fs.writeFileSync(`${cwd}/server.js`, 'setInterval(() => {}, 1000);');
  fs.symlinkSync(modules, `${cwd}/node_modules`);
  return cwd;
}

for (const command of [
  'ts-node --transpile-only app.ts',
  'tsx app.ts',
  'node --import tsx app.ts',
  'nodemon --exitcrash fails.js',
  'pnpm start',
  'yarn --offline start',
  'npx --offline ts-node --transpile-only app.ts',
]) {
  test(command, async () => {
    const words = command.split(' ');
    const { report, stderr } = await run(words, { cwd: newProject(), env: { ...env, HOME: newFolder() } });
    assert.deepEqual(
      report.loops.map((loop) => `${loop.service_name}/${loop.loop}`),
      ['shop/main'],
      stderr,
    );
  });
}

async function withPm2(t) {
  const options = {
    cwd: newProject(),
    env: { ...env, PM2_HOME: newFolder(), PM2_DISCRETE_MODE: 'true', PM2_DISABLE_VERSION_CHECK: 'true' },
  };
  t.after(() => complete(['pm2', 'kill'], options));
  const agent = await startAgent(t);
  const watched = (...words) => complete([loopscope, 'exec', '--dir', agent.dir, '--', 'pm2', ...words], options);
  const names = (scrape) =>
    scrape
      .all('loop_info')
      .map(({ labels }) => labels.service_name)
      .sort()
      .join();
  return {
    watched,
    unwatched: (...words) => complete(['pm2', ...words], options),
    shows: (expected) => agent.scrapeWhen((now) => names(now) === expected),
    status: async () => (await complete([loopscope, 'status', '--dir', agent.dir])).stdout,
  };
}

test("pm2's apps have their own names, in cluster and in fork mode", async (t) => {
  const pm2 = await withPm2(t);
  await pm2.watched('start', 'server.js', '--name', 'checkout', '-i', '2');
  await pm2.watched('start', 'server.js', '--name', 'billing', '--force');
  await pm2.shows('billing,checkout,checkout');
  assert.match(await pm2.status(), /left out.*: pm2\n[^]*No problems/);
});

test('`status` says that a pm2 daemon has no probe, and its fix works', async (t) => {
  const pm2 = await withPm2(t);
  await pm2.unwatched('ping');
  await pm2.watched('start', 'server.js', '--name', 'checkout', '-i', '2');
  assert.match(await pm2.status(), /PROBLEM: pm2's daemon was started without the probe[^]*-- pm2 update/);
  await pm2.watched('update');
  await pm2.shows('checkout,checkout');
  assert.match(await pm2.status(), /No problems/);
});
