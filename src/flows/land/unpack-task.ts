import { Scratch } from '../../base/scratch.ts';
import { INVENTORY, MANIFEST, splitSessionFile, splitWorkFile } from '../../bundle/names.ts';
import { type FileBatch, readingTask } from '../../bundle/workers/open-task.ts';
import { type Syntax, syntaxOf } from '../../jsonl/formats.ts';
import { editTexts } from '../../jsonl/lines.ts';
import type { ScannerOptions } from '../../redact/index.ts';
import { findMasks } from '../../redact/masks.ts';
import { createLocaliser, type PathMap, type Rewriter, type Root } from '../../rewrite/index.ts';
import { type LocalBatch, type Staged, type Staging, stagersFor } from './stager.ts';

export interface UnpackSetup extends Staging {
  localising: Localising;
  /** The rules by which to look for secrets, if that is wanted. */
  audit?: ScannerOptions;
}

/** What a batch of a file really holds. */
export interface Audit {
  file: string;
  /** The kind of each mask, and how often it stands there, by its text. */
  masks: Map<string, { kind: string; count: number }>;
  /** The kind of each secret that is not masked. */
  secrets: string[];
}

/** A whole job is `staged`. Of any other, the `batches` are left for the caller to stage. */
interface Output {
  bytes: number;
  audits: Audit[];
  batches: LocalBatch[];
  staged?: Staged;
}

export const UNPACK = readingTask<UnpackSetup, Output>('unpack', async (setup) => {
  const localise = batchLocaliser(setup);
  const audit = setup.audit && (await auditor(setup.audit));
  const newStager = await stagersFor(setup);
  const scratch = new Scratch();
  return async (batches, isWhole) => {
    const output: Output = { bytes: 0, audits: [], batches: [] };
    const stager = isWhole ? newStager() : undefined;
    try {
      for await (const neutral of batches) {
        if (neutral.file === MANIFEST || neutral.file === INVENTORY) continue;
        const batch = localise(neutral, stager && scratch);
        const syntax = audit && scannedAs(batch.file);
        if (syntax) output.audits.push(audit(batch, syntax));
        output.bytes += batch.bytes.length;
        if (stager) stager.add(batch);
        else output.batches.push(batch);
      }
      // Where a secret is exposed, the caller has to read masked copies instead.
      if (output.audits.every(({ secrets }) => secrets.length === 0)) await stager?.readAhead();
      return { ...output, staged: stager?.finish() };
    } finally {
      stager?.close();
    }
  };
});

function batchLocaliser({
  localising,
  sessions,
  readsState,
}: UnpackSetup): (batch: FileBatch, scratch?: Scratch) => LocalBatch {
  const localiserFor = localisers(localising);
  const restore = createLocaliser(localising.roots, localising.roots);
  const moved = new Set<string>();
  return ({ file, bytes: neutral }, scratch) => {
    // Code arrives byte for byte.
    const syntax = splitWorkFile(file) ? undefined : syntaxOf(file);
    if (!syntax) return { file, bytes: neutral, hasMoved: false };
    const bytes = localiserFor(file)(neutral, syntax, scratch);
    const { folder } = splitSessionFile(file);
    const mayTell = !readsState && sessions.get(folder)?.policy.reasoning && !moved.has(folder);
    if (mayTell && !restore(neutral, syntax).equals(bytes)) moved.add(folder);
    return { file, bytes, hasMoved: moved.has(folder) };
  };
}

function scannedAs(file: string): Syntax | undefined {
  if (!splitWorkFile(file)) return syntaxOf(file);
  return file.endsWith('.txt') ? 'text' : undefined;
}

async function auditor(rules: ScannerOptions): Promise<(batch: FileBatch, syntax: Syntax) => Audit> {
  const scan = (await import('../../redact/index.ts')).createScanner(rules);
  return ({ file, bytes }, syntax) => {
    const masks: Audit['masks'] = new Map();
    for (const { kind, start, end } of findMasks(bytes)) {
      const text = bytes.toString('latin1', start, end);
      masks.set(text, { kind, count: (masks.get(text)?.count ?? 0) + 1 });
    }
    return { file, masks, secrets: scan(bytes, syntax).findings.map(({ kind }) => kind) };
  };
}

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

/** Finds the localiser for a file of the bundle. */
export function localisers({ roots, destinations, exceptions }: Localising): (file: string) => Rewriter {
  const made: Rewriter[] = [];
  return (file) => {
    const index = exceptions.get(splitSessionFile(file).folder) ?? 0;
    made[index] ??= createLocaliser(roots, destinations[index].targets, destinations[index].maps);
    return made[index];
  };
}

export function localisedText(text: string, localise: Rewriter): string {
  return editTexts([text], localise)[0];
}
