// Runs the manual's examples as they are written. Usage: node docs.test.js [PAGE]
'use strict';

const assert = require('node:assert/strict');
const { spawnSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');

// The examples use the default ports, so they get a network of their own.
if (!process.env.DOCS_TEST_IS_ALONE) {
  const alone = ['--map-root-user', '--net', 'sh', '-c', 'ip link set lo up && exec "$@"', 'sh', ...process.argv];
  const env = { ...process.env, DOCS_TEST_IS_ALONE: '1' };
  process.exit(spawnSync('unshare', alone, { stdio: 'inherit', env }).status ?? 1);
}

const { test } = require('node:test');
const { parser: traceql } = require('@grafana/lezer-traceql');
const { startAgent } = require('./support/agent');
const { until } = require('./support/checks');
const { build, complete, fixture, newFolder, root, start } = require('./support/processes');
const { startPrometheus } = require('./support/prometheus');

const pages = [
  'README.md',
  ...fs.readdirSync(`${root}/docs`).flatMap((name) => (name.endsWith('.md') ? `docs/${name}` : [])),
];
const read = (page) => fs.readFileSync(`${root}/${page}`, 'utf8');
const blocksOf = (page) =>
  [...read(page).matchAll(/^```(\w*)\n([^]*?)^```$/gm)].map(([, language, text]) => ({ language, text }));
const examples = (language, from = pages) =>
  from.flatMap(blocksOf).flatMap((block) => (block.language === language ? block.text : []));
const linesOf = (texts) => texts.flatMap((text) => text.trimEnd().split('\n'));

/**
 * For each command: what it must print, and how it goes on. One that `ends` must succeed, one that `stays` runs until the
 * page is done, and one that is `repeated` may come too early at first, as it may for a reader.
 */
const outcomes = [
  [/^scripts\//, 'elsewhere'], // packages.test.js runs the demo, and the others run the tests or the benchmark.
  [/^cmake --install/, 'ends', /bin\/loopscope/],
  [/^export PATH/, 'elsewhere'],
  [/loopscope agent/, 'stays', /agent ready/],
  [/loopscope exec -- node|^NODE_OPTIONS/, 'stays', /serving/],
  [/named -g/, 'stays', / running\n/],
  [/loopscope run .*slow-search/, 'ends', /similarity .* kept the CPU busy/],
  [/loopscope run .*uvloop/, 'ends', /blocked in idle_prepare|blocked in timers/],
  [/loopscope run .*app\.js/, 'ends', /checkout .* kept the CPU busy/],
  [/^loopscope status/, 'repeated', /No problems/],
  [/^loopscope top/, 'repeated', /app\/0\/main +\d+ +\d+%/],
  [/^loopscope incidents/, 'repeated', /^(?<id>\w{12}) .* checkout /m],
  [/^loopscope show .*--folded/, 'ends', /;checkout .* \d+$/m],
  [/^loopscope show/, 'ends', /checkout .* kept the CPU busy/],
  [/^loopscope profile --since/, 'repeated', /FUNCTION[^]*checkout|Against/],
  [/^loopscope profile/, 'ends', /ITSELF[^]*checkout/],
  [/^loopscope record/, 'ends', /wrote [1-9]/],
  [/^npm pack/, 'ends', /^loopscope-.*\.tgz/m],
  [/^npm install/, 'ends', /added 1 package/],
  [/^node --require loopscope/, 'stays', /^serving\n$/],
  [/^grpcurl .*ListLoops/, 'ends', /"version"/],
  [/^grpcurl .*StreamSpans/, 'stays', /^\{/],
];

function readersFolder() {
  const cwd = newFolder();
  fs.symlinkSync(build, `${cwd}/build`);
  fs.symlinkSync(`${root}/loopcore`, `${cwd}/loopcore`);
  fs.cpSync(fixture('reader'), cwd, { recursive: true });
  fs.symlinkSync('/usr/bin/python3', `${cwd}/python3`); // Debian's, which has uvloop.
  const PATH = `${build}/bin:${cwd}:${process.env.PATH}`;
  const offline = { npm_config_offline: 'true', npm_config_update_notifier: 'false', npm_config_audit: 'false' };
  return { cwd, env: { PATH, HOME: cwd, XDG_RUNTIME_DIR: cwd, XDG_STATE_HOME: cwd, PREFIX: build, ...offline } };
}

async function runCommandsOf(t, page) {
  const { cwd, env } = readersFolder();
  let id;
  for (const line of linesOf(examples('sh', [page]))) {
    const [, how, prints] =
      outcomes.find(([command]) => command.test(line)) ?? assert.fail(`no outcome is given for: ${line}`);
    if (how === 'elsewhere') continue;
    const command = ['bash', '-c', line.replace(/ +#.*/, '').replace(/ &$/, '').replace(' ID', ` ${id}`)];
    const outputOf = ({ stdout, stderr }) => stdout + stderr;
    let last;
    if (how === 'stays') last = start(t, command, { cwd, env });
    await until(
      async () => {
        if (how !== 'stays') last = await complete(command, { cwd, env: { ...env, APP_STALLS: '1' } });
        if (how === 'ends') assert.match(outputOf(last), prints, `${line}\n${outputOf(last)}`);
        return prints.test(outputOf(last));
      },
      () => `${prints} from ${line}:\n${outputOf(last)}`,
    );
    if (how !== 'stays') assert.equal(last.status, 0, `${line}\n${outputOf(last)}`);
    id = outputOf(last).match(prints).groups?.id ?? id;
    for (const [file] of line.matchAll(/\S+\.(html|json)\b/g))
      assert.ok(fs.statSync(`${cwd}/${file}`).size > 100, file);
  }
}

async function printedBy(compile, source, file) {
  const { cwd, env } = readersFolder();
  fs.writeFileSync(`${cwd}/${file}`, source);
  const script = `cmake --install build --prefix p >&2 && export PKG_CONFIG_PATH=p/lib/pkgconfig LD_LIBRARY_PATH=p/lib && ${compile} && loopscope run -- ./a.out`;
  const { status, stdout, stderr } = await complete(['sh', '-c', script], { cwd, env });
  assert.equal(status, 0, stderr);
  return stdout + stderr;
}

function testTheRest() {
  test('the C++ example', async () => {
    const [source, ...others] = examples('cpp');
    assert.deepEqual(others, []);
    const printed = await printedBy('c++ -std=c++20 a.cc $(pkg-config --cflags --libs loopcore)', source, 'a.cc');
    assert.match(printed, /^Hello, Linux\n[^]*greeter\/0\/main/);
  });

  test('the C example', async () => {
    const [text, ...others] = examples('c');
    assert.deepEqual(others, []);
    const source = `${text.replace('\n\n', '\nint main(void) { uv_loop_t loop; uv_loop_init(&loop);\n')}}`;
    assert.match(
      await printedBy('cc a.c $(pkg-config --cflags --libs loopcore-probe)', source, 'a.c'),
      /checkout\/0\/main/,
    );
  });

  test('the CMake examples are the lines that packages.test.js builds', () => {
    const built = fs.readFileSync(fixture('consumer/CMakeLists.txt'), 'utf8').replaceAll('napper', 'app');
    for (const line of linesOf(examples('cmake'))) assert.ok(built.includes(line), line);
  });

  test('the queries', async (t) => {
    const agent = await startAgent(t);
    const app = await agent.watchObedient();
    await app.order('timers 5');
    app.child.stdin.write('forever\n');
    const prometheus = await startPrometheus(t, agent);
    for (const query of linesOf(examples('promql'))) await prometheus.holds(query);
    for (const query of linesOf(examples('traceql'))) assert.doesNotMatch(traceql.parse(query).toString(), /⚠/, query);
  });

  test('no example is of a kind that is not run, and every link leads somewhere', () => {
    const slug = (heading) =>
      heading
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-');
    for (const page of pages) {
      for (const { language } of blocksOf(page)) assert.match(language, /^(|sh|c|cpp|cmake|promql|traceql)$/);
      for (const [link, file, anchor] of read(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)) {
        const target = file ? path.join(path.dirname(page), file) : page;
        assert.ok(fs.existsSync(`${root}/${target}`), `${page}: ${link}`);
        if (anchor)
          assert.ok(
            read(target)
              .match(/(?<=^#+ ).*/gm)
              .map(slug)
              .includes(anchor),
            `${page}: ${link}`,
          );
      }
    }
  });
}

// The API's page needs grpcurl, which scripts/test-other-versions installs and then names that page.
const [, , chosen] = process.argv;
for (const page of chosen ? [chosen] : pages.filter((each) => each !== 'docs/api.md')) {
  if (examples('sh', [page]).length > 0) test(`the commands of ${page}`, (t) => runCommandsOf(t, page));
}
if (!chosen) testTheRest();
