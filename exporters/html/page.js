// Shows one view of the report in full, verdict first. The URL's fragment says which.

import { busyView, profileView } from './busy.js';
import { badge, fill, html } from './elements.js';
import { viewsOf } from './findings.js';
import { findingsBar, viewList } from './navigation.js';
import { tooltip } from './tooltip.js';
import { wording } from './words.js';

/** @import { Child } from './elements.js' */
/** @import { View } from './findings.js' */

const LONG_VERDICT = 200;

/** @type {(parts: string[]) => Child[]} */
const everyOtherAsCode = (parts) => parts.map((part, index) => (index % 2 ? html('code', {}, part) : part));

/** @param {string} verdict */
function withPlaceAsCode(verdict) {
  const [place] = wording.places
    .filter((each) => each && verdict.includes(each))
    .sort((one, other) => other.length - one.length);
  return place
    ? everyOtherAsCode(
        verdict
          .split(place)
          .flatMap((part) => [place, part])
          .slice(1),
      )
    : [verdict];
}

/** @type {(views: View[], leftOut: string[]) => void} */
function showViews(views, leftOut) {
  const main = html('main');
  document.body.append(main, tooltip());

  function show() {
    const isWanted = (/** @type {View} */ each) => `#${each.id}` === location.hash;
    const listed = views.find((each) => isWanted(each) || each.repeatViews?.some(isWanted)) ?? views[0];
    const view = listed.repeatViews?.find(isWanted) ?? listed;
    document.title = `${view.loop}: ${view.verdict}`;
    const style = view.verdict.length > LONG_VERDICT ? `${view.tone} long` : view.tone;
    const heading = html('h1', { class: style, tabindex: -1 }, ...withPlaceAsCode(view.verdict));
    const list = views.length > 1 && viewList(views, listed, leftOut);
    main.replaceChildren();
    fill(main, {}, [
      list && findingsBar(views, listed, list),
      html(
        'div',
        { class: 'context' },
        badge(view),
        html('b', {}, view.loop),
        ...view.context.filter(Boolean).map((text) => html('span', {}, text)),
      ),
      heading,
      view.repeats && html('p', { class: 'repeats' }, view.repeats),
      view.advice && html('p', { class: 'advice' }, ...everyOtherAsCode(view.advice.split('`'))),
      ...view.details(),
      list,
      html('footer', {}, 'Written by loopscope'),
    ]);
    return heading;
  }

  // A position that the browser kept would be applied before the view that it belongs to has been drawn.
  history.scrollRestoration = 'manual';
  addEventListener('hashchange', () => {
    show().focus({ preventScroll: true });
    scrollTo(0, 0);
  });
  show();
}

/** @type {(verdict: string, advice: string) => View} */
const nothingFound = (verdict, advice) => ({
  id: '',
  badge: 'no data',
  tone: 'calm',
  loop: 'loopscope',
  verdict,
  advice,
  context: [],
  details: () => [],
});

function showPage() {
  const carrier = /** @type {HTMLElement} */ (document.getElementById('data'));
  const data = JSON.parse(carrier.textContent ?? '');
  if (carrier.dataset.kind === 'busy') return showViews([busyView(data)], []);
  const isProfile = carrier.dataset.kind === 'profile';
  const views = isProfile ? data.profiles.map(profileView) : viewsOf(data);
  const nothing = isProfile
    ? nothingFound('No sample found a loop busy.', 'Take the profile while the service is under load.')
    : nothingFound('No event loop was seen.', 'loopscope said why, on stderr.');
  return showViews(views.length > 0 ? views : [nothing], data.left_out ?? []);
}

showPage();
