import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { once } from 'node:events';
import { basename } from 'node:path';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { BatonError } from '../../base/errors.ts';
import { type GitResult, gitInvocation, runGit, withoutCredentials } from '../../base/git.ts';
import type { Host } from '../../base/host.ts';
import { MAX_FRAME_BYTES } from '../../bundle/frames.ts';
import { MACHINE } from './format.ts';

export interface TreeEntry {
  mode: string;
  oid: string;
  path: string;
}

export interface NewCommit {
  parents: string[];
  message: string;
  /** `Name <address>`. */
  author: string;
  files: Iterable<NewFile>;
  /** Leaves behind what the local history has beyond `parents`. */
  rewrites?: boolean;
  /** Starts a further commit after this many bytes. */
  partBytes?: number;
}

/** New content, an object that the repository has, or with neither a file to delete. */
export interface NewFile {
  path: string;
  bytes?: Buffer;
  oid?: string;
  /** Of the object. */
  size?: number;
}

/** The local history, and the remote's as it was last seen. */
export interface Tips {
  head: string;
  fetched: string;
}

/** A path that differs between two commits, with its object in each. */
export interface Difference {
  path: string;
  before?: string;
  after?: string;
}

/** For `fetch --no-write-fetch-head` and `init --object-format`. */
export const OLDEST_GIT = [2, 29];
/** The user's hooks are meant for their code. No folder has this name. */
const OWN_REPOSITORY = ['--git-dir=.', '-c', 'core.hooksPath=no-hooks'];

export const HEAD = 'refs/heads/sessions';
export const FETCHED = 'refs/remotes/origin/sessions';
export const PLAIN_FILE = '100644';

/** A bare repository, driven through git's plumbing. Nothing is checked out, so no entry ever becomes a path. */
export class Repository {
  readonly path: string;
  readonly #host: Host;
  readonly #signal?: AbortSignal;

