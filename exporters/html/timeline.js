// The card of a timeline: it zooms, moves, and steps through its shapes with the keyboard.

import { button, card, html, note, onKeys, svg } from './elements.js';
import { GUTTER, TimelineDrawing } from './timeline-drawing.js';
import { showTipOf } from './tooltip.js';
import { duration } from './words.js';

/** @import { Interval, Scene } from './scene.js' */

/** @param {Scene} scene */
export function timelineCard(scene) {
  const picture = svg('svg', {
    class: 'timeline',
    tabindex: 0,
    role: 'application',
    'aria-label': 'Timeline of the loop',
  });
  const times = [...scene.recorded, ...scene.start, ...scene.marks.flatMap(({ interval }) => interval)];
  const limits = [Math.min(...times), Math.max(...times)];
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

  /** @param {number} step */
  function select(step) {
    const shapes = [...picture.querySelectorAll('.block')];
    const at = shapes.findIndex((shape) => shape.classList.contains('selected'));
    const next = shapes.at(at < 0 ? Math.min(step, 0) : (at + step) % shapes.length);
    shapes[at]?.classList.remove('selected');
    next?.classList.add('selected');
    if (next) showTipOf(next);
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
  let draggedTo = 0;
  picture.addEventListener('pointerdown', ({ pointerId, clientX }) => {
    picture.setPointerCapture(pointerId);
    draggedTo = clientX;
  });
  picture.addEventListener('pointermove', ({ pointerId, clientX }) => {
    if (picture.hasPointerCapture(pointerId)) pan(draggedTo - (draggedTo = clientX));
  });
  /** @type {Record<string, () => void>} */
  const keys = {
    '+': () => zoom(0.5, subject()),
    '-': () => zoom(2, subject()),
    ArrowLeft: () => pan(-100),
    ArrowRight: () => pan(100),
    ArrowDown: () => select(1),
    ArrowUp: () => select(-1),
  };
  onKeys(picture, keys);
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
    ? `In a blank stretch the loop was waiting, or doing work shorter than ${duration(scene.timeline.shortest_seconds * 1000)}. A hatched one was not recorded.`
    : 'Its phases and queues over time were not kept.';
  const help = 'Drag or press ← → to move, Ctrl + scroll to zoom, and tap or press ↑ ↓ for details.';
  return card('Timeline', tools, frame, note(`0 is ${scene.originName}. ${gaps} ${help}`));
}
