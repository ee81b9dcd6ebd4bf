import { statSync } from 'node:fs';
import { readText, unlessFailing } from '../../base/disk.ts';
import { BatonError } from '../../base/errors.ts';
import { MIB } from '../../base/limits.ts';
import { isSettings, type Settings } from '../../base/settings/documents.ts';
import { uuidFrom } from '../../session/ids.ts';

// Cline keeps a transcript as one JSON document, and its last compaction as another. They travel as one log: a header,
// a record for each message, and the compaction after the last message that it covers.

export interface Message extends Settings {
  id?: string;
  role: string;
  content: unknown;
  ts?: number;
  metadata?: Settings;
}

/** Node cannot hold a text of twice this size. */
const MAX_DOCUMENT_BYTES = 256 * MIB;

/** Returns undefined if there is no such file, or a power cut left it empty. */
export function readDocument(path: string): unknown {
  if ((statSync(path, { throwIfNoEntry: false })?.size ?? 0) > MAX_DOCUMENT_BYTES)
    throw new BatonError(`${path} is a document over ${MAX_DOCUMENT_BYTES / MIB} MiB, which is past baton's limit.`);
  const text = readText(path);
  try {
    return text ? JSON.parse(text) : undefined;
  } catch {
    throw new BatonError(`${path} is not valid JSON, so Cline cannot read it either.`);
  }
}

export const objectIn = (value: unknown): Settings => (isSettings(value) ? value : {});

/** As Cline spells its documents. */
export const spelled = (document: unknown): string => `${JSON.stringify(document, null, 2)}\n`;

/** Early versions stored the bare list. A message without an id gets one that depends on its place. */
export function messagesIn(document: unknown, sessionId: string): Message[] {
  const list = Array.isArray(document) ? document : objectIn(document).messages;
  return (Array.isArray(list) ? list : [])
    .filter(isSettings)
    .map((each, index) => (each.id ? each : { ...each, id: uuidFrom(`${sessionId}/${index}/${each.ts}`) }) as Message);
}

/** The model never sees the others, and a compaction does not count them. */
const isSeen = ({ metadata }: Message): boolean => metadata?.displayOnly !== true;

export interface Compaction {
  /** The last message that it covers. */
  after: Message;
  stored: Settings;
}

/** Returns undefined if there is none, or if it covers messages that have been rewound since. */
export function compactionIn(path: string, messages: Message[]): Compaction | undefined {
  // Cline passes over a broken one too, and sends the whole transcript.
  const stored = objectIn(unlessFailing(BatonError, () => readDocument(path)));
  const after = messages.filter(isSeen)[Number(stored.source_message_count) - 1];
  if (!after || !Array.isArray(stored.messages)) return undefined;
  const holds =
    stored.source_last_message_key === `id:${after.id}` || Number(after.ts) <= Date.parse(String(stored.updated_at));
  return holds ? { after, stored } : undefined;
}

/**
 * The document for a compaction of all these messages. Without a hash of them, which a mask or a path would break,
 * Cline goes by the last one's id.
 */
export function compactionOf(covered: Message[], replacement: unknown, time: unknown): Settings | undefined {
  const seen = covered.filter(isSeen);
  const last = seen.at(-1);
  return (
    last && {
      version: 1,
      updated_at: new Date(new Date(Number(time)).getTime() || 0).toISOString(),
      source_message_count: seen.length,
      source_last_message_key: `id:${last.id}`,
      messages: replacement,
    }
  );
}

export function* recordsOf(header: Settings, messages: Message[], compaction?: Compaction): Generator<object> {
  yield { type: 'session', ...header };
  for (const message of messages) {
    yield message;
    if (message !== compaction?.after) continue;
    const { updated_at, messages: replacement } = compaction.stored;
    yield { type: 'compaction', ts: Date.parse(String(updated_at)) || undefined, messages: replacement };
  }
}
