import type { Syntax } from '../jsonl/formats.ts';

/** Parts of the commands that make up a secret and print it, separated by `|`. */
export const GENERATORS =
  'openssl rand |token_hex(|token_urlsafe(|randomBytes(|pwgen |wg genkey|wg genpsk|generate_key(|rails secret|/dev/urandom';
export const ANY_GENERATOR = new RegExp(GENERATORS.replaceAll('(', '\\('), 'g');

/** A string this small stays in the processor's cache and costs the allocator next to nothing. */
const BATCH_BYTES = 64 * 1024;
/** A call's record ends within so many bytes of its command. */
const CALL_BYTES = 2048;

/** Cuts JSON Lines between records, but not between a generator's call and its result. Other input stays whole. */
export function* batchesOf(bytes: Buffer, syntax: Syntax): Generator<{ batch: Buffer; offset: number }> {
  const followsGenerator = (end: number): boolean =>
    bytes.toString('latin1', end - CALL_BYTES, end).search(ANY_GENERATOR) >= 0;
  for (let offset = 0; offset < bytes.length; ) {
    let end = syntax === 'json' ? bytes.indexOf(0x0a, offset + BATCH_BYTES) + 1 : 0;
    while (end > 0 && followsGenerator(end)) end = bytes.indexOf(0x0a, end + BATCH_BYTES / 4) + 1;
    if (end === 0 || bytes[end] !== '{'.charCodeAt(0)) end = bytes.length;
    yield { batch: bytes.subarray(offset, end), offset };
    offset = end;
  }
}
