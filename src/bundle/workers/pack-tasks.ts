import { totalLength } from '../../base/collections.ts';
import { BatonError } from '../../base/errors.ts';
import { MAX_RECORD_BYTES } from '../../base/limits.ts';
import { Arena, Scratch } from '../../base/scratch.ts';
import type { Syntax } from '../../jsonl/formats.ts';
import { readInto } from '../../jsonl/lines.ts';
import { createMasker, type MaskTable, type Passed } from '../../redact/index.ts';
import { findMasks, formatMask } from '../../redact/masks.ts';
import { createNeutraliser, type Root } from '../../rewrite/index.ts';
import { encodeFrame } from '../frames.ts';
import { digestEntry, type EntryDigest, toTar } from '../tar.ts';
import { loadZstd } from '../zstd.ts';
import type { SpoolSpan } from './spool.ts';

/** A span of the spool that becomes one entry. Binary content has no syntax. */
export interface Part extends SpoolSpan {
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
  entries: { digest: EntryDigest; masks: MaskUse[]; passed: Passed[] }[];
}

/** Reads batches from the spools. What it returns is valid until the next batch. */
function reader(): (parts: Part[]) => (Part & { bytes: Buffer })[] {
  const scratch = new Scratch();
  return (parts) => {
    const memory = scratch.take(totalLength(parts));
    let end = 0;
    return parts.map((part) => {
      end += part.length;
      return { ...part, bytes: readInto(memory.subarray(end - part.length, end), part.descriptor, part.offset) };
    });
  };
}

/** `spared` holds a value only as a word of its format. */
export type Probed = 'clean' | 'spared' | 'secret';

export const PROBE = { name: 'probe', bytesOf: totalLength, start: probe };

/** Tells which parts hold a value. Binary content, which is never changed, counts only if it surely does. */
function probe(table: MaskTable): (parts: Part[]) => Probed[] {
  const [read, mask] = [reader(), createMasker(table)];
  return (parts) =>
    read(parts).map(({ bytes, syntax }) => {
      const { masked, passed } = mask(bytes, syntax ?? 'opaque');
      if (masked.length > 0 || passed.some(({ reason }) => reason === 'stuck')) return 'secret';
      if (passed.length === 0) return 'clean';
      return syntax && passed.some(({ reason }) => reason === 'root') ? 'secret' : 'spared';
    });
}

export interface SealSetup {
  table: MaskTable;
  roots: Root[];
  mtime: number;
  /** Of all the parts. */
  total: number;
}

export const SEAL = { name: 'seal', bytesOf: totalLength, start: seal };

async function seal({ table, roots, mtime, total }: SealSetup): Promise<(parts: Part[]) => Promise<Sealed>> {
  const [read, mask, neutralise] = [reader(), createMasker(table), createNeutraliser(roots)];
  const [zstd, scratch, edited] = [await loadZstd(total), new Scratch(), new Arena()];
  let maskRest: typeof mask | undefined;

  function sealPart({ name, syntax, isClean, bytes: plain }: Part & { bytes: Buffer }) {
    if (!syntax) return { name, bytes: plain, masks: [], passed: mask(plain, 'opaque').passed };
    const options = { isSession: name.startsWith('sessions/'), scratch: edited };
    const { bytes, masked, passed } = isClean ? { bytes: plain, masked: [], passed: [] } : mask(plain, syntax, options);
    const masks = withContexts(masked, bytes);
    const neutral = neutralise(bytes, syntax, edited);
    if (!passed.some(({ reason }) => reason === 'root')) return { name, bytes: neutral, masks, passed };
    // What was spared as part of a root, and did not become a token, was no root after all.
    maskRest ??= createMasker({ ...table, protect: [] }, { isNeutral: true });
    const rest = maskRest(neutral, syntax, options);
    return { name, bytes: rest.bytes, masks: [...masks, ...rest.masked], passed: [...passed, ...rest.passed] };
  }

  return async (parts) => {
    edited.clear();
    const entries = read(parts).map(sealPart);
    const oversized = entries.find(({ bytes }) => bytes.length > MAX_RECORD_BYTES);
    if (oversized) throw new BatonError(`With its masks, a record in ${oversized.name} is past baton's size limit.`);
    const frame = encodeFrame(zstd, await toTar(entries, mtime, { scratch }));
    return {
      frame,
      entries: entries.map(({ masks, passed, ...entry }) => ({ digest: digestEntry(entry), masks, passed })),
    };
  };
}

/** A person reviews only so many. */
const CONTEXTS_PER_ENTRY = 20;
const CONTEXT_BYTES = 40;

function withContexts(uses: MaskUse[], masked: Buffer): MaskUse[] {
  const wanted = new Map(uses.slice(0, CONTEXTS_PER_ENTRY).map((use) => [formatMask(use.kind, use.n), use]));
  for (const { start, end } of wanted.size > 0 ? findMasks(masked) : []) {
    const use = wanted.get(masked.toString('latin1', start, end));
    if (use) use.before ??= masked.toString('utf8', Math.max(0, start - CONTEXT_BYTES), start);
  }
  return uses;
}
