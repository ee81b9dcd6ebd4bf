import type { Syntax } from '../jsonl/formats.ts';

/** A string this small stays in the processor's cache and costs the allocator next to nothing. */
const PIECE_BYTES = 64 * 1024;

/** Cuts JSON Lines between records, which no secret and no context spans. Other input stays whole. */
export function* piecesOf(bytes: Buffer, syntax: Syntax): Generator<{ piece: Buffer; offset: number }> {
  for (let offset = 0; offset < bytes.length; ) {
    let end = syntax === 'json' ? bytes.indexOf(0x0a, offset + PIECE_BYTES) + 1 : 0;
    if (end === 0 || bytes[end] !== '{'.charCodeAt(0)) end = bytes.length;
    yield { piece: bytes.subarray(offset, end), offset };
    offset = end;
  }
}
