// `loopscope diagnose` on native programs, in containers, without permission, beside an agent, and killed midway.
'use strict';

const assert = require('node:assert/strict');
const { once } = require('node:events');
const fs = require('node:fs');
const net = require('node:net');
const { test } = require('node:test');
const { startAgent } = require('./support/agent');
const { sleep, until } = require('./support/checks');
const { diagnose, stuck } = require('./support/diagnosis');
const { assertVerdict, lineOf } = require('./support/incidents');
const {
  build,
  complete,
  fixture,
  loopscope,
  nativeCase,
  newFolder,
  node,
  nodeCase,
  start,
} = require('./support/processes');
const { seeded } = require('./support/seeded');

const childOf = (pid) => fs.readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').trim();
const inText = (pid, ...flags) => complete([loopscope, 'diagnose', `${pid}`, '--for', '400ms', ...flags]);

for (const [name, cause, culprit] of [
  ['spin', 'cpu', 'spin_forever'],
  ['wait', 'blocking_call', 'wait_forever'],
  ['thread', 'cpu', 'spin_forever'],
]) {
  test(`C, ${name}: the line is named or, with no symbols and a static libuv, its offset`, async (t) => {
    const { incident } = await diagnose((await stuck(t, nativeCase('stuck', name))).pid);
    assertVerdict(incident, cause, culprit);
    assert.equal(incident.culprit.line, lineOf(fixture('stuck.c'), `Line: ${culprit}`));

    const [whole, bare] = [nativeCase('stuck_static')[0], `${newFolder()}/bare`];
    await complete(['strip', '-o', bare, whole]);
    const stripped = (await diagnose((await stuck(t, [bare, name])).pid)).incident;
    assertVerdict(stripped, cause, '');
    const { stdout } = await complete(['addr2line', '-fe', whole, Number(stripped.culprit.offset).toString(16)]);
    assert.deepEqual([stripped.culprit.module, stdout.split('\n')[0]], [bare, culprit]);
  });
}

for (const [name, condition] of [
  ['idle', 'idle'],
  ['saturated', 'busy but healthy'],
]) {
  test(`C, ${name}: it is called ${condition}`, async (t) => {
    const program = await stuck(t, nativeCase('stuck_static', name));
    const { stdout } = await inText(program.pid, '--stall-threshold', '300ms');
    assert.match(stdout, new RegExp(`^  main +\\d+% busy  ${condition}$`, 'm'));
  });
}

test('a server with too many connections is overloaded, and no function is blamed', async (t) => {
  const program = await stuck(t, nodeCase('stuck', 'crowded'));
  const clients = Array.from({ length: 250 }, () => net.connect(program.lines[0].port, '127.0.0.1'));
  t.after(() => clients.forEach((client) => client.destroy()));
  const ask = (client) => client.write('GET / HTTP/1.1\r\nHost: shop\r\n\r\n');
  for (const client of clients) client.on('error', () => {});
  // All are accepted before any keeps the loop busy.
  await Promise.all(clients.map((client) => (ask(client), once(client, 'data'))));
  for (const client of clients) ask(client.on('data', () => ask(client)));
  const { incident } = await diagnose(program.pid, ['--for', '1s']);
  assertVerdict(incident, 'overload', undefined);
});

test('a stopped process is called suspended, blames no code and stays stopped', async (t) => {
  const program = await stuck(t, nodeCase('stuck', 'spin'));
  program.send('SIGSTOP');
  const isStopped = () => /^State:\tT/m.test(fs.readFileSync(`/proc/${program.pid}/status`, 'utf8'));
  await until(isStopped, 'the stop');
  assertVerdict((await diagnose(program.pid)).incident, 'suspended', undefined);
  assert.ok(isStopped());
});

