'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { installAndMove } = require('./support/installation');
const { build, complete, fixture, loopscope, newFolder, node, register, root } = require('./support/processes');

const blocksInATimer = 'setTimeout(function nap() { require("child_process").execSync("sleep 0.4"); }, 50);';

async function succeed(command, options) {
  const { status, stdout, stderr } = await complete(command, { patienceMs: 200000, ...options });
  assert.equal(status, 0, stdout + stderr);
  return { stdout, stderr };
}

/** What `loopscope run` reports, with the checkout and the build folder hidden. */
async function reportOf(command, { cli, ...options }) {
  const hide = 'mount -t tmpfs none "$1" && mount -t tmpfs none "$2" && shift 2 && exec "$@"';
  const outside = ['unshare', '--map-root-user', '--mount', 'sh', '-c', hide, 'sh', build, root];
  return (await succeed([...outside, cli, 'run', '--', ...command], { cwd: newFolder(), ...options })).stderr;
}

let installation;
const moved = () => (installation ??= installAndMove('second'));

async function assertIsDiagnosed(program) {
  const report = await reportOf([program], { cli: `${await moved()}/bin/loopscope` });
  assert.match(report, /blocked in timers .*asleep in /);
}

async function buildConsumer(...options) {
  const folder = newFolder();
  await succeed(['cmake', '-GNinja', '-S', fixture('consumer'), '-B', folder, ...options]);
  await succeed(['cmake', '--build', folder, '--target', 'napper']);
  return folder;
}

test('the .deb depends on what its agent loads, has the unit, and diagnoses a stall', async () => {
  const folder = newFolder();
  await succeed(['cpack', '--config', `${build}/CPackConfig.cmake`, '-B', folder]);
  const deb = `${folder}/${fs.readdirSync(folder).find((name) => name.endsWith('.deb'))}`;
  const depends = (await succeed(['dpkg-deb', '--field', deb, 'Depends'])).stdout;
  for (const name of ['libc6', 'libdw1', 'libgrpc++', 'libsqlite3-0']) assert.ok(depends.includes(name), depends);
  await succeed(['apt-get', '--simulate', '--no-install-recommends', 'install', deb]);

  await succeed(['dpkg-deb', '--extract', deb, `${folder}/root`]);
  assert.ok(fs.existsSync(`${folder}/root/usr/lib/systemd/system/loopscope.service`));
  // Node itself may be in the checkout, which is hidden.
  fs.copyFileSync(node, `${folder}/node`);
  const report = await reportOf([`${folder}/node`, '-e', blocksInATimer], { cli: `${folder}/root/usr/bin/loopscope` });
  assert.match(report, /blocked in timers .*: nap /);
});

test('find_package finds a moved installation', async () => {
  await assertIsDiagnosed(`${await buildConsumer(`-DCMAKE_PREFIX_PATH=${await moved()}`)}/napper`);
});

test('pkg-config finds a moved installation, for C++ and for C', async () => {
  const [folder, prefix] = [newFolder(), await moved()];
  const compile = (line, source) =>
    succeed(['sh', '-c', line, 'sh', source], { cwd: folder, env: { PKG_CONFIG_PATH: `${prefix}/lib/pkgconfig` } });
  await compile('c++ -std=c++20 "$1" -o cxx $(pkg-config --cflags --libs loopcore)', fixture('consumer/napper.cc'));
  await assertIsDiagnosed(`${folder}/cxx`);

  await compile('cc "$1" -o c $(pkg-config --cflags --libs loopcore-probe)', fixture('libuv_cases.c'));
  const command = ['env', '-u', 'LD_PRELOAD', `LD_LIBRARY_PATH=${prefix}/lib`, `${folder}/c`, 'late_timer'];
  assert.match(await reportOf(command, { cli: `${prefix}/bin/loopscope` }), /^c\/0\/main .*libuv/m);
});

/** The URL of a repository that has what a commit of the working tree would. */
async function repositoryUrl() {
  const folder = newFolder();
  const commit =
    'git init -qb main && git --work-tree="$1" add -A && git -c user.name=test -c user.email=test@localhost commit -qm test';
  await succeed(['sh', '-c', commit, 'sh', root], { cwd: folder });
  return `file://${folder}`;
}

test('a clone builds, its demo explains a late timer, and what that built can be installed', async () => {
  const clone = newFolder();
  await succeed(['git', 'clone', '-q', await repositoryUrl(), clone]);
  // The clone is mounted over the checkout, which hides that and its build. With the paths and the options of
  // scripts/test, ccache then has every object.
  const script = `mount --bind "$1" "$2" && cd "$2" && test ! -e build &&
    cmake -B build -GNinja -DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DLOOPSCOPE_WERROR=ON -DLOOPSCOPE_TESTS=OFF &&
    scripts/demo && cmake --install build --prefix installed && installed/bin/loopscope --version`;
  const { stderr } = await succeed(['unshare', '--map-root-user', '--mount', 'sh', '-c', script, 'sh', clone, root]);
  assert.match(
    stderr,
    /late-timer\/0\/main \(pid \d+, node [^]*late.timer\/0\/main \(pid \d+, loopcore [^]*Late timers/,
  );
});

test('FetchContent builds the runtime, and looks for nothing that the agent needs', async () => {
  const folder = await buildConsumer(`-DURL=${await repositoryUrl()}`);
  assert.doesNotMatch(fs.readFileSync(`${folder}/CMakeCache.txt`, 'utf8'), /grpc|protobuf|sqlite/i);
  await assertIsDiagnosed(`${folder}/napper`);
});

test('the npm tarball loads with --require and --import, and has types', async () => {
  const cwd = newFolder();
  fs.writeFileSync(`${cwd}/package.json`, '{ "name": "shop" }');
  fs.writeFileSync(`${cwd}/app.js`, blocksInATimer);
  const env = { npm_config_cache: newFolder(), npm_config_offline: 'true', npm_config_update_notifier: 'false' };
  const tarball = (await succeed(['npm', 'pack', path.dirname(register)], { cwd, env })).stdout.trim();
  await succeed(['npm', 'install', '--no-audit', `./${tarball}`], { cwd, env });
  for (const flag of ['--require', '--import']) {
    const command = ['env', '-u', 'NODE_OPTIONS', '-u', 'LD_PRELOAD', node, flag, 'loopscope', 'app.js'];
    const { stderr } = await succeed([loopscope, 'run', '--', ...command], { cwd });
    assert.match(stderr, /shop\/0\/main/);
    assert.match(stderr, /blocked in timers .*: nap /);
  }

  fs.writeFileSync(`${cwd}/typed.mts`, "import * as probe from 'loopscope';\nvoid probe;\n");
  const options = ['--noEmit', '--strict', '--module', 'nodenext', '--lib', 'es5'];
  await succeed([`${root}/node_modules/.bin/tsc`, ...options, 'typed.mts'], { cwd });
});
