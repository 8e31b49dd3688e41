// The views of profiles: where the busy time of a span, a run or a few seconds went.

import { barList, card, html } from './elements.js';
import { flameCard } from './flame.js';
import { count, duration, loopLabel, percent, placeText, utcText } from './words.js';

/** @import { Child } from './elements.js' */
/** @import { View } from './findings.js' */
/** @import { BusyProfile, Profile } from './messages.js' */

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
  const rows = entries.slice(0, ROWS_SHOWN).map((entry) => ({
    figure: `${percent(entry.seconds / whole)}, ${duration(entry.seconds * 1000)}`,
    share: entry.seconds / whole,
    what: [
      html('code', {}, nameOf(entry)),
      entry.earlier_seconds !== undefined && `, earlier ${duration(entry.earlier_seconds * 1000)}`,
    ],
  }));
  return rows.length > 0 && card(title, null, barList(rows));
}

/** @type {(routes: (Timed & { method: string, route: string })[], whole: number) => Child} */
export function routesCard(routes, whole) {
  const unrouted = routes.reduce((rest, route) => rest - route.seconds, whole);
  const withRest = [...routes.slice(0, ROWS_SHOWN - 1), { method: '', route: '(no route)', seconds: unrouted }];
  const rows = routes.length > 0 && unrouted >= 0.001 ? withRest : routes;
  return rankingCard('Heaviest routes', rows, whole, ({ method, route }) => `${method} ${route}`);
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
  const withFrames = stacks.flatMap((each) => each.stacks).filter(({ frames }) => frames.length > 0);
  return [
    routesCard(routes, seconds),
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

/** @type {(profile: BusyProfile) => View} */
export function busyView(profile) {
  const loops = [...new Set(profile.stacks.map(loopLabel))];
  /** @type {(span: Pick<BusyProfile, 'start_time' | 'end_time'>) => string} */
  const spanOf = ({ start_time, end_time }) => `${utcText(start_time)} to ${utcText(end_time)}`;
  return {
    id: 'busy',
    badge: 'profile',
    tone: 'calm',
    loop: loops.length === 1 ? loops[0] : count(loops.length, 'loop'),
    verdict: profile.summary,
    advice: '',
    context: [spanOf(profile), profile.against ? `against ${spanOf(profile.against)}` : ''],
    details: () => busyCards(profile),
  };
}

/** @type {(profile: Profile, index: number) => View} */
export function profileView(profile, index) {
  const rest = profile.stacks.reduce((left, { seconds }) => left - seconds, profile.seconds);
  return {
    id: `loop-${index + 1}`,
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
