import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { BatonError } from '../../base/errors.ts';
import { type GitResult, gitInvocation, runGit, withoutCredentials } from '../../base/git.ts';
import type { Host } from '../../base/host.ts';
import { MAX_FRAME_BYTES } from '../../bundle/frames.ts';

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
  /** New content, or objects that the repository has. */
  files: Iterable<{ path: string; bytes: Buffer } | TreeEntry>;
}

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
    return runGit(this.#host, this.path, ['--git-dir=.', ...args], this.#signal);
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
        'Move that folder aside and run "baton sync init REMOTE" again.',
    );
  }

  /** The local history, and the remote's as it was last seen. */
  async tips(): Promise<{ head?: string; fetched?: string }> {
    const lines = (await this.read('for-each-ref', '--format=%(refname) %(objectname)', HEAD, FETCHED)).split('\n');
    const tip = (ref: string): string | undefined => lines.find((line) => line.startsWith(`${ref} `))?.split(' ')[1];
    return { head: tip(HEAD), fetched: tip(FETCHED) };
  }

  async entries(commit: string): Promise<TreeEntry[]> {
    const listing = await this.read('ls-tree', '-r', '-z', commit);
    return [...listing.matchAll(/(\d+) \w+ (\w+)\t([^\0]*)\0/g)].map(([, mode, oid, path]) => ({ mode, oid, path }));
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
  async commit({ parents, message, author, files }: NewCommit): Promise<void> {
    // In UTC, since a time zone would tell where the user of an encrypted store is.
    const time = `${Math.floor(Date.now() / 1000)} +0000`;
    function* script(): Generator<string | Buffer> {
      yield `commit ${HEAD}\ncommitter ${author} ${time}\ndata ${Buffer.byteLength(message)}\n${message}\n`;
      yield parents.map((parent, index) => `${index === 0 ? 'from' : 'merge'} ${parent}\n`).join('');
      for (const file of files) {
        if ('oid' in file) yield `M ${file.mode} ${file.oid} ${file.path}\n`;
        else yield* [`M ${PLAIN_FILE} inline ${file.path}\ndata ${file.bytes.length}\n`, file.bytes, '\n'];
      }
      yield 'done\n';
    }
    const child = this.#start(['fast-import', '--quiet', '--done', '--depth=0']);
    const [errors, closed] = [text(child.stderr), once(child, 'close')];
    const [fed, exit] = await Promise.allSettled([pipeline(script(), child.stdin), closed]);
    this.#signal?.throwIfAborted();
    if (fed.status === 'fulfilled' && exit.status === 'fulfilled' && exit.value[0] === 0) return;
    throw new BatonError(`git could not write to ${this.path}: ${gitWords(await errors)}. Nothing was stored.`);
  }

  #start(args: string[]): ChildProcessWithoutNullStreams {
    const { argv, env } = gitInvocation(this.#host, this.path, ['--git-dir=.', ...args]);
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
