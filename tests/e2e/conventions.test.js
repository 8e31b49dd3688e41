'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { test } = require('node:test');
const { complete, loopscope, newFolder, root } = require('./support/processes');

const manual = fs.readFileSync(`${root}/docs/commands.md`, 'utf8');

async function printed(...words) {
  const { status, stdout, stderr } = await complete([loopscope, ...words]);
  assert.deepEqual({ status, stderr }, { status: 0, stderr: '' });
  return stdout;
}

test('--version is that of the build', async () => {
  const [, version] = fs.readFileSync(`${root}/CMakeLists.txt`, 'utf8').match(/project\(loopscope VERSION (\S+)/);
  assert.equal(await printed('--version'), `loopscope ${version}\n`);
});

test('every command has help with an example, and the manual has every command and flag', async () => {
  const help = await printed('--help');
  assert.match(help, /Examples:\n {2}loopscope run[^]*Exit status/);
  const commands = [...help.match(/Subcommands:\n([^]*?)\n\n/)[1].matchAll(/^ {2}(\S+)/gm)].map(([, name]) => name);
  assert.ok(commands.length >= 11, help);
  for (const command of commands) {
    const own = await printed(command, '--help');
    assert.ok(manual.includes(`\`loopscope ${command}`), command);
    const [flags, example] = own.split('Example:');
    assert.match(example, new RegExp(`^\n {2}loopscope ${command}\\b.*\n+$`));
    for (const [flag] of example.matchAll(/--[a-z-]+/g)) assert.ok(flags.includes(flag), `${command} ${flag}`);
    for (const [flag] of flags.matchAll(/--(?!help)[a-z-]+/g)) assert.ok(manual.includes(`\`${flag}`), flag);
  }
});

test('a wrong command line is 2 and a failure is 1, with one line on stderr and nothing on stdout', async () => {
  const dir = newFolder();
  for (const [expected, words] of [
    [2, ['record']],
    [2, ['record', '-o', `${dir}/trace.json`, '--for', '10']],
    [2, ['profile', '--json', '--folded']],
    [2, ['top', '--interval', '0']],
    [2, ['show']],
    [2, ['profile', '--', 'node', 'app.js']],
    [2, ['run', '--json', `${dir}/a`, '--html', `${dir}/a`, '--', 'true']],
    [127, ['run', '--json', `${dir}/node`, 'app.js']],
    [1, ['record', '-o', `${dir}/trace.json`]],
    ...['top', 'profile', 'status', 'tail', 'incidents'].map((command) => [1, [command]]),
    [1, ['show', 'abc', '--html', `${dir}/incident.html`]],
  ]) {
    const { status, stdout, stderr } = await complete([loopscope, ...words], { env: { LOOPSCOPE_DIR: dir } });
    assert.deepEqual({ words, status, stdout }, { words, status: expected, stdout: '' });
    assert.match(stderr, /^loopscope: .*\n$/);
  }
  assert.deepEqual(fs.readdirSync(dir), []);
});
