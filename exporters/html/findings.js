// Turns an incident, a late timer or a profile into what the page says of it.

import { busyFinding } from './busy.js';
import { card, factList, html, legend, shareBar } from './elements.js';
import { flameCard } from './flame.js';
import { timelineCard } from './timeline.js';
import { count, duration, figure, functionName, loopLabel, percent, placeText, timeOf, utcText } from './words.js';

/** @import { Child } from './elements.js' */
/** @import { Interval, Scene } from './timeline.js' */
/** @import { Evidence, Incident, Labelled, LateTimer, Loop, Profile, RunReport, Timeline, Work } from './messages.js' */

/**
 * @typedef {object} Finding
 * @property {string} badge
 * @property {'alarm' | 'late' | 'calm'} tone
 * @property {string} loop
 * @property {string} verdict
 * @property {string} advice
 * @property {string[]} context
 * @property {() => Child[]} details
 */

/** @type {(timeline: Timeline, origin: number) => Interval} */
function extentOf({ start_time, duration_seconds }, origin) {
  return [timeOf(start_time) - origin, timeOf(start_time) - origin + duration_seconds * 1000];
}

/** @param {Evidence} evidence */
function threadBar({ on_cpu_seconds, asleep_seconds, waiting_for_core_seconds, stopped_seconds, system_call }) {
  /** @type {[string, string, number | undefined][]} */
  const states = [
    ['own', 'on the CPU', on_cpu_seconds],
    ['dependency', system_call ? `asleep in ${system_call}` : 'asleep', asleep_seconds],
    ['phase-close', 'waiting for a core', waiting_for_core_seconds],
    ['runtime', 'stopped', stopped_seconds],
  ];
  const seen = states.flatMap(([name, text, seconds]) =>
    seconds ? [{ name, seconds, text: `${text}, ${duration(seconds * 1000)}` }] : [],
  );
  const all = seen.reduce((sum, { seconds }) => sum + seconds, 0);
  return (
    all > 0 &&
    html(
      'div',
      {},
      shareBar(seen.map(({ name, seconds, text }) => [name, seconds / all, text])),
      legend(seen.map(({ name, text }) => [name, text])),
    )
  );
}

/** @type {(request: NonNullable<Incident['request']>) => string} */
const requestText = ({ method, path, route }) =>
  `${method} ${path || route}${path && route && path !== route ? ` (${route})` : ''}`;

/** @type {(blame: Incident['blame'][0]) => [string, Child]} */
const blockerRow = ({ share, cause, culprit, call, request }) => [
  `${percent(share)}, ${cause.replaceAll('_', ' ')}`,
  html('code', {}, culprit && placeText(culprit), call && `, in ${call}`, request && `, for ${requestText(request)}`),
];

/** @type {(jobs: NonNullable<Incident['evidence']>['jobs'][0]) => [string, Child]} */
const jobsRow = ({ kind, running, queued, thread_seconds }) => [
  kind,
  `${duration(thread_seconds * 1000)} of thread time, up to ${figure(running)} running and ${figure(queued)} queued`,
];

/** @param {NonNullable<NonNullable<Incident['evidence']>['heap']>} heap */
function heapText({ used_bytes, live_bytes, limit_bytes, live_limit_bytes = limit_bytes }) {
  const size = (/** @type {string} */ bytes) => `${figure(Math.round(Number(bytes) / 2 ** 20))} MiB`;
  return `${size(used_bytes)} in use, ${live_bytes ? `${size(live_bytes)} alive of ` : ''}${size(live_limit_bytes)} allowed`;
}

/** @param {Incident} incident */
function flameNote({ kind, cause, culprit }) {
  if (kind === 'thread_pool') return 'These submitted the jobs, and each is as wide as its jobs held a thread.';
  if (cause === 'out_of_memory' && !culprit) return 'This is what ran last, which need not be what fills the heap.';
  return 'The first is taken some way into a stall, so its start may be missing.';
}

