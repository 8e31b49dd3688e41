// Which views a report has, and in what order. What is a finding has been decided by wording/findings.cc.

import { busyView } from './busy.js';
import { incidentView } from './incident.js';
import { timerView } from './late-timer.js';
import { isSaturated, loopView } from './loop.js';

/** @import { Child } from './elements.js' */
/** @import { Finding, Findings } from './messages.js' */

/**
 * @typedef {object} View
 * @property {string} id for the URL
 * @property {string} badge
 * @property {'alarm' | 'late' | 'calm'} tone all but the calm ones are findings
 * @property {string} [title] a word or two, for the bar of findings
 * @property {string} [tally] how often and how long, likewise
 * @property {string} loop
 * @property {string} verdict
 * @property {string} [repeats]
 * @property {string} advice
 * @property {string[]} context
 * @property {() => Child[]} details
 * @property {View[]} [repeatViews] of the finding's other incidents, which are not listed
 */

const MOST_LOOPS = 16;

/** @type {(report: Findings) => View[]} */
export function viewsOf(report) {
  /** @type {(kind: string, view: (finding: Finding, report: Findings) => View) => View[]} */
  const ofKind = (kind, view) => report.findings.filter((each) => each.kind === kind).map((each) => view(each, report));
  const { loops, profile } = report.run;
  const busiest = [...loops].sort((one, other) => other.busy_seconds - one.busy_seconds).slice(0, MOST_LOOPS);
  /** @type {(saturated: boolean) => View[]} */
  const loopViews = (saturated) =>
    busiest.filter((loop) => isSaturated(loop) === saturated).map((loop) => loopView(loop, report));
  const busy = profile?.lines.length ? [busyView(profile)] : [];
  // On a saturated loop timers are late as a matter of course, and what it is busy with says more.
  const isBusy = busiest.some(isSaturated);
  return [
    ...ofKind('incident', incidentView),
    ...(isBusy ? busy : []),
    ...loopViews(true),
    ...ofKind('late_timer', timerView),
    ...loopViews(false),
    ...(isBusy ? [] : busy),
    ...ofKind('startup', incidentView),
  ];
}
