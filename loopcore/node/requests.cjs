// Routers rewrite a request's URL as they go. This keeps the first one in a private field, for the sampler to read.
'use strict';

const { Existing } = require('./existing.cjs');

/** @import { Shared } from './addon' */

class FirstUrl extends Existing {
  /** @type {unknown} */
  #firstUrl;

  /** @type {(request: object, url: unknown) => void} */
  static set(request, url) {
    (#firstUrl in request ? request : new FirstUrl(request)).#firstUrl = url;
  }
}

/** Kept, because older versions of Node hold a channel weakly. */
let channel;

/** @type {(shared: Shared) => void} */
function keepFirstUrls({ addon, unseen }) {
  /** @type {(message: unknown) => { request: any }} */
  const readMessage = unseen.readerOf(['request']);
  /** @type {(request: unknown) => { url: unknown }} */
  const readRequest = unseen.readerOf(['url']);

  let isChecked = false;
  channel = require('node:diagnostics_channel').channel('http.server.request.start');
  // The program may publish anything here too.
  channel.subscribe((message) => {
    const { request } = readMessage(message);
    try {
      if (readRequest(request) === request) FirstUrl.set(request, request.url);
    } catch {
      // It is frozen, so its URL stays as it is.
    }
    if (!isChecked) addon.checkRequestHandover();
    isChecked = true;
  });
}

module.exports = { keepFirstUrls };
