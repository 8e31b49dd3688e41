// One loop's incidents, timers, callbacks, phases and queues on one axis, as shapes.

import { svg } from './elements.js';
import { intervalOf } from './scene.js';
import { count, duration, figure, functionName, timeOf, whereIs } from './words.js';

/** @import { LateTimer, QueueHistory, Timeline } from './messages.js' */
/** @import { Interval, Mark, Scene } from './scene.js' */

export const GUTTER = 84;
const MOST_TIMER_ROWS = 5;

const ruler = /** @type {CanvasRenderingContext2D} */ (document.createElement('canvas').getContext('2d'));
const { fontFamily } = getComputedStyle(document.body);

/** @type {(text: string, weight?: string) => number} */
function widthOf(text, weight = 'normal') {
  ruler.font = `${weight} 12px ${fontFamily}`;
  return ruler.measureText(text).width;
}

/** One drawing of a scene, from the top down. */
export class TimelineDrawing {
  /** @type {SVGElement[]} */
  shapes = [];
  /** @type {SVGElement[]} */
  rowNames = [];
  y = 30;

  /**
   * @param {Scene} scene
   * @param {Interval} view
   * @param {number} width
   */
  constructor(scene, view, width) {
    this.scene = scene;
    this.view = view;
    this.width = width;
  }

  /** @param {number} time */
  x(time) {
    const [from, to] = this.view;
    const exact = GUTTER + ((time - from) / (to - from)) * (this.width - GUTTER);
    return Math.min(Math.max(exact, GUTTER), this.width);
  }

  /** @type {(start: string, seconds: number) => Interval} */
  interval(start, seconds) {
    return intervalOf(this.scene.origin, start, seconds);
  }

  /** @type {(interval: Interval) => boolean} */
  shows([from, to]) {
    return to >= this.view[0] && from <= this.view[1];
  }

  /** @type {(name: string, height: number, draw: (top: number) => void) => void} */
  row(name, height, draw) {
    if (name) this.shapes.push(svg('line', { class: 'rule', x1: 0, x2: this.width, y1: this.y, y2: this.y }));
    this.rowNames.push(svg('text', { class: 'row-name', x: 0, y: this.y + 24 }, name));
    draw(this.y);
    this.y += height;
  }

  /** @type {(text: string, x: number, y: number, anchor: string, className?: string) => void} */
  write(text, x, y, anchor, className = '') {
    this.shapes.push(svg('text', { x, y, 'text-anchor': anchor, class: className }, text));
  }

  /**
   * Writes in it the first of `labels` that fits, and returns whether one did.
   * @type {(interval: Interval, top: number, className: string, labels: string[], tip: string) => boolean}
   */
  block([from, to], top, className, labels, tip) {
    const [x, width] = [this.x(from), Math.max(this.x(to) - this.x(from), 1.5)];
    this.shapes.push(
      svg('rect', { x, y: top + 7, width, height: 26, rx: 3, class: `block ${className}`, 'data-tip': tip }),
    );
    const label = width > 20 ? labels.find((text) => widthOf(text) + 8 <= width) : undefined;
    if (label) this.write(label, x + width / 2, top + 24, 'middle', 'inside');
    return label !== undefined;
  }

  /** @type {(name: string, marks: Mark[]) => void} */
  marks(name, marks) {
    if (marks.length === 0) return;
    const { subject } = this.scene;
    const subjectFirst = [...marks].sort((one, other) => Number(other.id === subject) - Number(one.id === subject));
    this.row(name, 40, (top) => {
      for (const { id, interval, kind, isOpen, culprit, request } of subjectFirst) {
        if (!this.shows(interval)) continue;
        const length = duration(interval[1] - interval[0]) + (isOpen ? ' so far' : '');
        const what = { stall: 'loop blocked', startup: 'start-up', thread_pool: 'backed up' }[kind];
        const phrase = `${what} for ${length}${culprit && ` by ${culprit}`}`;
        const labels = [phrase, culprit ? `${culprit}, ${length}` : phrase, culprit || length, length];
        const className = kind === 'startup' ? 'calm' : `alarm${subject && id !== subject ? ' aside' : ''}`;
        this.block(interval, top, className, labels, `${phrase}\n${request}`.trim());
      }
    });
  }

  timers() {
    const shown = this.scene.timers.filter((timer) =>
      this.shows(this.interval(timer.due_time, timer.lateness_seconds)),
    );
    shown.slice(0, MOST_TIMER_ROWS).forEach((timer, index) => {
      this.row(index === 0 ? 'Late timers' : '', index === 0 ? 58 : 40, (top) => this.timer(timer, top, index === 0));
    });
    if (shown.length <= MOST_TIMER_ROWS) return;
    this.row('', 40, (top) => {
      for (const timer of shown.slice(MOST_TIMER_ROWS)) this.timer(timer, top, false, false);
    });
  }

