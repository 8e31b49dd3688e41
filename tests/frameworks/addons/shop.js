// Usage: node shop.js. Each slow route fills the thread pool, and /logo is their victim.
'use strict';

const fs = require('node:fs');
const bcrypt = require('bcrypt');
const express = require('express');
const sharp = require('sharp');

const hash = bcrypt.hashSync('password', 10);
const noise = { type: 'gaussian', mean: 128, sigma: 30 };
const app = express();

app.get('/users/:name/signup', async (request, response) => {
  await null;
  response.send(await bcrypt.hash(request.params.name, 10)); // signing up
});

app.get('/users/:name/login', async (request, response) => {
  await fs.promises.access(__filename);
  response.json(await bcrypt.compare(request.params.name, hash)); // logging in
});

app.get('/photos/:id', async (request, response) => {
  await null;
  const photo = sharp({ create: { width: 900, height: 900, channels: 3, noise } }).blur(3);
  response.send(await photo.jpeg().toBuffer()); // drawing
});

app.get('/partners/:name', async (request, response) => {
  await null;
  response.json(await require('node:dns').promises.lookup(`${request.params.name}.example`, 4)); // looking up
});

app.get('/logo', async (request, response) => {
  response.send(await fs.promises.readFile(__filename));
});

/** Calls itself for three seconds, from twelve clients of the slow route and twenty of the victim. */
const server = app.listen(0, '127.0.0.1', async () => {
  const until = Date.now() + 3000;
  let calls = 0;
  const client = async (path) => {
    while (Date.now() < until)
      await (await fetch(`http://127.0.0.1:${server.address().port}${path.replace('*', calls++)}`)).arrayBuffer();
  };
  await Promise.all(Array.from({ length: 32 }, (_, index) => client(index < 12 ? process.argv[2] : '/logo')));
  process.exit();
});
