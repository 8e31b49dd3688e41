'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { build, complete, newFolder } = require('./processes');

/** Installs the build, then moves it to a folder called `name`. */
async function installAndMove(name) {
  const folder = newFolder();
  const { status, stderr } = await complete(['cmake', '--install', build, '--prefix', `${folder}/first`]);
  assert.equal(status, 0, stderr);
  fs.renameSync(`${folder}/first`, `${folder}/${name}`);
  return `${folder}/${name}`;
}

module.exports = { installAndMove };
