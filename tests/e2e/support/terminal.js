// A real terminal: tmux, with a server of its own.
'use strict';

const assert = require('node:assert/strict');
const { until } = require('./checks');
const { complete, newFolder } = require('./processes');

async function openTerminal(t, command, { columns = 80, rows = 24 } = {}) {
  const socket = `${newFolder()}/tmux`;
  async function tmux(...words) {
    const { status, stdout, stderr } = await complete(['tmux', '-u', '-f', '/dev/null', '-S', socket, ...words]);
    assert.equal(status, 0, stderr);
    return stdout;
  }
  const thenReport = 'trap : INT; "$@"; echo "exit status $?"; exec cat';
  await tmux('new-session', '-d', '-x', `${columns}`, '-y', `${rows}`, 'sh', '-c', thenReport, 'sh', ...command);
  t.after(() => tmux('kill-server'));

  const screen = (...flags) => tmux('capture-pane', '-p', ...flags);
  return {
    screen,
    press: (...keys) => tmux('send-keys', ...keys),
    resize: (x, y) => tmux('resize-window', '-x', `${x}`, '-y', `${y}`),
    /** Gives the first screen that matches. */
    async shows(pattern) {
      let last;
      await until(
        async () => pattern.test((last = await screen())),
        () => `${pattern} in:\n${last}`,
      );
      return last;
    },
  };
}

module.exports = { openTerminal };
