// Where the measured programs run: all on one core, with the agent, the load and this script on another.
'use strict';

const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const { get, startAgent } = require('../e2e/support/agent');
const { build, loopscope, newFolder, node, register, start } = require('../e2e/support/processes');

const cores = fs
  .readFileSync('/proc/self/status', 'utf8')
  .match(/Cpus_allowed_list:\s*(.*)/)[1]
  .match(/\d+/g);
const [outerCore, measuredCore] = [cores[0], cores.at(-1)];
assert.notEqual(outerCore, measuredCore, 'the benchmark needs two cores');
execFileSync('taskset', ['-apc', outerCore, `${process.pid}`]);

const program = (name) => `${__dirname}/programs/${name}`;
const peer = (name) => ({ flags: ['--require', `${__dirname}/peers/${name}.js`] });

/** Ways to run a program. Those after the first two are for Node alone. */
const monitors = {
  none: {},
  loopscope: {
    isWatched: true,
    env: {
      NODE_OPTIONS: `--require ${JSON.stringify(register)}`,
      LD_PRELOAD: `${build}/lib/loopscope/preload/libloopscope-preload.so`,
    },
  },
  'prom-client': peer('prom-client'),
  OpenTelemetry: peer('opentelemetry'),
  Datadog: peer('datadog'),
  Sentry: peer('sentry'),
  'The stack': peer('stack'),
  '--cpu-prof': { flags: ['--cpu-prof', `--cpu-prof-dir=${newFolder()}`] },
};
const peers = Object.keys(monitors).slice(2);

/** Each gives a command and its environment. */
const commands = {
  node: (monitor, file, ...words) => ({
    ...monitors[monitor],
    words: [node, ...(monitors[monitor].flags ?? []), program(file), ...words],
  }),
  libuv: (monitor, name) => ({ ...monitors[monitor], words: [`${build}/bench/libuv_workloads`, name] }),
  runtime: (name) => ({ isWatched: true, words: [`${build}/bench/runtime_workloads`, name] }),
  exec: ({ words }) => ({ isWatched: true, words: [loopscope, 'exec', '--', ...words] }),
};

/** Owns what one measurement starts. It has after(), as the test helpers expect. */
class Stage {
  #endings = [];

  static async use(act) {
    const stage = new Stage();
    try {
      return await act(stage);
    } finally {
      await Promise.all(stage.#endings.reverse().map((end) => end()));
    }
  }

  after(end) {
    this.#endings.push(end);
  }

  /** Unless told otherwise, with default settings and scraped every second. */
  async agent({ scrapeEveryMs = 1000, ...options } = {}) {
    const agent = await startAgent(this, options);
    const scraping = setInterval(() => get(agent.urls[0]).catch(() => {}), scrapeEveryMs);
    this.after(() => clearInterval(scraping));
    return agent;
  }

  measured({ words, env, isWatched }, agent) {
    const options = { env: { ...env, ...(isWatched && { LOOPSCOPE_DIR: agent.dir }) } };
    return start(this, ['taskset', '-c', measuredCore, ...words], options);
  }

  moveOtherThreadsOf(pid) {
    for (const thread of fs.readdirSync(`/proc/${pid}/task`)) {
      if (thread !== `${pid}`) execFileSync('taskset', ['-pc', outerCore, thread]);
    }
  }

  load(words) {
    return start(this, words);
  }
}

module.exports = { Stage, commands, peers };
