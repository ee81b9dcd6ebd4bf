// Times whole processes. Peak memory comes from GNU time.
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';

const median = (numbers) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1];

/** Runs a command in a home of its own, with nothing else in the environment. */
export function timed(argv, { home, cwd = home, variables }) {
  const log = join(home, 'time.txt');
  const env = { PATH: process.env.PATH, HOME: home, TMPDIR: process.env.TMPDIR, ...variables };
  const began = performance.now();
  const { status, stderr, error } = spawnSync('time', ['-o', log, '-f', '%M %U %S', ...argv], {
    cwd,
    env,
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  const wall = (performance.now() - began) / 1000;
  if (error || status !== 0) throw new Error(`${argv.join(' ')} failed:\n${error ?? stderr}`);
  const [kilobytes, user, system] = readFileSync(log, 'utf8').split(' ').map(Number);
  return { wall, cpu: user + system, megabytes: (kilobytes * 1024) / 1e6 };
}

/** The contestants take turns, so that a busy moment falls on all of them. Gives each one's medians and its peak. */
export function race(contestants, runs) {
  const results = contestants.map(() => []);
  for (let run = 0; run < runs; run++)
    for (const [index, attempt] of contestants.entries()) results[index].push(attempt());
  return results.map((all) => ({
    wall: median(all.map(({ wall }) => wall)),
    cpu: median(all.map(({ cpu }) => cpu)),
    megabytes: Math.max(...all.map(({ megabytes }) => megabytes)),
  }));
}

export const seconds = ({ wall }) => `${wall.toFixed(wall < 0.1 ? 3 : 2)} s`;
export const row = (...cells) => console.log(`| ${cells.join(' | ')} |`);
