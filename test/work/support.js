import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { twoMachines } from '../support/handover.js';

export function put(folder, files) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
}

export const text = (folder, name) => readFileSync(join(folder, name), 'utf8');

export const numbered = (count) => Array.from({ length: count }, (_, at) => `line number ${at + 1}\n`).join('');

export async function commit(who, files, message = 'Work', folder = who.project) {
  put(folder, files);
  await who.git(['add', '-A'], folder);
  await who.git(['commit', '-qm', message], folder);
  return who.git(['rev-parse', 'HEAD'], folder);
}

/** Two people with clones of one remote, which has these files. */
export async function teammates(files = { 'app.txt': numbered(12) }, init = []) {
  const [alex, sam] = twoMachines();
  const remote = join(alex.root, 'remote.git');
  await alex.git(['init', '-q', '--bare', ...init, remote]);
  await alex.git(['init', '-q', ...init]);
  await alex.git(['remote', 'add', 'origin', remote]);
  await commit(alex, files, 'Start');
  await alex.git(['push', '-q', 'origin', 'main']);
  await sam.git(['clone', '-q', remote, '.']);
  return [alex, sam];
}

/** All that git knows of a checkout: its branch, commit, staged and unstaged changes, and untracked files. */
export const stateOf = (who, folder) =>
  who
    .git(['status', '--porcelain=v2', '--branch', '-uall'], folder)
    .then((status) => status.replace(/^# branch\.(upstream|ab).*\n?/gm, '').trim());
