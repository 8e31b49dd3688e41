// Real frameworks, built and started as their users do.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { test } = require('node:test');
const { get, startAgent } = require('./support/agent');
const { until } = require('./support/checks');
const { lineOf, storedWhen } = require('./support/incidents');
const { complete, fixture, newFolder, officialNode, root } = require('./support/processes');
const { assertRoutesUnderLoad, startRouteAgent } = require('./support/routed-load');
const { routes } = require('../fixtures/routed/scenarios');

const node = process.env.LOOPSCOPE_TEST_NODE ?? officialNode(24);
const env = { NEXT_TELEMETRY_DISABLED: '1' };
const next = '../node_modules/next/dist/bin/next';

/** A build writes beside its sources, and Turbopack follows no link out of its project. */
const folder = newFolder();
fs.cpSync(`${root}/tests/frameworks`, folder, { recursive: true, verbatimSymlinks: true });

const addressOf = (app) =>
  until(
    () => app.stdout.match(/http:\/\/127\.0\.0\.1:\d+/)?.[0],
    () => `its address in:\n${app.stdout}${app.stderr}`,
  );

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
    const url = await addressOf(app);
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
    assert.equal(stall.request?.route, '/report');
    const watched = (await agent.scrape())
      .all('loop_info')
      .map(({ labels }) => `${labels.service_name}/${labels.loop}`);
    assert.deepEqual(watched, [`${project}-shop/main`]);
    assert.deepEqual([...new Set(own.map((frame) => frame.file))], [stall.culprit.file]);
  });
}

const ROUTED = fixture('routed/scenarios.js');

for (const mode of ['plain', 'intercepted']) {
  test(`NestJS, ${mode}: under load, work has its route or, behind an interceptor, at least no other`, async (t) => {
    const agent = await startRouteAgent(t);
    const { port } = new URL(
      await addressOf(agent.watch([node, 'routed.js', mode], { cwd: `${folder}/nest`, env: { ROUTED } })),
    );
    await assertRoutesUnderLoad(t, agent, port, { leastNamed: mode === 'plain' ? undefined : 0 });
  });
}

for (const [kind, method, file, source] of [
  [
    'route handlers',
    'POST',
    'route.js',
    (serve) =>
      `export async function POST(request) { await request.json(); return Response.json({ result: await ${serve} }); }`,
  ],
  [
    'server components',
    'GET',
    'page.jsx',
    (serve) =>
      `export const dynamic = 'force-dynamic'; export default async function Page() { await ${serve}; return <p>Done</p>; }`,
  ],
]) {
  test(`Next.js: under load, the work of ${kind} has its route`, async (t) => {
    const cwd = `${folder}/next-${method}`;
    fs.cpSync(`${folder}/next/app/layout.jsx`, `${cwd}/app/layout.jsx`);
    for (const { name } of routes) {
      fs.mkdirSync(`${cwd}/app/shops/[shop]/${name}/[id]`, { recursive: true });
      const serve = `globalThis.routes.find((each) => each.name === '${name}').serve()`;
      fs.writeFileSync(`${cwd}/app/shops/[shop]/${name}/[id]/${file}`, source(serve));
    }
    fs.writeFileSync(`${cwd}/routes.js`, `globalThis.routes = require(${JSON.stringify(ROUTED)}).routes;`);
    const built = await complete([node, next, 'build'], { cwd, env, patienceMs: 200000 });
    assert.equal(built.status, 0, built.stdout + built.stderr);
    const agent = await startRouteAgent(t);
    const start = [next, 'start', '-H', '127.0.0.1', '-p', '0', '--keepAliveTimeout', '600000'];
    const { port } = new URL(await addressOf(agent.watch([node, '-r', './routes.js', ...start], { cwd, env })));
    await assertRoutesUnderLoad(t, agent, port, { method, templateOf: (name) => `/shops/[shop]/${name}/[id]` });
  });
}
