// How figures and places are written.

/** @import { Labelled, Place, Request } from './messages.js' */

/**
 * From page.cc.
 * @type {{ units: { below: number, seconds: number, decimals: number, name: string, sixtieth: string }[], places: string[] }}
 */
export const wording = JSON.parse(document.getElementById('wording')?.textContent ?? '');

/** @type {(number: number, digits?: number) => string} */
export const figure = (number, digits = 0) => number.toLocaleString('en-US', { maximumFractionDigits: digits });

/** @param {number} ms */
export function duration(ms) {
  const unit = wording.units.find(({ below }) => ms / 1000 < below);
  if (ms <= 0 || !unit) return '0';
  if (!unit.sixtieth) return `${figure(ms / 1000 / unit.seconds, unit.decimals)} ${unit.name}`;
  const parts = Math.floor((Math.round(ms / 1000) * 60) / unit.seconds);
  return `${Math.floor(parts / 60)} ${unit.name} ${parts % 60} ${unit.sixtieth}`;
}

/** @type {(number: number, noun: string) => string} */
export const count = (number, noun) => `${figure(number)} ${noun}${number === 1 ? '' : 's'}`;

/** @type {(share: number) => string} */
export const percent = (share) => `${figure(share * 100, share < 0.1 ? 1 : 0)}%`;

/** @type {(bytes: number) => string} */
export const mebibytes = (bytes) => `${figure(bytes / 2 ** 20, bytes < 10 * 2 ** 20 ? 1 : 0)} MiB`;

/** @type {(name: string) => string} */
export const spaced = (name) => name.replaceAll('_', ' ');

/** @type {(request: Request) => string} */
export const requestText = ({ method, path, route }) =>
  `${method} ${path || route}${path && route && path !== route ? ` (${route})` : ''}`;

/** @type {(path: string) => string} */
export const baseName = (path) => path.slice(path.lastIndexOf('/') + 1);

/** @param {Place} place */
export function functionName(place) {
  if (place.function) return place.function;
  return place.file
    ? `<anonymous>${place.definition_line ? ` at line ${place.definition_line}` : ''}`
    : place.module
      ? `${baseName(place.module)}+0x${Number(place.offset).toString(16)}`
      : '';
}

/** @type {(place: Place) => string} */
export const whereIs = ({ file, line, column, module, line_is_definition }) =>
  file
    ? (line_is_definition ? 'defined at ' : '') + file + (line ? `:${line}` : '') + (column ? `:${column}` : '')
    : (module ?? '');

/** @type {(place: Place) => string} */
export const placeText = (place) => functionName(place) + (whereIs(place) ? ` (${whereIs(place)})` : '');

/** @type {(message: Labelled) => string} */
export const loopLabel = (message) => `${message.service_name}/${message.process}/${message.loop}`;

/**
 * Milliseconds since 1970, with the fraction that Date drops.
 * @param {string} timestamp
 */
export function timeOf(timestamp) {
  const [whole, fraction = '0'] = timestamp.slice(0, -1).split('.');
  return Date.parse(`${whole}Z`) + Number(`0.${fraction}`) * 1000;
}

/** @type {(timestamp: string) => string} */
export const utcText = (timestamp) => `${timestamp.slice(0, 19).replace('T', ' ')} UTC`;
