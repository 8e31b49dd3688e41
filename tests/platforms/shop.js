// Calls its own slow route once, and exits.
'use strict';

const http = require('node:http');

function sumOrders(ms) {
  let sum = 0;
  for (const end = Date.now() + ms; Date.now() < end;) for (let i = 0; i < 1e5; i++) sum += i % 7; // The slow line
  return sum;
}

const app = require('express')().get('/orders/:id', async (_request, response) => {
  await null;
  response.json(sumOrders(Number(process.argv[2])));
});
const server = app.listen(0, '127.0.0.1', () => {
  const url = `http://127.0.0.1:${server.address().port}/orders/7`;
  http.get(url, { agent: false }, (reply) => reply.resume().on('end', () => server.close()));
});
