// Shows the `data-tip` of whatever is pointed at, tapped or reached with the keyboard.

import { html } from './elements.js';

const tip = html('div', { class: 'tip', role: 'status', hidden: '' });

const hide = () => (tip.hidden = true);

/** @type {(target: EventTarget | null, x: number, above: number, below: number) => void} */
function show(target, x, above, below) {
  const text = target instanceof Element && target.closest('[data-tip]')?.getAttribute('data-tip');
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text;
  const room = document.documentElement.clientWidth - tip.offsetWidth - 8;
  tip.style.left = `${Math.max(Math.min(x, room), 0)}px`;
  tip.style.top = `${Math.max(below + tip.offsetHeight > innerHeight ? above - tip.offsetHeight : below, 0)}px`;
}

/**
 * Beside the element. It waits for the next frame, since reaching the element may scroll the page, which hides it.
 * @param {Element} element
 */
export function showTipOf(element) {
  requestAnimationFrame(() => {
    const { left, top, bottom } = element.getBoundingClientRect();
    if (element.isConnected) show(element, left, top - 6, bottom + 6);
  });
}

export function tooltip() {
  /** @param {PointerEvent} event */
  const atPointer = ({ target, clientX, clientY }) => show(target, clientX + 14, clientY - 10, clientY + 18);
  // A finger has no hovering, and one that trembles must not lose the tip.
  document.addEventListener('pointerdown', atPointer);
  document.addEventListener('pointermove', (event) => event.pointerType !== 'touch' && atPointer(event));
  document.addEventListener('focusin', ({ target }) => {
    if (target instanceof Element && target.matches('[data-tip]:focus-visible')) showTipOf(target);
  });
  document.addEventListener('keydown', hide, { capture: true });
  document.documentElement.addEventListener('pointerleave', ({ pointerType }) => pointerType === 'touch' || hide());
  for (const type of ['scroll', 'resize', 'hashchange']) addEventListener(type, hide);
  return tip;
}
