// Usage: node large-service.js MEGABYTES. With that much alive, it stalls at the end of a bundle a hundredth that size, and
// says the longest time for which it did not run.
'use strict';

const vm = require('node:vm');

const megabytes = Number(process.argv[2]);
globalThis.kept = Array.from({ length: megabytes * 1000 }, (_, index) => new Array(124).fill(index));
const padding = 'function unused(one, other) { return one + other; }\n'.repeat(megabytes * 200);
const spin = vm.runInThisContext(
  `${padding}(function spin(ms, longest) {
    for (let last = process.uptime(), end = last + ms / 1000, at; (at = process.uptime()) < end; last = at)
      if (at - last > longest[0]) longest[0] = at - last;
  })`,
  '/app/bundle.js',
);

process.on('SIGUSR2', () => {
  const longest = new Float64Array(1);
  spin(600, longest);
  console.log(JSON.stringify({ longestMs: longest[0] * 1000 }));
});
setInterval(() => {}, 1e6);
globalThis.gc();
setImmediate(() => console.log('{"ready":true}'));
