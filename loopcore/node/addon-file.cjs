'use strict';

const fs = require('node:fs');

/** The name of a program's loader is near the start of its file. */
function isLinkedToMusl() {
  const file = fs.openSync('/proc/self/exe', 'r');
  try {
    const start = Buffer.alloc(4096);
    fs.readSync(file, start, 0, start.length, 0);
    return start.includes('/ld-musl-');
  } finally {
    fs.closeSync(file);
  }
}

/** The addon for this processor and C library. */
function addonFile() {
  const file = (/** @type {string} */ library) =>
    `${__dirname}/${process.platform}-${process.arch}${library}/loopscope.node`;
  // This spares the usual machine the look at its own program, which may not be readable.
  const hasMusl = fs.existsSync(`/lib/ld-musl-${process.arch === 'arm64' ? 'aarch64' : 'x86_64'}.so.1`);
  return file(hasMusl && isLinkedToMusl() ? '-musl' : '');
}

module.exports = { addonFile };
