// Takes pushes as Pyroscope does, and refuses what its own checks of labels and profiles refuse.
'use strict';

const assert = require('node:assert/strict');
const { once } = require('node:events');
const http = require('node:http');
const zlib = require('node:zlib');
const { Reader } = require('protobufjs/minimal');

/** A message's fields by their numbers, so that nothing is taken from loopscope's own declarations. */
function fieldsOf(bytes) {
  const fields = new Proxy({}, { get: (all, number) => (all[number] ??= []) });
  for (const reader = Reader.create(bytes); reader.pos < reader.len;) {
    const tag = reader.uint32();
    fields[tag >> 3].push((tag & 7) === 0 ? Number(reader.uint64().toString()) : Buffer.from(reader.bytes()));
  }
  return fields;
}

function packed([bytes = []]) {
  const numbers = [];
  for (const reader = Reader.create(bytes); reader.pos < reader.len;) numbers.push(Number(reader.uint64().toString()));
  return numbers;
}

function samplesIn(compressed) {
  const profile = fieldsOf(zlib.gunzipSync(compressed));
  const strings = profile[6].map(String);
  const byId = (messages) => new Map(messages.map(fieldsOf).map((each) => [each[1][0], each]));
  const [locations, functions] = [byId(profile[4]), byId(profile[5])];
  assert.equal(strings[0], '');
  assert.ok(!locations.has(undefined) && !functions.has(undefined), 'an id is 0');
  assert.ok(Math.abs(profile[9][0] / 1e6 - Date.now()) < 600000, 'it is outside the window of ingestion');
  assert.deepEqual(
    profile[1].map(fieldsOf).map((type) => `${strings[type[1][0]]} ${strings[type[2][0]]}`),
    ['wall nanoseconds'],
  );
  return profile[2].map(fieldsOf).map((sample) => ({
    functions: packed(sample[1]).map((id) => strings[functions.get(fieldsOf(locations.get(id)[4][0])[1][0])[2][0]]),
    seconds: packed(sample[2])[0] / 1e9,
    ...Object.fromEntries(sample[3].map(fieldsOf).map((label) => [strings[label[1][0]], strings[label[2][0]]])),
  }));
}

/** `statuses` are used up one per request, and then it accepts. Each sample has the labels of its series too. */
async function startPyroscope(t, statuses = []) {
  const backend = { requests: [], samples: [], statuses };
  const server = http.createServer(async (request, response) => {
    const body = Buffer.concat(await request.toArray());
    backend.requests.push(request);
    assert.deepEqual([request.method, request.headers['content-type']], ['POST', 'application/proto']);
    const status = backend.statuses.shift() ?? 200;
    for (const series of status === 200 ? fieldsOf(body)[1].map(fieldsOf) : []) {
      const pairs = series[1].map(fieldsOf).map((label) => [String(label[1][0]), String(label[2][0])]);
      const labels = Object.fromEntries(pairs);
      assert.ok(labels.__name__ && labels.service_name && Object.keys(labels).length === pairs.length);
      for (const sample of samplesIn(fieldsOf(series[2][0])[1][0])) backend.samples.push({ ...labels, ...sample });
    }
    response.writeHead(status).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close().closeAllConnections());
  backend.url = `http://127.0.0.1:${server.address().port}`;
  return backend;
}

module.exports = { startPyroscope };