  constructor(host: Host, path: string, signal?: AbortSignal) {
    [this.#host, this.path, this.#signal] = [host, path, signal];
  }

  run(...args: string[]): Promise<GitResult> {
    return runGit(this.#host, this.path, [...OWN_REPOSITORY, ...args], this.#signal);
  }

  /** For commands that fail only if the repository is damaged. */
  async read(...args: string[]): Promise<string> {
    const { status, stdout, stderr } = await this.run(...args);
    if (status !== 0) throw this.damaged(gitWords(stderr));
    return stdout.toString();
  }

  damaged(cause: string): BatonError {
    return new BatonError(
      `The sync store ${this.path} is damaged: ${cause}. Your sessions and the remote were not changed. ` +
        `Move that folder aside and run "baton sync init ${basename(this.path) === MACHINE ? '--machine ' : ''}REMOTE" again.`,
    );
  }

  async tips(): Promise<Partial<Tips>> {
    const lines = (await this.read('for-each-ref', '--format=%(refname) %(objectname)', HEAD, FETCHED)).split('\n');
    const tip = (ref: string): string | undefined => lines.find((line) => line.startsWith(`${ref} `))?.split(' ')[1];
    return { head: tip(HEAD), fetched: tip(FETCHED) };
  }

  async entries(commit: string): Promise<TreeEntry[]> {
    const listing = await this.read('ls-tree', '-r', '-z', commit);
    return [...listing.matchAll(/(\d+) \w+ (\w+)\t([^\0]*)\0/g)].map(([, mode, oid, path]) => ({ mode, oid, path }));
  }

  async differences(from: string, to: string): Promise<Difference[]> {
    const listing = await this.read('diff-tree', '-r', '-z', '--no-renames', '--no-abbrev', from, to);
    const unlessZero = (oid: string): string | undefined => (/^0+$/.test(oid) ? undefined : oid);
    return [...listing.matchAll(/:\d+ \d+ (\w+) (\w+) \w+\0([^\0]*)\0/g)].map(([, before, after, path]) => ({
      path,
      before: unlessZero(before),
      after: unlessZero(after),
    }));
  }

  /** The files at these paths of a commit. One that is missing has no `oid`. */
  async filesAt(commit: string, paths: string[]): Promise<NewFile[]> {
    if (paths.length === 0) return [];
    const child = this.#start(['cat-file', '--batch-check', '--buffer']);
    child.stdin.on('error', () => {}).end(paths.map((path) => `${commit}:${path}\n`).join(''));
    const [listing, errors] = await Promise.all([text(child.stdout), text(child.stderr)]);
    this.#signal?.throwIfAborted();
    const lines = listing.split('\n');
    if (lines.length <= paths.length) throw this.damaged(gitWords(errors));
    return paths.map((path, at) => {
      const [, oid, size] = /^(\w+) blob (\d+)$/.exec(lines[at]) ?? [];
      return { path, oid, size: Number(size ?? 0) };
    });
  }

  async isAncestor(older: string, newer: string): Promise<boolean> {
    return older === newer || (await this.run('merge-base', '--is-ancestor', older, newer)).status === 0;
  }

  /** Streams the content of each item's object, in order. */
  async *blobs<Item extends { oid: string }>(items: Item[]): AsyncGenerator<[Item, Buffer]> {
    if (items.length === 0) return;
    const child = this.#start(['cat-file', '--batch', '--buffer']);
    const errors = text(child.stderr);
    child.stdin.on('error', () => {}).end(items.map(({ oid }) => `${oid}\n`).join(''));
    const chunks = child.stdout[Symbol.asyncIterator]();
    let rest: Buffer = Buffer.alloc(0);
    const fill = async (length: number): Promise<void> => {
      const held = [rest];
      for (let size = rest.length; size < length; size += held[held.length - 1].length) {
        const { done, value } = await chunks.next();
        this.#signal?.throwIfAborted();
        if (done) throw this.damaged(gitWords(await errors));
        held.push(value);
      }
      if (held.length > 1) rest = Buffer.concat(held);
    };
    try {
      for (const item of items) {
        while (!rest.includes('\n')) await fill(rest.length + 1);
        const start = rest.indexOf('\n') + 1;
        const size = Number(/ blob (\d+)\n/.exec(rest.toString('latin1', 0, start))?.[1]);
        if (!(size <= MAX_FRAME_BYTES)) throw this.damaged(`object ${item.oid} is missing or past the size limit`);
        await fill(start + size + 1);
        yield [item, rest.subarray(start, start + size)];
        rest = rest.subarray(start + size + 1);
      }
    } finally {
      child.kill();
    }
  }

  /** Moves the local history to a new commit, whole or not at all. */
  async commit({ parents, message, author, files, rewrites, partBytes = Infinity }: NewCommit): Promise<void> {
    // In UTC, since a time zone would tell where the user of an encrypted store is.
    const time = `${Math.floor(Date.now() / 1000)} +0000`;
    const header = (text: string): string =>
      `commit ${HEAD}\ncommitter ${author} ${time}\ndata ${Buffer.byteLength(text)}\n${text}\n`;
    function* script(): Generator<string | Buffer> {
      yield header(message);
      yield parents.map((parent, index) => `${index === 0 ? 'from' : 'merge'} ${parent}\n`).join('');
      let held = 0;
      for (const { path, bytes, oid, size = bytes?.length ?? 0 } of files) {
        if (held > 0 && held + size > partBytes) {
          yield header(message);
          held = 0;
        }
        held += size;
        if (bytes) yield* [`M ${PLAIN_FILE} inline ${path}\ndata ${bytes.length}\n`, bytes, '\n'];
        else yield oid ? `M ${PLAIN_FILE} ${oid} ${path}\n` : `D ${path}\n`;
      }
      yield 'done\n';
    }
    const child = this.#start(['fast-import', '--quiet', '--done', '--depth=0', ...(rewrites ? ['--force'] : [])]);
    const [errors, closed] = [text(child.stderr), once(child, 'close')];
    const [fed, exit] = await Promise.allSettled([pipeline(script(), child.stdin), closed]);
    this.#signal?.throwIfAborted();
    if (fed.status === 'fulfilled' && exit.status === 'fulfilled' && exit.value[0] === 0) return;
    throw new BatonError(`git could not write to ${this.path}: ${gitWords(await errors)}. Nothing was stored.`);
  }

  #start(args: string[]): ChildProcessWithoutNullStreams {
    const { argv, env } = gitInvocation(this.#host, this.path, [...OWN_REPOSITORY, ...args]);
    // A failure to start also ends its streams, where it is reported.
    return spawn('git', argv, { env, signal: this.#signal, windowsHide: true }).on('error', () => {});
  }
}

const ADVICE = /^(hint:|Please make sure you have|and the repository exists)/;

/** What git said, on one line and without credentials. */
export function gitWords(stderr: string): string {
  const lines = stderr.split('\n').filter((line) => line.trim() !== '' && !ADVICE.test(line));
  const words = lines.slice(0, 4).map((line) => line.replace(/^(fatal|error): /, '').replace(/[.\s]+$/, ''));
  const url = /(?<=')[a-z+]+:\/\/.*(?=')|[a-z+]+:\/\/\S+/gi;
  return words.map((line) => line.replace(url, withoutCredentials)).join('; ') || 'git gave no reason';
}
