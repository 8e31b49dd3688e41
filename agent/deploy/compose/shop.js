// A service with a fault, and its own customers, so that the dashboards have something to show.
'use strict';

const crypto = require('node:crypto');
const http = require('node:http');

/** @param {string} password */
function hashPassword(password) {
  return crypto.pbkdf2Sync(password, 'salt', 2e6, 32, 'sha256').toString('hex');
}

const server = http.createServer((request, response) => {
  response.end(request.url === '/login' ? hashPassword('secret') : 'welcome');
});

server.listen(0, '127.0.0.1', () => {
  const { port } = /** @type {import('node:net').AddressInfo} */ (server.address());
  /** @param {string} path */
  const visit = (path) =>
    http.get({ host: '127.0.0.1', port, path }, (response) => response.resume()).on('error', console.error);
  setInterval(visit, 50, '/');
  setInterval(visit, 15000, '/login');
  visit('/login');
});
