// Real packages that fill the thread pool, behind Express and beside a route that only suffers.
'use strict';

const assert = require('node:assert/strict');
const { test } = require('node:test');
const { assertSubmitter, backlogOf } = require('./support/incidents');
const { node, root, run, withSlowResolver } = require('./support/processes');

const file = `${root}/tests/frameworks/addons/shop.js`;

for (const [path, route, kind, text] of [
  ['/users/*/signup', '/users/:name/signup', 'bcrypt', '// signing up'],
  ['/users/*/login', '/users/:name/login', 'bcrypt', '// logging in'],
  ['/photos/*', '/photos/:id', 'sharp', '// drawing'],
  ['/partners/*', '/partners/:name', 'dns.lookup', '// looking up'],
]) {
  test(`${route}: ${kind}, its line and its route`, async () => {
    const incident = backlogOf(await run(withSlowResolver(200, [node, file, path])));
    assertSubmitter(incident, kind, file, text);
    assert.equal(incident.request?.route, route);
  });
}
