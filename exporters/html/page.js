// Shows one finding in full, verdict first, and lists the others.
'use strict';

/** @type {(finding: Finding) => HTMLElement} */
const badge = ({ badge: text, tone }) => html('span', { class: `badge ${tone}` }, text);

/** "name (file:line)", as a verdict has it. */
const PLACE = /([^\s(]+ \([^()]+(?::\d+|\+0x[\da-f]+)\))/;

/** @type {(sentence: string, code: RegExp) => Child[]} */
const withCode = (sentence, code) =>
  sentence.split(code).map((part, index) => (index % 2 ? html('code', {}, part) : part));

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
      html('h1', {}, ...withCode(finding.verdict, PLACE)),
      finding.advice && html('p', { class: 'advice' }, ...withCode(finding.advice, /`(.*?)`/)),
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
  const isRun = carrier.dataset.kind === 'run';
  const findings = isRun ? runFindings(data) : data.profiles.map(profileFinding);
  const nothing = isRun
    ? nothingFound('No event loop was seen.', 'loopscope run said why, on stderr.')
    : nothingFound('No sample found a loop busy.', 'Take the profile while the service is under load.');
  return showFindings(findings.length > 0 ? findings : [nothing], data.omitted_incidents ?? 0);
}

showPage();
