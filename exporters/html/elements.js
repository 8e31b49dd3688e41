// Builds the page. Text only ever becomes text nodes and attribute values, so no name is taken for markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number>} Attributes */

/**
 * @template {Element} Kind
 * @param {Kind} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  for (const child of children) if (child) element.append(child);
  return element;
}

/** @type {(tag: string, attributes?: Attributes, ...children: Child[]) => HTMLElement} */
export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

/** @type {(tag: string, attributes?: Attributes, ...children: Child[]) => SVGElement} */
export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

/** @type {(attributes: Attributes, onClick: () => void, ...children: Child[]) => HTMLElement} */
export function button(attributes, onClick, ...children) {
  const element = html('button', { type: 'button', ...attributes }, ...children);
  element.addEventListener('click', onClick);
  return element;
}

/** @type {(title: string, tools: Child, ...children: Child[]) => HTMLElement} */
export const card = (title, tools, ...children) =>
  html('section', {}, html('header', {}, html('h2', {}, title), tools), ...children);

/** @type {(entries: [className: string, text: string][]) => HTMLElement} */
export const legend = (entries) =>
  html(
    'div',
    { class: 'legend' },
    ...entries.map(([name, text]) => html('span', {}, html('i', { class: name }), text)),
  );

/** @type {(parts: [className: string, share: number, tip: string][]) => HTMLElement} */
export const shareBar = (parts) =>
  html(
    'div',
    { class: 'shares' },
    ...parts.map(([name, share, tip]) => html('i', { class: name, style: `width:${share * 100}%`, 'data-tip': tip })),
  );

/** Shows the `data-tip` of whatever is pointed at. */
export function tooltip() {
  const tip = html('div', { class: 'tip', hidden: '' });
  document.addEventListener('pointermove', ({ target, clientX, clientY }) => {
    const text = target instanceof Element && target.closest('[data-tip]')?.getAttribute('data-tip');
    tip.hidden = !text;
    if (!text) return;
    tip.textContent = text;
    tip.style.left = `${Math.max(Math.min(clientX + 14, innerWidth - tip.offsetWidth - 20), 0)}px`;
    tip.style.top = `${clientY + tip.offsetHeight + 24 > innerHeight ? clientY - tip.offsetHeight - 10 : clientY + 18}px`;
  });
  return tip;
}

/** @type {(rows: [name: string, value: Child][]) => HTMLElement} */
export const factList = (rows) =>
  html(
    'dl',
    {},
    ...rows.filter(([, value]) => value).flatMap(([name, value]) => [html('dt', {}, name), html('dd', {}, value)]),
  );
