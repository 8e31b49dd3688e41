// The view of timers that were late for one reason, which was no stall.

import { card, html } from './elements.js';
import { sceneOf } from './scene.js';
import { timelineCard } from './timeline.js';
import { duration, functionName, loopLabel, placeText, timeOf, utcText } from './words.js';

/** @import { Child } from './elements.js' */
/** @import { View } from './findings.js' */
/** @import { Finding, Findings, Work } from './messages.js' */

/** @param {Work | undefined} obstacle */
function timerAdvice(obstacle) {
  if (!obstacle) return '';
  if (obstacle.kind === 'wait') return 'Look for a busy machine or a CPU limit.';
  const rule = 'A timer cannot interrupt the loop: it runs only once the work ahead of it has returned.';
  const isUnnamed = obstacle.kind !== 'phase' && !functionName(obstacle);
  return isUnnamed ? `${rule} To learn which function that was, run again with \`--sample-after 2ms\`.` : rule;
}

/** @type {(title: string, timers: Finding['late_timers']) => Child} */
export const lateTimersCard = (title, timers) =>
  timers.length > 0 &&
  card(title, null, html('ul', { class: 'timers' }, ...timers.map(({ summary }) => html('li', {}, `${summary}.`))));

/** @type {(finding: Finding, report: Findings) => View} */
export function timerView(finding, report) {
  const timer = finding.late_timers[0].worst;
  const [delay, lateness] = [(timer.delay_seconds ?? 0) * 1000, timer.lateness_seconds * 1000];
  // A long wait is cut short, or the lateness would be a hairline.
  const obstacle = timer.delayed_by?.kind === 'wait' ? 0 : (timer.delayed_by?.duration_seconds ?? 0) * 1000;
  const before = Math.max(Math.min(delay, lateness * 30), obstacle - lateness, lateness * 0.3);
  const shown = before + lateness;
  return {
    id: finding.id,
    badge: 'late timer',
    tone: 'late',
    title: (timer.callback && functionName(timer.callback)) || 'a timer',
    tally: `${finding.count > 1 ? 'up to ' : ''}${duration(lateness)} late`,
    loop: loopLabel(timer),
    verdict: `${timer.summary[0].toUpperCase()}${timer.summary.slice(1)}.`,
    repeats: finding.repeats,
    advice: timerAdvice(timer.delayed_by),
    context: [timer.callback ? `timer ${placeText(timer.callback)}` : '', utcText(timer.due_time)],
    details: () => [
      timelineCard({
        ...sceneOf(report, timer, timeOf(timer.due_time) - delay),
        originName: delay ? 'when the timer was set' : 'when the timer was due',
        start: [delay - before - shown * 0.04, delay + lateness + shown * 0.16],
        highlight: [delay, delay + lateness],
        timers: finding.late_timers.map(({ worst }) => worst).filter((each) => loopLabel(each) === loopLabel(timer)),
      }),
      finding.count > 1 && lateTimersCard('Timers that were late for this reason', finding.late_timers),
    ],
  };
}