  /** @type {(timer: LateTimer, top: number, withTimes: boolean, withWait?: boolean) => void} */
  timer(timer, top, withTimes, withWait = true) {
    const [due, ran] = this.interval(timer.due_time, timer.lateness_seconds);
    const delay = (timer.delay_seconds ?? 0) * 1000;
    const name =
      (delay ? `${duration(delay)} timer` : 'timer') + (timer.callback ? `, ${functionName(timer.callback)}` : '');
    const late = `${duration(ran - due)} late`;
    const tip = `${name}: ${late}${timer.callback ? `\n${whereIs(timer.callback)}` : ''}\n${timer.summary}`;
    const [setX, dueX, ranX] = [this.x(due - delay), this.x(due), this.x(ran)];
    const nameWidth = widthOf(name);
    const lateWidth = widthOf(late, 'bold');
    const fitsInside = widthOf(late) + 8 <= ranX - dueX;
    const fitsAfter = ranX + 7 + lateWidth <= this.width;
    // The lateness matters more than the name, so it gets the room before the bar if it has no other.
    const freeUntil = fitsInside || fitsAfter ? dueX : dueX - lateWidth - 7;
    const nameFitsBefore = freeUntil - GUTTER > nameWidth + 24;
    if (withWait) {
      this.shapes.push(svg('line', { class: 'wait', x1: setX, x2: dueX, y1: top + 20, y2: top + 20 }));
      if (delay && setX > GUTTER) this.shapes.push(svg('circle', { class: 'set', cx: setX, cy: top + 20, r: 4 }));
      if (freeUntil - setX > nameWidth + 24) this.write(name, (setX + freeUntil) / 2, top + 24, 'middle', 'beside');
      else if (nameFitsBefore)
        this.write(name, Math.max(Math.min(setX, freeUntil) - 12, GUTTER + nameWidth), top + 24, 'end', 'beside');
    }
    const labels = nameFitsBefore ? [late] : [`${name}: ${late}`, late];
    if (!this.block([due, ran], top, 'late', labels, tip) && withWait)
      this.write(late, fitsAfter ? ranX + 7 : dueX - 7, top + 24, fitsAfter ? 'start' : 'end', 'beside urgent');
    if (!withTimes) return;
    // Figures are given only where they are the axis's too.
    const isSetAtZero = delay > 0 && Math.abs(due - delay) < 0.01;
    const at = (/** @type {number} */ after) => (isSetAtZero ? ` at ${duration(delay + after)}` : '');
    const dueText = [`due${at(0)} ↑`, 'due ↑'].find((text) => dueX + 4 - widthOf(text) > GUTTER);
    const ranText = [`↑ ran${at(ran - due)}`, '↑ ran'].find((text) => ranX + 4 + widthOf(text) < this.width);
    if (dueText) this.write(dueText, dueX + 4, top + 50, 'end', 'beside');
    if (ranText) this.write(ranText, Math.max(ranX - 4, dueX + 4), top + 50, 'start', 'beside');
  }

  /** @type {(name: string, kind: string, isAlways: boolean) => void} */
  events(name, kind, isAlways) {
    const events = this.scene.events.filter(({ work }) => work.kind === kind);
    if (events.length === 0 && !isAlways) return;
    this.row(name, 40, (top) => {
      let freeFrom = GUTTER;
      for (const [index, { start_time, work }] of events.entries()) {
        const interval = this.interval(start_time, work.duration_seconds);
        if (!this.shows(interval)) continue;
        const length = duration(work.duration_seconds * 1000);
        const what =
          kind === 'phase' ? work.phase : kind === 'gc' ? 'GC' : functionName(work) || `${work.phase} callback`;
        const detail = kind === 'phase' && work.callbacks > 0 ? count(work.callbacks, 'callback') : whereIs(work);
        const label = `${what}, ${length}`;
        const className = kind === 'gc' ? 'gc' : `phase-${work.phase}`;
        const x = this.x(interval[0]);
        const hasRoomBefore = x - freeFrom > 16 && x - freeFrom > widthOf(label) + 16;
        const labels = hasRoomBefore ? [label] : [label, what];
        const isLabelled = this.block(interval, top, className, labels, `${label}\n${detail}`.trim());
        if (!isLabelled && hasRoomBefore) this.write(label, x - 7, top + 24, 'end', 'beside');
        freeFrom = this.x(interval[1]);
        const next = this.x(events[index + 1] ? timeOf(events[index + 1].start_time) - this.scene.origin : Infinity);
        if (isLabelled || hasRoomBefore || next - freeFrom < 16 || next - freeFrom < widthOf(what) + 16) continue;
        this.write(what, freeFrom + 7, top + 24, 'start', 'beside');
        freeFrom += widthOf(what) + 16;
      }
    });
  }

