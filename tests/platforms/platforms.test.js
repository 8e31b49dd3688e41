// The packages in dist/, on systems unlike the one that built them. scripts/test-packages prepares those.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { lineOf } = require('../e2e/support/incidents');
const { complete, newFolder, officialNode, root } = require('../e2e/support/processes');

const tools = `${root}/.tools`;
const packaged = (ending) => `${root}/dist/${fs.readdirSync(`${root}/dist`).find((name) => name.endsWith(ending))}`;

async function sh(script, options) {
  const { status, stdout, stderr } = await complete(['bash', '-euc', script], { patienceMs: 900000, ...options });
  assert.equal(status, 0, stdout + stderr);
  return stdout;
}

/** Express, and only what that needs. */
function copyApp(folder, name = 'express') {
  const to = `${folder}/node_modules/${name}`;
  if (fs.existsSync(to) || !fs.existsSync(`${root}/node_modules/${name}`)) return;
  fs.cpSync(`${root}/node_modules/${name}`, to, { recursive: true });
  const packages = fs.readdirSync(to, { recursive: true }).filter((file) => path.basename(file) === 'package.json');
  for (const file of packages)
    for (const other of Object.keys(require(`${to}/${file}`).dependencies ?? {})) copyApp(folder, other);
  for (const file of [`${__dirname}/shop.js`, `${root}/loopcore/examples/late-timer.js`])
    fs.copyFileSync(file, `${folder}/${path.basename(file)}`);
}

/** Each prints its report on one line. */
const runsOf = (loopscope, blockMs) =>
  ['late-timer.js', `shop.js ${blockMs}`]
    .map((words) => `${loopscope} run --json report.json -- node ${words} && echo && tr -d '\\n' <report.json && echo`)
    .join(' && ');

function assertDiagnosed(output) {
  const [timer, shop] = (output.match(/^\{ *"loops".*\}/gm) ?? []).map((line) => JSON.parse(line));
  assert.ok(shop, output);
  assert.ok(
    timer.late_timers.some(({ summary }) => /^a 100 ms timer fired at .*poll/.test(summary)),
    output,
  );
  const stall = shop.incidents.find(({ culprit }) => culprit?.function === 'sumOrders');
  assert.deepEqual(
    [stall?.culprit.line, stall?.request?.route],
    [lineOf(`${__dirname}/shop.js`, '// The slow line'), '/orders/:id'],
    shop.incidents.map(({ summary }) => summary).join('\n'),
  );
}

/** A root with a shell, Node, the archive and the app. */
async function bareRoot(architecture, busybox, node) {
  const top = newFolder();
  await sh(`cd ${top} && mkdir -p app bin dev lib64 proc tmp usr/local && cp ${busybox} ${node} bin/
    for name in sh env ip mount poweroff tr; do ln -s busybox bin/$name; done
    tar -xzf ${packaged(`-${architecture}.tar.gz`)} -C usr/local`);
  copyApp(`${top}/app`);
  return top;
}

test('x86-64, in a bare root with glibc 2.28', async () => {
  const top = await bareRoot('amd64', '/bin/busybox', officialNode(24));
  const old = `${tools}/glibc-2.28`;
  await sh(
    `cp -a ${old}/x86_64-conda-linux-gnu/sysroot/lib64/*.so* ${top}/lib64/ && cp -L ${old}/lib/lib{stdc++.so.6,gcc_s.so.1} ${top}/lib64/`,
  );
  const inside = `PATH=/bin:/usr/local/bin; mount -t proc none /proc && /lib64/libc.so.6 && cd /app && ${runsOf('loopscope', 400)}`;
  fs.writeFileSync(`${top}/init`, inside);
  const output = await sh(`unshare --mount sh -c 'mount --rbind /dev ${top}/dev && chroot ${top} /bin/sh /init'`);
  assert.match(output, /version 2\.28/);
  assertDiagnosed(output);
});

