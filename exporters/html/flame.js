// The card of a flame graph, with callers above their callees. A frame's width is its share of the time.

import { button, card, html, legend, note, onKeys } from './elements.js';
import { functionKey, mergeStacks, secondsIn } from './flame-tree.js';
import { baseName, functionName, percent, placeText } from './words.js';

/** @import { FlameNode } from './flame-tree.js' */
/** @import { Place, Stack } from './messages.js' */

const FRAME_HEIGHT = 23;
const NARROWEST_FRAME = 0.002;

/** @type {(node: FlameNode) => FlameNode[]} */
const calleesOf = (node) => [...node.callees.values()].sort((one, other) => other.seconds - one.seconds);

/** @type {(node: FlameNode) => string} */
const heaviestLine = (node) => [...node.lines].sort((one, other) => other[1] - one[1])[0]?.[0] ?? '';

/**
 * The frames that are drawn when `zoomed` has the whole width, each row from left to right.
 * @param {FlameNode} zoomed
 */
function layOut(zoomed) {
  /** @type {{ node: FlameNode, left: number, width: number }[][]} */
  const rows = [];
  for (let node = zoomed.caller; node; node = node.caller) rows.unshift([{ node, left: 0, width: 1 }]);
  /** @type {(node: FlameNode, depth: number, left: number) => void} */
  function place(node, depth, left) {
    const width = node.seconds / zoomed.seconds;
    if (width < NARROWEST_FRAME) return;
    (rows[depth] ??= []).push({ node, left, width });
    for (const callee of calleesOf(node)) {
      place(callee, depth + 1, left);
      left += callee.seconds / zoomed.seconds;
    }
  }
  place(zoomed, rows.length, 0);
  return rows;
}

/** @type {(stacks: Stack[], rest: [name: string, seconds: number], culprit: Place | undefined, source: string) => HTMLElement} */
export function flameCard(stacks, rest, culprit, source) {
  /** @type {(place: Place | undefined) => boolean} */
  const isBlamed = (place) => Boolean(place && culprit && functionKey(place) === functionKey(culprit));
  // Under a framework, the program's own frames would be a screen or two down.
  const folded = mergeStacks(stacks, rest, (place) => Boolean(place.is_own) || isBlamed(place));
  let root = folded;
  const graph = html('div', { class: 'flame' });
  const search = /** @type {HTMLInputElement} */ (
    html('input', { type: 'search', placeholder: 'Find a function or file', 'aria-label': 'Search the flame graph' })
  );
  const outcome = html('p', { class: 'note found', role: 'status' });
  /** @type {Map<FlameNode, HTMLElement>} */
  const drawn = new Map();
  let zoomed = root;
  let rows = layOut(root);
  /** The one frame that Tab stops at. The arrow keys go to the others. */
  let current = root;

  /** @type {(node: FlameNode) => boolean} */
  const isCulprit = ({ place }) => isBlamed(place);
  /** @param {FlameNode} node */
  function isMatch(node) {
    const wanted = search.value.trim().toLowerCase();
    const texts = node.folded?.map(placeText) ?? (node.place ? [node.name, ...node.lines.keys()] : []);
    return wanted !== '' && texts.some((text) => text.toLowerCase().includes(wanted));
  }
  /** @param {FlameNode} node */
  function classOf(node) {
    if (isMatch(node)) return 'match';
    if (isCulprit(node)) return 'culprit';
    return node.place?.origin || (node.place?.is_own ? 'own' : 'runtime'); // Release 0.1.0 stored no origin.
  }
  /** @type {(matches: (node: FlameNode) => boolean) => string} */
  const shareOf = (matches) => percent(secondsIn(root, matches) / root.seconds);

  /** @type {(node: FlameNode, depth: number, left: number, width: number) => HTMLElement} */
  function frame(node, depth, left, width) {
    const where = heaviestLine(node);
    const share = percent(node.seconds / root.seconds);
    const attributes = {
      class: classOf(node),
      style: `top:${depth * FRAME_HEIGHT}px;left:${left * 100}%;width:${width * 100}%`,
      tabindex: node === current ? 0 : -1,
      'data-tip': [node.name, where, `${share} of the samples' time`].filter(Boolean).join('\n'),
    };
    const zoomIn = () => {
      zoom(node);
      moveTo(node);
    };
    return button(attributes, zoomIn, html('b', {}, node.name), ` ${baseName(where)} · ${share}`);
  }

  /** @param {FlameNode} node */
  function zoom(node) {
    zoomed = node;
    rows = layOut(node);
    if (!rows.flat().some((each) => each.node === current)) current = node;
    drawn.clear();
    for (const [depth, row] of rows.entries()) {
      for (const each of row) drawn.set(each.node, frame(each.node, depth, each.left, each.width));
    }
    graph.replaceChildren(...drawn.values());
    graph.style.height = `${rows.length * FRAME_HEIGHT}px`;
    if (search.value.trim()) {
      outcome.textContent =
        secondsIn(root, isMatch) > 0 ? `Matches have ${shareOf(isMatch)} of the time.` : 'Nothing matches.';
    } else {
      // Reached in many ways, a culprit is many narrow frames.
      outcome.textContent = culprit
        ? `${functionName(culprit)} and what it calls have ${shareOf(isCulprit)} of the time.`
        : '';
    }
  }

  /** @param {FlameNode | undefined} node */
  function moveTo(node) {
    const element = node && drawn.get(node);
    if (!node || !element) return;
    drawn.get(current)?.setAttribute('tabindex', '-1');
    current = node;
    element.setAttribute('tabindex', '0');
    element.focus();
  }
  /** @param {number} step */
  function neighbour(step) {
    const row = rows.find((each) => each.some(({ node }) => node === current)) ?? [];
    return row[row.findIndex(({ node }) => node === current) + step]?.node;
  }

  onKeys(graph, {
    ArrowUp: () => moveTo(current.caller),
    ArrowDown: () => moveTo(calleesOf(current).find((callee) => drawn.has(callee))),
    ArrowLeft: () => moveTo(neighbour(-1)),
    ArrowRight: () => moveTo(neighbour(1)),
    Escape: () => {
      zoom(root);
      moveTo(current);
    },
  });
  search.addEventListener('input', () => zoom(zoomed));
  const reset = () => {
    search.value = '';
    zoom(root);
  };

  const unfold = button(
    { 'aria-pressed': 'false' },
    () => {
      root = root === folded ? mergeStacks(stacks, rest, () => true) : folded;
      unfold.setAttribute('aria-pressed', String(root !== folded));
      zoom(root);
    },
    'All frames',
  );
  const hasFolds = secondsIn(folded, (node) => Boolean(node.folded)) > 0;

  zoom(root);
  return card(
    'Flame graph',
    html(
      'div',
      { class: 'tools' },
      search,
      hasFolds && unfold,
      button({ 'aria-label': 'Reset the flame graph' }, reset, 'Reset'),
    ),
    legend([
      ...(culprit ? [/** @type {[string, string]} */ (['culprit', 'culprit'])] : []),
      ['own', 'your code'],
      ['dependency', 'dependencies'],
      ['runtime', 'runtime and system'],
    ]),
    graph,
    outcome,
    note(`${source} Callers are above their callees. Click a frame to zoom, or use the arrow keys, Enter and Esc.`),
  );
}
