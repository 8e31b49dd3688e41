// Datadog's wall profiler as its tracer runs it: 99 samples a second, a profile each minute, and each request's context
// on its samples. Before Node 24 that context has to be set at each asynchronous step.
'use strict';

const { AsyncLocalStorage, createHook } = require('node:async_hooks');
const { subscribe } = require('node:diagnostics_channel');
const { time } = require('@datadog/pprof');

const useCPED = parseInt(process.versions.node, 10) >= 24;
time.start({ intervalMicros: Math.round(1e6 / 99), withContexts: true, useCPED });
setInterval(() => time.stop(true, ({ context }) => context?.context ?? {}), 60000).unref();

const storage = new AsyncLocalStorage();
const none = {};
subscribe('http.server.request.start', ({ request }) => {
  const context = { endpoint: `${request.method} ${request.url}` };
  if (!useCPED) storage.enterWith(context);
  time.setContext(context);
});
if (!useCPED) createHook({ before: () => time.setContext(storage.getStore() ?? none) }).enable();
