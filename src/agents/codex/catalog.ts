import { statSync } from 'node:fs';
import { join, sep } from 'node:path';
import { groupBy } from '../../base/collections.ts';
import { unlessFailing } from '../../base/disk.ts';
import { BatonError } from '../../base/errors.ts';
import type { Host } from '../../base/host.ts';
import type { Change, FileStamp } from '../../journal/changes.ts';
import { readBatches } from '../../jsonl/lines.ts';
import { forEachRecord } from '../../jsonl/records.ts';
import { straysIn } from '../../session/stores/log-store.ts';
import { Scan } from '../../session/stores/scan.ts';
import { type Databases, databasesOf, indexedDirectory, readThreadRows, type ThreadRow } from './database.ts';
import { ACTIVE, ARCHIVE, dataDir, isDocument, NAMES, presentPath, type Rollout, rolloutAt } from './layout.ts';
import { type Header, isSubagent, parentIn, readHeader, readStart } from './rollout.ts';

/** The rollouts of one Codex home and how they hang together. A file is opened only if the index cannot say. */
export class Catalog {
  readonly root: string;
  readonly rollouts = new Map<string, Rollout>();
  readonly threads: Map<string, Rollout[]>;
  /** Absent if there is no index, or none that can be read. */
  readonly rows?: Map<string, ThreadRow>;
  readonly indexFault?: BatonError;
  readonly scan: Scan;
  /** A directory as the index spells it. */
  indexed = (directory: string): string => directory;
  readonly #headers = new Map<string, Header | undefined>();
  #children?: Map<string, string[]>;
  #names?: Map<string, string>;

  constructor(root: string, paths: string[], databases?: Databases, scan = new Scan()) {
    this.scan = scan;
    this.root = root;
    for (const path of paths) {
      const rollout = rolloutAt(path);
      if (!rollout) continue;
      // A plain file sorts before its compressed copy, and is the one that Codex uses. A document was saved again,
      // whole, under each day's date.
      const other = this.rollouts.get(rollout.id)?.path;
      if (!other || (isDocument(other) && (!isDocument(path) || path > other))) this.rollouts.set(rollout.id, rollout);
    }
    this.threads = groupBy([...this.rollouts.values()], ({ thread }) => thread);
    try {
      this.rows = databases && readThreadRows(databases.index);
    } catch (error) {
      if (!(error instanceof BatonError)) throw error;
      this.indexFault = error;
    }
  }

  static of(host: Host, scan?: Scan): Catalog {
    const catalog = new Catalog(dataDir(host), rolloutPaths(dataDir(host), scan), databasesOf(host), scan);
    catalog.indexed = (directory) => indexedDirectory(host, directory);
    return catalog;
  }

  /** For a plan that changes the index, which then has to be readable. */
  static withIndex(host: Host, scan?: Scan): Catalog {
    const catalog = Catalog.of(host, scan);
    if (catalog.indexFault) throw catalog.indexFault;
    return catalog;
  }

  /** The rollout that the index names, or else that of the latest revert. Their ids sort by time. */
  live(thread: string): Rollout | undefined {
    const own = this.threads.get(thread) ?? [];
    if (own.length < 2) return own[0];
    const indexed = rolloutAt(this.rows?.get(thread)?.rollout_path ?? '')?.id;
    const reverts = own.filter(({ id }) => id !== thread).sort((a, b) => (a.id < b.id ? -1 : 1));
    return own.find(({ id }) => id === indexed) ?? reverts.at(-1);
  }

  isArchived({ path }: Rollout): boolean {
    return path.startsWith(join(this.root, ARCHIVE, sep));
  }

