// Routers rewrite a request's URL as they go. This keeps the first one under a private symbol, for the sampler to read.
'use strict';

/** @import { Shared } from './addon' */

/** Kept, because older versions of Node hold a channel weakly. */
let channel;

/** @type {(shared: Shared) => void} */
function keepFirstUrls({ addon, unseen }) {
  /** @type {(message: unknown) => { request: any }} */
  const readMessage = unseen.readerOf(['request']);
  /** @type {(request: unknown) => { url: unknown }} */
  const readRequest = unseen.readerOf(['url']);

  const { firstUrl } = addon;
  let isChecked = false;
  channel = require('node:diagnostics_channel').channel('http.server.request.start');
  // The program may publish anything here too.
  channel.subscribe((message) => {
    const { request } = readMessage(message);
    if (request !== undefined && readRequest(request) === request) request[firstUrl] = request.url;
    if (!isChecked) addon.checkRequestHandover();
    isChecked = true;
  });
}

module.exports = { keepFirstUrls };
