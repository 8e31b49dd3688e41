// How figures and places are written. The page's scripts are joined into one, and so share their names.
'use strict';

/** @type {(number: number, digits?: number) => string} */
const figure = (number, digits = 0) => number.toLocaleString('en-US', { maximumFractionDigits: digits });

/** @param {number} ms */
function duration(ms) {
  if (ms <= 0) return '0';
  if (ms < 0.9995) return `${figure(ms * 1000)} µs`;
  if (ms < 999.5) return `${figure(ms, ms < 9.95 ? 1 : 0)} ms`;
  if (ms < 120000) return `${figure(ms / 1000, 2)} s`;
  const seconds = Math.round(ms / 1000);
  return `${figure(Math.floor(seconds / 60))} min ${seconds % 60} s`;
}

/** @type {(number: number, noun: string) => string} */
const count = (number, noun) => `${figure(number)} ${noun}${number === 1 ? '' : 's'}`;

/** @type {(share: number) => string} */
const percent = (share) => `${figure(share * 100, share < 0.1 ? 1 : 0)}%`;

/** @type {(path: string) => string} */
const baseName = (path) => path.slice(path.lastIndexOf('/') + 1);

/** @param {Place} place */
function functionName(place) {
  if (place.function) return place.function;
  return place.file
    ? '<anonymous>'
    : place.module
      ? `${baseName(place.module)}+0x${Number(place.offset).toString(16)}`
      : '';
}

/** @type {(place: Place) => string} */
const whereIs = ({ file, line, module }) => (file ? file + (line ? `:${line}` : '') : (module ?? ''));

/** @type {(place: Place) => string} */
const placeText = (place) => functionName(place) + (whereIs(place) ? ` (${whereIs(place)})` : '');

/** @type {(message: Labelled) => string} */
const loopLabel = (message) => `${message.service_name}/${message.process}/${message.loop}`;

/**
 * Milliseconds since 1970, with the fraction that Date drops.
 * @param {string} timestamp
 */
function timeOf(timestamp) {
  const [whole, fraction = '0'] = timestamp.slice(0, -1).split('.');
  return Date.parse(`${whole}Z`) + Number(`0.${fraction}`) * 1000;
}

/** @type {(timestamp: string) => string} */
const utcText = (timestamp) => `${timestamp.slice(0, 19).replace('T', ' ')} UTC`;
