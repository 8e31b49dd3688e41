// The continuous profile: what is stored of it, and every way to read that.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { test } = require('node:test');
const { get, startAgent } = require('./support/agent');
const { apiOf } = require('./support/api');
const { near, sleep, until, withinShare } = require('./support/checks');
const { stored, storedWhen } = require('./support/incidents');
const { complete, loopscope, newFolder, nodeCase, run } = require('./support/processes');
const { startPyroscope } = require('./support/pyroscope');

const isLong = Boolean(process.env.LOOPSCOPE_TEST_LONG);
const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);

async function profile(...flags) {
  const result = await complete([loopscope, 'profile', '--since', '10m', ...flags], { env: { TZ: 'Asia/Kolkata' } });
  assert.equal(result.status, 0, result.stderr);
  return result;
}
const profileJson = async (...flags) => JSON.parse((await profile('--json', ...flags)).stdout);

for (const mode of isLong ? ['runs', 'sleeps'] : ['sleeps']) {
  test(`three routes, of which the second ${mode}: their shares are right after everything was killed`, async (t) => {
    const state = newFolder();
    const agent = await startAgent(t, { flags: ['--state-dir', state] });
    const app = agent.watch(nodeCase('three-routes', mode));
    const { port } = await app.says('port');
    for (const end = performance.now() + (isLong ? 60000 : 8000); performance.now() < end;) {
      for (const name of ['long', 'middle', 'short']) await get(`http://127.0.0.1:${port}/${name}/7?key=SECRET`);
    }
    app.child.stdin.write('\n');
    const { spentMs } = await app.says('spentMs');
    const scrape = await agent.scrape();
    await Promise.all([app.stop('SIGKILL'), agent.process.stop('SIGKILL')]);

    const { routes, functions, samples, seconds } = await profileJson('--state-dir', state);
    t.diagnostic(JSON.stringify({ routes, spentMs, samples, seconds }));
    const [found, spent] = [sum(routes.map((each) => each.seconds)), sum(Object.values(spentMs)) / 1000];
    assert.deepEqual(
      routes.map(({ method, route }) => `${method} ${route}`).sort(),
      Object.keys(spentMs).map((route) => `GET ${route}`),
    );
    for (const { route, seconds: its } of routes) {
      near(its / found, spentMs[route] / 1000 / spent, isLong ? 0.04 : 0.15, route);
      assert.ok(scrape.one('route_busy_seconds_total', { method: 'GET', route }) >= its - 0.5, route);
    }
    // The last two seconds may not have been written.
    near(found, spent - 1, 1.2 + spent * 0.05, 'the total');
    assert.ok(functions.find((each) => each.function === 'burn').seconds > found / 2);
    assert.doesNotMatch(scrape.text, /SECRET|\/7/);

    const page = await profile('--state-dir', state);
    assert.match(page.stdout, /^\d{4}-.* to .* IST: Of .* went to GET \/long\/:id\.\n[^]*FUNCTION[^]*LINE\n.*burn \(/);
    const [html, pprof] = ['a.html', 'a.pprof'].map((name) => `${newFolder()}/${name}`);
    const { stdout } = await profile(
      '--state-dir',
      state,
      '--route',
      'GET /long/:id',
      '--folded',
      '--html',
      html,
      '--pprof',
      pprof,
    );
    const lines = stdout.trimEnd().split('\n');
    for (const line of lines) assert.match(line, /^\S+\/0\/main;GET \/long\/:id;.* \d+$/);
    near(sum(lines.map((line) => Number(line.match(/\d+$/)))), routes[0].seconds * 1000, lines.length);
    assert.match(fs.readFileSync(html, 'utf8'), /data-kind="busy"/);

    const read = await complete(['pprof', '-top', '-cum', '-unit=ms', '-tagfocus=route=long', pprof]);
    near(Number(read.stdout.match(/of ([\d.]+)ms total/)?.[1]), routes[0].seconds * 1000, 1, read.stdout + read.stderr);
    assert.match(read.stdout, / burn\n/);
  });
}

test('a stall is counted once and marked, an idle loop gives nothing, and the API has the same', async (t) => {
  const agent = await startAgent(t);
  const app = await agent.watchObedient();
  await app.order('route 1');
  await app.order('route 1500');
  const { start_time, duration_seconds } = await storedWhen(agent, (each) => each.state === 'ended' && each.request);
  const api = apiOf(t, agent);
  const [route] = await until(async () => {
    const { routes } = await api.call('GetProfile', { route: '/orders/:id' });
    return routes[0]?.seconds > duration_seconds * 0.85 && routes;
  }, 'the whole stall');
  withinShare(route.stalled_seconds, duration_seconds, 0.15, 'its time in stalls');
  assert.equal((await agent.scrape()).one('route_stalls_total', { route: '/orders/:id' }), 1);
  const taken = async () => (await agent.scrape()).one('agent_stack_samples_total');
  await until(async () => (await taken()) === (await sleep(500), await taken()), 'sampling to stop');

  const compared = await profileJson('--dir', agent.dir, '--against', '1d');
  assert.deepEqual([compared.against.seconds, compared.routes[0].earlier_seconds], [0, 0]);
  near(Date.parse(compared.start_time) - Date.parse(compared.against.start_time), 864e5, 0);
  const empty = await complete([
    loopscope,
    'profile',
    '--dir',
    agent.dir,
    '--since',
    '2020-01-01',
    '--until',
    '2020-01-02',
  ]);
  assert.match(
    empty.stdout + empty.stderr,
    /^2020-01-01 00:00 to 2020-01-03 00:00 \w+: No busy[^]*the store has busy time from/,
  );

  const words = [loopscope, 'profile', '--dir', agent.dir, '--since', '2020-01-01 09:00', '--for', '5m', '--json'];
  assert.equal(JSON.parse((await complete(words, { env: { TZ: 'JST-9' } })).stdout).start_time, '2020-01-01T00:00:00Z');

  const [since] = await stored('--dir', agent.dir, '--since', start_time);
  assert.deepEqual([since.start_time, since.group_hours.map(({ count }) => count)], [start_time, [1]]);
  assert.deepEqual(await stored('--dir', agent.dir, '--until', '1h'), []);
});

test('pushes are retried, what is refused is counted, and nothing is sent or sampled unless that is wanted', async (t) => {
  const pyroscope = await startPyroscope(t, [503, 400]);
  const url = pyroscope.url.replace('//', '//user:SECRET@');
  const flags = [
    '--pyroscope-url',
    `${url}/base`,
    '--pyroscope-headers',
    'X-Scope-OrgID=team',
    '--pyroscope-interval',
    '200ms',
  ];
  const agent = await startAgent(t, { flags });
  await (await agent.watchObedient()).order('spin');
  const scrape = await agent.scrapeWhen((now) => now.one('agent_pyroscope_pushed_profiles_total') > 0);
  assert.equal(scrape.one('agent_pyroscope_dropped_profiles_total', { reason: 'rejected' }), 1);
  const [{ url: path, headers }] = pyroscope.requests;
  assert.deepEqual(
    [path, headers['x-scope-orgid'], headers.authorization],
    ['/base/push.v1.PusherService/Push', 'team', `Basic ${btoa('user:SECRET')}`],
  );
  const [{ service_name, loop, __delta__ }] = pyroscope.samples;
  assert.deepEqual([service_name, loop, __delta__], ['obedient', 'main', 'false']);
  const status = await complete([loopscope, 'status', '--dir', agent.dir]);
  assert.match(status.stdout, /Profile .* delivered to http:.*1 dropped \(rejected\)/);
  assert.doesNotMatch(status.stdout + agent.process.stderr, /SECRET/);

  const without = await startAgent(t, {
    flags: ['--no-profile', '--sample-after', '10s', '--pyroscope-url', 'pyroscope:4040'],
  });
  await without.logs(/--pyroscope-url is not a URL.*profiles are not pushed/);
  await (await without.watchObedient()).order('spin');
  const busy = await without.scrapeWhen((now) => now.one('busy_seconds_total') > 1);
  assert.equal(busy.one('agent_stack_samples_total'), 0);
});

test("a program that takes SIGURG while it is being profiled gets none of the probe's", async () => {
  const { truth, stderr } = await run(nodeCase('saturated', 'takes_signal'));
  assert.deepEqual(truth, { signals: 0 });
  assert.match(stderr, /Busy time, stalled or not.*\n.* (rank|parse) \(/);
});
