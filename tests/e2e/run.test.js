'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { test } = require('node:test');
const { until } = require('./support/checks');
const { complete, loopscope, newFolder, node, nodeCase, run, start } = require('./support/processes');

const script = (code) => [node, '-e', code];

test('the command keeps its stdin, stdout, arguments and exit status', async () => {
  const words = ['--json', '', 'a b', '[1,2]', '--', '"q"'];
  const code =
    'console.log(JSON.stringify(process.argv.slice(1))); process.stdin.pipe(process.stdout); process.exitCode = 42';
  const { stdout, status, stderr } = await run([...script(code), '--', ...words], { input: 'piped\n' });
  assert.deepEqual({ stdout, status }, { stdout: `${JSON.stringify(words)}\npiped\n`, status: 42 });
  assert.match(stderr, /utilization[^]*queue peaks[^]*idle_prepare[^]*Stalls: [^]*Late timers/);
});

test('the dashes may be left out', async () => {
  const { stdout } = await complete([
    loopscope,
    'run',
    '--stall-threshold=1s',
    'echo',
    '--json',
    '-h',
    '[a,b]',
    '--',
    'x',
  ]);
  assert.equal(stdout, '--json -h [a,b] -- x\n');
});

test('the command inherits the signal mask, ignored signals, limits and descriptors, and no more', async () => {
  const look = 'grep -E "^Sig(Blk|Ign)" /proc/self/status; ls /proc/self/fd; ulimit -n; umask';
  const under = (...prefix) =>
    complete(['bash', '-c', 'trap "" HUP; ulimit -Sn 500; exec "$@" 7</dev/null', '-', ...prefix, 'sh', '-c', look]);
  const expected = (await under()).stdout;
  assert.match(expected, /SigIgn:\s+0*1\n[^]*\n7\n500\n/);
  assert.equal((await under(loopscope, 'run', '--json', '/dev/null', '--')).stdout, expected);
});

for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP', 'SIGUSR2']) {
  test(`${signal} reaches the command's handler`, async (t) => {
    const code = `process.on('${signal}', () => process.exit(9)); console.log('{"ready":1}'); setInterval(() => {}, 1e3)`;
    const running = start(t, [loopscope, 'run', '--', ...script(code)]);
    await running.says('ready');
    assert.equal((await running.stop(signal)).status, 9);
  });
}

for (const [way, send] of Object.entries({
  'the process group': (pid) => process.kill(-pid, 'SIGTERM'),
  'loopscope alone': (pid) => process.kill(pid, 'SIGTERM'),
})) {
  test(`each signal to ${way} reaches the command once`, async (t) => {
    const code = `let count = 0; setInterval(() => {}, 1e3);
      process.on('SIGURG', () => process.stderr.write('.'));
      process.on('SIGTERM', () => console.log(JSON.stringify({ count: ++count })));
      process.on('SIGWINCH', () => setTimeout(() => process.exit(count))); console.log('{"ready":1}');`;
    const running = start(t, [loopscope, 'run', '--', ...script(code)]);
    await running.says('ready');
    for (let sent = 1; sent <= 5; sent++) {
      send(running.pid);
      await until(() => running.lines.length > sent, 'the signal');
      // Signals are passed on in the order of their numbers, so once this is back, a repeat would have come.
      running.send('SIGURG');
      await until(() => running.stderr.length >= sent, 'the second signal');
    }
    assert.equal((await running.stop('SIGWINCH')).status, 5);
  });
}

test('Ctrl-C at a terminal reaches the command once', async (t) => {
  const file = `${newFolder()}/count.js`;
  fs.writeFileSync(
    file,
    `let count = 0; const alive = setInterval(() => {}, 1e3); 
    process.on('SIGINT', () => { if (++count === 1) setTimeout(() => (console.log('got ' + count), clearInterval(alive)), 300); });
    console.log('listening');`,
  );
  const terminal = start(t, ['script', '-qec', `exec ${loopscope} run -- ${node} ${file}`, '/dev/null']);
  await until(() => terminal.stdout.includes('listening'), 'the program');
  terminal.child.stdin.write('\x03');
  const { stdout, status } = await terminal.exited;
  assert.match(stdout, /got 1\r\n[^]*loopscope report/);
  assert.equal(status, 0);
});

test('a command that dies of a signal mid-stall is reported, and run dies likewise', async () => {
  const code =
    'setTimeout(() => { for (const end = Date.now() + 400; Date.now() < end;); process.kill(process.pid, "SIGKILL"); }, 50)';
  const temporary = newFolder();
  const { signal, report, stderr } = await run(script(code), { env: { TMPDIR: temporary } });
  assert.equal(signal, 'SIGKILL');
  assert.deepEqual([report.loops[0].state, report.incidents[0].state], ['process_died', 'process_died']);
  assert.match(stderr, /blocked in timers for .* until the process died/);
  assert.deepEqual(fs.readdirSync(temporary), []);
});

test('two runs at once do not collide', async () => {
  const names = ['one', 'two'];
  const runs = await Promise.all(
    names.map((name) => run(nodeCase('timing', 'idle'), { env: { OTEL_SERVICE_NAME: name } })),
  );
  assert.deepEqual(
    runs.map(({ report }) => report.loops.map((loop) => loop.service_name)),
    [['one'], ['two']],
  );
});

test('the threshold can be set by flag or by variable, as people write durations', async () => {
  const stalls = async (options) =>
    (await run(nodeCase('timing', 'timer_behind_timer'), options)).report.incidents.filter(
      ({ phase }) => phase === 'timers',
    ).length;
  assert.equal(await stalls({ flags: ['--stall-threshold', '0.04s'] }), 1);
  assert.equal(await stalls({ env: { LOOPSCOPE_STALL_THRESHOLD: '40 ms\r' } }), 1);
  assert.equal(await stalls({ flags: ['--stall-threshold', '1m'], env: { LOOPSCOPE_STALL_THRESHOLD: '40ms' } }), 0);
});

test('if no loop was seen, it says why', async () => {
  const { stderr, report } = await run(['true']);
  assert.match(stderr, /^loopscope: no event loop was seen: "true" .*NODE_OPTIONS.*\n$/);
  assert.deepEqual([report.loops, report.late_timers, report.incidents], [[], [], []]);
});

test('a hostile function name stays text in the report', async () => {
  const code = `const [slow] = Object.values({ '\\x1b]0;x\\x07\\n<b>'() { Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 300); } });
    setTimeout(slow, 20)`;
  const { stderr, report } = await run(script(code));
  assert.ok(report.incidents.some((incident) => incident.longest_callback?.function === '\x1b]0;x\x07\n<b>'));
  assert.ok(stderr.includes(String.raw`\x1b]0;x\x07\n<b>`) && !stderr.includes('\x1b'), stderr);
});
