// Stacks merged by function, callers above their callees. A frame's width is its share of the time.

import { button, card, html, legend } from './elements.js';
import { baseName, functionName, percent, whereIs } from './words.js';

/** @import { Place, Stack } from './messages.js' */

/**
 * @typedef {object} FlameNode
 * @property {string} name
 * @property {Place} [place]
 * @property {number} seconds
 * @property {Map<string, { place: Place, seconds: number }>} lines
 * @property {Map<string, FlameNode>} callees
 * @property {FlameNode} [caller]
 */

const FRAME_HEIGHT = 23;
const NARROWEST_FRAME = 0.002;

/** @type {(place: Place) => string} */
const functionKey = (place) => JSON.stringify([place.function, place.file, place.module, place.definition]);

/** @type {(name: string, place?: Place, caller?: FlameNode) => FlameNode} */
const flameNode = (name, place, caller) => ({ name, place, caller, seconds: 0, lines: new Map(), callees: new Map() });

/** @type {(stacks: Stack[], rest: [name: string, seconds: number]) => FlameNode} */
function mergeStacks(stacks, [restName, restSeconds]) {
  const root = flameNode('all samples');
  for (const { frames, seconds } of stacks) {
    let node = root;
    root.seconds += seconds;
    for (const place of [...frames].reverse()) {
      const callee = node.callees.get(functionKey(place)) ?? flameNode(functionName(place) || '?', place, node);
      node.callees.set(functionKey(place), callee);
      callee.seconds += seconds;
      callee.lines.set(whereIs(place), { place, seconds: (callee.lines.get(whereIs(place))?.seconds ?? 0) + seconds });
      node = callee;
    }
  }
  if (restSeconds >= 0.001) {
    root.callees.set('', { ...flameNode(restName, undefined, root), seconds: restSeconds });
    root.seconds += restSeconds;
  }
  return root;
}

/** @type {(place: Place | undefined, culprit: Place | undefined) => string} */
function frameClass(place, culprit) {
  if (!place) return 'runtime';
  if (culprit && functionKey(place) === functionKey(culprit)) return 'culprit';
  return place.origin || (place.is_own ? 'own' : 'runtime'); // Release 0.1.0 stored no origin.
}

/** @type {(stacks: Stack[], rest: [name: string, seconds: number], culprit: Place | undefined, note: string) => HTMLElement} */
export function flameCard(stacks, rest, culprit, note) {
  const root = mergeStacks(stacks, rest);
  const graph = html('div', { class: 'flame' });

  /** @type {(node: FlameNode, depth: number, left: number, width: number) => HTMLElement} */
  function frame(node, depth, left, width) {
    const [heaviest] = [...node.lines.values()].sort((one, other) => other.seconds - one.seconds);
    const where = heaviest ? whereIs(heaviest.place) : '';
    const share = percent(node.seconds / root.seconds);
    const attributes = {
      class: frameClass(node.place, culprit),
      style: `top:${depth * FRAME_HEIGHT}px;left:${left * 100}%;width:${width * 100}%`,
      'data-tip': [node.name, where, `${share} of the samples' time`].filter(Boolean).join('\n'),
    };
    return button(attributes, () => show(node), html('b', {}, node.name), ` ${baseName(where)} · ${share}`);
  }

  /** @param {FlameNode} focus */
  function show(focus) {
    const callers = [];
    for (let node = focus.caller; node; node = node.caller) callers.unshift(node);
    const frames = callers.map((node, depth) => frame(node, depth, 0, 1));
    let deepest = 0;
    /** @type {(node: FlameNode, depth: number, left: number) => void} */
    function place(node, depth, left) {
      if (node.seconds / focus.seconds < NARROWEST_FRAME) return;
      frames.push(frame(node, depth, left, node.seconds / focus.seconds));
      deepest = Math.max(deepest, depth);
      for (const callee of [...node.callees.values()].sort((one, other) => other.seconds - one.seconds)) {
        place(callee, depth + 1, left);
        left += callee.seconds / focus.seconds;
      }
    }
    place(focus, callers.length, 0);
    graph.replaceChildren(...frames);
    graph.style.height = `${(deepest + 1) * FRAME_HEIGHT}px`;
  }

  show(root);
  const key = legend([
    ['culprit', 'culprit'],
    ['own', 'your code'],
    ['dependency', 'dependencies'],
    ['runtime', 'runtime and system'],
  ]);
  return card(
    'Flame graph',
    key,
    graph,
    html('p', { class: 'note' }, `${note} Callers are above their callees. Click a frame to zoom.`),
  );
}
