import { execFileSync, spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { onTestFinished } from 'vitest';
import { scratch } from './scratch.js';

const POLLS = 600;

/** Runs a program in a real terminal, on a tmux server of its own. */
export function terminal(machine, argv, { cwd = machine.project, env = {}, columns = 140, rows = 60 } = {}) {
  const base = ['-u', '-f', '/dev/null', '-S', join(scratch(), 'socket')];
  const options = { env: { ...machine.env, TERM: 'xterm-256color', ...env }, cwd, encoding: 'utf8' };
  const tmux = (...args) => execFileSync('tmux', [...base, ...args], options);
  const close = () => void spawnSync('tmux', [...base, 'kill-server'], options);
  const script = '"$@"; echo "[exit $?]"; exec sleep 600';
  tmux(
    'new-session',
    '-d',
    '-x',
    String(columns),
    '-y',
    String(rows),
    'bash',
    '--norc',
    '-c',
    `trap : INT; ${script}`,
    'bash',
    ...argv,
  );
  onTestFinished(close);

  const screen = (...flags) => tmux('capture-pane', '-p', '-J', ...flags);
  return {
    screen,
    close,
    tmux,
    press: (...keys) => void tmux('send-keys', ...keys),
    type: (text) => void tmux('send-keys', '-l', text),
    /** Returns the screen once it matches. */
    async waitFor(wanted) {
      for (let poll = 0; poll < POLLS; poll++) {
        const text = screen();
        if (typeof wanted === 'string' ? text.includes(wanted) : wanted.test(text)) return text;
        await setTimeout(100);
      }
      throw new Error(`never saw ${wanted} on this screen:\n${screen()}`);
    },
  };
}