/** @param {Incident} incident */
function evidenceCard(incident) {
  const { evidence, request, culprit } = incident;
  const repeats = Number(incident.repeats);
  /** @type {(figures: Record<string, number>, least: number, write: (value: number) => string) => string} */
  const listed = (figures, least, write) =>
    Object.entries(figures)
      .filter(([, value]) => value >= least)
      .sort((one, other) => other[1] - one[1])
      .map(([name, value]) => `${name} ${write(value)}`)
      .join(', ');
  return card(
    'Evidence',
    null,
    factList([
      ['Culprit', culprit && html('code', {}, placeText(culprit))],
      ...(incident.blame.length > 1 ? incident.blame : []).map(blockerRow),
      ['Request', request && html('code', {}, requestText(request))],
      ['traceparent', request?.traceparent && html('code', {}, request.traceparent)],
      ['Its thread was', evidence && threadBar(evidence)],
      ['In GC', evidence?.gc_seconds === undefined ? '' : duration(evidence.gc_seconds * 1000)],
      [
        'Longest wait',
        evidence?.longest_wait_seconds === undefined ? '' : duration(evidence.longest_wait_seconds * 1000),
      ],
      ['Threads', evidence?.thread_pool_size === undefined ? '' : figure(evidence.thread_pool_size)],
      ...(evidence?.jobs ?? []).map(jobsRow),
      ['Heap', evidence?.heap && heapText(evidence.heap)],
      ['Phases', listed(incident.phase_seconds, 0.001, (seconds) => duration(seconds * 1000))],
      ['Callbacks', incident.callbacks === undefined ? '' : figure(incident.callbacks)],
      ['Queue peaks', listed(evidence?.queue_depths ?? {}, 1, figure)],
      ['Repeats', repeats > 1 && `${count(repeats, 'incident')} with this cause and culprit`],
      ['Incident', `${incident.id}, ${incident.state.replace('_', ' ')}`],
    ]),
  );
}

/** @type {(incident: Incident, ofRun?: Timeline) => Finding} */
export function incidentFinding(incident, ofRun) {
  const { stacks, duration_seconds, start_time } = incident;
  const timeline = incident.timeline ?? ofRun;
  const [origin, length] = [timeOf(start_time), duration_seconds * 1000];
  const events = timeline ? [...timeline.events, ...timeline.unfinished] : incident.events_before;
  const earliest = Math.min(0, ...events.map((event) => timeOf(event.start_time) - origin));
  const whole = timeline ? extentOf(timeline, origin) : /** @type {Interval} */ ([earliest, length]);
  const samples = stacks.reduce((sum, stack) => sum + stack.samples, 0);
  const isStartup = incident.phase === 'startup' && incident.cause !== 'out_of_memory';
  return {
    badge:
      incident.kind !== 'stall'
        ? incident.kind.replace('_', ' ')
        : isStartup
          ? 'start-up'
          : `stall: ${incident.cause.replaceAll('_', ' ')}`,
    tone: isStartup ? 'calm' : 'alarm',
    loop: loopLabel(incident),
    verdict: incident.summary,
    advice: incident.advice,
    context: [
      incident.service_version && `version ${incident.service_version}`,
      `pid ${incident.pid} on ${incident.host}`,
      utcText(start_time),
    ],
    details: () => [
      length > 0 &&
        timelineCard({
          origin,
          originName: 'when it began',
          whole,
          start: [Math.min(Math.max(whole[0], -length * 0.3), -length * 0.04), length * 1.16],
          highlight: [0, length],
          events,
          timeline,
          timers: incident.late_timers,
          incidents: [incident],
        }),
      stacks.length > 0 &&
        flameCard(
          stacks,
          ['rarer stacks', incident.other_stacks_seconds],
          incident.culprit,
          `From ${count(samples, 'sample')}. ${flameNote(incident)}`,
        ),
      evidenceCard(incident),
    ],
  };
}

/** @param {Work | undefined} obstacle */
function timerAdvice(obstacle) {
  if (!obstacle) return '';
  if (obstacle.kind === 'wait') return 'Look for a busy machine or a CPU limit.';
  const rule = 'A timer cannot interrupt the loop: it runs only once the work ahead of it has returned.';
  const isUnnamed = obstacle.kind !== 'phase' && !functionName(obstacle);
  return isUnnamed ? `${rule} To learn which function that was, run again with \`--sample-after 2ms\`.` : rule;
}

/** @type {(report: RunReport, message: Labelled) => Timeline | undefined} */
const timelineOf = (report, message) => report.timelines.find((each) => loopLabel(each) === loopLabel(message));

/** @type {(report: RunReport, loop: Labelled, origin: number) => Omit<Scene, 'originName' | 'start'>} */
function runScene(report, loop, origin) {
  const timeline = timelineOf(report, loop);
  const isOfLoop = (/** @type {Labelled} */ message) => loopLabel(message) === loopLabel(loop);
  return {
    origin,
    timeline,
    whole: timeline ? extentOf(timeline, origin) : [0, 0],
    events: timeline?.events ?? [],
    timers: report.late_timers.filter(isOfLoop),
    incidents: report.incidents.filter(isOfLoop),
  };
}

