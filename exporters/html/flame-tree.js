// Stacks merged by function, from the outermost caller in.

import { functionName, whereIs } from './words.js';

/** @import { Place, Stack } from './messages.js' */

/**
 * @typedef {object} FlameNode
 * @property {string} name
 * @property {Place} [place]
 * @property {number} seconds
 * @property {Map<string, number>} lines the seconds of each
 * @property {Map<string, FlameNode>} callees
 * @property {FlameNode} [caller]
 * @property {Place[]} [folded] the frames that it stands for, outermost first
 */

const SHORTEST_FOLD = 4;

/** @type {(place: Place) => string} */
export const functionKey = (place) => JSON.stringify([place.function, place.file, place.module, place.definition]);

/** @type {(name: string, place?: Place, caller?: FlameNode) => FlameNode} */
const flameNode = (name, place, caller) => ({ name, place, caller, seconds: 0, lines: new Map(), callees: new Map() });

/**
 * From the outermost in. A long run of frames that only lead to one that `matters` is one step.
 * @type {(frames: Place[], matters: (place: Place) => boolean) => Place[][]}
 */
function stepsOf(frames, matters) {
  const steps = [];
  let run = [];
  for (const place of [...frames].reverse()) {
    if (!matters(place)) {
      run.push(place);
      continue;
    }
    steps.push(...(run.length >= SHORTEST_FOLD ? [run] : run.map((each) => [each])), [place]);
    run = [];
  }
  return [...steps, ...run.map((each) => [each])];
}

/** @type {(step: Place[], caller: FlameNode) => FlameNode} */
const nodeOfStep = (step, caller) =>
  step.length > 1
    ? { ...flameNode(`${step.length} library frames`, step.at(-1), caller), folded: step }
    : flameNode(functionName(step[0]) || '?', step[0], caller);

/** @type {(stacks: Stack[], rest: [name: string, seconds: number], matters: (place: Place) => boolean) => FlameNode} */
export function mergeStacks(stacks, [restName, restSeconds], matters) {
  const root = flameNode('all samples');
  for (const { frames, seconds } of stacks) {
    let node = root;
    root.seconds += seconds;
    for (const step of stepsOf(frames, matters)) {
      const [key, where] = [step.map(functionKey).join(), whereIs(step[step.length - 1])];
      const callee = node.callees.get(key) ?? nodeOfStep(step, node);
      node.callees.set(key, callee);
      callee.seconds += seconds;
      callee.lines.set(where, (callee.lines.get(where) ?? 0) + seconds);
      node = callee;
    }
  }
  if (restSeconds >= 0.001) {
    root.callees.set('', { ...flameNode(restName, undefined, root), seconds: restSeconds });
    root.seconds += restSeconds;
  }
  return root;
}

/**
 * The time in which any frame that `matches` was on the stack. One inside another counts once.
 * @type {(node: FlameNode, matches: (node: FlameNode) => boolean) => number}
 */
export const secondsIn = (node, matches) =>
  matches(node)
    ? node.seconds
    : [...node.callees.values()].reduce((sum, callee) => sum + secondsIn(callee, matches), 0);
