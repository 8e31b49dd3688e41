// A shop whose search compares the query with every product. One request freezes it, and two timers pay for that.
'use strict';

const http = require('node:http');

/** @typedef {{ name: string }} Product */

/** @type {(query: string, name: string) => number} */
function similarity(query, name) {
  let score = 0;
  for (const letter of query) for (const other of name) score += letter === other ? 1 : 0;
  return score;
}

/** @type {(query: string, products: Product[]) => Product[]} */
function rankProducts(query, products) {
  return products.filter(({ name }) => similarity(query, name) > 20);
}

/** @type {(products: Product[]) => string} */
function renderResults(products) {
  return JSON.stringify(products.map(({ name }) => ({ link: encodeURIComponent(name), title: name.toUpperCase() })));
}

const catalog = Array.from({ length: 60000 }, (_, number) => ({ name: `waterproof walking boots, model ${number}` }));

const server = http.createServer(function search(_request, response) {
  response.end(renderResults(rankProducts('walking boots for winter', catalog)));
});

server.listen(0, '127.0.0.1', () => {
  const { port } = /** @type {import('node:net').AddressInfo} */ (server.address());
  setTimeout(function heartbeat() {}, 400);
  setTimeout(function flushMetrics() {}, 500);
  setTimeout(function visit() {
    http.get(`http://127.0.0.1:${port}/search`, { agent: false }, (reply) =>
      reply.resume().on('end', () => server.close()),
    );
  }, 300);
});