/** @type {(timer: LateTimer, report: RunReport) => Finding} */
function timerFinding(timer, report) {
  const [delay, lateness] = [(timer.delay_seconds ?? 0) * 1000, timer.lateness_seconds * 1000];
  const scene = runScene(report, timer, timeOf(timer.due_time) - delay);
  // A long wait is cut short, or the lateness would be a hairline.
  const obstacle = timer.delayed_by?.kind === 'wait' ? 0 : (timer.delayed_by?.duration_seconds ?? 0) * 1000;
  const before = Math.max(Math.min(delay, lateness * 30), obstacle - lateness, lateness * 0.3);
  const shown = before + lateness;
  return {
    badge: 'late timer',
    tone: 'late',
    loop: loopLabel(timer),
    verdict: `${timer.summary[0].toUpperCase()}${timer.summary.slice(1)}.`,
    advice: timerAdvice(timer.delayed_by),
    context: [timer.callback ? `timer ${placeText(timer.callback)}` : '', utcText(timer.due_time)],
    details: () => [
      timelineCard({
        ...scene,
        originName: delay ? 'when the timer was set' : 'when the timer was due',
        start: [delay - before - shown * 0.04, delay + lateness + shown * 0.16],
        highlight: [delay, delay + lateness],
        timers: [timer, ...scene.timers.filter((other) => other !== timer)],
      }),
    ],
  };
}

/** @type {(loop: Loop) => boolean} */
const isSaturated = (loop) =>
  loop.utilization >= 0.5 && loop.busy_seconds - (loop.stall_duration?.sum_seconds ?? 0) >= 1;

/** @type {(loop: Loop, report: RunReport) => Finding} */
function loopFinding(loop, report) {
  const length = Math.max(loop.uptime_seconds * 1000, 1);
  const isClean = ![...report.incidents.filter(({ phase }) => phase !== 'startup'), ...report.late_timers].some(
    (found) => loopLabel(found) === loopLabel(loop),
  );
  const phases = loop.phases.filter(({ busy_seconds }) => busy_seconds > 0);
  /** @type {(phase: Loop['phases'][0]) => string} */
  const text = ({ phase, busy_seconds }) => `${phase} ${duration(busy_seconds * 1000)}`;
  const isWhole = report.omitted_incidents === 0 && report.late_timers.length < 100;
  return {
    badge: 'whole run',
    tone: 'calm',
    loop: loopLabel(loop),
    verdict: `The loop was busy for ${percent(loop.utilization)} of its ${duration(length)}${isClean && isWhole ? ', and no stall or late timer was seen after start-up' : ''}.`,
    advice: '',
    context: [`pid ${loop.pid}`, utcText(loop.attach_time)],
    details: () => [
      timelineCard({
        ...runScene(report, loop, timeOf(loop.attach_time)),
        originName: 'when the probe attached',
        start: [0, length],
      }),
      phases.length > 0 &&
        card(
          'Busy time by phase',
          null,
          shareBar(
            phases.map((phase) => [`phase-${phase.phase}`, phase.busy_seconds / loop.busy_seconds, text(phase)]),
          ),
          legend(phases.map((phase) => [`phase-${phase.phase}`, text(phase)])),
        ),
    ],
  };
}

/**
 * The worst first. A timer that a stall made late is part of that stall's finding.
 * @param {RunReport} report
 */
export function runFindings(report) {
  const explained = new Set(report.incidents.flatMap(({ late_timers }) => late_timers.map(({ due_time }) => due_time)));
  const duringStall = (/** @type {LateTimer} */ timer) =>
    explained.has(timer.due_time) ||
    report.incidents.some((incident) => {
      const since = timeOf(timer.due_time) - timeOf(incident.start_time);
      return (
        incident.kind === 'stall' &&
        loopLabel(incident) === loopLabel(timer) &&
        since >= 0 &&
        since < incident.duration_seconds * 1000
      );
    });
  const incidents = report.incidents.map((incident) => incidentFinding(incident, timelineOf(report, incident)));
  const busiest = [...report.loops].sort((one, other) => other.busy_seconds - one.busy_seconds).slice(0, 16);
  const profile = report.profile?.lines.length ? [busyFinding(report.profile)] : [];
  const isBusy = busiest.some(isSaturated);
  return [
    ...incidents.filter(({ tone }) => tone === 'alarm'),
    ...(isBusy ? profile : []),
    ...busiest.filter(isSaturated).map((loop) => loopFinding(loop, report)),
    ...report.late_timers
      .filter((timer) => !duringStall(timer))
      .slice(0, 10)
      .map((timer) => timerFinding(timer, report)),
    ...busiest.filter((loop) => !isSaturated(loop)).map((loop) => loopFinding(loop, report)),
    ...(isBusy ? [] : profile),
    ...incidents.filter(({ tone }) => tone === 'calm'),
  ];
}

/** @type {(profile: Profile) => Finding} */
export function profileFinding(profile) {
  const rest = profile.stacks.reduce((left, { seconds }) => left - seconds, profile.seconds);
  return {
    badge: 'profile',
    tone: 'calm',
    loop: loopLabel(profile),
    verdict: profile.summary,
    advice: '',
    context: [],
    details: () => [
      flameCard(
        profile.stacks,
        ['no function was running', rest],
        profile.culprit,
        `From ${count(profile.samples, 'sample')} that found the loop busy.`,
      ),
    ],
  };
}
