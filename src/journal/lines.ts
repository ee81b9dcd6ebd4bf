import { fstatSync, readFileSync, readSync, writeFileSync } from 'node:fs';
import { BATCH_BYTES } from '../base/limits.ts';
import { withFile } from './files.ts';

const LINE_FEED = Buffer.from('\n');

/** Adds the lines in the file `added` to `path`, after a line feed if its last line is unfinished. */
export function appendLines(path: string, added: string): void {
  withFile(path, 'a+', (fd) => {
    for (const chunk of addition(fd, fstatSync(fd).size, added)) writeFileSync(fd, chunk);
  });
}

/** How much of an append at `offset` the file ends with: all of it, a start (perhaps empty), or something else. */
export function compareTail(path: string, offset: number, added: string): 'whole' | 'part' | 'other' {
  return withFile(path, 'r', (fd) => {
    const { size } = fstatSync(fd);
    if (size < offset) return 'other';
    let position = offset;
    for (const chunk of addition(fd, offset, added)) {
      const found = readAt(fd, position, chunk.length);
      if (!found.equals(chunk.subarray(0, found.length))) return 'other';
      if (found.length < chunk.length) return 'part';
      position += chunk.length;
    }
    return position === size ? 'whole' : 'other';
  });
}

/**
 * A shared log without the lines that were added at or after `offset`. Others' lines stay, wherever they are.
 * With `shifted`, the log may also have lost earlier lines since.
 */
export function withoutLines(path: string, offset: number, added: string, { shifted = false } = {}): Buffer {
  // Latin-1 maps each byte to one character and back.
  const [log, ours] = [readFileSync(path, 'latin1'), readFileSync(added, 'latin1')];
  const block = shifted ? log.lastIndexOf(ours) : -1;
  const start = block < 0 ? offset : Math.min(block, offset);
  const owed = new Map<string, number>();
  for (const line of splitLines(ours)) owed.set(line, (owed.get(line) ?? 0) + 1);
  const isOurs = (line: string): boolean => {
    const count = owed.get(line);
    if (count) owed.set(line, count - 1);
    return Boolean(count) || (!line.endsWith('\n') && [...owed].some(([own, left]) => left && own.startsWith(line)));
  };
  const head = log.slice(0, start);
  const tail = splitLines(log.slice(start))
    .filter((line) => !isOurs(line))
    .join('');
  const onlyOurLineFeed = tail === '\n' && /[^\n]/.test(head.slice(-1));
  return Buffer.from(onlyOurLineFeed ? head : head + tail, 'latin1');
}

export function splitLines(text: string): string[] {
  return text.match(/[^\n]*\n|[^\n]+/g) ?? [];
}

/** The bytes that an append puts at `offset`. Chunks end at line ends, so another writer's line cannot split one. */
function* addition(fd: number, offset: number, added: string): Generator<Buffer> {
  if (offset > 0 && !readAt(fd, offset - 1, 1).equals(LINE_FEED)) yield LINE_FEED;
  for (let position = 0; ; ) {
    const chunk = withFile(added, 'r', (source) => readAt(source, position, BATCH_BYTES));
    if (chunk.length === 0) return;
    const length = chunk.lastIndexOf(LINE_FEED) + 1 || chunk.length;
    yield chunk.subarray(0, length);
    position += length;
  }
}

function readAt(fd: number, position: number, length: number): Buffer {
  const buffer = Buffer.allocUnsafe(Math.max(0, Math.min(length, fstatSync(fd).size - position)));
  return buffer.subarray(0, readSync(fd, buffer, 0, buffer.length, position));
}
