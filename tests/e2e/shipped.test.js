// Code as it is shipped: minified, with and without its source map.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { test } = require('node:test');
const { longestStall } = require('./support/incidents');
const { complete, newFolder, node, run } = require('./support/processes');

const SOURCE = `const padding = '${'x'.repeat(400)}';
const cell = new Int32Array(new SharedArrayBuffer(4));
function renderInvoice(ms) {
  process.title = padding.slice(ms);
  Atomics.wait(cell, 0, 0, ms);
}
const sendReminder = (ms) => {
  Atomics.wait(cell, 0, 0, ms);
};
setTimeout((ms) => {
  renderInvoice(ms * 3);
  sendReminder(ms * 2);
  Atomics.wait(cell, 0, 0, ms);
}, 100, 150);
`;

async function stallOf(lineEnd, ...flags) {
  const folder = newFolder();
  fs.writeFileSync(`${folder}/billing.js`, SOURCE.replaceAll('\n', lineEnd));
  if (flags.length > 0) {
    const built = await complete(['esbuild', 'billing.js', '--bundle', '--outfile=out.js', ...flags], { cwd: folder });
    assert.equal(built.status, 0, built.stderr);
  }
  return longestStall(await run([node, `${folder}/${flags.length > 0 ? 'out' : 'billing'}.js`]));
}

for (const [how, ...words] of [
  ['minified, through its map', '\n', '--minify', '--sourcemap'],
  ['with CRLF', '\r\n'],
]) {
  test(`${how}: each blocker has its name and line, and one with no name has its place`, async () => {
    const { blame, summary, advice } = await stallOf(...words);
    assert.deepEqual(
      blame.map(({ culprit }) => [culprit.function, culprit.file.split('/').at(-1), culprit.line, culprit.column]),
      [
        ['renderInvoice', 'billing.js', 5, 0],
        ['sendReminder', 'billing.js', 8, 0],
        ['', 'billing.js', 13, 0],
      ],
    );
    assert.match(summary, /<anonymous> \(.*billing\.js:13, defined at line 10\)/);
    assert.doesNotMatch(advice, /minified/);
  });
}

test('minified, with no map: the column of the call, and how to get a map', async () => {
  const { blame, summary, advice } = await stallOf('\n', '--minify');
  const text = fs.readFileSync(blame[0].culprit.file, 'utf8');
  assert.deepEqual(
    blame.map(({ culprit }) => culprit.column),
    [...text.matchAll(/wait\(/g)].map(({ index }) => index + 1),
  );
  assert.ok(summary.includes(`out.js:1:${blame[0].culprit.column})`), summary);
  assert.match(advice, /minified: build it with source maps/);
});
