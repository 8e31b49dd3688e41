// Shows one finding in full, verdict first, and lists the others.

import { busyFinding } from './busy.js';
import { button, card, fill, html, tooltip } from './elements.js';
import { incidentFinding, profileFinding, runFindings } from './findings.js';
import { count, wording } from './words.js';

/** @import { Child } from './elements.js' */
/** @import { Finding } from './findings.js' */

/** @type {(finding: Finding) => HTMLElement} */
const badge = ({ badge: text, tone }) => html('span', { class: `badge ${tone}` }, text);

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

/** @type {(findings: Finding[], omitted: number) => void} */
function showFindings(findings, omitted) {
  const main = html('main');
  document.body.append(main, tooltip());

  /** @param {Finding} finding */
  function show(finding) {
    document.title = `${finding.loop}: ${finding.verdict}`;
    const choices = findings.map((each) =>
      button(
        { 'aria-current': String(each === finding) },
        () => {
          show(each);
          scrollTo(0, 0);
        },
        badge(each),
        html('span', { class: 'loop' }, each.loop),
        html('span', {}, each.verdict),
      ),
    );
    main.replaceChildren();
    fill(main, {}, [
      html(
        'div',
        { class: 'context' },
        badge(finding),
        html('b', {}, finding.loop),
        ...finding.context.filter(Boolean).map((text) => html('span', {}, text)),
      ),
      html('h1', {}, ...withPlaceAsCode(finding.verdict)),
      finding.advice && html('p', { class: 'advice' }, ...everyOtherAsCode(finding.advice.split('`'))),
      ...finding.details(),
      findings.length > 1 &&
        card(
          'All findings, worst first',
          null,
          html('nav', {}, ...choices),
          omitted > 0 && html('p', { class: 'note' }, `Left out: ${count(omitted, 'shorter or repeated incident')}.`),
        ),
      html('footer', {}, 'Written by loopscope'),
    ]);
  }
  show(findings[0]);
}

/** @type {(verdict: string, advice: string) => Finding} */
const nothingFound = (verdict, advice) => ({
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
  if (carrier.dataset.kind === 'incident') return showFindings([incidentFinding(data)], 0);
  if (carrier.dataset.kind === 'busy') return showFindings([busyFinding(data)], 0);
  const isRun = carrier.dataset.kind === 'run';
  const findings = isRun ? runFindings(data) : data.profiles.map(profileFinding);
  const nothing = isRun
    ? nothingFound('No event loop was seen.', 'loopscope run said why, on stderr.')
    : nothingFound('No sample found a loop busy.', 'Take the profile while the service is under load.');
  return showFindings(findings.length > 0 ? findings : [nothing], data.omitted_incidents ?? 0);
}

showPage();