  /** @type {(history: QueueHistory, timeline: Timeline) => void} */
  queue({ queue, offsets_seconds, depths }, timeline) {
    const [start, end] = this.interval(timeline.start_time, timeline.duration_seconds);
    const times = [...offsets_seconds.map((offset) => start + offset * 1000), end];
    const steps = depths
      .map((depth, i) => ({ depth, interval: /** @type {Interval} */ ([times[i], times[i + 1]]) }))
      .filter(({ depth, interval }) => depth > 0 && this.shows(interval));
    const peak = Math.max(0, ...steps.map(({ depth }) => depth));
    if (peak === 0) return;
    this.row(queue, 44, (top) => {
      this.rowNames.push(svg('text', { class: 'row-note', x: 0, y: top + 37 }, `up to ${figure(peak)}`));
      for (const { depth, interval } of steps) {
        // A queue of one or two is no mountain.
        const height = Math.max((depth / Math.max(peak, 8)) * 36, 1);
        const [x, right] = interval.map((time) => this.x(time));
        const tip = `${queue}: up to ${figure(depth)}`;
        this.shapes.push(
          svg('rect', {
            class: 'depth',
            x,
            width: Math.max(right - x, 1),
            y: top + 44 - height,
            height,
            'data-tip': tip,
          }),
        );
      }
    });
  }

  axis() {
    const [from, to] = this.view;
    const least = ((to - from) / (this.width - GUTTER)) * 75;
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
    const marks = [];
    for (let index = Math.ceil(from / step); index * step <= to; index++) {
      const [x, time] = [this.x(index * step), index * step || 0];
      const text = step >= 500 ? `${figure(time / 1000, 1)} s` : `${figure(time, 3)} ms`;
      marks.push(svg('line', { class: 'grid', x1: x, x2: x, y1: 24, y2: this.y }));
      if (x + widthOf(text) / 2 <= this.width)
        marks.push(svg('text', { class: 'tick', x, y: 16, 'text-anchor': 'middle' }, text));
    }
    return marks;
  }

  /** The stretches before and after what was recorded, which must not look like a loop that waits. */
  unrecorded() {
    const [from, to] = this.scene.recorded.map((time) => this.x(time));
    const hatching = svg(
      'pattern',
      { id: 'hatching', width: 7, height: 7, patternUnits: 'userSpaceOnUse', patternTransform: 'rotate(45)' },
      svg('line', { class: 'rule', x1: 1, x2: 1, y1: 0, y2: 7, 'stroke-width': 2 }),
    );
    const stretches = [
      [GUTTER, from],
      [to, this.width],
    ].filter(([x, right]) => right - x >= 1);
    return [
      hatching,
      ...stretches.map(([x, right]) =>
        svg('rect', {
          class: 'unrecorded',
          x,
          width: right - x,
          y: 30,
          height: this.y - 30,
          'data-tip': 'not recorded',
        }),
      ),
    ];
  }

  /** @param {Timeline} timeline */
  queues(timeline) {
    const top = this.y;
    this.y += 28;
    for (const history of timeline.queues) this.queue(history, timeline);
    if (this.y === top + 28) return void (this.y = top);
    const heading = 'Queue depths, the highest between two readings';
    const text = widthOf(heading, 'bold') <= this.width ? heading : 'Queue depths';
    this.rowNames.push(svg('text', { class: 'row-group', x: 0, y: top + 20 }, text));
  }

  /** Returns the contents of the picture, whose height is then `y`. */
  draw() {
    const { highlight, timeline, marks, subject } = this.scene;
    this.marks(
      'Stalls',
      marks.filter(({ kind }) => kind !== 'thread_pool'),
    );
    this.marks(
      'Thread pool',
      marks.filter(({ kind }) => kind === 'thread_pool'),
    );
    this.timers();
    this.events('Callbacks', 'callback', true);
    this.events('Phases', 'phase', false);
    this.events('GC', 'gc', false);
    const bands = highlight ? [highlight.map((time) => this.x(time))] : [];
    const behind = bands.map(([x, right]) =>
      svg('rect', {
        class: subject ? 'highlight' : 'highlight of-timer',
        x,
        width: right - x,
        y: 30,
        height: this.y - 30,
      }),
    );
    if (timeline) this.queues(timeline);
    return [...this.unrecorded(), ...this.axis(), ...behind, ...this.shapes, ...this.rowNames];
  }
}
