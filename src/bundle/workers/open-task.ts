import type { Syntax } from '../../jsonl/formats.ts';
import { syntaxOf } from '../../jsonl/formats.ts';
import { asBuffer } from '../../jsonl/lines.ts';
import type { ScannerOptions } from '../../redact/index.ts';
import { createLocaliser, type PathMap, type Rewriter, type Root } from '../../rewrite/index.ts';
import { type Frame, readFrame } from '../frames.ts';
import { INVENTORY, MANIFEST, parseEntryName, splitSessionFile, splitWorkFile } from '../names.ts';
import { fromTar, type Piece } from '../tar.ts';
import { loadZstd } from '../zstd.ts';
import type { Task } from './pool.ts';

/** What the sender's roots become. */
export interface Destination {
  targets: Root[];
  maps?: PathMap[];
}

export interface Localising {
  roots: Root[];
  destinations: Destination[];
  /** For a session's folder or an extra file, its destination if that is not the first. */
  exceptions: Map<string, number>;
}

/** What the real content shows, by kind. */
export interface Audit {
  masks: Record<string, number>;
  /** The masks themselves, once each. */
  distinct: string[];
  secrets: string[];
}

export interface OpenSetup {
  descriptor: number;
  localising: Localising;
  /** The rules by which to look for secrets, if that is wanted. */
  audit?: ScannerOptions;
  /** The folders of sessions for which it matters whether any path in them changes. */
  watched?: Set<string>;
}

export type OpenedPiece = Piece & { audit?: Audit; hasMoved?: boolean };

export const OPEN: Task<OpenSetup, Frame | Piece, OpenedPiece[]> = {
  name: 'open',
  bytesOf: (input) => ('plainBytes' in input ? input.plainBytes : input.bytes.length),
  start: open,
};

/** Unpacks and hashes a frame, or takes a piece that had to be unpacked in order, and localises its paths. */
export async function open(setup: OpenSetup): Promise<(input: Frame | Piece) => Promise<OpenedPiece[]>> {
  const zstd = await loadZstd();
  const localiserFor = localisers(setup.localising);
  const { roots } = setup.localising;
  const restore = setup.watched?.size ? createLocaliser(roots, roots) : undefined;
  const audit = setup.audit && (await auditor(setup.audit));
  return async (input) => {
    const source = 'name' in input ? [input] : fromTar([readFrame(zstd, setup.descriptor, input)]);
    const pieces: OpenedPiece[] = [];
    for await (const piece of source) {
      const { file } = parseEntryName(piece.name);
      if (splitWorkFile(file)) {
        // Code arrives byte for byte.
        pieces.push({ ...piece, audit: file.endsWith('.txt') ? audit?.(asBuffer(piece.bytes), 'text') : undefined });
        continue;
      }
      const syntax = file === MANIFEST || file === INVENTORY ? undefined : syntaxOf(file);
      if (!syntax) {
        pieces.push(piece);
        continue;
      }
      const neutral = asBuffer(piece.bytes);
      const bytes = localiserFor(file)(neutral, syntax);
      const hasMoved = setup.watched?.has(splitSessionFile(file).folder) && !restore?.(neutral, syntax).equals(bytes);
      pieces.push({ ...piece, bytes, hasMoved, audit: audit?.(bytes, syntax) });
    }
    return pieces;
  };
}

/** Finds the localiser for a file of the bundle. */
export function localisers({ roots, destinations, exceptions }: Localising): (file: string) => Rewriter {
  const made: Rewriter[] = [];
  return (file) => {
    const index = exceptions.get(splitSessionFile(file).folder) ?? 0;
    made[index] ??= createLocaliser(roots, destinations[index].targets, destinations[index].maps);
    return made[index];
  };
}

async function auditor(rules: ScannerOptions): Promise<(bytes: Buffer, syntax: Syntax) => Audit> {
  const { countMasks, createScanner } = await import('../../redact/index.ts');
  const { findMasks } = await import('../../redact/masks.ts');
  const scan = createScanner(rules);
  return (bytes, syntax) => ({
    masks: countMasks(bytes),
    distinct: [...new Set(Array.from(findMasks(bytes), ({ start, end }) => bytes.toString('latin1', start, end)))],
    secrets: scan(bytes, syntax).findings.map(({ kind }) => kind),
  });
}
