import { execFileSync } from 'node:child_process';
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { syncInit, syncPull, syncRestore } from '../../src/index.ts';
import { store as claude } from './agents/claude.js';
import { machine } from './machine.js';
import { scratch } from './scratch.js';

const git = (folder, args, input) =>
  execFileSync('git', ['-C', folder, '-c', 'user.name=Test', '-c', 'user.email=test@example.com', ...args], {
    env: { PATH: process.env.PATH, HOME: folder },
    input,
  });

/** A bare repository for sync to push to. */
export function sidecar() {
  const path = join(scratch(), 'sessions.git');
  git(scratch(), ['init', '--quiet', '--bare', path]);
  const lines = (...args) => git(path, args).toString().split('\n').filter(Boolean);
  const branches = () => lines('for-each-ref', '--format=%(refname)');
  return {
    path,
    branches,
    commits: () => lines('rev-list', '--all'),
    files: () => lines('ls-tree', '-r', '--name-only', branches()[0]),
    read: (file) => git(path, ['cat-file', 'blob', `${branches()[0]}:${file}`]),
    /** Every object's content, commits and trees included. */
    everything: () => git(path, ['cat-file', '--batch-all-objects', '--batch']),
    /** Commits what baton never would. A file with no `bytes` is deleted. */
    tamper(file, bytes, mode = '100644') {
      const [branch] = branches();
      const start = `commit ${branch}\ncommitter T <t@example.com> 0 +0000\ndata 0\nfrom ${branch}^0\n`;
      const change =
        bytes === undefined ? [`D ${file}\n`] : [`M ${mode} inline ${file}\ndata ${Buffer.byteLength(bytes)}\n`, bytes];
      git(path, ['fast-import', '--quiet'], Buffer.concat([start, ...change].map((part) => Buffer.from(part))));
    },
    revert: () => git(path, ['update-ref', branches()[0], `${branches()[0]}^`]),
  };
}

/** A machine whose project is a checkout with one commit. Its remote is never contacted. */
export async function checkout(user, path, origin = 'https://example.com/acme/app.git') {
  const computer = machine(user, path);
  await computer.git(['init', '--quiet']);
  if (origin) await computer.git(['remote', 'add', 'origin', origin]);
  await computer.git(['commit', '--quiet', '--allow-empty', '-m', `By ${user}`]);
  return computer;
}

export const seed = (computer, prompt = 'Hello', project = computer.project) =>
  claude.seed(computer, { project, turns: [[prompt, 'Hi']] });

export async function pair() {
  const remote = sidecar();
  const alex = await checkout('alex', 'work/app');
  const sam = await checkout('sam', 'dev/web', 'git@example.com:Acme/app');
  const setups = [];
  for (const { host } of [alex, sam]) setups.push(await syncInit({ host, remote: remote.path }));
  expect(setups.map(({ history }) => history)).toEqual(['started', 'joined']);
  return { remote, alex, sam, stores: setups.map(({ store }) => store) };
}

export async function restoreAll({ host }) {
  await syncPull({ host });
  return (await syncRestore({ host, all: true })).sessions;
}

export const PASSPHRASE = 'seven herons wade upstream';

/** One person's machines, which share a sync store. Only the first pays for the passphrase: the others copy its store. */
export async function fleet(...computers) {
  const remote = sidecar();
  const [first, ...others] = computers;
  const { store } = await syncInit({ host: first.host, machine: true, remote: remote.path, passphrase: PASSPHRASE });
  const storeOf = (computer) => store.replace(first.home, computer.home);
  for (const computer of others) cpSync(store, storeOf(computer), { recursive: true });
  return { remote, storeOf };
}
