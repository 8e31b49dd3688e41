// Notes which HTTP request was last handed to the program, for the stack sampler to read from outside.
//
// That is the request being served only if the stack shows the handing over: parserOnIncoming for the 'request' event, or
// endReadableNT for the body's 'end'. The sampler checks for those, and otherwise names no request.
'use strict';

const { Existing } = require('./existing.cjs');

/**
 * The method, the URL and the raw headers, or nulls. The sampler takes the path and the traceparent out of them.
 * @type {unknown[]}
 */
const serving = [null, null, null];

class Served extends Existing {
  /** @type {unknown} */
  #url;

  /** @type {(request: import('node:http').IncomingMessage) => void} */
  static begin(request) {
    // Routers rewrite request.url as they go.
    new Served(request).#url = serving[1] = request.url;
    serving[0] = request.method;
    serving[2] = request.rawHeaders;
  }

  /** @type {(stream: any) => void} */
  static resume(stream) {
    // Most bodies end before the next request begins.
    if (serving[1] !== null && stream?.rawHeaders === serving[2]) return;
    serving[1] = null;
    if (typeof stream !== 'object' || stream === null || !(#url in stream)) return;
    const request = /** @type {import('node:http').IncomingMessage} */ (/** @type {unknown} */ (stream));
    serving[0] = request.method;
    serving[1] = stream.#url;
    serving[2] = request.rawHeaders;
  }
}

/**
 * Node's own function, once it has been seen with a request. From then on any other tick costs one comparison.
 * @type {unknown}
 */
let endReadableNT;

/** @param {import('./node-internals').Tick} tick the arguments of endReadableNT are a state and its stream */
function tickBegins({ callback, args }) {
  if (callback === endReadableNT) return Served.resume(args?.[1]);
  if (endReadableNT !== undefined || args?.length !== 2) return;
  Served.resume(args[1]);
  if (serving[1] !== null && callback.name === 'endReadableNT') endReadableNT = callback;
}

/** Kept, because older versions of Node hold a channel weakly. */
let channel;

function followRequests() {
  channel = require('node:diagnostics_channel').channel('http.server.request.start');
  channel.subscribe((/** @type {any} */ message) => {
    try {
      Served.begin(message.request);
    } catch {
      serving[1] = null; // The program has published something of its own, or a request for the second time.
    }
  });
}

module.exports = { followRequests, serving, tickBegins };
