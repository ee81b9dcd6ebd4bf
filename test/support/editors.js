import { createHash, randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { encode } from '../../src/base/protobuf.ts';
import { jsonLines } from './machine.js';
import { createDatabase, runSql } from './sqlite.js';

// Stores in the shapes that public readers describe. Neither Cursor nor VS Code wrote them.

export const CURSOR_USER = '.config/Cursor/User';
export const TIME = Date.UTC(2026, 2, 1);

/** Puts values into a `state.vscdb`, which is made if need be. */
export function putRows(machine, folder, table, rows) {
  const path = join(machine.home, folder, 'state.vscdb');
  const schema = (name) => `CREATE TABLE ${name} (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB);`;
  if (!existsSync(path)) createDatabase(path, schema('ItemTable') + schema('cursorDiskKV'));
  for (const [key, value] of Object.entries(rows))
    runSql(path, `INSERT INTO ${table} VALUES (?, ?)`, key, typeof value === 'string' ? value : JSON.stringify(value));
  return path;
}

export const bubblesOf = (...texts) => texts.map((text, index) => ({ type: 1 + (index % 2), text }));

export function seedComposer(machine, bubbles, { id = randomUUID(), ...composer } = {}) {
  // Keys fall as the conversation goes on, so only the headers give the order.
  const named = bubbles.map((bubble, index) => ({ bubbleId: `${99 - index}-${id}`, ...bubble }));
  putRows(machine, `${CURSOR_USER}/globalStorage`, 'cursorDiskKV', {
    [`composerData:${id}`]: {
      lastUpdatedAt: TIME + bubbles.length,
      workspaceIdentifier: { uri: { fsPath: machine.project } },
      fullConversationHeadersOnly: named.map(({ bubbleId, type }) => ({ bubbleId, type })),
      ...composer,
    },
    ...Object.fromEntries(named.map((bubble) => [`bubbleId:${id}:${bubble.bubbleId}`, bubble])),
  });
  return id;
}

/** A message that is `undefined` is listed, but its blob is missing. */
export function seedCliChat(machine, messages, id = randomUUID()) {
  const path = join(machine.home, '.cursor/chats/0123', id, 'store.db');
  createDatabase(path, 'CREATE TABLE meta (key TEXT, value TEXT); CREATE TABLE blobs (id TEXT PRIMARY KEY, data BLOB)');
  function put(bytes) {
    const hash = createHash('sha256').update(bytes).digest();
    runSql(path, 'INSERT INTO blobs VALUES (?, ?)', hash.toString('hex'), bytes);
    return hash;
  }
  const hashes = messages.map((message) => (message ? put(Buffer.from(JSON.stringify(message))) : Buffer.alloc(32)));
  const root = put(encode({ 1: hashes, 9: pathToFileURL(machine.project).href }));
  const about = { agentId: id, name: 'New Agent', latestRootBlobId: root.toString('hex') };
  runSql(path, "INSERT INTO meta VALUES ('0', ?)", Buffer.from(JSON.stringify(about)).toString('hex'));
  return id;
}

export const requestOf = (text, reply, more) => ({
  requestId: `request_${randomUUID()}`,
  timestamp: TIME,
  message: { text },
  response: [{ value: reply }],
  result: {},
  ...more,
});

export function seedVsCodeChat(machine, requests, { edits = [], ending = 'jsonl', edition = 'Code' } = {}) {
  const id = randomUUID();
  const folder = `.config/${edition}/User/workspaceStorage/0123`;
  machine.write(`${folder}/workspace.json`, JSON.stringify({ folder: pathToFileURL(machine.project).href }));
  const chat = { version: 3, creationDate: TIME, sessionId: id, requests };
  const text = ending === 'json' ? JSON.stringify(chat, null, 2) : jsonLines([{ kind: 0, v: chat }, ...edits]);
  return { id, folder, path: machine.write(`${folder}/chatSessions/${id}.${ending}`, text) };
}
