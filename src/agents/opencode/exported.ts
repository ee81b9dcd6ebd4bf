import { readFileSync, statSync } from 'node:fs';
import { BatonError } from '../../base/errors.ts';
import { MAX_RECORD_BYTES, MIB } from '../../base/limits.ts';
import { textAt } from '../../base/loose-json.ts';
import { toBatches } from '../../jsonl/lines.ts';
import { firstRecord, mapRecords } from '../../jsonl/records.ts';
import { type Arrival, type SessionFile, TRANSCRIPT, UNKNOWN_PROJECT } from '../../session/adapter.ts';
import { fileAt, logOf, readHead, titleFrom } from '../../session/files.ts';
import { nativePath, type OpencodeSession } from './layout.ts';
import { type Product, productOfVersion } from './product.ts';
import { isSessionId, type MessageData, type Revert, UNDONE, UndoneRows } from './records.ts';

// A session in a file: what `opencode export` prints, or the log that a bundle holds.

export interface Exported {
  info: Record<string, unknown> & { time?: { created?: number; updated?: number }; revert?: Revert };
  messages: Iterable<Message>;
}

export interface Message {
  info: MessageData & { id: string };
  parts: ({ id: string } & Record<string, unknown>)[];
}

export function openTranscript(path: string, product: Product): OpencodeSession | undefined {
  const header = headerOf(transcriptAt(path));
  if (typeof header?.id !== 'string' || !isSessionId(header.id) || typeof header.slug !== 'string') return undefined;
  if (productOfVersion(header.version) !== product) return undefined;
  const { size, mtimeMs } = statSync(path);
  const time = typeof header.time_updated === 'number' ? header.time_updated : mtimeMs;
  return { ...sessionOf(product.name, { ...header, id: header.id }, time, size), file: path };
}

function headerOf(log: SessionFile): Record<string, unknown> | undefined {
  const first = firstRecord(log.read(), (record) => record.text('type') === 'session' && record.parse());
  return (first || undefined) as Record<string, unknown> | undefined;
}

export function transcriptAt(path: string): SessionFile {
  const [head = Buffer.alloc(0)] = readHead(path);
  const start = head.toString('utf8', 0, 8192);
  const isExport = /^\s*\{\s*"(info|messages)"\s*:/.test(start) && /"(id|sessionID)"\s*:\s*"ses/.test(start);
  return isExport ? logOf(TRANSCRIPT, () => recordsOf(readExport(path))) : fileAt(TRANSCRIPT, path);
}

function readExport(path: string): Exported {
  if (statSync(path).size > MAX_RECORD_BYTES) {
    throw new BatonError(`${path} is a document over ${MAX_RECORD_BYTES / MIB} MiB, which is past baton's limit.`);
  }
  try {
    const exported: Exported & { messages: Message[] } = JSON.parse(new TextDecoder().decode(readFileSync(path)));
    if (exported.info.id && exported.messages.every(({ info, parts }) => info.time && parts.every(({ id }) => id))) {
      return exported;
    }
  } catch (error) {
    if (!(error instanceof SyntaxError || error instanceof TypeError)) throw error;
  }
  throw new BatonError(
    'That opencode export is damaged or cut short, as happens when it goes through a pipe. ' +
      'Make it again with "opencode export ID > FILE".',
  );
}

export function* recordsOf({ info: session, messages }: Exported): Generator<object> {
  const { id, slug = 'imported', directory, title, version, time, revert } = session;
  const times = { time_created: time?.created, time_updated: time?.updated };
  yield { type: 'session', id, slug, directory, title, version, ...times };
  const undone = new UndoneRows(revert);
  for (const { info, parts } of messages) {
    const { id: message_id, sessionID, ...data } = info;
    if (undone.hidesMessage(message_id)) {
      yield UNDONE;
      continue;
    }
    const times = { time_created: data.time.created, time_updated: data.time.completed ?? data.time.created };
    yield { type: 'message', id: message_id, ...times, data };
    for (const { id, sessionID, messageID, ...data } of undone.visible(parts)) {
      yield { type: 'part', id, message_id, ...times, data };
    }
  }
}

/** A converted session as the document that `opencode import` takes, with a record to a line. */
export function exportTranscript({ id, project, title, updatedAt, files: [log] }: Arrival): SessionFile {
  const sessionID = id;
  function* chunks(): Generator<string> {
    let [messages, parts] = [0, 0];
    for (const row of mapRecords(log.read(), (record) => record.parse() as Record<string, unknown>)) {
      const own = { id: row.id, sessionID, ...(row.data as object) };
      if (row.type === 'session') {
        const time = { created: row.time_created, updated: updatedAt };
        const info = { id, slug: row.slug, projectID: 'global', directory: project, title, version: row.version, time };
        yield `{"info":${JSON.stringify(info)},\n"messages":[\n`;
      } else if (row.type === 'message') {
        yield `${messages++ > 0 ? ']},' : ''}{"info":${JSON.stringify(own)},"parts":[\n`;
        parts = 0;
      } else {
        yield `${parts++ > 0 ? ',' : ''}${JSON.stringify({ ...own, messageID: row.message_id })}\n`;
      }
    }
    yield ']}]}\n';
  }
  return { name: `${id}.json`, read: () => toBatches(chunks(), id) };
}

/** A session from the members that all of opencode's forms have. */
export function sessionOf(agent: string, about: { id: string }, time: number, bytes: number): OpencodeSession {
  const project = nativePath(textAt(about, 'directory') ?? UNKNOWN_PROJECT);
  return {
    id: about.id,
    agent,
    project,
    title: titleFrom(textAt(about, 'title') ?? ''),
    updatedAt: Math.round(time),
    bytes,
  };
}
