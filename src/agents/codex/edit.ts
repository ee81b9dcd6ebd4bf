import type { Database } from '../../base/sqlite.ts';
import { loadZstd, type Zstd } from '../../bundle/zstd.ts';
import type { Change, Row, RowChange } from '../../journal/changes.ts';
import { type Stage, stampOf } from '../../journal/stage.ts';
import { LINE_FEED } from '../../jsonl/lines.ts';
import { editRecords } from '../../jsonl/records.ts';
import type { ChangeContext } from '../../session/adapter.ts';
import { changeRows } from '../../session/stores/tables.ts';
import type { BatchEdit } from '../../session/unmasking.ts';
import type { Catalog } from './catalog.ts';
import { columnNames, databasesOf, readIfMade } from './database.ts';
import { isCompressed, isDocument, type Rollout } from './layout.ts';
import { kindOf } from './records.ts';
import { readRollout } from './rollout.ts';

// Edits to rollouts that are in place. Forks and the projection hold byte offsets into them, which have to follow.

/** What else changes in each of the databases. `edited` are the ids of the rollouts that change. */
interface RowEdits {
  index(database: Database): RowChange[];
  projection?(database: Database, edited: string[]): RowChange[];
}

/** The changes that edit threads in their rollouts, and keep Codex's databases in step. */
export async function editThreads(
  catalog: Catalog,
  editOf: (thread: string) => BatchEdit | undefined,
  { host, stage }: ChangeContext,
  rows: RowEdits,
): Promise<Change[]> {
  const { index, projection } = databasesOf(host);
  const { changes, shifted } = editRollouts(catalog, editOf, stage, await loadZstd());
  const inIndex = readIfMade(index, rows.index) ?? [];
  const inProjection = readIfMade(projection, (database) => [
    ...shiftProjection(database, shifted),
    ...(rows.projection?.(database, [...shifted.keys()]) ?? []),
  ]);
  return [...changes, ...changeRows(index, inIndex, stage), ...changeRows(projection, inProjection ?? [], stage)];
}

/** A fork holds a byte offset into its parent, and may be in another project. So parents go first, and forks follow. */
function editRollouts(
  catalog: Catalog,
  editOf: (thread: string) => BatchEdit | undefined,
  stage: Stage,
  zstd: Zstd,
): { changes: Change[]; shifted: Map<string, Offsets> } {
  const changes: Change[] = [];
  const shifted = new Map<string, Offsets>();
  const visited = new Set<string>();

  function visit(rollout: Rollout): void {
    if (visited.has(rollout.id)) return;
    visited.add(rollout.id);
    const base = catalog.header(rollout)?.base;
    const parent = base && catalog.rollouts.get(base.rollout);
    if (parent) visit(parent);
    const endOffset = base && (shifted.get(base.rollout)?.after(base.endOffset) ?? base.endOffset);
    const edit = editOf(rollout.thread);
    const { path } = rollout;
    const before = edit || endOffset !== base?.endOffset ? catalog.scan.read(path, () => stampOf(path)) : undefined;
    if (!before) return;

    const offsets = new Offsets();
    function* batches(): Generator<Buffer> {
      for (const batch of readRollout(path)) {
        const own = edit?.(batch) ?? batch;
        const edited =
          endOffset === base?.endOffset
            ? own
            : editRecords(own, (record) => {
                if (kindOf(record) === 'session_meta')
                  record.get('payload')?.get('history_base')?.set('end_byte_offset', endOffset);
              });
        offsets.add(batch, edited);
        yield isCompressed(path) ? zstd.compress(edited) : edited;
      }
    }
    const staged = catalog.scan.readFile(path, () => stage.write(batches()));
    if (!staged || !offsets.isEdited) return;
    shifted.set(rollout.id, offsets);
    if (isDocument(path)) changes.push(...catalog.rewrite(rollout, before, staged, before.mtimeMs));
    else changes.push({ kind: 'replace', path, staged, before, mtimeMs: before.mtimeMs });
  }

  for (const rollout of catalog.rollouts.values()) visit(rollout);
  return { changes, shifted };
}

/** An update of the columns whose value would change, if any would. */
export function rowUpdate(table: string, key: Row, before: Row, after: Row): RowChange[] {
  const changed = Object.keys(after).filter((name) => after[name] !== before[name]);
  const only = (row: Row): Row => Object.fromEntries(changed.map((name) => [name, row[name]]));
  return changed.length > 0 ? [{ op: 'update', table, key, values: only(after), before: only(before) }] : [];
}

/** Deleting the projection instead would blank the turns that forks and reverts inherit. */
function shiftProjection(database: Database, shifted: ReadonlyMap<string, Offsets>): RowChange[] {
  const tables = { thread_history_projection_state: ['thread_id'], thread_turns: ['thread_id', 'turn_id'] };
  return Object.entries(tables).flatMap(([table, keys]) => {
    const columns = [...columnNames(database, table)].filter((name) => /^\w+_byte_offset$/.test(name));
    if (columns.length === 0) return [];
    const query = database.prepare(`SELECT ${[...keys, ...columns]} FROM ${table} WHERE thread_id = ?`);
    return [...shifted].flatMap(([id, offsets]) =>
      query.all(id).flatMap((row) => {
        const key = Object.fromEntries(keys.map((name) => [name, row[name]]));
        const after = columns.map((name) => [name, row[name] === null ? null : offsets.after(row[name])]);
        return rowUpdate(table, key, row, Object.fromEntries(after));
      }),
    );
  });
}

/** Where the ends of a file's lines lie once some of the lines have been edited. */
export class Offsets {
  isEdited = false;
  /** For each line whose length changed: where it used to end, and how far all from there on has shifted. */
  readonly #ends: number[] = [];
  readonly #shifts: number[] = [];
  #position = 0;

  /** Takes the file batch by batch. Both have the same number of lines. */
  add(original: Buffer, edited: Buffer): void {
    this.isEdited ||= edited !== original;
    const earlier = this.#shifts.at(-1) ?? 0;
    for (let [old, now] = [0, 0]; edited !== original && old < original.length; ) {
      old = original.indexOf(LINE_FEED, old) + 1 || original.length;
      now = edited.indexOf(LINE_FEED, now) + 1 || edited.length;
      if (earlier + now - old === (this.#shifts.at(-1) ?? 0)) continue;
      this.#ends.push(this.#position + old);
      this.#shifts.push(earlier + now - old);
    }
    this.#position += original.length;
  }

  after(offset: number): number {
    let [low, high] = [0, this.#ends.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.#ends[middle] <= offset) low = middle + 1;
      else high = middle;
    }
    return offset + (this.#shifts[low - 1] ?? 0);
  }
}
