// Gathers what a timeline draws. Times are milliseconds from the scene's origin.

import { functionName, loopLabel, requestText, timeOf } from './words.js';

/** @import { Findings, Incident, Labelled, LateTimer, LoopEvent, Timeline } from './messages.js' */

/** @typedef {[from: number, to: number]} Interval */

/**
 * @typedef {object} Mark one incident
 * @property {string} id
 * @property {Interval} interval
 * @property {'stall' | 'startup' | 'thread_pool'} kind
 * @property {boolean} isOpen
 * @property {string} culprit
 * @property {string} request
 */

/**
 * @typedef {object} Scene
 * @property {number} origin in milliseconds since 1970
 * @property {string} originName
 * @property {Interval} recorded outside it, nothing is known of what the loop did
 * @property {Interval} start what is shown at first
 * @property {LoopEvent[]} events oldest first
 * @property {LateTimer[]} timers the first is the one to explain, if there is no stall
 * @property {Mark[]} marks
 * @property {Timeline} [timeline]
 * @property {Interval} [highlight]
 * @property {string} [subject] the id of the mark that is being explained
 */

/** @type {(origin: number, start: string, seconds: number) => Interval} */
export function intervalOf(origin, start, seconds) {
  const from = timeOf(start) - origin;
  return [from, from + seconds * 1000];
}

/** @type {(report: Findings, loop: Labelled) => Timeline | undefined} */
export const timelineOf = (report, loop) =>
  report.run.timelines.find(
    (each) => loopLabel(each) === loopLabel(loop) && each.events.length + each.queues.length > 0,
  );

/** @type {(report: Findings, loop: Labelled, origin: number) => Mark[]} */
const marksOf = (report, loop, origin) =>
  report.findings.flatMap(({ kind, incidents: [longest], occurrences }) =>
    occurrences
      .filter((each) => loopLabel(each) === loopLabel(loop) && longest.kind !== 'memory')
      .map(({ id, start_time, duration_seconds, state, request }) => ({
        id,
        interval: intervalOf(origin, start_time, duration_seconds),
        kind: kind === 'startup' ? kind : longest.kind === 'stall' ? 'stall' : 'thread_pool',
        isOpen: state === 'open',
        culprit: longest.culprit && kind !== 'startup' ? functionName(longest.culprit) : '',
        request: request ? requestText(request) : '',
      })),
  );

/**
 * Adds what an incident saw begin, unless that is there already. A process may die in the middle of a callback.
 * @type {(events: LoopEvent[], unfinished: LoopEvent[]) => LoopEvent[]}
 */
function withUnfinished(events, unfinished) {
  const all = [...events];
  for (const begun of unfinished) {
    const middle = timeOf(begun.start_time) + begun.work.duration_seconds * 500;
    const covers = (/** @type {LoopEvent} */ { start_time, work }) => {
      const [from, to] = intervalOf(middle, start_time, work.duration_seconds);
      return work.kind === begun.work.kind && from <= 0 && to >= 0;
    };
    if (!all.some(covers)) all.push(begun);
  }
  return all.sort((one, other) => timeOf(one.start_time) - timeOf(other.start_time));
}

/**
 * The run's timeline goes on after an incident's has ended, so it is the one to draw unless it has less detail.
 * @type {(report: Findings, loop: Labelled, origin: number, incident?: Incident) => Omit<Scene, 'originName' | 'start' | 'timers'>}
 */
export function sceneOf(report, loop, origin, incident) {
  const [ofRun, own] = [timelineOf(report, loop), incident?.timeline];
  const timeline = own && (!ofRun || own.shortest_seconds < ofRun.shortest_seconds) ? own : ofRun;
  const marks = marksOf(report, loop, origin);
  if (!timeline) {
    const events = incident?.events_before ?? [];
    const earliest = Math.min(0, ...events.map((event) => timeOf(event.start_time) - origin));
    return { origin, marks, events, recorded: [earliest, (incident?.duration_seconds ?? 0) * 1000] };
  }
  const ofLoop = report.findings
    .flatMap((each) => each.incidents)
    .filter((each) => loopLabel(each) === loopLabel(loop));
  const unfinished = timeline === own ? own.unfinished : ofLoop.flatMap((each) => each.timeline?.unfinished ?? []);
  return {
    origin,
    marks,
    timeline,
    events: withUnfinished(timeline.events, unfinished),
    recorded: intervalOf(origin, timeline.start_time, timeline.duration_seconds),
  };
}
