import { ifDecodable, Message } from '../../base/protobuf.ts';
import { isSettings } from '../../base/settings/documents.ts';
import type { RowChange, SqlValue } from '../../journal/changes.ts';
import { inputOf } from '../../session/content.ts';
import { columnsOf, readDatabase, requireColumns, unknownSchema } from '../../session/stores/tables.ts';
import { type Revision, reviseList, summariesIn } from './summaries.ts';

// `state.vscdb`, from two keys of which the IDE lists conversations. Its other keys hold the login, and are never read.

const SUMMARIES = 'antigravityUnifiedStateSync.trajectorySummaries';
const CHATS = 'chat.ChatSessionStore.index';
const table = 'ItemTable';

interface Profile {
  /** As stored, which may be text or a blob. */
  stored: Map<string, SqlValue>;
  list: Uint8Array;
  summaries: Map<string, Uint8Array>;
  chats: { entries: Record<string, unknown> };
}

function textOf(value: SqlValue | undefined): string {
  return value instanceof Uint8Array ? Buffer.from(value).toString() : String(value ?? '');
}

function readProfile(path: string): Profile {
  const rows = readDatabase(path, (database) => {
    requireColumns(columnsOf(database, path, table), ['key', 'value']);
    return database.prepare(`SELECT key, value FROM ${table} WHERE key IN (?, ?)`).all(SUMMARIES, CHATS);
  });
  const stored = new Map<string, SqlValue>(rows.map(({ key, value }) => [key, value]));
  const encoded = textOf(stored.get(SUMMARIES));
  const list = Buffer.from(encoded, 'base64');
  const summaries = /[^A-Za-z0-9+/=\s]/.test(encoded) ? undefined : ifDecodable(() => summariesIn(list));
  if (!summaries) throw unknownSchema(path, `${SUMMARIES} cannot be decoded`);
  const chats = inputOf(textOf(stored.get(CHATS)) || '{"version":1,"entries":{}}');
  if (!isSettings(chats) || chats.version !== 1 || !isSettings(chats.entries)) {
    throw unknownSchema(path, `${CHATS} is not a version 1 index`);
  }
  return { stored, list, summaries, chats: { ...chats, entries: chats.entries } };
}

/** The conversations that the IDE lists, with their titles. */
export function titlesInProfile(path: string): Map<string, string | undefined> {
  const { summaries, chats } = readProfile(path);
  const titles = new Map<string, string | undefined>();
  for (const [id, summary] of summaries) {
    const chat = chats.entries[id];
    const chatTitle = isSettings(chat) && typeof chat.title === 'string' ? chat.title : undefined;
    titles.set(id, ifDecodable(() => new Message(summary).text(1)) ?? chatTitle);
  }
  return titles;
}

export function reviseProfile(path: string, revision: Revision): RowChange[] {
  const { stored, list, chats } = readProfile(path);
  const { entries } = chats;
  const chatsBefore = JSON.stringify(chats);
  for (const { id, title, updatedAt } of revision.put ?? []) {
    const old = entries[id];
    entries[id] = { ...(isSettings(old) ? old : { sessionId: id, title, isStale: false }), lastModified: updatedAt };
  }
  if (revision.drop) delete entries[revision.drop];

  const base64 = (bytes: Uint8Array): string => Buffer.from(bytes).toString('base64');
  const texts = [
    [SUMMARIES, base64(list), base64(reviseList(list, revision, true))],
    [CHATS, chatsBefore, JSON.stringify(chats)],
  ];
  return texts.flatMap(([key, before, after]): RowChange | [] => {
    const old = stored.get(key);
    if (after === before) return [];
    if (old === undefined) return { op: 'insert', table, key: { key }, values: { value: after } };
    const value = old instanceof Uint8Array ? Buffer.from(after) : after;
    return { op: 'update', table, key: { key }, values: { value }, before: { value: old } };
  });
}