  /** Returns undefined for a file that has none, or cannot be read as far. */
  header({ path }: Rollout): Header | undefined {
    const read = (): Header | undefined => unlessUnreadable(() => readHeader(readStart(path)));
    if (!this.#headers.has(path)) this.#headers.set(path, this.scan.readFile(path, read));
    return this.#headers.get(path);
  }

  /** Where the rollout will lie once it is written again. */
  presentPath(rollout: Rollout): string {
    return presentPath(this.root, rollout, this.header(rollout)?.createdAt);
  }

  /** Puts a plain file of today's form in its place, as Codex does when it resumes a compressed one. */
  rewrite(rollout: Rollout, before: FileStamp, staged: string, mtimeMs?: number): Change[] {
    const path = this.presentPath(rollout);
    if (path === rollout.path) return [{ kind: 'replace', path, staged, before, mtimeMs }];
    return [
      { kind: 'create', path, staged, mtimeMs },
      { kind: 'remove', path: rollout.path, before },
    ];
  }

  /** The subagents of a thread at any depth, parents first. */
  descendants(thread: string): Rollout[] {
    this.#children ??= this.#findChildren();
    const family = new Set([thread]);
    for (const parent of family) for (const child of this.#children.get(parent) ?? []) family.add(child);
    return [...family].slice(1).flatMap((id) => this.live(id) ?? []);
  }

  /** The rollouts that build on any of these, which they do by byte offset. It reads every header. */
  dependants(rollouts: Rollout[]): Rollout[] {
    const ids = new Set(rollouts.map(({ id }) => id));
    // A file that is closed to us may be a fork, so that error is not passed over. A named pipe is never opened.
    const headerOf = (rollout: Rollout): Header | undefined =>
      this.header(rollout) ??
      unlessUnreadable(() => (statSync(rollout.path).isFile() ? readHeader(readStart(rollout.path)) : undefined));
    return [...this.rollouts.values()].filter(
      (other) => !ids.has(other.id) && ids.has(headerOf(other)?.base?.rollout ?? ''),
    );
  }

  /** Codex first names a thread after its prompt, cut short. Half a secret would not be masked, so that is no name. */
  name(thread: string): string | undefined {
    this.#names ??= readNames(join(this.root, NAMES));
    const name = this.rows?.get(thread)?.name || this.#names.get(thread);
    return name && !name.endsWith('…') ? name : undefined;
  }

  sourceOf(rollout: Rollout): string {
    return (this.rows?.get(rollout.thread) ?? this.header(rollout))?.source ?? '';
  }

  /** The thread that started a subagent or one of Codex's own threads, such as a reviewer's. */
  parentOf(rollout: Rollout): string | undefined {
    const source = this.sourceOf(rollout);
    const parent = isSubagent(source) ? (parentIn(source) ?? this.header(rollout)?.parent) : undefined;
    return parent === rollout.thread ? undefined : parent;
  }

  #findChildren(): Map<string, string[]> {
    const children = new Map<string, string[]>();
    for (const [id, [first]] of this.threads) {
      const parent = this.parentOf(first);
      if (parent) children.set(parent, [...(children.get(parent) ?? []), id]);
    }
    return children;
  }
}

export function rolloutPaths(root: string, scan = new Scan()): string[] {
  return [ACTIVE, ARCHIVE].flatMap((folder) => pathsBelow(join(root, folder), 3, scan));
}

/** What is not named as a rollout, and those of Codex's own threads, such as a reviewer's, that have no parent here. */
export function strays(host: Host): string[] {
  const catalog = Catalog.of(host);
  const unlisted = [...catalog.rollouts.values()].filter((rollout) => {
    const source = catalog.sourceOf(rollout);
    return isSubagent(source) && !parentIn(source) && !catalog.threads.has(catalog.parentOf(rollout) ?? '');
  });
  return [
    ...[ACTIVE, ARCHIVE].flatMap((folder) => straysIn(join(dataDir(host), folder), (path) => !!rolloutAt(path))),
    ...unlisted.map(({ path }) => path),
  ];
}

/** Follows links, as Codex does, down to the folder of a day. */
function pathsBelow(folder: string, depth: number, scan: Scan): string[] {
  return scan.entries(folder).flatMap((entry) => {
    const path = `${folder}${sep}${entry.name}`;
    if (entry.name.startsWith('rollout-')) return entry.isDirectory() ? [] : path;
    return depth > 0 && !entry.isFile() ? pathsBelow(path, depth - 1, scan) : [];
  });
}

/** Returns undefined for a file that is missing or damaged. */
export const unlessUnreadable = <T>(read: () => T): T | undefined => unlessFailing(BatonError, read);

function readNames(path: string): Map<string, string> {
  const names = new Map<string, string>();
  new Scan().readFile(path, () =>
    forEachRecord(readBatches(path), (line) => names.set(line.text('id') ?? '', line.text('thread_name') ?? '')),
  );
  return names;
}
