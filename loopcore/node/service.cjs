'use strict';

const fs = require('node:fs');
const path = require('node:path');

/** These packages only start other processes. */
const LAUNCHERS =
  /^(npm|npx|pnpm|yarn|corepack|nodemon|tsx|ts-node-dev|cross-env|dotenv-cli|concurrently|npm-run-all2?|turbo|@nestjs\/cli)$/;
/** These run a program inside their own process, and are nothing without it. */
const RUNNERS = /^(next|ts-node)$/;

/** @typedef {{ name: string, version: string }} Service */

/**
 * @param {string} folder
 * @returns {Service | undefined}
 */
function packageIn(folder) {
  const file = path.join(folder, 'package.json');
  if (!fs.existsSync(file)) return undefined;
  try {
    // Like Node itself, this accepts a byte order mark: trim() removes it.
    const { name, version } = JSON.parse(fs.readFileSync(file, 'utf8').trim());
    if (typeof name !== 'string' || name === '') return undefined;
    return { name, version: typeof version === 'string' ? version : '' };
  } catch {
    return undefined;
  }
}

/**
 * @param {string} file which may be a folder
 * @returns {Service | undefined} the nearest named package around it
 */
function packageAround(file) {
  for (let folder = file; folder !== '/'; folder = path.dirname(folder)) {
    const service = packageIn(folder);
    if (service) return service;
  }
  return packageIn('/');
}

const realPath = (/** @type {string} */ file) => (fs.existsSync(file) ? fs.realpathSync.native(file) : file);

/**
 * The project that an installed tool is run for: the one that it is pointed at, or else the one that it is run in.
 * @param {string} tool
 * @returns {Service | undefined}
 */
function projectOf(tool) {
  const named = process.argv.slice(2).filter((word) => !word.startsWith('-') && fs.existsSync(word));
  const places = [...named, '.'].map(realPath).filter((place) => !place.includes('/node_modules/'));
  for (const place of places) {
    const service = packageAround(place);
    if (service) return service;
  }
  return RUNNERS.test(tool) && places.length > 0 ? { name: path.parse(places[0]).name, version: '' } : undefined;
}

/** pm2 runs an app inside a script of its own, and tells that the rest. In cluster mode it is all in one variable. */
function appOfPm2() {
  const { name, pm_exec_path: script } = process.env.pm2_env ? JSON.parse(process.env.pm2_env) : process.env;
  return name && script ? { name: `${name}`, version: packageAround(realPath(script))?.version ?? '' } : undefined;
}

/** Such a daemon starts its cluster workers with its own environment, which loads no probe. */
function isPm2DaemonUnwatched() {
  try {
    const pid = parseInt(fs.readFileSync(`${process.env.PM2_HOME ?? `${process.env.HOME}/.pm2`}/pm2.pid`, 'utf8'), 10);
    const isPm2 = fs.readFileSync(`/proc/${pid}/cmdline`, 'latin1').startsWith('PM2');
    return isPm2 && !fs.readFileSync(`/proc/${pid}/maps`, 'latin1').includes('/loopscope.node');
  } catch {
    return false;
  }
}

/** @type {(script: string, tool: Service) => Service & { role: string }} */
function describePm2(script, tool) {
  const app = script.includes('/ProcessContainer') ? appOfPm2() : undefined;
  if (app) return { ...app, role: '' };
  // pm2-runtime is a daemon itself.
  const isDaemon = /\/Daemon\.js$|\/pm2-(runtime|docker|dev)$/.test(script);
  return { ...tool, role: isDaemon ? 'pm2 daemon' : isPm2DaemonUnwatched() ? 'client of unwatched pm2' : 'launcher' };
}

/**
 * The package around the main script, or else the script's own name. But a program is never named after its tool.
 * @returns {Service & { role: string }} the role is empty for a service
 */
function describeService() {
  const given = process.argv[1];
  // After --eval or "-", argv[1] is an argument of the program, which is none of the probe's business.
  if (!given || !path.isAbsolute(given) || '_eval' in process) return { name: '', version: '', role: '' };
  const script = realPath(given);
  const manager = script.match(/\/(yarn|pnpm)(-[\w.-]+)?\.[cm]?js$/)?.[1];
  if (manager) return { name: manager, version: '', role: 'launcher' };
  const own = packageAround(script) ?? { name: path.parse(given).name, version: '' };
  if (own.name === 'pm2') return describePm2(script, own);
  if (LAUNCHERS.test(own.name)) return { ...own, role: 'launcher' };
  return { ...((script.includes('/node_modules/') && projectOf(own.name)) || own), role: '' };
}

/** For a worker: whether it is Node's own, for the hooks of a loader such as tsx, or the one that esbuild compiles in. */
function isLoaderThread() {
  const threads = require('node:worker_threads');
  // Earlier versions only show it by giving no port. The data is a copy, so it has no getters.
  return (
    Reflect.get(threads, 'isInternalThread') || !threads.parentPort || threads.workerData?.esbuildVersion !== undefined
  );
}

module.exports = { describeService, isLoaderThread };
