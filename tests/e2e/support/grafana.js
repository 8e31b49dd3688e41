// Fills in a dashboard's variables with Grafana's own formats.
'use strict';

const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const { newFolder, root } = require('./processes');

const interpolation = `${root}/tests/grafana/node_modules/@grafana/scenes/dist/esm/variables/interpolation`;
const bundle = `${newFolder()}/grafana.js`;
// The package as a whole needs a browser.
execFileSync(
  'esbuild',
  [
    '--bundle',
    '--platform=node',
    '--main-fields=module,main',
    '--log-level=error',
    `--outfile=${bundle}`,
    '--banner:js=var window = globalThis;',
  ],
  { cwd: interpolation, input: "export * from './formatRegistry.js'; export * from '../constants.js';" },
);
const { formatRegistry, VARIABLE_REGEX } = require(bundle);

function fillIn(text, values) {
  return text.replace(VARIABLE_REGEX, (_all, bare, _old, _oldFormat, braced, path, format = 'glob') =>
    formatRegistry.get(format).formatter(values[bare ?? braced + path] ?? assert.fail(text), [], {}),
  );
}

module.exports = { fillIn };
