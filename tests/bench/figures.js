// What the kernel says of a process, and the statistics.
'use strict';

const fs = require('node:fs');

const threadFiles = (pid, name) =>
  fs.readdirSync(`/proc/${pid}/task`).map((thread) => fs.readFileSync(`/proc/${pid}/task/${thread}/${name}`, 'utf8'));
const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);

/** Of all its threads, those that have ended included. The kernel rounds it to 10 ms. */
function cpuSecondsOf(pid) {
  const fields = fs.readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ').at(-1).split(' ');
  const exact = sum(threadFiles(pid, 'schedstat').map((text) => parseInt(text, 10))) / 1e9;
  return Math.max(exact, (Number(fields[11]) + Number(fields[12])) / 100);
}

/** For each thread, the main one first. */
const wakeUpsOf = (pid) =>
  threadFiles(pid, 'status').map((text) => Number(text.match(/^voluntary_ctxt_switches:\s*(\d+)/m)[1]));

const residentMegabytesOf = (pid) =>
  fs.readFileSync(`/proc/${pid}/smaps_rollup`, 'utf8').match(/^Rss:\s*(\d+)/m)[1] / 1024;

function quantile(values, share) {
  const sorted = [...values].sort((one, other) => one - other);
  const place = share * (sorted.length - 1);
  return sorted[Math.floor(place)] + (sorted[Math.ceil(place)] - sorted[Math.floor(place)]) * (place % 1);
}

const median = (values) => quantile(values, 0.5);
const quartiles = (values) => [quantile(values, 0.25), quantile(values, 0.75)];

module.exports = { cpuSecondsOf, wakeUpsOf, residentMegabytesOf, median, quartiles, sum };
