'use strict';

const fs = require('node:fs');
const path = require('node:path');

/** @typedef {{ name: string, version: string }} Service */

/**
 * @param {string} folder
 * @returns {Service | undefined}
 */
function packageIn(folder) {
  const file = path.join(folder, 'package.json');
  if (!fs.existsSync(file)) return undefined;
  try {
    // Like Node itself, this accepts a byte order mark: trim() removes it.
    const { name, version } = JSON.parse(fs.readFileSync(file, 'utf8').trim());
    if (typeof name !== 'string' || name === '') return undefined;
    return { name, version: typeof version === 'string' ? version : '' };
  } catch {
    return undefined;
  }
}

/**
 * The nearest named package around the main script, or else the script's own name.
 * @returns {Service}
 */
function describeService() {
  const given = process.argv[1];
  // After --eval or "-", argv[1] is an argument of the program, which is none of the probe's business.
  if (!given || !path.isAbsolute(given) || '_eval' in process) return { name: '', version: '' };
  const script = fs.existsSync(given) ? fs.realpathSync.native(given) : given;
  for (let folder = script; folder !== '/'; folder = path.dirname(folder)) {
    const service = packageIn(folder);
    if (service) return service;
  }
  return packageIn('/') ?? { name: path.parse(given).name, version: '' };
}

module.exports = { describeService };
