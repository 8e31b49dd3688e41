// `loopscope run --fail-on-stall`. Jest and Vitest are tried only in the long run.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { test } = require('node:test');
const { lineOf } = require('./support/incidents');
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

const isLong = Boolean(process.env.LOOPSCOPE_TEST_LONG);
const packages = `${root}/tests/frameworks/node_modules`;

const gate = (command, flags = [], options = {}) =>
  complete([loopscope, 'run', '--fail-on-stall', '--stall-threshold', '50ms', ...flags, '--', ...command], {
    patienceMs: 120000,
    ...options,
  });
const placesIn = (stderr) => stderr.match(/^\S+:\d+(?=: )/gm) ?? [];

function keepBusy(t) {
  for (let count = 0; count < 2; count++) start(t, ['sh', '-c', 'while :; do :; done']);
}

/** A project whose suite loads a large package, has hundreds of quick tests, and waits without blocking. */
function project(opening, extension) {
  const folder = newFolder();
  fs.copyFileSync(fixture('prices.js'), `${folder}/prices.js`);
  fs.writeFileSync(`${folder}/package.json`, '{"name": "prices"}');
  fs.symlinkSync(`${root}/node_modules`, `${folder}/node_modules`);
  const body = `${opening}
    const prices = require('./prices.js');
    const { equal } = require('node:assert');
    for (let count = 0; count < 300; count++) test('total of ' + count, () => equal(prices.total(count), count * 2));
    for (let count = 0; count < 40; count++) test('a small index ' + count, () => void prices.total(8e4));
    test('a package that is loaded late', () => equal(typeof require('fastify'), 'function'), 60000);
    test('a wait', () => new Promise((resolve) => setTimeout(resolve, 100)));
    test('the index', async () => {
      await prices.total(1);
      if (process.env.PLANTED) prices.rebuildIndex();
    });`;
  for (const name of ['first', 'second']) fs.writeFileSync(`${folder}/${name}.test.${extension}`, body);
  return folder;
}

const runners = {
  'node --test': [[node, '--test'], "const { test } = require('node:test');", 'js'],
  ...(isLong && {
    Jest: [[node, `${packages}/jest/bin/jest.js`, '--no-cache', '--no-watchman'], '', 'js'],
    Vitest: [[officialNode(24), `${packages}/vitest/vitest.mjs`, 'run', '--globals', '--no-cache'], '', 'mjs'],
  }),
};
const planted = `prices.js:${lineOf(fixture('prices.js'), 'Line: rebuildIndex')}`;

for (const [name, [command, opening, extension]] of Object.entries(runners)) {
  test(`${name}: beside two busy processes a clean suite passes, and one block of 80 ms fails it`, async (t) => {
    keepBusy(t);
    const cwd = project(opening, extension);
    for (let left = isLong ? 20 : 1; left > 0; left--) {
      const clean = await gate(command, [], { cwd });
      assert.equal(clean.status, 0, clean.stdout.slice(-2000) + clean.stderr);
      assert.match(clean.stderr, /own code blocked no loop for 50 ms or more/);
    }
    for (let left = isLong ? 5 : 1; left > 0; left--) {
      const { status, stderr } = await gate(command, [], { cwd, env: { PLANTED: '1' } });
      assert.deepEqual([status, placesIn(stderr)], [3, [planted]], stderr);
      assert.match(stderr, /: rebuildIndex, .*2 blocks of up to (6|7|8|9)\d ms$/m);
    }
  });
}

const script = (code) => [node, '-e', `const prices = require('./prices.js'); ${code}`];
const cwd = fixture('');

test('a sleep counts, and the failure of the command comes first', async () => {
  const { status, stderr } = await gate(script('prices.fetchRates(); process.exitCode = 7'), [], { cwd });
  assert.equal(status, 7);
  assert.match(stderr, /^prices\.js:\d+: fetchRates, in execSync, a block of \d+ ms$/m);
});

test('loading a module in the middle of a block does not hide it', async () => {
  const halves = `setTimeout(() => (prices.rebuildIndex(40), require('express'), prices.rebuildIndex(40)), 20)`;
  const { status, stderr } = await gate(script(halves), [], { cwd });
  assert.deepEqual([status, placesIn(stderr)], [3, [planted]], stderr);
});

test('waiting for a core does not count', async (t) => {
  const alone = ['taskset', '-c', '0'];
  start(t, [...alone, 'sh', '-c', 'while :; do :; done']);
  const starved = script(
    `setTimeout(() => { require('os').setPriority(15); const start = Date.now(); prices.rebuildIndex(20); console.log(Date.now() - start); }, 50)`,
  );
  const { status, stdout, stderr } = await gate([...alone, ...starved], [], { cwd });
  assert.ok(Number(stdout) > 50, `it took only ${stdout} ms`);
  assert.equal(status, 0, stderr);
});

test('a known blocker is allowed by its function, call, file or line, and no other with it', async () => {
  const both = script('setTimeout(prices.rebuildIndex, 20); setTimeout(prices.fetchRates, 200)');
  const placesWith = async (...flags) => {
    const { status, stderr } = await gate(both, flags, { cwd });
    assert.equal(status, placesIn(stderr).length > 0 ? 3 : 0, stderr);
    return placesIn(stderr);
  };
  assert.deepEqual(await placesWith('--allow', 'fetchRates'), [planted]);
  assert.deepEqual(await placesWith('--allow', 'execSync, rices.js, Index, tests/, listOnTimeout'), [planted]);
  assert.deepEqual(await placesWith('--allow', './prices.js'), []);
  assert.deepEqual(await placesWith('--allow', planted, '--allow', 'fetch*'), []);
});

test('a gate that has seen no loop does not pass', async () => {
  const { status, stderr } = await gate(['true']);
  assert.deepEqual([status, /no event loop was seen/.test(stderr)], [1, true]);
});

test("nor does one that was kept from taking a stall's stacks", async () => {
  const { status, stderr } = await gate(nativeCase('native_faults', 'own_sigurg'));
  assert.deepEqual([status, /stacks could not be taken/.test(stderr)], [1, true], stderr);
});
