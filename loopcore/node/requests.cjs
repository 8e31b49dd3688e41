// Notes which HTTP request was last handed to the program, for the stack sampler to read from outside.
//
// That is the request being served only if the stack shows the handing over: parserOnIncoming for the 'request' event, or
// endReadableNT for the body's 'end'. The sampler checks for those, and otherwise names no request.
'use strict';

const { Existing } = require('./existing.cjs');

/**
 * The method, the URL and the traceparent, or nulls. The sampler drops the query.
 * @type {unknown[]}
 */
const serving = [null, null, null];

class Served extends Existing {
  /** @type {unknown} */
  #url;

  /** @type {(request: import('node:http').IncomingMessage) => void} */
  static begin(request) {
    // Routers rewrite request.url as they go.
    (#url in request ? request : new Served(request)).#url = request.url;
    Served.resume(request);
  }

  /** @type {(stream: any) => void} */
  static resume(stream) {
    if (typeof stream !== 'object' || stream === null || !(#url in stream)) return;
    const request = /** @type {import('node:http').IncomingMessage} */ (/** @type {unknown} */ (stream));
    serving[0] = request.method;
    serving[1] = stream.#url;
    serving[2] = traceparentIn(request.rawHeaders);
  }
}

/**
 * Not from `headers`, which is built on first use.
 * @param {string[] | undefined} headers
 */
function traceparentIn(headers) {
  for (let i = 0; headers && i < headers.length; i += 2) {
    const name = headers[i];
    if (name?.length === 11 && (name === 'traceparent' || name === 'Traceparent')) return headers[i + 1];
  }
  return null;
}

/** @param {unknown[] | undefined} args those of the tick, which for endReadableNT are a state and its stream */
function tickBegins(args) {
  serving[1] = null;
  if (args !== undefined && args.length === 2) Served.resume(args[1]);
}

/** Kept, because older versions of Node hold a channel weakly. */
let channel;

function followRequests() {
  channel = require('node:diagnostics_channel').channel('http.server.request.start');
  channel.subscribe((/** @type {any} */ message) => {
    serving[1] = null;
    if (message?.request?.rawHeaders) Served.begin(message.request);
  });
}

module.exports = { followRequests, serving, tickBegins };
