// The table's rows. A group's `round` gives, for each of its rows, one figure for each column that it has.
'use strict';

const {
  detection,
  scrapeWhileBlocked,
  shareOfACore,
  withManyLoops,
  withManySymbols,
  withOneLoop,
  workload,
} = require('./agent-costs');
const { beyondItsFor, onFullStore } = require('./command-costs');
const { atRest, cpuPerStart, cpuPerStep, longestPause } = require('./program-costs');
const { commands } = require('./stage');

const ratio = (title, target) => ({ title, target, unit: '×', neutral: 1 });
const added = (title, target, unit = '') => ({ title, target, unit, neutral: 0 });

/** One row: `base` against itself as the control, and then against each of `others`. */
function against(title, target, base, others, measure) {
  return {
    rows: [ratio(title, target)],
    async round(pace) {
      const figures = {};
      for (const [column, other] of Object.entries({ control: base, ...others(pace) }))
        figures[column] = await measure([base, other], pace);
      return [figures];
    },
  };
}

const eachMonitor = (command) => (pace) =>
  Object.fromEntries(['loopscope', ...pace.peers].map((monitor) => [monitor, command(monitor)]));
const perStep = (load) => (pair, pace) => cpuPerStep(pair, load, pace);
const inNode = (title, target, name, load) =>
  against(
    title,
    target,
    workload('none', name),
    eachMonitor((monitor) => workload(monitor, name)),
    perStep(load),
  );
const inRuntime = (name) =>
  against(
    `The runtime's ${name}, against unwatched Node's`,
    0.5,
    workload('none', name),
    () => ({ loopscope: commands.runtime(name) }),
    perStep(),
  );
const echo = (title, target, other) =>
  against(title, target, commands.libuv('none', 'echo'), () => ({ loopscope: other }), perStep('echo'));
const empty = (monitor) => commands.node(monitor, 'empty.js');
const overFirst = ([base, control, other]) => ({ control: control / base, loopscope: other / base });

const ofACore = (title, target, name, options = {}) => ({
  rows: [added(title, target, '%')],
  round: async (pace) => [{ loopscope: await shareOfACore(name, options, pace) }],
});
const express = inNode('CPU per request, Express with awaits and JSON', 1.01, 'express', 'http');

module.exports = {
  express: {
    rows: [...express.rows, added('What that adds, against what the stack adds', 0.25, '×')],
    async round(pace) {
      const [costs] = await express.round({ ...pace, peers: [...new Set([...pace.peers, 'The stack'])] });
      const share = (column) => (costs[column] - 1) / (costs['The stack'] - 1);
      return [costs, { control: share('control'), loopscope: share('loopscope') }];
    },
  },
  http: inNode('CPU per request, hello-world HTTP', 1.015, 'http', 'http'),
  awaits: inNode('CPU per step, `await` loop', 1.01, 'awaits'),
  immediates: inNode('CPU per step, `setImmediate` chain', 1.15, 'immediates'),
  timers: inNode('CPU per timer, a million at once', 1.2, 'timers'),
  ticks: inNode('CPU per step, `nextTick` chain', 1.1, 'ticks'),
  stalls: inNode('CPU of a stalled callback', 1.02, 'stalls'),
  pause: {
    rows: [added('The longest pause in a stall, with a 1 GB heap and a 10 MB bundle', 2, ' ms')],
    async round(pace) {
      const under = (monitor) => longestPause(commands.node(monitor, 'large-service.js'), pace);
      return [{ control: await under('none'), loopscope: await under('loopscope') }];
    },
  },
  stats: inNode('CPU per `fs.stat`, while the pool keeps up', 1.02, 'stats'),
  backlog: inNode('The same during a backlog', 1.05, 'backlog'),
  'start-up': against('CPU to start an empty Node program', 1.2, empty('none'), eachMonitor(empty), cpuPerStart),
  exec: against(
    'The same through `loopscope exec`',
    1.2,
    empty('none'),
    () => ({ loopscope: commands.exec(empty('none')) }),
    cpuPerStart,
  ),
  idle: {
    rows: [
      added('Idle: wake-ups added a second, on the loop', 0),
      added('Idle: wake-ups added a second, in all', 0),
      added('Memory added', 3, ' MB'),
      added("Memory added, against prom-client's", 0.5, '×'),
    ],
    async round(pace) {
      const columns = ['control', 'loopscope', ...new Set(['prom-client', ...pace.peers])];
      const [base, ...others] = await atRest(
        ['none', 'none', ...columns.slice(1)].map((monitor) => workload(monitor, 'http')),
        pace,
      );
      const more = (figure) =>
        Object.fromEntries(columns.map((column, i) => [column, others[i][figure] - base[figure]]));
      const memory = more('megabytes');
      const share = (column) => memory[column] / memory['prom-client'];
      return [more('onLoop'), more('inAll'), memory, { control: share('control'), loopscope: share('loopscope') }];
    },
  },
  preload: echo('CPU per message, preloaded libuv echo', 1.025, commands.libuv('loopscope', 'echo')),
  'runtime-echo': echo("The runtime's echo, against plain libuv's", 1.05, commands.runtime('echo')),
  'runtime-immediates': inRuntime('immediates'),
  'runtime-ticks': inRuntime('ticks'),
  'runtime-timers': inRuntime('timers'),
  agent: {
    rows: [
      added("Agent CPU, against one saturated loop's", 0.5, '%'),
      added('Agent memory, one loop', undefined, ' MB'),
      ratio("Agent memory, against an idle Node's", 1),
    ],
    async round(pace) {
      const { cpuPercent, megabytes, memory } = await withOneLoop(pace);
      return [cpuPercent, megabytes, memory].map((loopscope) => ({ loopscope }));
    },
  },
  'agent-idle': ofACore('Agent CPU, of a core: one idle loop', 0.1, 'http'),
  'agent-stalls': ofACore('Agent CPU, of a core: 100 stalls a second', 10, 'hundredStalls', {
    flags: ['--stall-threshold', '5ms'],
  }),
  scale: {
    rows: ['CPU', 'memory', 'scrape time'].map((what) => ratio(`Agent ${what}, 2,000 loops against 200`, 11)),
    async round(pace) {
      const { cpu, memory, scrape } = await withManyLoops(pace);
      return [cpu, memory, scrape].map(overFirst);
    },
  },
  symbols: {
    rows: [added("Agent's peak memory: 30 Nodes' native stacks, and 8 with a 50 MB source map", 200, ' MB')],
    round: async (pace) => [{ loopscope: await withManySymbols(pace) }],
  },
  scrape: {
    rows: [ratio('Scrape time, blocked against healthy', 1.2)],
    round: async (pace) => [overFirst(await scrapeWhileBlocked(pace))],
  },
  detection: {
    rows: [ratio('Stall visible, against the threshold', 1.25), ratio('First stack, against the threshold', 2)],
    round: async (pace) => (await detection(pace)).map((loopscope) => ({ loopscope })),
  },
  commands: {
    rows: [
      '`profile --since 24h`, on a full store',
      '`incidents`, on a full store',
      '`diagnose`, beyond its `--for`',
    ].map((title) => added(title, 1, ' s')),
    round: async (pace) => [...(await onFullStore(pace)), await beyondItsFor()].map((loopscope) => ({ loopscope })),
  },
  crowded: {
    rows: [ratio('Stall visible, with 500 loops and 16 scrapers at once', 1.25)],
    round: async (pace) => [{ loopscope: (await detection(pace, { loops: pace.loops, scrapers: 16 }))[0] }],
  },
};
