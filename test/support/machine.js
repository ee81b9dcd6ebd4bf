import { spawn } from 'node:child_process';
import { createHash, randomInt } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished } from 'vitest';
import { scratch } from './scratch.js';

export const CLI = fileURLToPath(new URL('../../dist/cli.js', import.meta.url));

/** Starts a program. `finished` gives its exit code and output; it is killed if the test ends first. */
export function start(program, args, { input = '', ...options }) {
  const child = spawn(program, args, options);
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) child[name].setEncoding('utf8').on('data', (text) => (output[name] += text));
  child.stdin.on('error', () => {}).end(input);
  onTestFinished(() => void child.kill('SIGKILL'));
  const finished = new Promise((resolve, reject) => {
    child.on('error', reject).on('close', (code, signal) => resolve({ code, signal, ...output }));
  });
  return { child, output, finished };
}

/** Someone's computer: a throwaway home with one project in it, and an environment that holds nothing else. */
export function machine(user = 'alex', projectPath = 'work/app') {
  const root = scratch();
  const home = join(root, user);
  const project = join(home, projectPath);
  const temp = join(root, 'tmp');
  for (const folder of [project, temp]) mkdirSync(folder, { recursive: true });
  const env = { PATH: process.env.PATH, HOME: home, TMPDIR: temp, LANG: 'C.UTF-8' };

  const self = {
    root,
    home,
    project,
    temp,
    env,
    /** For the library. */
    host: { home, cwd: project, os: 'linux', env },

    start: (program, args, { cwd = self.project, ...options } = {}) =>
      start(program, args, { ...options, cwd, env: { ...env, PWD: cwd, ...options.env } }),
    run: (program, args, options) => self.start(program, args, options).finished,
    baton: (args, options) => self.run(process.execPath, [CLI, ...args], options),

    /** Runs baton with `--json --yes`, expects success and returns what it printed. */
    async json(args, options) {
      const { code, stdout, stderr } = await self.baton([...args, '--json', '--yes'], options);
      expect(code, stderr).toBe(0);
      return JSON.parse(stdout);
    },

    /** Packs with `share` or `export` and returns the bundle's path. */
    async pack(args, options) {
      const out = join(root, `bundle-${randomInt(1e9)}`);
      await self.json([...args, '--out', out], options);
      return out;
    },

    write(path, content) {
      const full = join(home, path);
      mkdirSync(dirname(full), { recursive: true });
      writeFileSync(full, content);
      return full;
    },
    read: (path) => readFileSync(join(home, path), 'utf8'),

    async git(args, cwd = project) {
      const identity = ['-c', 'user.name=Test', '-c', 'user.email=test@example.com', '-c', 'init.defaultBranch=main'];
      const { code, stdout, stderr } = await self.run('git', [...identity, ...args], { cwd });
      expect(code, stderr).toBe(0);
      return stdout.trim();
    },

    /** Every file and folder in the home with a hash of its content, leaving out the paths that `skip` matches. */
    snapshot(skip = /^\.local(\/state(\/baton.*)?)?$/) {
      const entries = filesAndFolders(home).map((entry) => [relative(home, entry.path), entry]);
      const describe = ({ path, isFile }) =>
        isFile ? createHash('sha1').update(readFileSync(path)).digest('hex') : 'folder';
      return Object.fromEntries(
        entries.filter(([name]) => !skip?.test(name)).map(([name, entry]) => [name, describe(entry)]),
      );
    },
  };
  return self;
}

export function filesAndFolders(folder) {
  if (!existsSync(folder)) return [];
  return readdirSync(folder, { recursive: true, withFileTypes: true }).map((entry) => ({
    path: join(entry.parentPath, entry.name),
    isFile: entry.isFile(),
  }));
}

/** The text of every file below a folder. */
export function textBelow(folder) {
  return filesAndFolders(folder)
    .flatMap(({ path, isFile }) => (isFile ? readFileSync(path, 'utf8') : []))
    .join('\n');
}

export function randomText(length) {
  const letters = 'abcdefghijkmnpqrstuvwxyzABCDEFGHJKLMNPQRSTUVWXYZ23456789';
  return `q7Z${Array.from({ length: length - 3 }, () => letters[randomInt(letters.length)]).join('')}`;
}

/** Shaped like a GitHub token. */
export function fakeSecret() {
  return ['ghp', randomText(36)].join('_');
}

export const jsonLines = (records) => records.map((record) => `${JSON.stringify(record)}\n`).join('');
export const parseLines = (text) =>
  text
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));

/** One red pixel. */
export const PNG = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC';
