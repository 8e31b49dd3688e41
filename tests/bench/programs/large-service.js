// Usage: node large-service.js MEGABYTES. With that much alive, it stalls at the end of a bundle a hundredth that size, and
// says the longest time for which it did not run, other than for a collection.
'use strict';

const { PerformanceObserver } = require('node:perf_hooks');
const vm = require('node:vm');

const megabytes = Number(process.argv[2]);
globalThis.kept = Array.from({ length: megabytes * 1000 }, (_, index) => new Array(124).fill(index));
const padding = 'function unused(one, other) { return one + other; }\n'.repeat(megabytes * 200);
const spin = vm.runInThisContext(
  `${padding}(function spin(ms, gaps) {
    for (let last = performance.now(), end = last + ms, at; (at = performance.now()) < end; last = at)
      if (at - last > 0.02) gaps.push([last, at]);
  })`,
  '/app/bundle.js',
);

const collections = [];
new PerformanceObserver((list) => collections.push(...list.getEntries())).observe({ entryTypes: ['gc'] });
const isCollection = ([from, to]) => collections.some(({ startTime }) => startTime >= from && startTime <= to);

process.on('SIGUSR2', () => {
  const gaps = [];
  spin(600, gaps);
  // The collections are told of afterwards.
  setTimeout(() => {
    const lengths = gaps.filter((gap) => !isCollection(gap)).map(([from, to]) => to - from);
    console.log(JSON.stringify({ longestMs: Math.max(0, ...lengths) }));
  }, 50);
});
setInterval(() => {}, 1e6);
globalThis.gc();
setImmediate(() => console.log('{"ready":true}'));
