import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { closeSync, statSync, writevSync } from 'node:fs';
import { resolve } from 'node:path';
import { openTemporary, realPath } from '../base/disk.ts';
import { BatonError, errorCode } from '../base/errors.ts';
import { gitInvocation, withoutFilters } from '../base/git.ts';
import type { Host } from '../base/host.ts';
import { Tree } from './tree.ts';

interface Input {
  input?: string | Buffer;
  /** Another index than the checkout's own. */
  index?: string;
}

/** A checkout as git describes it. Nothing here writes to it, runs a hook or a filter, or contacts a remote. */
export class Repository {
  readonly host: Host;
  readonly top: string;
  /** This checkout's own git folder, and the one that it shares with its worktrees. */
  readonly gitDir: string;
  readonly commonDir: string;
  readonly hash: 'sha1' | 'sha256';
  readonly head?: string;
  readonly branch?: string;
  readonly config = new Map<string, string>();
  readonly #flags = ['-c', 'core.hooksPath=/dev/null', '-c', 'core.splitIndex=false', '--no-replace-objects'];
  readonly #trees = new Map<string, Tree>();

  constructor(host: Host, top: string) {
    this.host = host;
    this.top = top;
    // One process, since a plain share waits for it. Before the first commit, the last two lines are missing.
    const [gitDir, commonDir, hash, head, ref] = this.lines([
      'rev-parse',
      '--git-dir',
      '--git-common-dir',
      '--show-object-format',
      ...['--revs-only', 'HEAD', '--symbolic-full-name', 'HEAD'],
    ]);
    this.gitDir = realPath(resolve(top, gitDir));
    this.commonDir = realPath(resolve(top, commonDir));
    this.hash = hash === 'sha256' ? hash : 'sha1';
    const settings = this.fields(['config', '--list', '-z', '--show-scope']);
    for (let at = 0; at < settings.length; at += 2) {
      const [key, value = 'true'] = settings[at + 1].split('\n');
      if (settings[at] !== 'command') this.config.set(key, value);
    }
    this.#flags.push(...withoutFilters([...this.config.keys()]));
    this.head = head;
    const branch = ref ?? this.ask(['symbolic-ref', '-q', 'HEAD']);
    this.branch = branch === 'HEAD' ? undefined : branch?.replace(/^refs\/heads\//, '');
  }

  run(args: string[], { input, index }: Input = {}): { status: number | null; stdout: Buffer; stderr: Buffer } {
    const { argv, env } = gitInvocation(this.host, this.top, [...this.#flags, ...args]);
    const options = { env: { ...env, GIT_NO_LAZY_FETCH: '1', GIT_INDEX_FILE: index }, windowsHide: true };
    // Node's pipes are sockets, and Codex's sandbox forbids the call that ends one. So input goes through a file.
    const stdin = input === undefined ? 'ignore' : openTemporary();
    try {
      if (stdin !== 'ignore') writevSync(stdin, [Buffer.from(input ?? '')], 0);
      const result = spawnSync('git', argv, { ...options, stdio: [stdin, 'pipe', 'pipe'], maxBuffer: Infinity });
      if (errorCode(result.error) === 'ENOENT') throw new BatonError('git is not installed. Install it and try again.');
      if (result.error) throw result.error;
      return result;
    } finally {
      if (stdin !== 'ignore') closeSync(stdin);
    }
  }

  bytes(args: string[], input?: Input): Buffer {
    const { status, stdout, stderr } = this.run(args, input);
    if (status !== 0) throw new BatonError(`git could not read ${this.top}: ${stderr.toString().trim()}`);
    return stdout;
  }

  /** Returns undefined if git fails. */
  ask(args: string[]): string | undefined {
    const { status, stdout } = this.run(args);
    return status === 0 ? stdout.toString().trim() : undefined;
  }

  lines(args: string[], input?: Input): string[] {
    return this.bytes(args, input).toString().split('\n').slice(0, -1);
  }

  /** For output that `-z` separates. */
  fields(args: string[], input?: Input): string[] {
    return this.bytes(args, input).toString().split('\0').slice(0, -1);
  }

  /** The type and size of those objects that are here. */
  describe(ids: Iterable<string>): Map<string, { type: string; size: number }> {
    const rows = this.lines(['cat-file', '--batch-check'], { input: asLines(ids) }).map((line) => line.split(' '));
    return new Map(rows.flatMap(([id, type, size]) => (size ? [[id, { type, size: Number(size) }]] : [])));
  }

  read(ids: Iterable<string>): Map<string, Buffer> {
    const input = asLines(new Set(ids));
    const output = input ? this.bytes(['cat-file', '--batch'], { input }) : Buffer.alloc(0);
    const objects = new Map<string, Buffer>();
    for (let at = 0; at < output.length; ) {
      const start = output.indexOf('\n', at) + 1;
      const [id, , size] = output.toString('latin1', at, start - 1).split(' ');
      if (!size) throw new BatonError(`${this.top} lacks the object ${id}. "git fetch --refetch" may bring it.`);
      objects.set(id, output.subarray(start, start + Number(size)));
      at = start + Number(size) + 1;
    }
    return objects;
  }

  /** Of a commit or a tree. Before the first commit it is empty. */
  tree(id: string | undefined): Tree {
    if (id === undefined) return new Tree();
    const tree = this.#trees.get(id) ?? Tree.parse(this.bytes(['ls-tree', '-r', '-t', '-z', '--full-tree', id]));
    this.#trees.set(id, tree);
    return tree;
  }

  isAncestor(ancestor: string, commit: string): boolean {
    return ancestor === commit || this.ask(['merge-base', '--is-ancestor', ancestor, commit]) !== undefined;
  }

  /** Whether a remote is known to have this commit. */
  isPushed(commit: string): boolean {
    return this.ask(['rev-list', '-1', commit, '--not', '--remotes']) === '';
  }

  idOf(type: string, bytes: Buffer): string {
    return createHash(this.hash).update(`${type} ${bytes.length}\0`).update(bytes).digest('hex');
  }

  /** Tells this checkout, or a worktree of it, from all others, also from one at the same path on another machine. */
  identity(top = this.top): string {
    const { ino } = statSync(this.commonDir, { bigint: true });
    return createHash('sha256')
      .update(`${ino} ${realPath(top)}`)
      .digest('hex')
      .slice(0, 16);
  }

  isOn(setting: string, usually = false): boolean {
    const value = this.config.get(setting);
    return value === undefined ? usually : /^(true|yes|on|1)$/i.test(value);
  }
}

function asLines(items: Iterable<string>): string {
  return Array.from(items, (item) => `${item}\n`).join('');
}
