// Holds the HTTP request that was last handed to the program, for the stack sampler to read from outside.
//
// That is the request being served only if the stack shows the handing over: parserOnIncoming for the 'request' event, or
// endReadableNT for the body's 'end'. The sampler checks for those, and otherwise names no request.
'use strict';

const { Existing } = require('./existing.cjs');

/** @import { IncomingMessage } from 'node:http' */
/** @import { Shared } from './addon' */
/** @import { Tick } from './node-internals' */

const { getOwnPropertyDescriptor } = Object;

/** Routers rewrite a request's URL as they go. */
class FirstUrl extends Existing {
  /** @type {unknown} */
  #url;

  /** @type {(request: object, url: unknown) => void} */
  static set(request, url) {
    (#url in request ? request : new FirstUrl(request)).#url = url;
  }

  /** @type {(value: unknown) => unknown} */
  static get(value) {
    return typeof value === 'object' && value !== null && #url in value ? value.#url : undefined;
  }
}

/** Kept, because older versions of Node hold a channel weakly. */
let channel;

/**
 * @param {Shared} shared
 * @returns {(tick: Tick) => void} for each tick as it begins
 */
function followRequests({ addon, held, unseen }) {
  const { REQUEST, METHOD, URL, RAW_HEADERS } = addon.indices;
  /** @type {(message: unknown) => { request: any }} */
  const readMessage = unseen.readerOf(['request']);
  /** @type {(request: unknown) => IncomingMessage} */
  const readRequest = unseen.readerOf(['method', 'url', 'rawHeaders']);

  /** @type {(request: unknown, fields: IncomingMessage, url: unknown) => void} */
  function hold(request, { method, rawHeaders }, url) {
    held[REQUEST] = request;
    held[METHOD] = method;
    held[URL] = typeof url === 'string' && typeof method === 'string' ? url : 0;
    held[RAW_HEADERS] = rawHeaders;
  }

  let isChecked = false;
  channel = require('node:diagnostics_channel').channel('http.server.request.start');
  // The program may publish anything here too.
  channel.subscribe((message) => {
    const { request } = readMessage(message);
    const fields = readRequest(request);
    hold(request, fields, fields.url);
    if (!isChecked) addon.checkRequestHandover();
    isChecked = true;
    try {
      if (fields === request) FirstUrl.set(request, fields.url);
    } catch {
      // It is frozen, and is named only until its handler returns.
    }
  });

  /**
   * Node's own function, once it has been seen with a request. From then on any other tick costs one comparison.
   * @type {unknown}
   */
  let endReadableNT;
  /** @type {(callback: object) => boolean} */
  const hasItsName = (callback) =>
    unseen.targetOf(callback) === callback && getOwnPropertyDescriptor(callback, 'name')?.value === 'endReadableNT';

  // Its arguments are a state and its stream.
  return ({ callback, args }) => {
    if ((endReadableNT !== undefined && callback !== endReadableNT) || args?.length !== 2) return;
    if (
      endReadableNT === undefined &&
      args[1] === held[REQUEST] &&
      typeof callback === 'function' &&
      hasItsName(callback)
    )
      endReadableNT = callback;
    if (args[1] === held[REQUEST]) return;
    const url = FirstUrl.get(args[1]);
    if (url === undefined) held[REQUEST] = held[URL] = 0;
    else hold(args[1], readRequest(args[1]), url);
  };
}

module.exports = { followRequests };
