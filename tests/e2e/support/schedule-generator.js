// Generates scheduling programs whose order Node defines, however fast or disturbed the machine is.
//
// A timer races with everything until it is certainly due, so each arming is followed by a block that outlasts it. In
// the timers phase that block goes into an immediate, because some libuv versions fire a timer that comes due during
// the phase and others do not. For the same reason a program uses one of three styles:
//   rearm    timers' callbacks arm timers, and there are intervals
//   cancel   any callback cancels any timer
//   delays   the main script arms several delays, shortest first
'use strict';

const { seeded } = require('./seeded');

function generateProgram(random, { withAwait }) {
  const pick = (choices) => choices[random(choices.length)];
  const style = pick(['rearm', 'cancel', 'delays']);
  const targets = [];
  let lastId = 0;
  const step = (kind, number = 0, body = '', id = ++lastId) => `${kind} ${id} ${number} ${body}end `;

  function cancellable(kind, number, context, depth) {
    const id = ++lastId;
    if (style === 'cancel') targets.push(id);
    return step(kind, number, steps(context, depth + 1), id);
  }

  // `context` is 'timer' in a timer's own callback, 'timers' in what that drains, and otherwise 'other'.
  function oneStep(context, depth) {
    const kind = pick([
      'tick',
      'then',
      'then',
      'adopt',
      'await',
      'immediate',
      'immediate',
      'timeout',
      'timeout',
      'cancel',
    ]);
    if (kind === 'cancel') return targets.length > 0 ? step('cancel', pick(targets) + random(2)) : '';
    if (kind === 'immediate') return cancellable(kind, 0, 'other', depth);
    if (kind === 'await' && !withAwait) return '';
    if (kind !== 'timeout') return step(kind, random(3), steps(context === 'other' ? 'other' : 'timers', depth + 1));

    if (context === 'timers' || (context === 'timer' && style !== 'rearm')) return '';
    const outlast = () => step('immediate', 0, step('block', 2));
    // An interval arms itself again in each run. One that is armed twice could not tell its handles apart.
    const armed =
      style === 'rearm' && depth === 0 && random(2) === 0
        ? step('interval', 1 + random(3), steps('timer', depth + 2) + outlast())
        : cancellable('timeout', pick([1, 0, -5]), 'timer', depth);
    return armed + (context === 'timer' ? outlast() : step('block', 2));
  }

  function steps(context, depth) {
    const count = depth === 0 ? 3 + random(3) : random(Math.max(5 - depth, 1));
    return Array.from({ length: count }, () => oneStep(context, depth)).join('');
  }

  // The immediate gives the loop something to do.
  let program = step('immediate') + steps('other', 0);
  if (style === 'delays') {
    for (const delay of [1, 1, 2, 3, 3]) program += step('timeout', delay, steps('timer', 2));
    program += step('block', 5);
  }
  return program.trim();
}

function generatePrograms(seed, count, options) {
  const random = seeded(seed);
  return Array.from({ length: count }, () => generateProgram(random, options));
}

module.exports = { generatePrograms };
