import { Scratch } from '../../base/scratch.ts';
import { totalLength } from '../../base/tally.ts';
import type { Syntax } from '../../jsonl/formats.ts';
import { readInto } from '../../jsonl/lines.ts';
import { createMasker, createScanner, type MaskTable, type Scan, type ScannerOptions } from '../../redact/index.ts';
import { createNeutraliser, type Root } from '../../rewrite/index.ts';
import { encodeFrame } from '../frames.ts';
import { digestEntry, type EntryDigest, toTar } from '../tar.ts';
import { loadZstd } from '../zstd.ts';
import type { Extent } from './spool.ts';

/** A stretch of the spool that becomes one entry. Binary content has no syntax. */
export interface Part extends Extent {
  name: string;
  syntax?: Syntax;
  /** The masker has been over it with the same table, and changed nothing. */
  isClean?: boolean;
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

/** Reads batches from the spool. What it returns is valid until the next batch. */
function reader(spool: number): (parts: Part[]) => (Part & { bytes: Buffer })[] {
  const scratch = new Scratch();
  return (parts) => {
    const memory = scratch.take(totalLength(parts));
    let end = 0;
    return parts.map((part) => {
      end += part.length;
      return { ...part, bytes: readInto(memory.subarray(end - part.length, end), spool, part.offset) };
    });
  };
}

export function scan(setup: { spool: number; rules?: ScannerOptions }): (parts: Part[]) => (Scan | undefined)[] {
  if (!setup.rules) return (parts) => parts.map(() => undefined);
  const [read, scanner] = [reader(setup.spool), createScanner(setup.rules)];
  return (parts) => read(parts).map(({ bytes, syntax }) => syntax && scanner(bytes, syntax));
}

/** Tells which parts the masker would change. */
export function probe({ spool, table }: { spool: number; table: MaskTable }): (parts: Part[]) => boolean[] {
  const [read, mask] = [reader(spool), createMasker(table)];
  return (parts) => read(parts).map(({ bytes, syntax }) => !!syntax && mask(bytes, syntax).masked.length > 0);
}

export interface SealSetup {
  spool: number;
  table: MaskTable;
  roots: Root[];
  mtime: number;
}

export async function seal({ spool, table, roots, mtime }: SealSetup): Promise<(parts: Part[]) => Promise<Sealed>> {
  const [read, mask, neutralise] = [reader(spool), createMasker(table), createNeutraliser(roots)];
  const [zstd, scratch] = [await loadZstd(), new Scratch()];
  return async (parts) => {
    const entries = read(parts).map(({ name, syntax, isClean, bytes: plain }) => {
      if (!syntax) return { name, bytes: plain, masks: [] };
      const { bytes, masked } = isClean ? { bytes: plain, masked: [] } : mask(plain, syntax);
      return {
        name,
        bytes: neutralise(bytes, syntax),
        masks: masked.map((use, index) => withContext(use, index, bytes)),
      };
    });
    const frame = encodeFrame(zstd, await toTar(entries, mtime, { scratch }));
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
