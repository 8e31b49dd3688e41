// What the agent costs, and how soon it knows. Each function is one round.
'use strict';

const fs = require('node:fs');
const { get } = require('../e2e/support/agent');
const { apiOf } = require('../e2e/support/api');
const { sleep, until } = require('../e2e/support/checks');
const { newFolder, officialNode } = require('../e2e/support/processes');
const { cpuSecondsOf, median, residentMegabytesOf } = require('./figures');
const { Stage, commands } = require('./stage');

const THRESHOLD_MS = 100;

const workload = (monitor, ...words) => commands.node(monitor, 'node-workloads.js', ...words);

async function cpuDuring(ms, processes) {
  const before = processes.map(({ pid }) => cpuSecondsOf(pid));
  await sleep(ms);
  return processes.map(({ pid }, i) => cpuSecondsOf(pid) - before[i]);
}

/** The agents are asked in turn. */
async function scrapeTimes(agents, times) {
  const taken = agents.map(() => []);
  for (let i = 0; i < times * agents.length; i++) {
    const start = performance.now();
    await get(agents[i % agents.length].urls[0]);
    taken[i % agents.length].push(performance.now() - start);
  }
  return taken.map(median);
}

async function agentOf(stage, command, copies = 1, options = {}) {
  const agent = await stage.agent(options);
  const programs = Array.from({ length: copies }, () => stage.measured(command, agent));
  await until(async () => (await sleep(100), (await agent.scrape()).one('agent_loops') === copies), 'the loops');
  return Object.assign(agent, { program: programs[0], pid: agent.process.pid });
}

function withOneLoop(pace) {
  return Stage.use(async (stage) => {
    const idleNode = stage.measured(workload('none', 'onDemand'));
    const agent = await agentOf(stage, workload('loopscope', 'immediates'));
    await sleep(pace.warmUpMs);
    const [own, loops] = await cpuDuring(pace.windowMs * 2, [agent, agent.program]);
    const megabytes = residentMegabytesOf(agent.pid);
    return { cpuPercent: (own / loops) * 100, megabytes, memory: megabytes / residentMegabytesOf(idleNode.pid) };
  });
}

/** In percent of a core. */
function shareOfACore(name, options, pace) {
  return Stage.use(async (stage) => {
    const agent = await agentOf(stage, workload('loopscope', name), 1, options);
    await sleep(pace.warmUpMs * 2);
    const since = performance.now();
    const [seconds] = await cpuDuring(pace.windowMs * 2, [agent]);
    return (seconds / (performance.now() - since)) * 1e5;
  });
}

/** Each loop is a process whose timer fires ten times a second. The second agent is the control. */
function withManyLoops(pace) {
  return Stage.use(async (stage) => {
    const agents = [];
    for (const tenths of [1, 1, 10])
      agents.push(await agentOf(stage, commands.libuv('loopscope', 'ticker'), (pace.mostLoops * tenths) / 10));
    await sleep(pace.warmUpMs);
    const cpu = await cpuDuring(pace.windowMs * 2, agents);
    const scrape = await scrapeTimes(agents, 5);
    return { cpu, scrape, memory: agents.map(({ pid }) => residentMegabytesOf(pid)) };
  });
}

/** Healthy, healthy again as the control, and blocked. */
function scrapeWhileBlocked(pace) {
  return Stage.use(async (stage) => {
    const agents = [];
    for (const words of [['immediates'], ['immediates'], ['onDemand', 'Infinity']])
      agents.push(await agentOf(stage, workload('loopscope', ...words)));
    await agents[2].program.says('ready');
    agents[2].program.send('SIGUSR2');
    await agents[2].scrapeWhen((now) => now.one('blocked_seconds') > 0);
    return scrapeTimes(agents, pace.scrapes);
  });
}

