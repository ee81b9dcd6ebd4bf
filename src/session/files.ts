import { closeSync, openSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { entriesOf } from '../base/disk.ts';
import { Scratch } from '../base/scratch.ts';
import { asBuffer, LINE_FEED, readAt, readBatches, toJsonLines } from '../jsonl/lines.ts';
import type { SessionFile, StagedFile } from './adapter.ts';
import type { Scan } from './stores/scan.ts';

/** The readers that give a file just as it lies on the disk. */
const plainPaths = new WeakMap<SessionFile['read'], string>();

export function fileAt(name: string, path: string): StagedFile {
  const read: SessionFile['read'] = (scratch) => readBatches(path, { scratch });
  plainPaths.set(read, path);
  return { name, path, read };
}

/** Returns undefined unless the file is read just as it lies on the disk. */
export const plainPathOf = ({ read }: SessionFile): string | undefined => plainPaths.get(read);

/** A file in a form that can go to another thread. */
export type PortableFile = { name: string; path: string } | { name: string; batches: Uint8Array[] };

/** Returns undefined if that would take more than `mostBytes` of memory. */
export function toPortable(files: SessionFile[], mostBytes: number): PortableFile[] | undefined {
  const portable: PortableFile[] = [];
  let bytes = 0;
  for (const { name, read } of files) {
    const [path, batches] = [plainPaths.get(read), [] as Buffer[]];
    for (const batch of path === undefined ? read() : []) {
      bytes += batch.length;
      if (bytes > mostBytes) return undefined;
      batches.push(batch);
    }
    portable.push(path === undefined ? { name, batches } : { name, path });
  }
  return portable;
}

export function fromPortable(file: PortableFile): SessionFile {
  return 'path' in file ? fileAt(file.name, file.path) : { name: file.name, read: () => file.batches.map(asBuffer) };
}

/** Returns undefined unless the file lies on the disk as it is read. */
export function pathOf(file: SessionFile): string | undefined {
  return (file as Partial<StagedFile>).path;
}

/** Every file below `folder`, named `prefix` and its relative path. A link could lead anywhere, so `scan` is told. */
export function filesAt(prefix: string, folder: string, scan?: Scan): StagedFile[] {
  return entriesOf(folder).flatMap((entry) => {
    const [name, path] = [`${prefix}${entry.name}`, join(folder, entry.name)];
    if (entry.isDirectory()) return filesAt(`${name}/`, path, scan);
    if (entry.isFile()) return fileAt(name, path);
    scan?.skip(path, entry.isSymbolicLink() ? 'it is a link' : 'it is not a regular file');
    return [];
  });
}

export function logOf(name: string, records: () => Iterable<unknown>): SessionFile {
  return { name, read: () => toJsonLines(records(), name) };
}

/** The start of a file in small batches, for a reader that stops at what it wants. */
export function readHead(path: string, batchBytes = 8 * 1024): Iterable<Buffer> {
  return readBatches(path, { batchBytes });
}

const tails = new Scratch();

/** The whole lines among the last `length` bytes of a file. They are valid until the next call. */
export function readTail(path: string, size: number, length: number): Buffer {
  const descriptor = openSync(path, 'r');
  try {
    const bytes = readAt(descriptor, Math.max(0, size - length), Math.min(size, length), tails);
    return size > length ? bytes.subarray(bytes.indexOf(LINE_FEED) + 1) : bytes;
  } finally {
    closeSync(descriptor);
  }
}

const END_BYTES = 256 * 1024;

/** The last lines of a log, which often tell enough. One that is made as it is read stays whole. */
export function endOf(log: SessionFile): SessionFile {
  const path = plainPathOf(log);
  return path ? { name: log.name, read: () => [readTail(path, statSync(path).size, END_BYTES)] } : log;
}

/** The lines that hold `needle`, last first: a cheap way to a rare kind of record. */
export function* linesWith(bytes: Buffer, needle: string): Generator<Buffer> {
  for (let at = bytes.lastIndexOf(needle); at >= 0; ) {
    const start = bytes.lastIndexOf(LINE_FEED, at) + 1;
    const end = bytes.indexOf(LINE_FEED, at);
    yield bytes.subarray(start, end < 0 ? bytes.length : end);
    at = start > 0 ? bytes.lastIndexOf(needle, start - 1) : -1;
  }
}

const TITLE_LENGTH = 500;
/** Agents and editors put notes before a prompt, in tags that are not HTML's. */
const OPENING_NOTE = /^<([a-z]+[-_:][\w:-]+)(?: [^>]*)?>[\s\S]*?<\/\1>\s*/;

export function withoutOpeningNotes(prompt: string): string {
  let text = prompt.trim();
  for (let note = OPENING_NOTE.exec(text); note; note = OPENING_NOTE.exec(text)) text = text.slice(note[0].length);
  return text;
}

/** The start of a prompt. It ends at a space, since half a secret would not be recognised and masked. */
export function titleFrom(prompt: string): string {
  const text = withoutOpeningNotes(prompt) || prompt.trim();
  return text.length <= TITLE_LENGTH ? text : text.slice(0, Math.max(0, text.slice(0, TITLE_LENGTH).search(/\s\S*$/)));
}

const searched = new Scratch();

/** Whether these bytes stand anywhere in a log: a cheap way to rule out a rare kind of record. */
export function mentions(log: SessionFile, ...needles: string[]): boolean {
  for (const batch of log.read(searched)) if (needles.some((needle) => batch.includes(needle))) return true;
  return false;
}
