import { closeSync, openSync } from 'node:fs';
import { BatonError, errorMessage } from '../../base/errors.ts';
import { decompressStream } from '../../bundle/zstd-stream.ts';
import type { Json } from '../../jsonl/json.ts';
import { LINE_FEED, readBatches, readChunks, toBatches } from '../../jsonl/lines.ts';
import { firstRecord } from '../../jsonl/records.ts';
import { readHead } from '../../session/files.ts';
import { isEarlyHeader, readDocument, upgraded } from './early.ts';
import { isCompressed, isDocument } from './layout.ts';
import { promptIn, reviewAskedIn } from './records.ts';

export function readRollout(path: string): Iterable<Buffer> {
  if (isDocument(path)) return readStart(path);
  return inPresentForm(() => (isCompressed(path) ? toBatches(unpack(path), path) : readBatches(path)), path);
}

const opensEarly = (batches: Iterable<Buffer>): boolean => firstRecord(batches, isEarlyHeader) === true;

/** Whether Codex can resume it only once it is written again, as `readRollout` gives it. */
export const isEarly = (path: string): boolean => opensEarly(readStored(path));

function* inPresentForm(read: () => Iterable<Buffer>, path: string): Generator<Buffer> {
  let isFirst = true;
  for (const batch of read()) {
    if (isFirst && !batch.subarray(0, 128).includes('"session_meta"') && opensEarly([batch]))
      return yield* upgraded(read, path);
    isFirst = false;
    yield batch;
  }
}

/** The header alone is about 20 kB. */
const START_BYTES = 48 * 1024;

/** In small batches, for a reader that stops early. */
export function readStart(path: string): Iterable<Buffer> {
  return inPresentForm(() => readStored(path), path);
}

function* readStored(path: string): Generator<Buffer> {
  if (isDocument(path)) return yield* readDocument(path);
  if (!isCompressed(path)) return yield* readHead(path, START_BYTES);
  let held: Buffer[] = [];
  for (const chunk of unpack(path)) {
    const cut = chunk.lastIndexOf(LINE_FEED) + 1;
    if (cut > 0) yield Buffer.concat([...held, chunk.subarray(0, cut)]);
    held = cut > 0 ? [chunk.subarray(cut)] : [...held, chunk];
  }
  yield Buffer.concat(held);
}

function* unpack(path: string): Generator<Buffer> {
  const descriptor = openSync(path, 'r');
  try {
    yield* decompressStream(readChunks(descriptor));
  } catch (error) {
    throw new BatonError(`${path} cannot be unpacked (${errorMessage(error)}). Restore it from a backup.`);
  } finally {
    closeSync(descriptor);
  }
}

/** The start of another rollout, on which a fork or a revert builds. */
export interface Base {
  rollout: string;
  endOrdinal: number;
  endOffset: number;
}

/** What baton needs of a rollout's first record. */
export interface Header {
  id: string;
  cwd: string;
  createdAt?: number;
  isPaginated: boolean;
  /** For a subagent, the ordinal at which what it inherited ends. */
  ownStart?: number;
  /** As the index spells it: a word, or JSON for a subagent. */
  source: string;
  /** The thread that started it. The source of a reviewer's thread does not say, and in old versions nothing does. */
  parent?: string;
  provider?: string;
  version?: string;
  base?: Base;
  git: { sha?: string; branch?: string; remote?: string };
}

function headerIn(record: Json): Header | undefined {
  const meta = record.text('type') === 'session_meta' ? record.get('payload') : undefined;
  if (!meta?.isObject) return undefined;
  const [base, git, source] = [meta.get('history_base'), meta.get('git'), meta.get('source')];
  const rollout = base?.text('thread_id');
  const createdAt = Date.parse(meta.text('timestamp') ?? '');
  return {
    id: meta.text('id') ?? '',
    cwd: meta.text('cwd') ?? '',
    ownStart: Number(meta.value('subagent_history_start_ordinal')) || undefined,
    createdAt: createdAt > 0 && createdAt < Date.UTC(9999, 0) ? createdAt : undefined,
    isPaginated: meta.text('history_mode') === 'paginated',
    source: source?.string() ?? source?.raw.toString() ?? 'cli',
    parent: meta.text('parent_thread_id') ?? meta.text('session_id'),
    provider: meta.text('model_provider'),
    version: meta.text('cli_version'),
    base: rollout
      ? {
          rollout,
          endOrdinal: Number(base?.value('end_ordinal_exclusive')),
          endOffset: Number(base?.value('end_byte_offset')),
        }
      : undefined,
    git: { sha: git?.text('commit_hash'), branch: git?.text('branch'), remote: git?.text('repository_url') },
  };
}

/** Returns undefined if the first record is not one. */
export function readHeader(batches: Iterable<Buffer>): Header | undefined {
  return firstRecord(batches, (record) => headerIn(record) ?? null) ?? undefined;
}

/** How many records are searched for a first prompt. */
const OPENING_RECORDS = 200;

export function readOpening(batches: Iterable<Buffer>): { header?: Header; prompt?: string } {
  let header: Header | undefined;
  let review: string | undefined;
  let count = 0;
  const prompt = firstRecord(batches, (record) => {
    header ??= headerIn(record);
    const event = record.get('payload');
    review ??= reviewAskedIn(event?.get('item') ?? event);
    return header && ++count <= OPENING_RECORDS ? promptIn(record) : null;
  });
  return { header, prompt: typeof prompt === 'string' ? withoutEditorContext(prompt) : review };
}

/** The editor extension and the desktop app put what is open or attached before the prompt. */
export const withoutEditorContext = (prompt: string): string =>
  prompt.replace(/^.*## My request( for Codex)?:\s*/s, '');

export const isSubagent = (source: string): boolean => /^\{\s*"(subagent|internal)"/.test(source);

/** The thread that spawned a subagent. */
export const parentIn = (source: string): string | undefined => /"parent_thread_id":\s*"([^"]+)"/.exec(source)?.[1];
