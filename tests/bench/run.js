// Runs the measures and prints the tables. scripts/bench has the usage.
'use strict';

const assert = require('node:assert/strict');
const os = require('node:os');
const { parseArgs } = require('node:util');
const { median, quartiles } = require('./figures');
const measures = require('./measures');
const { peers } = require('./stage');

const PEER_ROUNDS = 4;

function settings() {
  const options = { rounds: { type: 'string' }, quick: { type: 'boolean' }, 'no-peers': { type: 'boolean' } };
  const { values, positionals } = parseArgs({ options, allowPositionals: true });
  for (const name of positionals)
    assert.ok(name in measures, `no measure is called ${name}; there are: ${Object.keys(measures).join(', ')}`);
  const rounds = Number(values.rounds ?? (values.quick ? 1 : 10));
  assert.ok(Number.isInteger(rounds) && rounds > 0, '--rounds takes a whole number');
  const pace = values.quick
    ? {
        warmUpMs: 50,
        windowMs: 100,
        starts: 1,
        scrapes: 3,
        loops: 10,
        mostLoops: 10,
        heapMegabytes: 10,
        storedMinutes: 3,
        symbolUsers: 2,
        mapUsers: 2,
      }
    : {
        warmUpMs: 1000,
        windowMs: 2000,
        starts: 10,
        scrapes: 100,
        loops: 500,
        mostLoops: 2000,
        heapMegabytes: 1000,
        storedMinutes: 1440,
        symbolUsers: 30,
        mapUsers: 8,
      };
  const names = positionals.length > 0 ? positionals : Object.keys(measures);
  // A quick run tries each peer, but not on every workload.
  const peersOf = (name, round) =>
    values['no-peers'] || round >= PEER_ROUNDS || (values.quick && name !== 'idle') ? [] : peers;
  return { names, rounds, pace, peersOf };
}

function cell({ unit }, values) {
  if (!values) return '';
  const digits = unit === '×' ? (median(values) < 1.1 ? 3 : 2) : unit === '%' || unit === ' s' ? 2 : 1;
  const [low, high] = quartiles(values).map((value) => value.toFixed(digits));
  return `${median(values).toFixed(digits)}${unit} (${low} to ${high})`;
}

function verdict({ target, neutral }, { loopscope, control }) {
  if (target === undefined) return '';
  const figure = median(loopscope);
  const [low, high] = control ? quartiles(control) : [0, 0];
  const outcome = figure <= target ? 'met' : 'missed';
  if (Math.abs(figure - neutral) < high - low) return `${outcome}; no difference seen`;
  return Math.abs(figure - target) < high - low ? `${outcome}, within the noise` : outcome;
}

const table = (header, rows) =>
  [header, header.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |\n`).join('');

async function main() {
  const { names, rounds, pace, peersOf } = settings();
  const results = [];
  for (const name of names) {
    const rows = measures[name].rows.map((row) => ({ row, columns: {} }));
    for (let round = 0; round < rounds; round++) {
      (await measures[name].round({ ...pace, round, peers: peersOf(name, round) })).forEach((figures, i) => {
        for (const [column, figure] of Object.entries(figures)) {
          assert.ok(Number.isFinite(figure), `${name} gave ${figure} for ${column}`);
          (rows[i].columns[column] ??= []).push(figure);
        }
      });
    }
    for (const { row, columns } of rows) console.error(`${row.title}: ${cell(row, columns.loopscope)}`);
    results.push(...rows);
  }

  console.log(
    `${os.cpus().length} cores of ${os.cpus()[0].model}, Linux ${os.release()}, Node ${process.versions.node}.`,
  );
  console.log(`The median of ${rounds} rounds, and their quartiles. Peers get the first ${PEER_ROUNDS}.\n`);
  const own = results.map(({ row, columns }) => [
    row.title,
    cell(row, columns.loopscope),
    cell(row, columns.control),
    row.target === undefined ? '' : `≤ ${row.target}${row.unit}`,
    verdict(row, columns),
  ]);
  console.log(table(['Measure', 'loopscope', 'Control', 'Target', 'Verdict'], own));
  const compared = results.filter(({ columns }) => peers.some((peer) => peer in columns));
  const others = compared.map(({ row, columns }) => [row.title, ...peers.map((peer) => cell(row, columns[peer]))]);
  if (others.length > 0) console.log(table(['Measure', ...peers], others));
}

main().catch((error) => {
  console.error(`bench: ${error.message}`);
  process.exit(1);
});