/** From the start of a stall until a client of the API hears of it, and has a stack of it. In thresholds. */
function detection(pace, { loops = 1, scrapers = 0 } = {}) {
  return Stage.use(async (stage) => {
    // This process notes when it hears of the stall, so it must not be busy with a large scrape of its own then.
    const options = scrapers > 0 ? { scrapeEveryMs: 3600e3 } : {};
    const agent = await agentOf(stage, workload('loopscope', 'onDemand', `${THRESHOLD_MS * 3}`), 1, options);
    await agent.program.says('ready');
    for (let i = 1; i < loops; i++) stage.measured(commands.libuv('loopscope', 'ticker'), agent);
    await until(async () => (await sleep(100), (await agent.scrape()).one('agent_loops') === loops), 'the loops');
    if (scrapers > 0) {
      stage.load(['wrk', '-t1', `-c${scrapers}`, '-d60s', '--timeout', '30s', agent.urls[0]]);
      await sleep(pace.warmUpMs);
    }
    const heard = [];
    const watch = apiOf(stage, agent)
      .WatchIncidents({})
      .on('error', () => {});
    stage.after(() => watch.cancel());
    watch.on('data', ({ incidents }) => {
      const at = process.hrtime.bigint();
      heard.push(
        ...incidents
          .filter(({ phase, pid }) => phase !== 'startup' && pid === agent.program.pid)
          .map((incident) => ({ ...incident, at })),
      );
    });
    // A different wait each round, so that stalls begin anywhere between two of the agent's readings.
    await sleep(300 + ((pace.round * 7) % 20));
    agent.program.send('SIGUSR2');
    await sleep(THRESHOLD_MS * 3);
    const { since } = await agent.program.says('since');
    const withStack = await until(() => heard.find(({ stacks }) => stacks.length > 0), 'a stack');
    return [heard[0], withStack].map(({ at }) => Number(at - BigInt(since)) / 1e6 / THRESHOLD_MS);
  });
}

/** Its positions are most of it, which is the worst case. */
function bundleWithMap(megabytes) {
  const bundle = `${newFolder()}/bundle.js`;
  const code =
    'setTimeout(function spin() { for (const end = Date.now() + 600; Date.now() < end; ); }, 50); process.stdin.resume();';
  fs.writeFileSync(bundle, `${code}\n//# sourceMappingURL=bundle.js.map\n`);
  const mappings = `AAAA;${'AACA,CAAC,EAAE,GAAG;'.repeat((megabytes * 1e6) / 20)}`;
  fs.writeFileSync(`${bundle}.map`, JSON.stringify({ version: 3, sources: ['original.ts'], mappings }));
  return bundle;
}

/** The agent's highest resident size, once each process has an incident that its symbols or its map have named. */
function withManySymbols({ symbolUsers, mapUsers }) {
  return Stage.use(async (stage) => {
    const agent = await stage.agent();
    const api = apiOf(stage, agent);
    const named = (service, holds) =>
      until(
        async () =>
          (await api.call('ListIncidents', { service_name: service })).incidents.some(({ stacks }) =>
            stacks.some(({ frames }) => frames.some(holds)),
          ),
        `the stacks of ${service}`,
      );
    const watch = (service, script) => agent.watch([officialNode(24), script], { env: { OTEL_SERVICE_NAME: service } });
    for (let i = 0; i < symbolUsers; i++) {
      const program = watch(`native-${i}`, `${__dirname}/programs/needs-symbols.js`);
      await program.says('ready');
      program.send('SIGUSR2');
      await named(`native-${i}`, (frame) => frame.module && frame.function === 'uv_run');
    }
    const bundle = bundleWithMap(50);
    for (let i = 0; i < mapUsers; i++) {
      watch(`mapped-${i}`, bundle);
      await named(`mapped-${i}`, ({ file }) => file.endsWith('/original.ts'));
    }
    return fs.readFileSync(`/proc/${agent.process.pid}/status`, 'utf8').match(/VmHWM:\s*(\d+)/)[1] / 1024;
  });
}

module.exports = { shareOfACore, withManySymbols, withOneLoop, withManyLoops, scrapeWhileBlocked, detection, workload };
