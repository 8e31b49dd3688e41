// Writes programs whose lines take known shares of one stall, with lines that do next to nothing between them.
'use strict';

const { seeded } = require('./seeded');

const PREAMBLE = `const crypto = require('node:crypto');
const zlib = require('node:zlib');
const cell = new Int32Array(new SharedArrayBuffer(4));
const rows = Array.from({ length: 300 }, (_, i) => ({ i, name: 'row ' + ((i * 7919) % 300) }));
const text = JSON.stringify(rows);
const parts = Array.from({ length: 8 }, () => Buffer.from(text));
const names = rows.map(({ name }) => name);
const spent = {};
let sink = 0;
function nothing(value) {
  return value | 0;
}`.split('\n');

/** Each takes from some tens of microseconds to a few milliseconds. `call` is the frame under its line. */
const WORK = {
  loop: { line: 'for (let i = 0; i < 1e5; i++) sink = (sink * 31 + i) | 0;' },
  inlined: { line: 'for (let i = 0; i < 500; i++) x = (x * 33 + i) | 0;', isInlined: true },
  parse: { line: 'JSON.parse(text);', call: 'JSON.parse' },
  stringify: { line: 'JSON.stringify(rows);', call: 'JSON.stringify' },
  locale: { line: "(1234.5).toLocaleString('de-DE', { maximumFractionDigits: 1 });", call: 'toLocaleString' },
  sort: { line: 'names.slice().sort();', call: 'sort' },
  pattern: { line: "sink += /^(a|aa)+$/.test('aaaaaaaaaaaaaaaaaaaa!');", call: 'RegExp.test' },
  concat: { line: 'Buffer.concat(parts);', call: 'Buffer.concat' },
  hash: { line: "crypto.pbkdf2Sync('word', 'salt', 500, 32, 'sha256');", call: 'pbkdf2Sync' },
  deflate: { line: 'zlib.deflateSync(text);', call: 'deflateSync' },
  sleep: { line: 'Atomics.wait(cell, 0, 0, 6);', call: 'Atomics.wait' },
};

/** The program prints the milliseconds of each of `working`, by its line's number. */
function generateShares(seed, { stallMs = 2000, roundMs = 200, kinds } = {}) {
  const random = seeded(seed);
  const lines = [...PREAMBLE];
  const working = [];
  const chosen = kinds ?? Object.keys(WORK).filter((kind, i) => (i + seed) % 3 === 0 || random(4) === 0);
  const weights = chosen.map(() => 100 + random(400));
  const all = weights.reduce((sum, weight) => sum + weight);
  for (const kind of chosen) {
    const { line, call, isInlined } = WORK[kind];
    const work = () => working.push({ kind, call, line: lines.push(`    ${line}`) });
    if (isInlined) {
      lines.push('function small(x) {');
      work();
      lines.push('  return x;', '}');
    }
    lines.push(`function ${kind}Once() {`, '    sink = nothing(sink);');
    if (isInlined) lines.push('    for (let k = 0; k < 200; k++) sink = small(sink);');
    else work();
    lines.push('    sink = nothing(sink + 1);', '    sink ^= 1;', '}');
  }
  lines.push('function stall() {', `  for (const end = performance.now() + ${stallMs}; performance.now() < end; ) {`);
  for (const [i, { kind, line }] of working.entries()) {
    lines.push(
      '    { const start = performance.now();',
      '      do {',
      `        for (let k = 0; k < ${kind === 'sleep' ? 1 : 8}; k++) ${kind}Once();`,
      `      } while (performance.now() - start < ${(roundMs * weights[i]) / all});`,
      `      spent[${line}] = (spent[${line}] ?? 0) + performance.now() - start; }`,
    );
  }
  lines.push(
    '  }',
    "  require('node:fs').writeSync(1, JSON.stringify(spent) + '\\n');",
    '}',
    'setTimeout(stall, 100);',
  );
  return { source: lines.join('\n'), working };
}

module.exports = { generateShares, WORK };
