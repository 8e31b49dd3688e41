// One loop's timers, callbacks, phases and queues on one zoomable axis. Times are milliseconds from the scene's origin.

import { button, card, html, svg } from './elements.js';
import { count, duration, figure, functionName, timeOf, whereIs } from './words.js';

/** @import { Incident, LateTimer, LoopEvent, QueueHistory, Timeline } from './messages.js' */

/** @typedef {[from: number, to: number]} Interval */

/**
 * @typedef {object} Scene
 * @property {number} origin in milliseconds since 1970
 * @property {string} originName
 * @property {Interval} whole
 * @property {Interval} start what is shown at first
 * @property {LoopEvent[]} events
 * @property {LateTimer[]} timers the first is the one to explain, if there is no stall
 * @property {Incident[]} incidents
 * @property {Timeline} [timeline]
 * @property {Interval} [highlight]
 */

const GUTTER = 96;
const CHARACTER_WIDTH = 6.9;
const MOST_TIMER_ROWS = 5;

/** One drawing of a scene, from the top down. */
class TimelineDrawing {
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
    const from = timeOf(start) - this.scene.origin;
    return [from, from + seconds * 1000];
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
    const label = labels.find((text) => text.length * CHARACTER_WIDTH + 8 <= width);
    if (label) this.write(label, x + width / 2, top + 24, 'middle', 'inside');
    return label !== undefined;
  }

  incidents() {
    const incidents = this.scene.incidents.filter(
      ({ kind, phase }, index) => kind !== 'memory' && (phase !== 'startup' || index === 0),
    );
    if (incidents.length === 0) return;
    this.row('Incidents', 40, (top) => {
      for (const { start_time, duration_seconds, kind, state, summary } of incidents) {
        const interval = this.interval(start_time, duration_seconds);
        const length = duration(duration_seconds * 1000) + (state === 'open' ? ' so far' : '');
        const labels = [`${kind === 'stall' ? 'loop blocked' : 'thread pool backed up'} for ${length}`, length];
        if (this.shows(interval)) this.block(interval, top, 'alarm', labels, summary);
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
    const nameFitsBefore = dueX - GUTTER > name.length * CHARACTER_WIDTH + 24;
    if (withWait) {
      this.shapes.push(svg('line', { class: 'wait', x1: setX, x2: dueX, y1: top + 20, y2: top + 20 }));
      if (delay && setX > GUTTER) this.shapes.push(svg('circle', { class: 'set', cx: setX, cy: top + 20, r: 4 }));
      const fitsOnLine = dueX - setX > name.length * CHARACTER_WIDTH + 24;
      if (fitsOnLine) this.write(name, (setX + dueX) / 2, top + 24, 'middle', 'beside');
      else if (nameFitsBefore)
        this.write(name, Math.max(setX - 12, GUTTER + name.length * CHARACTER_WIDTH), top + 24, 'end', 'beside');
    }
    const labels = nameFitsBefore ? [late] : [`${name}: ${late}`, late];
    if (!this.block([due, ran], top, 'late', labels, tip) && withWait)
      this.write(late, ranX + 7, top + 24, 'start', 'beside urgent');
    if (!withTimes) return;
    // Figures are given only where they are the axis's too.
    const isSetAtZero = delay > 0 && Math.abs(due - delay) < 0.01;
    const at = (/** @type {number} */ after) => (isSetAtZero ? ` at ${duration(delay + after)}` : '');
    if (dueX > GUTTER + 100) this.write(`due${at(0)} ↑`, dueX + 4, top + 50, 'end', 'beside');
    if (ranX < this.width - 100) this.write(`↑ ran${at(ran - due)}`, ranX - 4, top + 50, 'start', 'beside');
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
        const hasRoomBefore = x - freeFrom > label.length * CHARACTER_WIDTH + 16;
        const labels = hasRoomBefore ? [label] : [label, what];
        const isLabelled = this.block(interval, top, className, labels, `${label}\n${detail}`.trim());
        if (!isLabelled && hasRoomBefore) this.write(label, x - 7, top + 24, 'end', 'beside');
        freeFrom = this.x(interval[1]);
        const next = events[index + 1] ? this.x(timeOf(events[index + 1].start_time) - this.scene.origin) : this.width;
        if (isLabelled || hasRoomBefore || next - freeFrom < what.length * CHARACTER_WIDTH + 16) continue;
        this.write(what, freeFrom + 7, top + 24, 'start', 'beside');
        freeFrom += what.length * CHARACTER_WIDTH + 16;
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
      if (x < this.width - 30) marks.push(svg('text', { class: 'tick', x, y: 16, 'text-anchor': 'middle' }, text));
    }
    return marks;
  }

  /** Returns the contents of the picture, whose height is then `y`. */
  draw() {
    const { highlight, timeline } = this.scene;
    this.incidents();
    this.timers();
    this.events('Callbacks', 'callback', true);
    this.events('Phases', 'phase', false);
    this.events('GC', 'gc', false);
    const bands = highlight ? [highlight.map((time) => this.x(time))] : [];
    const behind = bands.map(([x, right]) =>
      svg('rect', { class: 'highlight', x, width: right - x, y: 30, height: this.y - 30 }),
    );
    const beforeQueues = this.y;
    this.y += 28;
    for (const history of timeline?.queues ?? []) this.queue(history, /** @type {Timeline} */ (timeline));
    if (this.y === beforeQueues + 28) this.y = beforeQueues;
    else
      this.rowNames.push(
        svg(
          'text',
          { class: 'row-group', x: 0, y: beforeQueues + 20 },
          'Queue depths, the highest between two readings',
        ),
      );
    return [...this.axis(), ...behind, ...this.shapes, ...this.rowNames];
  }
}

/** @param {Scene} scene */
export function timelineCard(scene) {
  const picture = svg('svg', { class: 'timeline', tabindex: 0, role: 'img', 'aria-label': 'Timeline of the loop' });
  const limits = [Math.min(scene.whole[0], scene.start[0]), Math.max(scene.whole[1], scene.start[1])];
  let view = scene.start;

  /** @param {Interval} wanted */
  function show([from, to]) {
    const length = Math.min(Math.max(to - from, 0.05), limits[1] - limits[0]);
    const first = Math.min(Math.max(from, limits[0]), limits[1] - length);
    view = [first, first + length];
    const drawing = new TimelineDrawing(scene, view, Math.max(picture.clientWidth, GUTTER + 100));
    picture.replaceChildren(...drawing.draw());
    picture.setAttribute('height', String(drawing.y + 2));
  }
  /** @type {(factor: number, around?: number) => void} */
  function zoom(factor, around = 0.5) {
    const length = view[1] - view[0];
    const shorter = Math.max(length * factor, 0.05);
    show([view[0] + (length - shorter) * around, view[0] + (length - shorter) * around + shorter]);
  }
  /** @param {number} pixels */
  function pan(pixels) {
    const shift = (pixels / (picture.clientWidth - GUTTER)) * (view[1] - view[0]);
    show([view[0] + shift, view[1] + shift]);
  }
  /** The buttons close in on what is being explained, while that is in sight. */
  function subject() {
    const middle = scene.highlight ? (scene.highlight[0] + scene.highlight[1]) / 2 : NaN;
    return middle > view[0] && middle < view[1] ? (middle - view[0]) / (view[1] - view[0]) : 0.5;
  }

  picture.addEventListener('wheel', (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    const x = event.clientX - picture.getBoundingClientRect().left;
    zoom(
      Math.exp(Math.min(Math.max(event.deltaY, -50), 50) / 120),
      Math.max(x - GUTTER, 0) / (picture.clientWidth - GUTTER),
    );
  });
  picture.addEventListener('pointerdown', ({ pointerId }) => picture.setPointerCapture(pointerId));
  picture.addEventListener('pointermove', ({ pointerId, movementX }) => {
    if (picture.hasPointerCapture(pointerId)) pan(-movementX);
  });
  /** @type {Record<string, () => void>} */
  const keys = {
    '+': () => zoom(0.5, subject()),
    '-': () => zoom(2, subject()),
    ArrowLeft: () => pan(-100),
    ArrowRight: () => pan(100),
  };
  picture.addEventListener('keydown', ({ key }) => keys[key]?.());
  const frame = html('div', {}, picture);
  let drawnWidth = 0;
  new ResizeObserver(() => {
    // Drawing changes the height, which must not happen while sizes are being reported.
    if (drawnWidth !== (drawnWidth = frame.clientWidth)) requestAnimationFrame(() => show(view));
  }).observe(frame);

  const tools = html(
    'div',
    { class: 'tools' },
    button({ 'aria-label': 'Zoom in' }, keys['+'], '+'),
    button({ 'aria-label': 'Zoom out' }, keys['-'], '−'),
    button({}, () => show(scene.start), 'Reset'),
    button({}, () => show([limits[0], limits[1]]), 'All'),
  );
  const gaps = scene.timeline
    ? `In a blank stretch the loop was waiting, or doing work shorter than ${duration(scene.timeline.shortest_seconds * 1000)}.`
    : 'Its phases and queues over time were not kept.';
  return card(
    'Timeline',
    tools,
    frame,
    html('p', { class: 'note' }, `0 is ${scene.originName}. ${gaps} Drag to move; Ctrl + scroll to zoom.`),
  );
}
