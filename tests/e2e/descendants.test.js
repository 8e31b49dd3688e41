// Nothing that `run` adds to the environment may end a descendant.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { startAgent } = require('./support/agent');
const { installAndMove } = require('./support/installation');
const { complete, loopscope, newFolder, node } = require('./support/processes');

const NOBODY = ['setpriv', '--reuid=65534', '--regid=65534', '--clear-groups'];

const open = newFolder();
fs.chmodSync(open, 0o755);
/** A Node that every user can run, wherever the checkout is. */
const anyonesNode = `${open}/node`;
fs.copyFileSync(node, anyonesNode);

/** Its folder has the mode 0700, like many homes. */
const inPrivateHome = installAndMove('home').then((prefix) => {
  process.on('exit', () => {
    for (const entry of fs.readdirSync('/run').filter((name) => name.startsWith('loopscope-entry-'))) {
      const script = `/run/${entry}/node_modules/loopscope/register.cjs`;
      if (fs.readFileSync(script, 'utf8').includes(prefix)) fs.rmSync(`/run/${entry}`, { recursive: true });
    }
  });
  return `${prefix}/bin/loopscope`;
});

async function assertUnharmed(command, { launcher = loopscope, ...options } = {}) {
  const alone = await complete(command, { cwd: open, ...options });
  assert.ok(alone.status === 0 && alone.stdout !== '', alone.stderr);
  const watched = await complete([launcher, 'run', '--', ...command], { cwd: open, ...options });
  const own = ({ status, stdout, stderr }) => ({
    status,
    stdout,
    stderr: stderr.replace(/\nloopscope report[^]*|^loopscope: .*\n/gm, '').replace(/\(node:\d+\)/g, ''),
  });
  assert.deepEqual(own(watched), own(alone));
  return watched;
}

test('from a private home: a child of another user, and a Worker after setuid', async () => {
  assert.equal(process.getuid(), 0, 'this test needs root, to change its user');
  const launcher = await inPrivateHome;
  const code = `const { spawnSync, execSync } = require('child_process');
    const nobody = { uid: 65534, gid: 65534, stdio: 'inherit' };
    spawnSync(process.execPath, ['-p', '1 + 1'], nobody);
    execSync(process.execPath + ' -p 2+2', nobody);
    process.setgid(65534);
    process.setuid(65534);
    for (const execArgv of [undefined, []]) new (require('worker_threads').Worker)('console.log(8)', { eval: true, execArgv });`;
  const { stderr } = await assertUnharmed([anyonesNode, '-e', code], { launcher });
  assert.match(stderr, /\/main \(pid/);
  await assertUnharmed(['sh', '-c', `${NOBODY.join(' ')} ${anyonesNode} -p 3`], { launcher });
});

test('a child to which the installation is hidden', async () => {
  const hide = `mount -t tmpfs none ${path.dirname(loopscope)}/../lib && exec ${anyonesNode} -p process.title`;
  await assertUnharmed(['unshare', '--mount', 'sh', '-c', hide], { env: { NODE_OPTIONS: '--title=kept' } });
});

test('a musl program, also from a static parent', async () => {
  const source = `${open}/hello.c`;
  fs.writeFileSync(
    source,
    '#include <stdio.h>\n#include <unistd.h>\nint main(int n, char** w) { return n > 1 ? execv(w[1], w + 1) : puts("hello") < 0; }',
  );
  for (const flags of [
    ['-o', `${open}/shared`],
    ['-static', '-o', `${open}/static`],
  ]) {
    assert.equal((await complete(['musl-gcc', source, ...flags])).status, 0);
  }
  await assertUnharmed([`${open}/shared`]);
  await assertUnharmed(['sh', '-c', `${open}/static ${open}/shared`]);
  const { stderr } = await assertUnharmed([`${open}/shared`, anyonesNode, '-p', '1']);
  assert.match(stderr, /\/main \(pid/);
});

test("flags of Node's that a wrapper adds", async () => {
  const { stdout: help } = await complete([node, '--help']);
  fs.writeFileSync(`${open}/settings.env`, 'NODE_OPTIONS=--title=from-file\r\n');
  fs.writeFileSync(`${open}/config.json`, '{"nodeOptions":{"permission":true}}');
  const flags = [
    '--permission',
    '--experimental-permission',
    '--env-file=settings.env',
    '--experimental-config-file=config.json',
  ];
  flags.push('--frozen-intrinsics', '--disallow-code-generation-from-strings', '--no-addons', '--jitless');
  for (const flag of flags.filter((each) => help.includes(` ${each.split('=')[0]}`))) {
    await assertUnharmed(['sh', '-c', `${anyonesNode} ${flag} -p 'process.title.slice(-4)'; echo $?`]);
  }
});

test('a Node that may bind low ports finds the agent, and one with more privileges says that it does not', async (t) => {
  const agent = await startAgent(t, { dir: `${open}/agent` });
  const privileged = `${open}/privileged`;
  fs.copyFileSync(node, privileged);
  await complete([loopscope, 'install-probe', `${open}/probe`]);
  const register = `${open}/probe/node_modules/loopscope/register.cjs`;
  async function runWith(capability) {
    assert.equal((await complete(['setcap', `${capability}=ep`, privileged])).status, 0);
    const env = { LOOPSCOPE_DIR: agent.dir, OTEL_SERVICE_NAME: capability };
    return complete([...NOBODY, privileged, '--require', register, '-e', '0'], { env, cwd: open });
  }
  assert.match((await runWith('cap_net_raw')).stderr, /^loopscope: .*raised privileges, so it ignores LOOPSCOPE_DIR/);
  assert.equal((await runWith('cap_net_bind_service')).stderr, '');
  await agent.logs(/msg="loop attached" service_name=cap_net_bind_service/);
  assert.doesNotMatch(agent.process.stderr, /cap_net_raw/);
});
