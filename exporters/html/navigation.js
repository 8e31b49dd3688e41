// The two ways to the other views: a bar above the verdict, and a list of all of them below the details.

import { badge, button, card, html, note } from './elements.js';
import { count } from './words.js';

/** @import { Child } from './elements.js' */
/** @import { View } from './findings.js' */

const FINDINGS_IN_THE_BAR = 3;

/** @type {(view: View, current: View, ...children: Child[]) => HTMLElement} */
function linkTo(view, current, ...children) {
  const link = html('a', { href: `#${view.id}`, 'aria-current': String(view === current) }, ...children);
  // The fragment may be this one already, and then nothing else would happen.
  link.addEventListener('click', () => scrollTo(0, 0));
  return link;
}

/** @type {(views: View[], current: View, list: HTMLElement) => HTMLElement} */
export function findingsBar(views, current, list) {
  const findings = views.filter(({ tone }) => tone !== 'calm');
  const shown = findings.filter((view, index) => index < FINDINGS_IN_THE_BAR || view === current);
  const more = findings.length - shown.length;
  const overview = views.find(({ tone, title }) => tone === 'calm' && title);
  const goToList = () => {
    list.scrollIntoView();
    list.querySelector('a')?.focus({ preventScroll: true });
  };
  return html(
    'nav',
    { class: 'bar', 'aria-label': 'Findings' },
    overview && html('b', {}, findings.length > 0 ? count(findings.length, 'finding') : 'No findings'),
    ...shown.map((view) =>
      linkTo(
        view,
        current,
        html('i', { class: view.tone }),
        html('span', {}, view.title),
        html('small', {}, view.tally),
      ),
    ),
    overview && linkTo(overview, current, html('span', {}, overview.title)),
    button({}, goToList, more > 0 ? `${more} more ↓` : `All ${count(views.length, 'view')} ↓`),
  );
}

/** @type {(views: View[], current: View, leftOut: string[]) => HTMLElement} */
export const viewList = (views, current, leftOut) =>
  card(
    'All in this report, worst first',
    null,
    html(
      'nav',
      { class: 'list', 'aria-label': 'All views' },
      ...views.map((view) =>
        linkTo(
          view,
          current,
          badge(view),
          html('span', { class: 'loop' }, view.loop),
          html('span', {}, view.verdict, view.repeats && html('b', {}, ` ${view.repeats}`)),
        ),
      ),
    ),
    leftOut.length > 0 && note(leftOut.join(' ')),
  );
