// Holds the routes that samples are given against the work functions that are in them. See fixtures/routed.
'use strict';

const assert = require('node:assert/strict');
const http = require('node:http');
const http2 = require('node:http2');
const { routes } = require('../../fixtures/routed/scenarios');
const { startAgent } = require('./agent');
const { sleep, until } = require('./checks');
const { startPyroscope } = require('./pyroscope');

const IN_FLIGHT = 200;
const SAMPLES = process.env.LOOPSCOPE_TEST_LONG ? 100000 : 500;

/** It samples at every tick of the kernel's, and pushes so often that no sample stands for another. */
async function startRouteAgent(t) {
  const pyroscope = await startPyroscope(t);
  const flags = ['--sample-after', '2ms', '--pyroscope-url', pyroscope.url, '--pyroscope-interval', '500ms'];
  return Object.assign(await startAgent(t, { flags }), { pyroscope });
}

function sender(t, port, usesHttp2) {
  const agent = new http.Agent({ keepAlive: true });
  const session = usesHttp2 && http2.connect(`http://127.0.0.1:${port}`).on('error', () => {});
  t.after(() => (agent.destroy(), session && session.destroy()));
  const headers = { 'content-type': 'application/json', authorization: 'SECRET' };
  return (method, path) =>
    new Promise((resolve, reject) => {
      const request = session
        ? session.request({ ':method': method, ':path': path, ...headers })
        : http.request({ host: '127.0.0.1', port, method, path, headers, agent });
      request.on('error', reject).end(method === 'POST' ? '{"card":"SECRET"}' : undefined);
      request.on('response', (reply) =>
        (session ? request : reply).resume().on('end', () => resolve(reply.statusCode ?? reply[':status'])),
      );
    });
}

/** `templateOf` gives a route's template by its name. */
async function assertRoutesUnderLoad(t, agent, port, options = {}) {
  const { usesHttp2, method = 'POST', templateOf = (name) => `/shops/:shop/${name}/:id` } = options;
  const { leastNamed = 0.95 } = options;
  const send = sender(t, port, usesHttp2);
  let isOver = false;
  const clients = Array.from({ length: IN_FLIGHT }, async (_, client) => {
    const { name } = routes[client % routes.length];
    for (let id = 0; !isOver; id++) assert.ok((await send(method, `/shops/s${client}/${name}/${id}?key=SECRET`)) < 300);
  });
  const taken = async () => (await sleep(200), (await agent.scrape()).one('agent_stack_samples_total'));
  const before = await taken();
  await Promise.race([...clients, until(async () => (await taken()) - before >= SAMPLES, 'samples', SAMPLES * 60)]);
  isOver = true;
  await Promise.all(clients);
  const { text } = await agent.scrape();
  await agent.process.stop();

  const seconds = {};
  for (const sample of agent.pyroscope.samples) {
    const name = sample.functions.find((each) => each.startsWith('work_'))?.slice('work_'.length);
    if (!name) continue;
    if (sample.route)
      assert.equal(`${sample.method} ${sample.route}`, `${method} ${templateOf(name)}`, `${sample.functions}`);
    seconds[name] ??= { all: 0, named: 0 };
    seconds[name].all += sample.seconds;
    if (sample.route) seconds[name].named += sample.seconds;
  }
  const followed = routes
    .filter(({ isFollowed }) => isFollowed)
    .map(({ name }) => seconds[name] ?? { all: 0, named: 0 });
  const sum = (key) => followed.reduce((total, each) => total + each[key], 0);
  const shares = Object.entries(seconds).map(([name, { all, named }]) => `${name} ${Math.round((named / all) * 100)}%`);
  t.diagnostic(`${((sum('named') / sum('all')) * 100).toFixed(1)}% named: ${shares.sort().join(', ')}`);
  assert.ok(sum('named') >= leastNamed * sum('all') && sum('all') > 0, shares.join(', '));
  if (leastNamed > 0) assert.match(text, /^loopscope_route_busy_seconds_total\{/m);
  assert.doesNotMatch(text + JSON.stringify(agent.pyroscope.samples), /SECRET|\/shops\/s\d/);
}

module.exports = { startRouteAgent, assertRoutesUnderLoad };
