import { Tally } from '../../base/collections.ts';
import { isSettings } from '../../base/settings/documents.ts';
import type { Json } from '../../jsonl/json.ts';
import { type SessionFile, TRANSCRIPT } from '../../session/adapter.ts';
import { fileAt, mentions } from '../../session/files.ts';
import { sieveFor, sift } from '../../session/filtering.ts';
import { rebuilt } from '../../session/stores/logs.ts';

// A session is a log of operations on an ordered map of messages.

export const isLog = (name: string): boolean => name === TRANSCRIPT || /^subagents\/[\w-]+\.jsonl$/.test(name);

export type Operation = 'rewind' | 'patch' | 'message' | 'set' | 'header';

/** In the order in which Gemini CLI tells them apart. */
export function operationOf(record: Json): Operation | undefined {
  if (record.text('$rewindTo') !== undefined) return 'rewind';
  if (record.get('$patch')?.isObject) return 'patch';
  if (record.text('id') !== undefined) return 'message';
  if (record.get('$set')?.isObject) return 'set';
  return record.text('sessionId') === undefined ? undefined : 'header';
}

export function idsIn(patch: Json | undefined, key: 'removeIds' | 'orderIds'): string[] {
  return (patch?.get(key)?.items() ?? []).flatMap((id) => id.string() ?? []);
}

/** Applies a patch's removals and its order, in which messages that are not named go first. */
export function rearrange<T>(messages: Map<string, T>, patch: Json | undefined): void {
  for (const id of idsIn(patch, 'removeIds')) messages.delete(id);
  for (const id of idsIn(patch, 'orderIds')) {
    const message = messages.get(id);
    if (messages.delete(id)) messages.set(id, message as T);
  }
}

/** Names each message where it first stands, and each removal. Gemini CLI writes the rest by merely resuming. */
export function identify(): (record: Json) => string | undefined {
  const live = new Set<string>();
  return (record) => {
    const id = record.text('id');
    if (id === undefined) {
      const removed = idsIn(record.get('$patch'), 'removeIds');
      for (const each of removed) live.delete(each);
      return removed.length > 0 ? `without ${removed.length} from ${removed[0]}` : undefined;
    }
    if (live.has(id)) return undefined;
    live.add(id);
    return id;
  };
}

/**
 * A stored log with one message to a record, and rewinds spelled as removals. A rewind to a message that is not there
 * empties the session, so it would survive neither filtering nor being appended to another copy.
 */
export function logAt(name: string, path: string): SessionFile {
  const stored = fileAt(name, path);
  function read(): Iterable<Buffer> {
    // The old form is one object, on many lines.
    const isDocument = path.endsWith('.json');
    const batches = isDocument ? sift(stored.read(), sieveFor(path, Boolean, new Tally())) : stored.read();
    const needsEdit = isDocument || mentions(stored, '"$rewindTo"', '"messages"', '"$patch":{"id"');
    return needsEdit ? withRewindsAsRemovals(batches, path) : batches;
  }
  return { name, read };
}

function withRewindsAsRemovals(batches: Iterable<Buffer>, source: string): Iterable<Buffer> {
  const live = new Map<string, true>();
  const removal = (removeIds: string[], orderIds?: string[]): object => {
    for (const id of removeIds) live.delete(id);
    return { $patch: { removeIds, orderIds } };
  };

  /** The records that stand for this one, unless it stays as it is. */
  function replacementsFor(record: Json): unknown[] | undefined {
    const operation = operationOf(record);
    if (operation === 'message') return void live.set(record.text('id') as string, true);
    if (operation === 'rewind') {
      const ids = [...live.keys()];
      return [removal(ids.slice(Math.max(0, ids.indexOf(record.text('$rewindTo') as string))))];
    }
    if (operation === 'patch') {
      rearrange(live, record.get('$patch'));
      if (record.get('$patch')?.text('id') === undefined) return undefined;
      const { id, content, toolCalls, updates, ...rest } = record.value('$patch') as Record<string, unknown>;
      return [{ $patch: { updates: [{ id, content, toolCalls }, updates ?? []].flat(), ...rest } }];
    }
    const holder = operation === 'set' ? record.get('$set') : record;
    if (!operation || !holder?.get('messages')?.isArray) return undefined;
    const { messages: listed, ...metadata } = holder.parse() as { messages: unknown[] };
    const messages = listed.filter((each): each is { id: string } => isSettings(each) && typeof each.id === 'string');
    const ids = new Set(messages.map(({ id }) => id));
    const gone = [...live.keys()].filter((id) => !ids.has(id));
    for (const id of ids) {
      live.delete(id);
      live.set(id, true);
    }
    return operation === 'set' ? [{ $set: metadata }, ...messages, removal(gone, [...ids])] : [metadata, ...messages];
  }

  const linesFor = (record: Json) => replacementsFor(record)?.map((each) => JSON.stringify(each)) ?? [record.raw];
  return rebuilt(batches, source, linesFor);
}
