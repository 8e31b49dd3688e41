// Usage: node node-workloads.js NAME. Each goes on for ever, and answers SIGUSR2 at the end of a batch with its steps and
// the CPU time of all its threads so far.
'use strict';

const fs = require('node:fs');

const STEPS_PER_BATCH = 20000;
const TIMERS_PER_BATCH = 1e6;
const O_PATH = 0o10000000;

let steps = 0;
let isMarked = false;

const tell = (fields) => fs.writeSync(1, `${JSON.stringify(fields)}\n`);

function answerMark() {
  if (!isMarked) return;
  isMarked = false;
  const { user, system } = process.cpuUsage();
  tell({ steps, cpu: (user + system) / 1e6 });
}

function compute(rounds) {
  let hash = 0;
  for (let i = 0; i < rounds; i++) hash = (hash * 31 + i) | 0;
  return hash;
}

function immediates() {
  steps++;
  answerMark();
  setImmediate(immediates);
}

function ticks() {
  if (++steps % STEPS_PER_BATCH !== 0) return process.nextTick(ticks);
  answerMark();
  return setImmediate(ticks);
}

async function awaits() {
  for (let i = 0; i < STEPS_PER_BATCH; i++) await i;
  steps += STEPS_PER_BATCH;
  answerMark();
  setImmediate(awaits);
}

function fire() {
  if (++steps % TIMERS_PER_BATCH === 0) setImmediate(timers);
}

function timers() {
  answerMark();
  for (let i = 0; i < TIMERS_PER_BATCH; i++) setTimeout(fire, 1 + (i % 10));
}

/** Long enough to be sampled throughout, and short enough to be sampled at the highest rate. */
function stalls() {
  for (let i = 0; i < 200; i++) compute(1e6);
  steps++;
  answerMark();
  setImmediate(stalls);
}

/** With two at once, the pool keeps up. */
function stats() {
  const next = () => {
    steps++;
    answerMark();
    fs.stat('/', next);
  };
  for (let i = 0; i < 2; i++) fs.stat('/', next);
}

/** Again and again, four opens of a FIFO hold the threads for longer than a stall, with a queue behind them. */
function backlog() {
  const STATS = 5000;
  const folder = fs.mkdtempSync(`${require('node:os').tmpdir()}/ls-bench-`);
  require('node:child_process').execFileSync('mkfifo', [`${folder}/fifo`]);
  const fifo = `/proc/self/fd/${fs.openSync(`${folder}/fifo`, O_PATH)}`;
  fs.rmSync(folder, { recursive: true });
  (function round() {
    let writer;
    const counted = () => {
      if (++steps % STATS !== 0) return;
      fs.closeSync(writer);
      answerMark();
      setImmediate(round);
    };
    for (let i = 0; i < 4; i++) fs.open(fifo, 'r', (_error, reader) => fs.closeSync(reader));
    for (let i = 0; i < STATS; i++) fs.stat('/', counted);
    setTimeout(() => {
      writer = fs.openSync(fifo, 'r+');
    }, 120);
  })();
}

function listen(handler) {
  const server = require('node:http').createServer(handler);
  server.listen(0, '127.0.0.1', () => tell({ ready: true, port: server.address().port }));
}

/** A middleware, a mounted router, two queries that each take a turn of the loop, and 2 KB of JSON in and out. */
function express() {
  const framework = require('express');
  const items = Array.from({ length: 25 }, (_, id) => ({
    id,
    name: `Item number ${id}`,
    price: id * 1.25,
    tags: ['a', 'b'],
  }));
  const query = (rows) => new Promise((resolve) => setImmediate(() => resolve(JSON.parse(rows))));
  const [users, orders] = [{ id: 7, name: 'shop' }, items].map((rows) => JSON.stringify(rows));
  const router = framework.Router().get('/:id', async (request, response) => {
    const lines = await query(orders);
    const total = lines.reduce((sum, { price }) => sum + price, 0);
    response.json({ id: request.params.id, user: request.user, lines, total });
    steps++;
    answerMark();
  });
  const authenticate = async (request, _response, next) => {
    request.user = await query(users);
    next();
  };
  listen(framework().use(framework.json()).use(authenticate).use('/orders', router));
}

function http() {
  listen((_request, response) => {
    response.end('Hello, world');
    steps++;
    answerMark();
  });
}

/** With a threshold of 5 ms, each is a stall. */
function hundredStalls() {
  setInterval(function recount() {
    for (const end = performance.now() + 7; performance.now() < end;) compute(1e4);
  }, 10);
}

/** Each mark starts one stall of that many milliseconds. */
function onDemand(ms) {
  setInterval(() => {}, 1e6);
  process.on('SIGUSR2', function block() {
    const since = process.hrtime.bigint();
    tell({ since: String(since) });
    while (Number(process.hrtime.bigint() - since) / 1e6 < Number(ms)) compute(1e5);
  });
}

const [name, argument] = process.argv.slice(2);
process.on('SIGUSR2', () => {
  isMarked = true;
});
setImmediate(() => {
  if (name !== 'http' && name !== 'express') tell({ ready: true });
  ({ immediates, ticks, awaits, timers, stalls, stats, backlog, http, express, hundredStalls, onDemand })[name](
    argument,
  );
});
