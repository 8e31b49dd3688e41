'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { stallsOf, until } = require('./checks');
const { complete, loopscope } = require('./processes');

/** The number of the line that holds this text. */
const lineOf = (file, text) =>
  fs
    .readFileSync(file, 'utf8')
    .split('\n')
    .findIndex((line) => line.includes(text)) + 1;

const functionsOf = (incident) => incident.stacks.flatMap(({ frames }) => frames.map((frame) => frame.function));

function longestStall({ report, stderr }) {
  const [stall] = stallsOf(report);
  assert.ok(stall, `no stall in:\n${stderr}`);
  return stall;
}

function assertVerdict(incident, cause, culprit) {
  const context = `${incident.summary} ${JSON.stringify(incident.evidence)} ${JSON.stringify(incident.stacks.slice(0, 3))}`;
  assert.equal(incident.cause, cause, context);
  if (culprit instanceof RegExp) assert.match(incident.culprit?.function ?? '', culprit, context);
  else assert.equal(incident.culprit?.function, culprit, context);
}

/** The longest. */
function backlogOf({ report, stderr }, loop) {
  const found = report.incidents.find((each) => each.kind === 'thread_pool' && (loop ?? each.loop) === each.loop);
  assert.ok(found, `no backlog in:\n${stderr}`);
  return found;
}

/** That kind held the threads, and the line with that text alone is blamed. */
function assertSubmitter(incident, kind, file, text) {
  assert.deepEqual(
    [incident.evidence.jobs[0].kind, ...incident.blame.map(({ culprit }) => `${culprit.file}:${culprit.line}`)],
    [kind, `${file}:${lineOf(file, text)}`],
    `${incident.summary} ${JSON.stringify(incident.stacks.slice(0, 3))}`,
  );
}

/** `loopscope incidents --json`. */
async function stored(...flags) {
  const { status, stderr, lines } = await complete([loopscope, 'incidents', '--json', ...flags]);
  assert.equal(status, 0, stderr);
  return lines;
}

/** The first incident after start-up of which `holds` is true. */
function storedWhen(agent, holds) {
  let last;
  return until(
    async () => (last = await stored('--dir', agent.dir)).find((each) => each.phase !== 'startup' && holds(each)),
    () => `${holds} in:\n${last.map((each) => `${each.state}: ${each.summary}`).join('\n')}`,
  );
}

module.exports = { lineOf, functionsOf, longestStall, assertVerdict, backlogOf, assertSubmitter, stored, storedWhen };
