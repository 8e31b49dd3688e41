// Real frameworks, built and started as their users do.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { test } = require('node:test');
const { get, startAgent } = require('./support/agent');
const { until } = require('./support/checks');
const { lineOf, storedWhen } = require('./support/incidents');
const { complete, newFolder, officialNode, root } = require('./support/processes');

const node = process.env.LOOPSCOPE_TEST_NODE ?? officialNode(24);
const env = { NEXT_TELEMETRY_DISABLED: '1' };
const next = '../node_modules/next/dist/bin/next';

/** A build writes beside its sources, and Turbopack follows no link out of its project. */
const folder = newFolder();
fs.cpSync(`${root}/tests/frameworks`, folder, { recursive: true, verbatimSymlinks: true });

for (const [name, project, build, start, file, culprit] of [
  [
    'Next.js, built by Turbopack',
    'next',
    [next, 'build'],
    [next, 'start', '-H', '127.0.0.1', '-p', '0'],
    'app/report/page.jsx',
    'SalesReport',
  ],
  [
    'Next.js, built by webpack',
    'next',
    [next, 'build', '--webpack'],
    [next, 'start', '-H', '127.0.0.1', '-p', '0'],
    'app/report/page.jsx',
    'SalesReport',
  ],
  ['NestJS, compiled by tsc', 'nest', ['../node_modules/typescript/bin/tsc'], ['dist/main.js'], 'main.ts', 'sumOrders'],
  ['NestJS, run by tsx', 'nest', undefined, ['../node_modules/tsx/dist/cli.mjs', 'main.ts'], 'main.ts', 'sumOrders'],
]) {
  test(`${name}: the original function, file and line`, async (t) => {
    const cwd = `${folder}/${project}`;
    if (build) {
      const built = await complete([node, ...build], { cwd, env, patienceMs: 200000 });
      assert.equal(built.status, 0, built.stdout + built.stderr);
    }
    const agent = await startAgent(t);
    const app = agent.watch([node, ...start], { cwd, env });
    const [url] = await until(
      () => app.stdout.match(/http:\/\/127\.0\.0\.1:\d+/),
      () => `its address in:\n${app.stdout}${app.stderr}`,
    );
    for (const ms of [0, 3000]) assert.equal((await get(`${url}/report?ms=${ms}`)).status, 200);

    const stall = await storedWhen(agent, (each) => each.state === 'ended' && each.duration_seconds >= 3);
    assert.ok(stall.culprit.file.endsWith(`/${file}`), stall.summary);
    assert.deepEqual(
      [stall.culprit.line, stall.culprit.definition_line],
      [lineOf(`${cwd}/${file}`, `// Line: ${culprit}`), lineOf(`${cwd}/${file}`, `${culprit}(`)],
    );
    // Turbopack drops the name of a function that is only exported, and its map has none there.
    assert.equal(stall.culprit.function, name.includes('Turbopack') ? '' : culprit);
    const own = stall.stacks.flatMap(({ frames }) => frames).filter(({ is_own }) => is_own);
    assert.deepEqual([...new Set(own.map((frame) => frame.file))], [stall.culprit.file]);
  });
}
