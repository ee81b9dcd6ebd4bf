import { BatonError } from '../base/errors.ts';
import type { Json } from '../jsonl/json.ts';
import { filterRecords, forEachRecord, type RecordFilter } from '../jsonl/records.ts';
import { type Adapter, INERT, type SessionFile } from './adapter.ts';
import type { Links } from './chain.ts';
import type { Item } from './conversation.ts';
import { filterContext } from './counts.ts';

// A turn is a typed prompt and all that follows it, up to the next. Turns are numbered from 1 as the filter counts
// them, so every list, view and cut agrees. The logs here are live and inert.

export interface Turn {
  /** The position of its first record. */
  start: number;
  /** Where its prompt stands, in bytes. */
  offset: number;
  /** The name of its first record that has one. */
  name?: string;
}

export function turnsIn({ format }: Adapter, log: SessionFile): Turn[] {
  const context = filterContext(INERT);
  const count = format.filter(context)(log.name);
  if (typeof count === 'boolean') return [];
  const identify = format.identify();
  const turns: Turn[] = [];
  let opened: Omit<Turn, 'offset'> | undefined;
  let position = 0;
  let passed = 0;
  for (const batch of log.read()) {
    forEachRecord([batch], (record) => {
      const offset = passed + record.raw.byteOffset - batch.byteOffset;
      const name = count(record) ? identify(record) : undefined;
      if (format.cut?.opensTurn?.(record)) opened = { start: position };
      if (opened) opened.name ??= name;
      if (context.kept.of('turns') > turns.length) {
        turns.push({ start: position, name, ...opened, offset });
        opened = undefined;
      }
      position++;
    });
    passed += batch.length;
  }
  return turns;
}

/**
 * The conversation, with `turn` on the first item of each prompt. One prompt can be several items, and a person can
 * also speak in mid-turn, so the reader is handed the log prompt by prompt to see how far it has got.
 */
export function* numberedItems(adapter: Adapter, log: SessionFile, turns = turnsIn(adapter, log)): Generator<Item> {
  let reached = 0;
  function* read(): Generator<Buffer> {
    let next = 0;
    let passed = 0;
    for (const batch of log.read()) {
      let from = 0;
      for (; next < turns.length && turns[next].offset < passed + batch.length; next++) {
        reached = next;
        yield batch.subarray(from, turns[next].offset - passed);
        from = turns[next].offset - passed;
      }
      reached = next;
      yield batch.subarray(from);
      passed += batch.length;
    }
  }
  let turn = 0;
  for (const item of adapter.format.readConversation({ name: log.name, read })) {
    const isSaid = (item.kind === 'message' || item.kind === 'image') && item.role === 'user';
    yield isSaid && turn < reached ? { ...item, turn: ++turn } : item;
  }
}

/** What was typed to start each turn. */
export function promptsIn(adapter: Adapter, log: SessionFile, turns = turnsIn(adapter, log)): string[] {
  const prompts = turns.map(() => '');
  let turn = 0;
  for (const item of numberedItems(adapter, log, turns)) {
    if ('turn' in item) turn = item.turn ?? turn;
    if (turn > 0 && item.kind === 'message' && item.role === 'user') prompts[turn - 1] ||= item.text;
  }
  return prompts;
}

export interface Cutting {
  turns: Turn[];
  keeps(turn: number): boolean;
  /** Nothing may tell of the turns that go, so titles and later summaries go too. */
  isExcerpt: boolean;
}

/** The log with only the chosen turns. It must be filtered again, which renumbers and mends the rest. */
export function cutLog({ format: { cut }, label }: Adapter, log: SessionFile, cutting: Cutting): SessionFile {
  if (!cut) throw new BatonError(`baton cannot cut a session of ${label} into turns. Hand it over whole.`);
  const { turns, keeps, isExcerpt } = cutting;
  const { links, isHeader, isTitle, isSummary } = cut;
  const mender = cut.mend;

  function filter(): RecordFilter {
    const mend = mender?.();
    const link = links && linker(links);
    let position = 0;
    let turn = 0;
    let isWhole = true;
    return (record) => {
      if (turns[turn]?.start === position++) isWhole = keeps(++turn) && isWhole;
      const isAside = isTitle?.(record) ?? false;
      const isChosen = keeps(Math.max(1, turn)) && (isWhole || !isExcerpt || !isSummary?.(record));
      const verdict = isAside ? !isExcerpt : isChosen || (isHeader?.(record) ?? false);
      const stays = mend ? mend(record, verdict) : verdict;
      if (stays && !isHeader?.(record)) link?.(record, isAside);
      return stays;
    };
  }
  return {
    name: log.name,
    *read() {
      const keep = filter();
      for (const batch of log.read()) yield filterRecords(batch, keep);
    },
  };
}

/** Hangs a record whose parent is gone from the last one that stayed. */
function linker(links: Links): (record: Json, isAside: boolean) => void {
  const kept = new Set<string>();
  let previous: string | null = null;
  return (record, isAside) => {
    const [id, parent] = [record.text(links.id), record.text(links.parent)];
    if (id === undefined) return;
    if (parent !== undefined && !kept.has(parent)) record.set(links.parent, previous);
    kept.add(id);
    if (!isAside) previous = id;
  };
}
