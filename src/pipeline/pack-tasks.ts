import { encodeFrame } from '../bundle/frames.ts';
import { digestEntry, type EntryDigest, toTar } from '../bundle/tar.ts';
import { loadZstd } from '../bundle/zstd.ts';
import { readAt } from '../jsonl/lines.ts';
import { createMasker, createScanner, type MaskTable, type Scan, type ScannerOptions } from '../redact/index.ts';
import { createNeutraliser, type Root } from '../rewrite/index.ts';
import type { Syntax } from '../syntax.ts';
import type { Extent } from './spool.ts';

/** A stretch of the spool that becomes one entry. Binary content has no syntax. */
export interface Part extends Extent {
  name: string;
  syntax?: Syntax;
}

export interface MaskUse {
  n: number;
  kind: string;
  count: number;
  /** The masked text just before its first use. */
  before?: string;
}

export interface Sealed {
  frame: Uint8Array;
  entries: { digest: EntryDigest; masks: MaskUse[] }[];
}

export function scan({
  spool,
  rules,
}: {
  spool: number;
  rules?: ScannerOptions;
}): (parts: Part[]) => (Scan | undefined)[] {
  const scanner = rules && createScanner(rules);
  return (parts) =>
    parts.map(({ offset, length, syntax }) => syntax && scanner?.(readAt(spool, offset, length), syntax));
}

/** Tells which parts the masker would change. */
export function probe({ spool, table }: { spool: number; table: MaskTable }): (parts: Part[]) => boolean[] {
  const mask = createMasker(table);
  return (parts) =>
    parts.map(
      ({ offset, length, syntax }) => !!syntax && mask(readAt(spool, offset, length), syntax).masked.length > 0,
    );
}

export interface SealSetup {
  spool: number;
  table: MaskTable;
  roots: Root[];
  mtime: number;
}

export async function seal({ spool, table, roots, mtime }: SealSetup): Promise<(parts: Part[]) => Promise<Sealed>> {
  const [zstd, mask, neutralise] = [await loadZstd(), createMasker(table), createNeutraliser(roots)];
  return async (parts) => {
    const entries = parts.map(({ name, offset, length, syntax }) => {
      const plain = readAt(spool, offset, length);
      if (!syntax) return { name, bytes: plain, masks: [] };
      const { bytes, masked } = mask(plain, syntax);
      return {
        name,
        bytes: neutralise(bytes, syntax),
        masks: masked.map((use, index) => withContext(use, index, bytes)),
      };
    });
    const frame = encodeFrame(zstd, await toTar(entries, mtime));
    return { frame, entries: entries.map((entry) => ({ digest: digestEntry(entry), masks: entry.masks })) };
  };
}

/** Each takes a search of the entry, and a person reviews only so many. */
const CONTEXTS_PER_ENTRY = 20;
const CONTEXT_BYTES = 40;

function withContext(use: MaskUse, index: number, masked: Buffer): MaskUse {
  const at = index < CONTEXTS_PER_ENTRY ? masked.indexOf(`[REDACTED:${use.kind}#${use.n}]`) : -1;
  return at < 0 ? use : { ...use, before: masked.toString('utf8', Math.max(0, at - CONTEXT_BYTES), at) };
}
