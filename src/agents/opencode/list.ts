import { lstatSync } from 'node:fs';
import { join } from 'node:path';
import { isFolder } from '../../base/disk.ts';
import { BatonError } from '../../base/errors.ts';
import { LINE_FEED, toBatches } from '../../jsonl/lines.ts';
import { type SessionFile, TRANSCRIPT } from '../../session/adapter.ts';
import { fileAt } from '../../session/files.ts';
import { familyOf, type Reader, reading, streaming } from './database.ts';
import { sessionOf } from './exported.ts';
import { childLog, dataDir, nativePath, type OpencodeSession, SIDE_FILE } from './layout.ts';
import type { ProductHost } from './product.ts';
import { isSessionId, UNDONE, UndoneRows } from './records.ts';

/** Measuring a part visits its page. Past this many parts, a listing would read much of the database. */
const MEASURED_PARTS = 20_000;
const SAMPLED_PARTS = 2000;

export function listSessions(host: ProductHost, wanted: (id: string) => boolean): OpencodeSession[] {
  const sessions = reading(host, (reader) => {
    const rows = reader
      .query(
        `SELECT id, directory, title, time_updated FROM session
         WHERE parent_id IS NULL AND EXISTS (SELECT 1 FROM message WHERE session_id = session.id)`,
      )
      .all()
      .filter(({ id }) => isSessionId(id) && wanted(id));
    const ids = rows.map(({ id }) => id);
    const sizes = sizesOf(reader, ids);
    return rows.map((row, index) => sessionOf(host.product.name, row, row.time_updated, sizes[index]));
  });
  return sessions ?? [];
}

/** The bytes in each session's parts. In a long listing they are estimated from the index and a sample. */
function sizesOf(reader: Reader, ids: string[]): number[] {
  const count = reader.query('SELECT count(*) AS n FROM part WHERE session_id = ?');
  const counts: number[] = ids.map((id) => count.get(id).n);
  if (ids.length === 1 || counts.reduce((sum, n) => sum + n, 0) <= MEASURED_PARTS) {
    const measure = reader.query('SELECT total(octet_length(data)) AS n FROM part WHERE session_id = ?');
    return ids.map((id) => measure.get(id).n);
  }
  const { mean } = reader
    .query('SELECT avg(n) AS mean FROM (SELECT octet_length(data) AS n FROM part ORDER BY rowid DESC LIMIT ?)')
    .get(SAMPLED_PARTS);
  return counts.map((n) => Math.round(n * mean));
}

export function sessionFiles(host: ProductHost, id: string): SessionFile[] {
  const log = (name: string, session: string): SessionFile => ({
    name,
    read: () =>
      streaming(host, (reader) => toBatches(linesOf(reader, session, host.product.label), `Session ${session}`)),
  });
  const others = reading(host, (reader) => {
    const family = familyOf(reader, id);
    const sideFiles = [...new Set(family.flatMap((member) => sideFilesOf(reader, dataDir(host), member)))];
    return [
      ...family.slice(1).map((child) => log(childLog(child), child)),
      ...sideFiles.map((name) => fileAt(name, join(dataDir(host), name))),
    ];
  });
  return [log(TRANSCRIPT, id), ...(others ?? [])];
}

/** Long tool output, which opencode deletes after a week, and the plan of a session outside a repository. */
function sideFilesOf(reader: Reader, data: string, id: string): string[] {
  const plans = reader.query("SELECT time_created || '-' || slug || '.md' AS path FROM session WHERE id = ?");
  const outputs = reader.query(
    `SELECT data ->> '$.state.metadata.outputPath' AS path FROM part
     WHERE session_id = ? AND data GLOB '*outputPath*' AND json_valid(data)`,
  );
  return Object.entries({ plans, 'tool-output': outputs })
    .flatMap(([folder, statement]) => {
      const rows = isFolder(join(data, folder)) ? statement.all(id) : [];
      return rows.map(({ path }) => `${folder}/${String(path).split(/[\\/]/).at(-1)}`);
    })
    .filter((name) => SIDE_FILE.test(name) && lstatSync(join(data, name), { throwIfNoEntry: false })?.isFile());
}

/** SQLite writes the record, so that `data` is neither decoded nor parsed. */
function lineOf(type: string, more = ''): string {
  return `CAST(concat('{"type":"${type}","id":', json_quote(id), ${more} ',"time_created":', time_created,
    ',"time_updated":', time_updated, ',"data":', data, '}', char(10)) AS BLOB) AS line`;
}

const MESSAGES = `SELECT id, ${lineOf('message')} FROM message WHERE session_id = ? ORDER BY time_created, id`;
const PARTS = `SELECT id, ${lineOf('part', `',"message_id":', json_quote(message_id),`)} FROM part
  WHERE message_id = ? ORDER BY id`;

function* linesOf(reader: Reader, id: string, label: string): Generator<Uint8Array | string> {
  const line = (record: object): string => `${JSON.stringify(record)}\n`;
  const row = reader
    .query("SELECT *, iif(json_valid(revert), revert, 'null') AS undo FROM session WHERE id = ?")
    .get(id);
  if (!row) throw new BatonError(`${label} no longer has session ${id}. "baton sessions" lists those that it has.`);
  const { undo, revert, ...session } = row;
  yield line({ type: 'session', ...session, directory: nativePath(session.directory) });

  const undone = new UndoneRows(JSON.parse(undo));
  // While this cursor is open, every query sees the database as it was at the start.
  for (const message of reader.prepare(MESSAGES).iterate(id)) {
    if (undone.hidesMessage(message.id)) {
      yield line(UNDONE);
      continue;
    }
    yield onOneLine(message.line);
    for (const part of undone.visible(reader.query(PARTS).all(message.id))) yield onOneLine(part.line);
  }

  const todos = reader.query('SELECT content, status, priority FROM todo WHERE session_id = ? ORDER BY position');
  for (const todo of todos.all(id)) yield line({ type: 'todo', ...todo });
  if (reader.has('session_message')) {
    const newer = reader.query("SELECT 'v2' AS type FROM session_message WHERE session_id = ?");
    yield* newer.all(id).map(line);
  }
}

/** Another tool may have stored indented JSON. */
function onOneLine(line: Uint8Array): Uint8Array {
  const bytes = Buffer.from(line.buffer, line.byteOffset, line.length);
  for (let at = bytes.indexOf(LINE_FEED); at < bytes.length - 1; at = bytes.indexOf(LINE_FEED, at)) bytes[at] = 0x20;
  return bytes;
}
