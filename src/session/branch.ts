import type { Tally } from '../base/collections.ts';
import type { Json } from '../jsonl/json.ts';
import { forEachRecord, mapRecords } from '../jsonl/records.ts';
import type { DeadBranches, Format, SessionFile } from './adapter.ts';
import type { Links } from './chain.ts';
import type { Item } from './conversation.ts';

/** `leaf` and its ancestors, the root last. A cycle ends the walk. */
export function ancestry(parents: ReadonlyMap<string, string | undefined>, leaf: string | undefined): Set<string> {
  const ids = new Set<string>();
  for (let id = leaf; id !== undefined && !ids.has(id); id = parents.get(id)) ids.add(id);
  return ids;
}

/** Hangs the children of a missing record, such as a damaged line, from the record before the first of them. */
export function bridge(parents: Map<string, string | undefined>): Map<string, string | undefined> {
  const missing = new Map<string, string | undefined>();
  let previous: string | undefined;
  for (const [id, parent] of parents) {
    if (parent !== undefined && !parents.has(parent) && !missing.has(parent)) missing.set(parent, previous);
    previous = id;
  }
  for (const [id, parent] of parents)
    if (parent !== undefined && missing.has(parent)) parents.set(id, missing.get(parent));
  return parents;
}

/** The ids on the branch that ends in a log's last linked record. `visit` sees each linked record on the way. */
export function lastBranch(log: SessionFile, links: Links, visit?: (record: Json, id: string) => void): Set<string> {
  const parents = new Map<string, string | undefined>();
  let leaf: string | undefined;
  forEachRecord(log.read(), (record) => {
    const id = record.text(links.id);
    if (id === undefined) return;
    parents.set(id, record.text(links.parent));
    visit?.(record, id);
    leaf = id;
  });
  return ancestry(bridge(parents), leaf);
}

/** How an agent's linked records are told apart. */
export interface Tree {
  links: Links;
  isPrompt(record: Json): boolean;
  /** Whether a record, such as a title, holds for the whole session on whichever branch it was written. */
  isSessionWide(record: Json): boolean;
}

/** The linked records of a log that are not among `live`. */
export function offBranch(log: SessionFile, live: ReadonlySet<string>, tree: Tree): DeadBranches | undefined {
  const { links, isPrompt, isSessionWide } = tree;
  const dead = new Set<string | undefined>();
  let turns = 0;
  forEachRecord(log.read(), (record) => {
    const id = record.text(links.id);
    if (id === undefined || live.has(id) || dead.has(id) || isSessionWide(record)) return;
    dead.add(id);
    if (isPrompt(record)) turns++;
  });
  if (dead.size === 0) return undefined;
  return {
    turns,
    prune() {
      let previous: string | null = null;
      return (record) => {
        const id = record.text(links.id);
        if (dead.has(id)) return false;
        if (id !== undefined && live.has(id)) previous = id;
        else if (record.text(links.parent) !== undefined) record.set(links.parent, previous);
        return true;
      };
    },
  };
}

export function countRewound(items: Item[], leftOut: Tally | undefined): void {
  if (items.some((item) => item.kind === 'message' && item.role === 'user')) leftOut?.add('rewound turns');
}

/** What `read` makes of each record. The lines that it has to pass over are counted. */
export function* readItems<T = Item>(
  log: SessionFile,
  read: (record: Json) => T[] | undefined,
  leftOut?: Tally,
): Generator<T> {
  for (const items of mapRecords(log.read(), read, () => leftOut?.add('damaged lines'))) yield* items;
}

/** The items of the records on a branch, in the log's order. `readDead` is for the others, whose prompts are counted. */
export function readBranch(
  log: SessionFile,
  { links, branch, leftOut }: { links: Links; branch: ReadonlySet<string>; leftOut?: Tally },
  read: (record: Json, id: string) => Item[],
  readDead = read,
): Iterable<Item> {
  function readLinked(record: Json): Item[] | undefined {
    const id = record.text(links.id);
    if (id === undefined) return undefined;
    if (branch.has(id)) return timed(read(record, id), record, id);
    if (leftOut) countRewound(readDead(record, id), leftOut);
    return undefined;
  }
  return readItems(log, readLinked, leftOut);
}

/** How a format reads a log in which `liveBranch` finds the records that count, and each is read by itself. */
export function treeReader(
  tree: Tree,
  liveBranch: (log: SessionFile) => ReadonlySet<string>,
  read: (record: Json) => Item[],
): Pick<Format, 'findDeadBranches' | 'readConversation'> {
  return {
    findDeadBranches: (log) => offBranch(log, liveBranch(log), tree),
    readConversation: (log, leftOut) => readBranch(log, { links: tree.links, branch: liveBranch(log), leftOut }, read),
  };
}

/** Gives the items their record's id and its `timestamp`, which is an ISO date or milliseconds. */
export function timed(items: Item[], record: Json, id?: string): Item[] {
  if (items.length === 0) return items;
  const stamp = record.text('timestamp') ?? record.value('timestamp');
  const time = (typeof stamp === 'number' ? stamp : Date.parse(String(stamp))) || undefined;
  for (const item of items) {
    item.time = time;
    item.record = id;
  }
  return items;
}