test('arm64, under qemu-system', async () => {
  const top = await bareRoot('arm64', `${tools}/arm64/bin/busybox`, `${__dirname}/node_modules/node-arm64/bin/node`);
  const libraries = '{ld-linux-aarch64.so.1,lib{c.so.6,m.so.6,dl.so.2,pthread.so.0,rt.so.1,gcc_s.so.1,stdc++.so.6}}';
  await sh(`mkdir ${top}/lib && for name in ${libraries}; do
    cp -L $(ls ${tools}/arm64/{,usr/}lib/aarch64-linux-gnu/$name 2>/dev/null | head -1) ${top}/lib/; done`);
  const inside = `#!/bin/sh
    export PATH=/bin:/usr/local/bin; mount -t proc none /proc; mount -t devtmpfs none /dev; ip link set lo up
    cd /app && ${runsOf('loopscope', 3000)}; poweroff -f`;
  fs.writeFileSync(`${top}/init`, inside, { mode: 0o755 });
  const image = `${newFolder()}/initrd`;
  const kernel = `${tools}/arm64-kernel/usr/lib/debian-installer/images/12/arm64/text/debian-installer/arm64/linux`;
  assertDiagnosed(
    await sh(`cd ${top} && find . | cpio --quiet -o -H newc >${image}
      qemu-system-aarch64 -M virt -cpu cortex-a72 -smp 2 -m 2G -nographic -nic none -no-reboot -kernel ${kernel} \\
        -initrd ${image} -append 'console=ttyAMA0 quiet panic=1'`),
  );
});

test('npx, from the npm tarball, with no compiler and no install script', async () => {
  const cwd = newFolder();
  fs.writeFileSync(`${cwd}/package.json`, '{ "name": "shop" }');
  const env = { npm_config_cache: newFolder(), npm_config_offline: 'true', npm_config_update_notifier: 'false' };
  await sh(`npm install --no-audit --ignore-scripts ${packaged('.tgz')}`, { cwd, env });
  copyApp(cwd);
  assertDiagnosed(await sh(runsOf('npx loopscope', 400), { cwd, env }));
  const installed = await sh('npx loopscope install-probe probes >/dev/null && find probes -name loopscope.node', {
    cwd,
    env,
  });
  assert.deepEqual(installed.match(/linux-[\w-]+/g).sort(), [
    'linux-arm64',
    'linux-arm64-musl',
    'linux-x64',
    'linux-x64-musl',
  ]);
});

test("every import of the musl addons is musl's or Node's", async () => {
  const probes = `${newFolder()}`;
  await sh(`tar -xzf ${packaged('.tgz')} -C ${probes}`);
  const names = async (flag, file) =>
    (await sh(`nm -D ${flag} ${file}`)).split('\n').map((line) => line.trim().split(' '));
  const defined = async (file) => (await names('--defined-only', file)).map((words) => words.at(-1).split('@')[0]);
  const known = new Set([...(await defined('/lib/ld-musl-x86_64.so.1')), ...(await defined(officialNode(24)))]);
  for (const processor of ['x64', 'arm64']) {
    const needed = (await names('--undefined-only', `${probes}/package/linux-${processor}-musl/loopscope.node`)).filter(
      ([kind]) => kind === 'U',
    );
    assert.ok(needed.length > 100);
    assert.deepEqual(
      needed.filter(([, name]) => !known.has(name)),
      [],
    );
  }
});

test('where there is only musl, `run` preloads the library for that', async () => {
  const top = await bareRoot('amd64', '/bin/busybox', `${root}/build-package/musl/fixtures/libuv_cases`);
  await sh(
    `mkdir ${top}/lib && cp -L /lib/ld-musl-x86_64.so.1 ${top}/lib/ && cp -L ${root}/build-package/musl/lib/*.so* ${top}/lib/`,
  );
  const inside =
    'mount -t proc none /proc && UNATTACHED=1 /usr/local/bin/loopscope run -- /bin/libuv_cases thread_pool 2>&1';
  const output = await sh(
    `unshare --mount sh -c 'mount --rbind /dev ${top}/dev && chroot ${top} /bin/sh -c "${inside}"'`,
  );
  assert.match(output, /uv_queue_work jobs held 4 of its 4 threads.* submitted by submit_jobs/);
});
