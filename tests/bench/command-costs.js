// How long the commands take. Each function is one round, and gives seconds.
'use strict';

const assert = require('node:assert/strict');
const { build, complete, loopscope, newFolder } = require('../e2e/support/processes');
const { workload } = require('./agent-costs');
const { Stage } = require('./stage');

async function timed(words, prints) {
  const start = performance.now();
  const { status, stdout, stderr } = await complete([loopscope, ...words]);
  assert.equal(status, 0, stderr);
  assert.match(stdout, prints);
  return (performance.now() - start) / 1000;
}

let store;

async function onFullStore({ storedMinutes }) {
  if (!store) {
    store = newFolder();
    const filled = await complete([`${build}/bench/fill_store`, store, `${storedMinutes}`], { patienceMs: 600000 });
    assert.equal(filled.status, 0, filled.stderr);
  }
  return [
    await timed(['profile', '--since', '24h', '--state-dir', store], /function\d+/),
    await timed(['incidents', '--state-dir', store], /function\d+/),
  ];
}

function beyondItsFor() {
  return Stage.use(async (stage) => {
    const program = stage.measured(workload('none', 'onDemand', 'Infinity'));
    await program.says('ready');
    program.send('SIGUSR2');
    await program.says('since');
    return (await timed(['diagnose', `${program.pid}`, '--for', '500ms'], /node-workloads\.js:\d+\) kept/)) - 0.5;
  });
}

module.exports = { onFullStore, beyondItsFor };
