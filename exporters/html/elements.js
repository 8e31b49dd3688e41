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

/**
 * Keys that the browser has a use for with a modifier, such as Alt + ← for Back, are left to it.
 * @type {(element: HTMLElement | SVGElement, actions: Record<string, () => void>) => void}
 */
export function onKeys(element, actions) {
  element.onkeydown = (event) => {
    if (!Object.hasOwn(actions, event.key) || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    actions[event.key]();
  };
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

/**
 * A bar of parts, with a legend that says all that there is to say of them.
 * @type {(parts: [className: string, share: number, text: string][]) => HTMLElement}
 */
export const shareBar = (parts) =>
  html(
    'div',
    {},
    html(
      'div',
      { class: 'shares' },
      ...parts.map(([name, share, text]) =>
        html('i', { class: name, style: `width:${share * 100}%`, 'data-tip': text }),
      ),
    ),
    legend(parts.map(([name, , text]) => [name, text])),
  );

/** @type {(...children: Child[]) => HTMLElement} */
export const note = (...children) => html('p', { class: 'note' }, ...children);

/** @type {(view: { badge: string, tone: string }) => HTMLElement} */
export const badge = ({ badge: text, tone }) => html('span', { class: `badge ${tone}` }, text);

/**
 * Each row has a figure, a bar of its share from 0 to 1, and what it is of.
 * @type {(rows: { figure: string, share: number, paint?: string, what: Child[] }[]) => HTMLElement}
 */
export const barList = (rows) =>
  html(
    'ol',
    { class: 'bars' },
    ...rows.map(({ figure, share, paint = 'plain', what }) =>
      html(
        'li',
        {},
        html('b', {}, figure),
        html('span', { class: 'shares' }, html('i', { class: paint, style: `width:${Math.min(share, 1) * 100}%` })),
        html('span', {}, ...what),
      ),
    ),
  );

/** @type {(rows: [name: string, value: Child][]) => HTMLElement} */
export const factList = (rows) =>
  html(
    'dl',
    {},
    ...rows.filter(([, value]) => value).flatMap(([name, value]) => [html('dt', {}, name), html('dd', {}, value)]),
  );
