import { createHash } from 'node:crypto';
import { filterRecords, mapRecords } from '../jsonl/records.ts';
import type { Adapter, SessionFile } from './adapter.ts';
import { filtered } from './filtering.ts';

/** How an incoming log stands to the local one, judged by the identity of their records and never by text. */
export interface Lineage {
  /** How many records, from the start, both have. */
  shared: number;
  /** The first incoming record past those. */
  nextIncoming?: string;
  localWentOn: boolean;
}

export function compareLogs(adapter: Adapter, local: SessionFile, incoming: SessionFile): Lineage {
  const [ours, theirs] = [local, incoming].map((log) =>
    mapRecords(filtered(adapter, log).read(), adapter.format.identify()),
  );
  try {
    for (let shared = 0; ; shared++) {
      const [our, their] = [ours.next(), theirs.next()];
      if (our.done || their.done || our.value !== their.value) {
        return { shared, nextIncoming: their.value, localWentOn: !our.done };
      }
    }
  } finally {
    ours.return(undefined);
    theirs.return(undefined);
  }
}

/** The conversation in a log after its first `shared` records. It is inert, so it rests on nothing but those. */
export function* recordsAfter(adapter: Adapter, log: SessionFile, shared: number): Generator<Buffer> {
  const identify = adapter.format.identify();
  let passed = 0;
  for (const batch of filtered(adapter, log).read()) {
    yield filterRecords(batch, (record) => {
      if (passed === shared) return true;
      if (identify(record) !== undefined) passed++;
      return false;
    });
  }
}

export interface Digest {
  bytes: number;
  sha256: string;
}

/** Of a file's first `limit` bytes. */
export function digestOf(file: SessionFile, limit = Infinity): Digest {
  const hash = createHash('sha256');
  let bytes = 0;
  for (const batch of file.read()) {
    const part = batch.subarray(0, limit - bytes);
    hash.update(part);
    bytes += part.length;
    if (bytes === limit) break;
  }
  return { bytes, sha256: hash.digest('hex') };
}

export function startsWith(file: SessionFile, start: Digest): boolean {
  return digestOf(file, start.bytes).sha256 === start.sha256;
}
