import { spawnSync } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { existsSync } from 'node:fs';
import { expect } from 'vitest';

// For driving an agent's terminal interface.

/** Types a prompt. Enter waits until it is on screen, since keys that come together are taken for a paste. */
export async function say(tty, text) {
  tty.type(text);
  await tty.waitFor(text);
  await new Promise((resolve) => setTimeout(resolve, 300));
  tty.press('Enter');
}

/** Asks a model that will make `path`, and returns whether it did so before the agent showed its `question`. */
export async function writesUnasked(tty, path, question) {
  // A resumed session may already show the same words.
  await say(tty, `Make file ${randomInt(1e5, 1e6)}`);
  const isAsking = () => question.test(tty.screen());
  await expect
    .poll(() => existsSync(path) || isAsking() || tty.screen(), { timeout: 60_000, interval: 100 })
    .toBe(true);
  return existsSync(path);
}

/** Closes the terminal and waits until its programs are gone, since baton changes no session that one has open. */
export async function end(tty) {
  const group = Number(tty.tmux('display-message', '-p', '#{pane_pid}'));
  process.kill(-group, 'SIGKILL');
  tty.close();
  const isRunning = () =>
    spawnSync('ps', ['-o', 'stat=', '-s', String(group)], { encoding: 'utf8' }).stdout.match(/^[^Z\s]/m);
  await expect.poll(isRunning, { timeout: 30_000 }).toBeNull();
}
