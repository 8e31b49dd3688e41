// The view of one culprit's incidents: the longest in full, and when the others were.

import { barList, card, html, note } from './elements.js';
import { blameCard, evidenceCard, heapCard, poolCard } from './evidence.js';
import { flameCard } from './flame.js';
import { lateTimersCard } from './late-timer.js';
import { sceneOf } from './scene.js';
import { timelineCard } from './timeline.js';
import { count, duration, figure, functionName, loopLabel, requestText, spaced, timeOf, utcText } from './words.js';

/** @import { Child } from './elements.js' */
/** @import { View } from './findings.js' */
/** @import { Finding, Findings, Incident, Occurrence } from './messages.js' */

const OCCURRENCES_SHOWN = 12;

/** @type {(finding: Finding, index: number) => string} */
const idOf = (finding, index) => (index === 0 ? finding.id : `${finding.id}/${index + 1}`);

/** @param {Incident} incident */
function flameNote({ kind, cause, culprit, phase, state }) {
  if (kind === 'thread_pool') return 'These submitted the jobs, and each is as wide as its jobs held a thread.';
  if (cause === 'out_of_memory' && !culprit) return 'This is what ran last, which need not be what fills the heap.';
  if (state === 'open' && !phase) return '';
  return 'The first is taken some way into a stall, so its start may be missing.';
}

/** @type {(incident: Incident, report: Findings) => Child} */
function incidentTimeline(incident, report) {
  const length = incident.duration_seconds * 1000;
  const scene = sceneOf(report, incident, timeOf(incident.start_time), incident);
  // All that could be drawn is one bar with no known end.
  if (length === 0 || (incident.state === 'open' && !scene.timeline && scene.events.length === 0)) return null;
  return timelineCard({
    ...scene,
    originName: 'when it began',
    start: [Math.min(Math.max(scene.recorded[0], -length * 0.3), -length * 0.04), length * 1.16],
    highlight: [0, length],
    subject: incident.id,
    timers: incident.late_timers,
  });
}

/** @type {(finding: Finding, shown: Incident) => Child} */
function occurrencesCard(finding, shown) {
  const { occurrences, incidents } = finding;
  if (occurrences.length < 2) return null;
  const longest = [...occurrences].sort((one, other) => other.duration_seconds - one.duration_seconds);
  const listed = new Set(longest.slice(0, OCCURRENCES_SHOWN));
  /** @param {Occurrence} each */
  function row(each) {
    const index = incidents.findIndex(({ id }) => id === each.id);
    const time = each.start_time.slice(11, 23).replace('Z', '');
    return {
      figure: duration(each.duration_seconds * 1000),
      share: each.duration_seconds / longest[0].duration_seconds,
      paint: each.id === shown.id ? 'culprit' : 'plain',
      what: [
        index >= 0 && each.id !== shown.id ? html('a', { href: `#${idOf(finding, index)}` }, time) : time,
        loopLabel(each) !== loopLabel(shown) && ` in ${loopLabel(each)}`,
        each.request && ' for ',
        each.request && html('code', {}, requestText(each.request)),
        each.id === shown.id && ', shown above',
      ],
    };
  }
  return card(
    'Each time that it happened',
    null,
    barList(occurrences.filter((each) => listed.has(each)).map(row)),
    note(
      listed.size < occurrences.length && `These are the ${listed.size} longest. `,
      `Times are in UTC. The report has the details of the ${incidents.length > 1 ? `${incidents.length} ` : ''}longest.`,
    ),
  );
}

/** @type {(finding: Finding, index: number, report: Findings) => View} */
function viewOfOne(finding, index, report) {
  const incident = finding.incidents[index];
  const { stacks, culprit, evidence, request } = incident;
  const samples = stacks.reduce((sum, stack) => sum + stack.samples, 0);
  const isStartup = finding.kind === 'startup';
  const what = spaced(incident.kind === 'stall' ? incident.cause : incident.kind);
  const total = duration(finding.total_seconds * 1000);
  return {
    id: idOf(finding, index),
    badge: isStartup ? 'start-up' : incident.kind === 'stall' ? `stall: ${what}` : what,
    tone: isStartup ? 'calm' : 'alarm',
    title: isStartup ? undefined : (culprit && functionName(culprit)) || what,
    tally: finding.count > 1 ? `${figure(finding.count)} times, ${total}` : finding.total_seconds > 0 ? total : '',
    loop: loopLabel(incident),
    verdict: incident.summary,
    repeats: finding.repeats,
    advice: incident.advice,
    context: [
      request ? requestText(request) : '',
      incident.service_version && `version ${incident.service_version}`,
      `pid ${incident.pid}${incident.host && ` on ${incident.host}`}`,
      utcText(incident.start_time),
    ],
    details: () => [
      blameCard(incident),
      evidence && poolCard(evidence.jobs, evidence.thread_pool_size, ['Longest wait', evidence.longest_wait_seconds]),
      incident.cause === 'out_of_memory' && heapCard(evidence?.heap, evidence?.live_growth_bytes_per_second),
      incidentTimeline(incident, report),
      stacks.length > 0 &&
        flameCard(
          stacks,
          ['no stack was kept', incident.other_stacks_seconds],
          culprit,
          `From ${count(samples, 'sample')}. ${flameNote(incident)}`,
        ),
      lateTimersCard('Timers that it made late', finding.late_timers),
      occurrencesCard(finding, incident),
      evidenceCard(incident),
    ],
  };
}

/** @type {(finding: Finding, report: Findings) => View} */
export function incidentView(finding, report) {
  const [longest, ...repeatViews] = finding.incidents.map((_, index) => viewOfOne(finding, index, report));
  return { ...longest, repeatViews };
}
