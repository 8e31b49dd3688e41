// What being watched costs a program. Each function is one round, and gives one figure or one for each monitor.
'use strict';

const assert = require('node:assert/strict');
const { sleep, until } = require('../e2e/support/checks');
const { storedWhen } = require('../e2e/support/incidents');
const { build } = require('../e2e/support/processes');
const { residentMegabytesOf, sum, wakeUpsOf } = require('./figures');
const { Stage } = require('./stage');

const loads = {
  http: (port) => ['wrk', '-t1', '-c16', '-d1h', `http://127.0.0.1:${port}/orders/7`],
  echo: (port) => [`${build}/bench/libuv_workloads`, 'client', `${port}`],
};

async function mark(program) {
  const before = program.lines.length;
  program.send('SIGUSR2');
  return until(
    () => program.lines[before],
    () => `an answer:\n${program.stderr}`,
    120000,
  );
}

/** A round with a probe that did not attach, or a peer that complained, would measure nothing. */
async function assertMonitored(agent, commands, programs) {
  for (const { stderr } of programs) assert.equal(stderr, '');
  await agent.scrapeWhen((now) => now.one('agent_loops') === commands.filter(({ isWatched }) => isWatched).length);
}

/** Runs both at once on one core, so that whatever slows one slows the other. Gives the second's cost over the first's. */
function paired(commands, { round }, measure) {
  return Stage.use(async (stage) => {
    const agent = await stage.agent();
    const inTurn = (pair) => (round % 2 === 0 ? pair : [...pair].reverse());
    const [base, other] = inTurn(await measure(stage, agent, inTurn(commands)));
    return other / base;
  });
}

function cpuPerStep(pair, load, pace) {
  return paired(pair, pace, async (stage, agent, commands) => {
    const programs = commands.map((command) => stage.measured(command, agent));
    const greetings = await Promise.all(programs.map((program) => program.says('ready')));
    if (load) for (const { port } of greetings) stage.load(loads[load](port));
    // V8 goes on compiling an HTTP server for seconds.
    await sleep(pace.warmUpMs * (load === 'http' ? 4 : 1));
    await assertMonitored(agent, commands, programs);
    const first = await Promise.all(programs.map(mark));
    await sleep(pace.windowMs);
    const last = await Promise.all(programs.map(mark));
    return last.map(({ cpu, steps }, i) => (cpu - first[i].cpu) / (steps - first[i].steps));
  });
}

/** Each is started again and again. The one that is done first goes on, so that the other is never alone. */
function cpuPerStart(pair, pace) {
  const again = `for ((i = 0; ; i++)); do ((i == $0)) && times; env "$@" || exit; done`;
  return paired(pair, pace, (stage, agent, commands) =>
    Promise.all(
      commands.map(async ({ words, env = {}, isWatched }) => {
        const variables = Object.entries(env).map((entry) => entry.join('='));
        const shell = stage.measured(
          { words: ['bash', '-c', again, `${pace.starts}`, ...variables, ...words], isWatched },
          agent,
        );
        const [, ...times] = await until(
          () => shell.stdout.match(/\n0m([\d.]+)s 0m([\d.]+)s\n/),
          () => shell.stderr,
          120000,
        );
        assert.equal(shell.stderr, '');
        return sum(times.map(Number));
      }),
    ),
  );
}

/** HTTP servers that have been asked nothing, all at once. */
function atRest(commands, pace) {
  return Stage.use(async (stage) => {
    const agent = await stage.agent();
    const programs = commands.map((command) => stage.measured(command, agent));
    await Promise.all(programs.map((program) => program.says('ready')));
    await assertMonitored(agent, commands, programs);
    await sleep(pace.warmUpMs * 2);
    const [before, since] = [programs.map(({ pid }) => wakeUpsOf(pid)), performance.now()];
    await sleep(pace.windowMs);
    return programs.map(({ pid }, i) => {
      const [after, seconds] = [wakeUpsOf(pid), (performance.now() - since) / 1000];
      return {
        onLoop: (after[0] - before[i][0]) / seconds,
        inAll: (sum(after) - sum(before[i])) / seconds,
        megabytes: residentMegabytesOf(pid),
      };
    });
  });
}

/** In milliseconds. The loop's thread has its core to itself, so that only what runs on that thread holds it up. */
function longestPause(command, pace) {
  return Stage.use(async (stage) => {
    const agent = await stage.agent();
    const [node, ...rest] = command.words;
    const words = [node, '--expose-gc', '--max-old-space-size=2048', ...rest, `${pace.heapMegabytes}`];
    const program = stage.measured({ ...command, words }, agent);
    await program.says('ready');
    stage.moveOtherThreadsOf(program.pid);
    await sleep(pace.warmUpMs);
    const { longestMs } = await mark(program);
    if (command.isWatched) await storedWhen(agent, ({ culprit }) => culprit?.function === 'spin');
    return longestMs;
  });
}

module.exports = { longestPause, cpuPerStep, cpuPerStart, atRest };
