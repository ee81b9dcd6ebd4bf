import { statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { readText } from '../../base/disk.ts';
import { UnreadableDataError } from '../../base/errors.ts';
import { at, parsed, textAt } from '../../base/loose-json.ts';
import { Message } from '../../base/protobuf.ts';
import type { Database } from '../../base/sqlite.ts';
import { type SessionFile, TRANSCRIPT, UNKNOWN_PROJECT } from '../../session/adapter.ts';
import { itemLog } from '../../session/item-log.ts';
import { pathOf } from '../../session/stores/editor.ts';
import { type LogSession, sessionAt, titleAmong } from '../../session/stores/logs.ts';
import { readDatabase, streamDatabase } from '../../session/stores/tables.ts';
import { entriesOf, firstPrompt } from './messages.ts';

// The CLI keeps each chat in a `store.db` of blobs. The latest root, a protobuf message, lists the messages by hash.

export const STORE = 'store.db';
const ROOT = { messages: 1, workspace: 9 };
const UNNAMED = 'New Agent';

function chatIn(database: Database) {
  const hex = database.prepare("SELECT CAST(value AS TEXT) AS value FROM meta WHERE key = '0'").get()?.value;
  const about = parsed(Buffer.from(hex ?? '', 'hex'));
  const statement = database.prepare('SELECT data FROM blobs WHERE id = ?');
  const rootId = textAt(about, 'latestRootBlobId');
  const bytes = rootId && statement.get(rootId)?.data;
  if (rootId && !bytes) throw new UnreadableDataError('The list of its messages is missing.');
  const root = new Message(bytes);
  function* messages(): Generator<unknown> {
    for (const hash of root.all(ROOT.messages)) yield parsed(statement.get(Buffer.from(hash).toString('hex'))?.data);
  }
  return { about, root, messages };
}

/** Returns undefined for a subagent, or a chat that holds no prompt. */
export function cliSession(path: string): LogSession | undefined {
  const session = readDatabase(path, (database) => {
    const { about, root, messages } = chatIn(database);
    const prompt = firstPrompt(messages());
    if (prompt === undefined || at(about, 'subagentInfo')) return undefined;
    const cwd = textAt(parsed(readText(join(dirname(path), 'meta.json'))), 'cwd');
    const name = textAt(about, 'name');
    return sessionAt(path, {
      id: basename(dirname(path)),
      agent: 'cursor',
      project: cwd ?? pathOf(root.text(ROOT.workspace)) ?? UNKNOWN_PROJECT,
      title: titleAmong(name === UNNAMED ? undefined : name, prompt),
    });
  });
  // New messages reach the write-ahead log first.
  const log = statSync(`${path}-wal`, { throwIfNoEntry: false });
  if (!session || !log?.size) return session;
  const updatedAt = Math.max(session.updatedAt, Math.round(log.mtimeMs));
  return { ...session, updatedAt, bytes: session.bytes + log.size };
}

export function cliFiles({ path, id }: LogSession): SessionFile[] {
  const messages = (): Iterable<unknown> => streamDatabase(path, (database) => chatIn(database).messages());
  return [itemLog(TRANSCRIPT, () => entriesOf(id, messages()))];
}
