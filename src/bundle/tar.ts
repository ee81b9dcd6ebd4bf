import { createHash } from 'node:crypto';
import { type Extract, extract, pack } from 'tar-stream';
import { BatonError, DamagedBundleError, errorMessage } from '../base/errors.ts';
import { MAX_ENTRIES, MAX_MANIFEST_BYTES, MIB } from '../base/limits.ts';
import { Scratch } from '../base/scratch.ts';
import { LineBatcher } from '../jsonl/lines.ts';
import { isSafeName, MANIFEST } from './names.ts';

export interface Entry {
  name: string;
  bytes: Buffer;
}

export interface EntryDigest {
  name: string;
  size: number;
  sha256: string;
}

/** Whole lines of an entry. Its last batch carries its digest. */
export interface EntryBatch extends Entry {
  digest?: EntryDigest;
}

type Chunks = Iterable<Buffer> | AsyncIterable<Buffer>;

export function digestEntry({ name, bytes }: Entry): EntryDigest {
  return { name, size: bytes.length, sha256: createHash('sha256').update(bytes).digest('hex') };
}

const END_OF_ARCHIVE_BYTES = 1024;

/** A run of tar entries. Only the last run of an archive takes the end marker. */
export async function toTar(
  entries: Entry[],
  mtime: number,
  { isLast = false, scratch = new Scratch() } = {},
): Promise<Buffer> {
  const archive = pack();
  for (const { name, bytes } of entries) archive.entry({ name, mode: 0o600, mtime: new Date(mtime) }, bytes);
  archive.finalize();
  const chunks: Buffer[] = [];
  for await (const chunk of archive) chunks.push(chunk as Buffer);
  const whole = scratch.join(chunks);
  return isLast ? whole : whole.subarray(0, -END_OF_ARCHIVE_BYTES);
}

/** Reads tar to its very end, refusing anything but plain files with safe names. */
export async function* fromTar(chunks: Chunks): AsyncGenerator<EntryBatch> {
  const archive = extract();
  const feeding = feed(archive, chunks);
  let entries = 0;
  try {
    for await (const entry of archive) {
      if (++entries > MAX_ENTRIES) throw tooManyEntries();
      const { type, size } = entry.header;
      const name = entry.header.name.replace(/^\.\//, '');
      if (type === 'directory' && (name === '' || isSafeName(name.replace(/\/$/, '')))) {
        entry.resume();
        continue;
      }
      if (!isSafeName(name)) throw unsafeEntry(name, 'has a name that could lead outside its folder');
      if (type !== 'file') throw unsafeEntry(name, `is not a plain file but a ${type ?? 'special entry'}`);
      if (name === MANIFEST && size > MAX_MANIFEST_BYTES) {
        throw new BatonError(
          `The bundle's manifest is over ${MAX_MANIFEST_BYTES / MIB} MiB, which is past baton's limit.`,
        );
      }
      const hash = createHash('sha256');
      const batcher = new LineBatcher(name);
      for await (const chunk of entry) {
        hash.update(chunk as Buffer);
        const bytes = batcher.add(chunk as Buffer);
        if (bytes) yield { name, bytes };
      }
      yield { name, bytes: batcher.finish(), digest: { name, size, sha256: hash.digest('hex') } };
    }
  } catch (error) {
    throw error instanceof BatonError
      ? error
      : new DamagedBundleError(`it is cut short or corrupt (${errorMessage(error)})`);
  } finally {
    archive.destroy();
    await feeding;
  }
}

async function feed(archive: Extract, chunks: Chunks): Promise<void> {
  let wake = (): void => {};
  archive.on('drain', () => wake()).on('close', () => wake());
  try {
    for await (const chunk of chunks) {
      if (archive.destroying) return;
      if (!archive.write(chunk)) await new Promise<void>((resolve) => (wake = resolve));
    }
    archive.end(undefined);
  } catch (error) {
    archive.destroy(error as Error);
  }
}

export function tooManyEntries(): BatonError {
  return new BatonError(`The bundle has more than ${MAX_ENTRIES} entries, which is past baton's limit.`);
}

function unsafeEntry(name: string, fault: string): BatonError {
  return new BatonError(`The bundle is unsafe: its entry ${JSON.stringify(name)} ${fault}. Nothing was changed.`);
}
