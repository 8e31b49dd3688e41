// Starts the real binaries, and ends them with the test.
'use strict';

const { spawn } = require('node:child_process');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { until } = require('./checks');

const root = path.resolve(__dirname, '../../..');
const build = process.env.LOOPSCOPE_TEST_BUILD ?? `${root}/build`;
const loopscope = process.env.LOOPSCOPE_TEST_CLI ?? `${build}/bin/loopscope`;
const register = `${build}/lib/loopscope/node_modules/loopscope/register.cjs`;
const node = process.env.LOOPSCOPE_TEST_NODE ?? process.execPath;

const officialNode = (major) => `${root}/tests/nodes/node_modules/node-${major}/bin/node`;
const fixture = (file) => `${root}/tests/fixtures/${file}`;
const nodeCase = (file, ...words) => [node, fixture(`${file}.js`), ...words];
const nativeCase = (program, ...words) => [
  `${process.env.LOOPSCOPE_TEST_FIXTURES ?? `${build}/fixtures`}/${program}`,
  ...words,
];

const scratch = fs.mkdtempSync(`${os.tmpdir()}/ls-test-`);
fs.chmodSync(scratch, 0o755);
/** Runs the command where `folder` is a FUSE mount that never answers. */
const withHungMount = (folder, command) => {
  const mount = `mount -i -t fuse -o fd=9,rootmode=40000,user_id=0,group_id=0 hung ${folder}`;
  return ['unshare', '--mount', 'sh', '-c', `exec 9<>/dev/fuse && ${mount} && exec "$@"`, 'sh', ...command];
};

const running = new Set();
process.on('exit', () => {
  for (const child of running) child.kill();
  fs.rmSync(scratch, { recursive: true, force: true });
});
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

const newFolder = () => fs.mkdtempSync(`${scratch}/`);

/** Runs the command in a network of its own, whose only resolver takes that long. */
function withSlowResolver(delayMs, command) {
  const settings = `${newFolder()}/resolv.conf`;
  fs.writeFileSync(settings, 'nameserver 127.0.0.1\n');
  const script = `ip link set lo up && mount --bind ${settings} /etc/resolv.conf && exec "$@"`;
  const resolver = [process.execPath, fixture('slow-resolver.js'), `${delayMs}`];
  return ['unshare', '--mount', '--net', 'sh', '-c', script, 'sh', ...resolver, ...command];
}

// Nothing of the developer's own set-up may reach a test, and no test may reach the developer's own agent.
const baseEnvironment = {
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(LOOPSCOPE|OTEL|NODE)_|_proxy$/i.test(name))),
  XDG_RUNTIME_DIR: scratch,
  XDG_STATE_HOME: scratch,
};

const jsonLines = (text) => (text.match(/^\{.*\}(?=\n)/gm) ?? []).map((line) => JSON.parse(line));

class Process {
  stdout = '';
  stderr = '';

  constructor([program, ...words], { env, ...options } = {}) {
    // A group of its own, so that kill() reaches whatever it started.
    this.child = spawn(program, words, { env: { ...baseEnvironment, ...env }, detached: true, ...options });
    this.pid = this.child.pid;
    running.add(this);
    this.child.stdin?.on('error', () => {});
    for (const stream of ['stdout', 'stderr']) {
      this.child[stream]?.setEncoding('utf8').on('data', (text) => {
        this[stream] += text;
      });
    }
    this.exited = new Promise((resolve, reject) => {
      this.child.on('error', reject).on('close', (status, signal) => {
        running.delete(this);
        resolve(Object.assign(this, { status, signal }));
      });
    });
  }

  get lines() {
    return jsonLines(this.stdout);
  }

  /** The first line of JSON that has this key. */
  says(key) {
    return until(
      () => this.lines.find((line) => key in line),
      () => `"${key}" in:\n${this.stdout}${this.stderr}`,
    );
  }

  /** For lifecycle.js's `obedient`. */
  async order(line) {
    const before = this.lines.length;
    this.child.stdin.write(`${line}\n`);
    await until(() => this.lines.slice(before).some((answer) => answer.done === line), `an answer to ${line}`);
  }

  send(signal) {
    this.child.kill(signal);
  }

  stop(signal = 'SIGTERM') {
    this.send(signal);
    return this.exited;
  }

  finish() {
    this.child.stdin.end();
    return this.exited;
  }

  kill() {
    if (running.has(this) && this.pid) {
      try {
        process.kill(-this.pid, 'SIGKILL');
      } catch (error) {
        if (error.code !== 'ESRCH') throw error;
      }
    }
    return this.exited;
  }
}

function start(t, command, options) {
  const started = new Process(command, options);
  t.after(() => started.kill());
  return started;
}

/** Runs a command to its end. */
function complete(command, { input, patienceMs = 40000, ...options } = {}) {
  const started = new Process(command, options);
  started.child.stdin?.end(input);
  const overdue = new Promise((_resolve, reject) => {
    setTimeout(
      () => reject(new Error(`${command.join(' ')} hung:\n${started.stdout}${started.stderr}`)),
      patienceMs,
    ).unref();
  });
  return Promise.race([started.exited, overdue]).finally(() => started.kill());
}

/** `loopscope run`: adds the JSON report, its first loop, and what the program said of itself. */
async function run(command, { flags = [], ...options } = {}) {
  const file = `${newFolder()}/report.json`;
  const result = await complete([loopscope, 'run', '--json', file, ...flags, '--', ...command], options);
  const report = JSON.parse(fs.readFileSync(file, 'utf8'));
  return Object.assign(result, { report, loop: report.loops[0], truth: result.lines[0] });
}

module.exports = {
  root,
  build,
  loopscope,
  register,
  node,
  officialNode,
  fixture,
  nodeCase,
  nativeCase,
  newFolder,
  withHungMount,
  withSlowResolver,
  start,
  complete,
  run,
};
