import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import type { Comparison } from './changes.ts';

const ID_BYTES = { 'sha1-index': 20, 'sha256-index': 32 };
const INDEX_HEADER = 12;
const STAT_BYTES = 40;
const MODE_AT = 24;
const EXTENDED = 0x4000;

export function digestOf(path: string, comparison: Comparison): string {
  const bytes = readFileSync(path);
  const hash = createHash('sha256');
  for (const chunk of comparison === 'bytes' ? [bytes] : indexEntries(bytes, ID_BYTES[comparison])) hash.update(chunk);
  return hash.digest('hex');
}

/** The mode, id, flags and name of each entry, without the cached times. The layout is in gitformat-index(5). */
function* indexEntries(index: Buffer, idBytes: number): Generator<Buffer> {
  if (index.length < INDEX_HEADER) return;
  const isCompressed = index.readUInt32BE(4) === 4;
  let at = INDEX_HEADER;
  for (let left = index.readUInt32BE(8); left > 0 && at + STAT_BYTES + idBytes + 2 < index.length; left--) {
    const flags = at + STAT_BYTES + idBytes;
    let name = flags + (index.readUInt16BE(flags) & EXTENDED ? 4 : 2);
    // Version 4 starts a name with a number, in which a zero byte ends nothing.
    if (isCompressed) while (index[name++] & 0x80);
    const end = index.indexOf(0, name);
    if (end < 0) return;
    yield index.subarray(at + MODE_AT, at + MODE_AT + 4);
    yield index.subarray(at + STAT_BYTES, end + 1);
    at = isCompressed ? end + 1 : at + ((end - at + 8) & ~7);
  }
}