test('a bundle in another container is named through its own source map', async (t) => {
  const [source, inside] = [newFolder(), newFolder()];
  const flags = ['--bundle', '--minify', '--sourcemap', '--platform=node', '--external:express'];
  await complete(['esbuild', fixture('stuck.js'), ...flags, `--outfile=${source}/app.js`]);
  const script = `mount -t tmpfs none ${inside} && cp ${source}/* ${inside} && rm ${source}/* && exec "$@"`;
  const container = await stuck(t, [
    ...[
      'unshare',
      '--pid',
      '--mount-proc',
      '--time',
      '--monotonic=5000',
      '--fork',
      '--kill-child',
      'sh',
      '-c',
      script,
      'sh',
    ],
    ...[node, `${inside}/app.js`, 'spin'],
  ]);
  const { loop, incident } = await diagnose(childOf(container.pid));
  assertVerdict(incident, 'cpu', 'spinForever');
  assert.equal(incident.culprit.line, lineOf(fixture('stuck.js'), 'Line: spinForever'));
  assert.equal(loop.pid, 1);
  assert.ok(loop.blocked_seconds >= 0.39 && loop.blocked_seconds < 60, `blocked for ${loop.blocked_seconds} s`);
});

test('with no PID it lists the candidates, and any other process is an error', async (t) => {
  const programs = [await stuck(t, nodeCase('stuck', 'idle')), await stuck(t, nativeCase('stuck', 'idle'))];
  const other = start(t, ['sleep', '300']);
  const { lines } = await complete([loopscope, 'diagnose', '--json']);
  const runtimeOf = ({ pid }) => lines.find((line) => line.pid === pid)?.runtime;
  assert.deepEqual([...programs, other].map(runtimeOf), ['node', 'libuv', undefined]);
  assert.match(
    (await complete([loopscope, 'diagnose'])).stdout,
    new RegExp(`^ *${programs[0].pid} .* node .*stuck`, 'm'),
  );

  assert.match((await inText(other.pid)).stderr, /found no Node.js or libuv loop/);
  await other.kill();
  const gone = await inText(other.pid);
  assert.deepEqual([gone.status, /there is no process/.test(gone.stderr)], [1, true]);
});

test('without permission it says what is missing', async (t) => {
  const program = await stuck(t, nodeCase('stuck', 'spin'));
  const folder = newFolder();
  const copy = `${folder}/loopscope`;
  fs.copyFileSync(`${build}/libexec/loopscope`, copy);
  fs.chmodSync(folder, 0o755);
  const refusal = async (...limits) => {
    const { status, stderr } = await complete(['setpriv', ...limits, copy, 'diagnose', `${program.pid}`]);
    assert.equal(status, 1);
    return stderr;
  };
  assert.match(
    await refusal('--reuid=1000', '--regid=1000', '--clear-groups'),
    /runs as user 0 and this as user 1000, so that takes CAP_SYS_PTRACE\. Run `sudo loopscope diagnose \d+`/,
  );
  assert.match(await refusal('--bounding-set=-all'), /has capabilities that this lacks.*--cap-add SYS_PTRACE/);
});

test('a process that has a probe and an agent is asked about there', async (t) => {
  const agent = await startAgent(t);
  const program = await stuck(t, [loopscope, 'exec', '--dir', agent.dir, '--', ...nodeCase('stuck', 'spin')]);
  const { loop, incident } = await diagnose(program.pid, ['--for', '1s']);
  assertVerdict(incident, 'cpu', 'spinForever');
  assert.deepEqual([incident.phase, loop.open_stall_id], ['timers', incident.id]);
});

test('the program goes on with the same results and whole waits, also if diagnose is killed', async (t) => {
  const runs = process.env.LOOPSCOPE_TEST_LONG ? 1000 : 20;
  const random = seeded(1);
  const last = `${newFolder()}/last`;
  for (const command of [nodeCase('stuck', 'checked'), nativeCase('stuck', 'checked')]) {
    const program = await stuck(t, [...command, last]);
    for (let run = 0; run < runs; run++) {
      const look = start(t, [loopscope, 'diagnose', `${program.pid}`, '--for', '60ms', '--stall-threshold', '10ms']);
      if (run % 10 === 0) await sleep(20 + random(100)).then(() => look.kill());
      else assert.match((await look.exited).stdout, /blocked for/, look.stderr);
    }
    fs.writeFileSync(last, '');
    assert.equal((await program.exited).status, 0);
    const { rounds, wrong, early } = program.lines.at(-1);
    assert.deepEqual([rounds > runs, wrong, early], [true, 0, 0]);
    fs.rmSync(last);
  }
});
