// The view of all that one loop did: its time, its routes, its thread pool and its heap.

import { routesCard } from './busy.js';
import { card, factList, shareBar } from './elements.js';
import { heapCard, poolCard } from './evidence.js';
import { sceneOf } from './scene.js';
import { timelineCard } from './timeline.js';
import { count, duration, loopLabel, percent, spaced, timeOf, utcText } from './words.js';

/** @import { Child } from './elements.js' */
/** @import { View } from './findings.js' */
/** @import { Finding, Findings, Loop } from './messages.js' */

/** @type {(loop: Loop) => boolean} */
export const isSaturated = (loop) =>
  loop.utilization >= 0.5 && loop.busy_seconds - (loop.stall_duration?.sum_seconds ?? 0) >= 1;

/** @type {(loop: Loop, report: Findings) => Finding[]} */
const findingsOf = (loop, report) =>
  report.findings.filter(
    ({ kind, occurrences, late_timers }) =>
      kind !== 'startup' &&
      [...occurrences, ...late_timers.map(({ worst }) => worst)].some((each) => loopLabel(each) === loopLabel(loop)),
  );

/** @type {(loop: Loop, report: Findings) => string} */
function outcomeOf(loop, report) {
  const found = findingsOf(loop, report).length;
  if (found > 0) return `, and has ${count(found, 'finding')}`;
  return report.left_out.length > 0 ? '' : ', and has no findings';
}

/** @type {(loop: Loop, report: Findings) => Child} */
function loopTimeline(loop, report) {
  const scene = sceneOf(report, loop, timeOf(loop.attach_time));
  const timers = findingsOf(loop, report).flatMap(({ kind, late_timers }) =>
    kind === 'late_timer' ? late_timers : [],
  );
  return (
    scene.timeline &&
    timelineCard({
      ...scene,
      originName: 'when the probe attached',
      start: [0, Math.max(loop.uptime_seconds * 1000, 1)],
      timers: timers.map(({ worst }) => worst).filter((timer) => loopLabel(timer) === loopLabel(loop)),
    })
  );
}

/** @type {(loop: Loop) => Child} */
function timeCard(loop) {
  /** @type {(name: string, seconds: number, whole: number, text: string) => [string, number, string]} */
  const part = (name, seconds, whole, text) => [name, seconds / whole, `${text} ${duration(seconds * 1000)}`];
  const whole = loop.busy_seconds + loop.idle_seconds;
  const phases = loop.phases
    .filter(({ busy_seconds }) => busy_seconds > 0)
    .map(({ phase, busy_seconds }) => part(`phase-${phase}`, busy_seconds, loop.busy_seconds, phase));
  const halves = [part('plain', loop.busy_seconds, whole, 'busy'), part('runtime', loop.idle_seconds, whole, 'idle')];
  return card(
    'Time',
    null,
    factList([
      ['State', spaced(loop.state)],
      ['In all', whole > 0 && shareBar(halves)],
      ['Busy, by phase', phases.length > 0 && shareBar(phases)],
    ]),
  );
}

/** @type {(loop: Loop, report: Findings) => Child} */
function loopRoutes(loop, report) {
  /** @type {Map<string, { method: string, route: string, seconds: number }>} */
  const routes = new Map();
  let whole = 0;
  for (const each of report.run.profile?.stacks ?? []) {
    if (loopLabel(each) !== loopLabel(loop)) continue;
    const { method, route } = each;
    const seconds = each.stacks.reduce((sum, stack) => sum + stack.seconds, 0);
    const key = `${method} ${route}`;
    whole += seconds;
    if (route) routes.set(key, { method, route, seconds: seconds + (routes.get(key)?.seconds ?? 0) });
  }
  return routesCard(
    [...routes.values()].sort((one, other) => other.seconds - one.seconds),
    whole,
  );
}

/** @type {(loop: Loop, report: Findings) => View} */
export function loopView(loop, report) {
  const jobs = Number(loop.thread_pool_wait?.count ?? 0);
  const pauses = Number(loop.gc_duration?.count ?? 0);
  const meanWait = loop.thread_pool_wait && jobs > 0 ? loop.thread_pool_wait.sum_seconds / jobs : undefined;
  const collections =
    pauses > 0 ? `${count(pauses, 'pause')}, ${duration((loop.gc_duration?.sum_seconds ?? 0) * 1000)} in all` : '';
  const isRun = loop.phases.length > 0;
  return {
    id: `loop-${report.run.loops.indexOf(loop) + 1}`,
    badge: isRun ? 'whole run' : 'loop',
    tone: 'calm',
    title: isRun ? 'Whole run' : 'The loop',
    loop: loopLabel(loop),
    verdict: `The loop was busy for ${percent(loop.utilization)} of ${duration(Math.max(loop.uptime_seconds * 1000, 1))}${outcomeOf(loop, report)}.`,
    advice: '',
    context: [
      `pid ${loop.pid}`,
      loop.runtime_version && `${loop.runtime} ${loop.runtime_version}`,
      utcText(loop.attach_time),
    ],
    details: () => [
      loopTimeline(loop, report),
      loopRoutes(loop, report),
      timeCard(loop),
      poolCard(loop.jobs, loop.thread_pool_size, [`Mean wait of ${count(jobs, 'job')}`, meanWait]),
      heapCard(loop.heap, undefined, collections),
    ],
  };
}
