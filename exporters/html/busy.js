// Shows the continuous profile: where the busy time of a span or a run went.

import { card, factList, html } from './elements.js';
import { flameCard } from './flame.js';
import { count, duration, loopLabel, percent, placeText, utcText } from './words.js';

/** @import { Child } from './elements.js' */
/** @import { Finding } from './findings.js' */
/** @import { BusyProfile } from './messages.js' */

const ROWS_SHOWN = 12;

/** @typedef {{ seconds: number, earlier_seconds?: number }} Timed */

/**
 * @template {Timed} Entry
 * @param {string} title
 * @param {Entry[]} entries
 * @param {number} whole
 * @param {(entry: Entry) => string} nameOf
 */
function rankingCard(title, entries, whole, nameOf) {
  /** @type {(entry: Entry) => [string, Child]} */
  const row = (entry) => [
    `${percent(entry.seconds / whole)}, ${duration(entry.seconds * 1000)}`,
    html(
      'span',
      {},
      html('code', {}, nameOf(entry)),
      entry.earlier_seconds !== undefined && `, earlier ${duration(entry.earlier_seconds * 1000)}`,
    ),
  ];
  return entries.length > 0 && card(title, null, factList(entries.slice(0, ROWS_SHOWN).map(row)));
}

/** @type {(profile: BusyProfile) => Child[]} */
function busyCards({ routes, lines, functions, stacks, seconds, seconds_without_stack, samples, against }) {
  /** @type {(entry: BusyProfile['lines'][0]) => string} */
  const nameOf = ({ frame }) => (frame ? placeText(frame) : '');
  /** @type {(entry: Timed) => number} */
  const growth = (entry) => entry.seconds - (entry.earlier_seconds ?? 0);
  const grown = functions
    .filter((entry) => growth(entry) > 0 && (entry.frame?.is_own || entry.self_seconds * 2 > entry.seconds))
    .sort((one, other) => growth(other) - growth(one));
  const unrouted = routes.reduce((rest, route) => rest - route.seconds, seconds);
  const withFrames = stacks.flatMap((each) => each.stacks).filter(({ frames }) => frames.length > 0);
  return [
    rankingCard(
      'Heaviest routes',
      routes.length > 0 && unrouted >= 0.001
        ? [...routes.slice(0, ROWS_SHOWN - 1), { method: '', route: '(no route)', seconds: unrouted }]
        : routes,
      seconds,
      ({ method, route }) => `${method} ${route}`,
    ),
    against && rankingCard('Functions that have grown', grown, seconds, nameOf),
    rankingCard('Heaviest lines', lines, seconds, nameOf),
    withFrames.length > 0 &&
      flameCard(
        withFrames,
        ['no function was running', seconds_without_stack],
        undefined,
        `From ${count(samples, 'sample')} of the busy time.`,
      ),
  ];
}

/** @type {(profile: BusyProfile) => Finding} */
export function busyFinding(profile) {
  const loops = [...new Set(profile.stacks.map(loopLabel))];
  /** @type {(span: Pick<BusyProfile, 'start_time' | 'end_time'>) => string} */
  const spanOf = ({ start_time, end_time }) => `${utcText(start_time)} to ${utcText(end_time)}`;
  return {
    badge: 'profile',
    tone: 'calm',
    loop: loops.length === 1 ? loops[0] : count(loops.length, 'loop'),
    verdict: profile.summary,
    advice: '',
    context: [spanOf(profile), profile.against ? `against ${spanOf(profile.against)}` : ''],
    details: () => busyCards(profile),
  };
}
