import { closeSync, fstatSync, openSync } from 'node:fs';
import { decompress } from 'fzstd';
import { UnreadableDataError } from '../../base/errors.ts';
import type { Zstd } from '../../bundle/zstd.ts';
import { asBuffer, readAt, readBatches, toBatches } from '../../jsonl/lines.ts';
import type { Generation } from './layout.ts';

// A compressed log is a run of zstd frames (RFC 8878, 3.1.1), each of whole lines, the first of the header alone.

export const MAGIC = Buffer.from('28b52ffd', 'hex');
const HAS_CHECKSUM = 0x04;
const SINGLE_SEGMENT = 0x20;
const REPEATED_BYTE = 1;

export class DamagedLogError extends UnreadableDataError {
  constructor(path: string) {
    super(`${path} is damaged: a part of it does not unpack. Restore it from a backup.`);
  }
}

/** The whole frames from `start` on. A crash can leave a torn one at the end, which is passed over. */
export function* framesIn(path: string, start = 0): Generator<Buffer> {
  const descriptor = openSync(path, 'r');
  try {
    const { size } = fstatSync(descriptor);
    for (let position = start; ; ) {
      const end = frameEnd(descriptor, position, path);
      if (end > size) return;
      yield readAt(descriptor, position, end - position);
      position = end;
    }
  } finally {
    closeSync(descriptor);
  }
}

function frameEnd(descriptor: number, start: number, path: string): number {
  const head = readAt(descriptor, start, MAGIC.length + 1);
  if (head.length <= MAGIC.length) return Infinity;
  if (!head.subarray(0, MAGIC.length).equals(MAGIC)) throw new DamagedLogError(path);
  const flags = head[MAGIC.length];
  const windowBytes = flags & SINGLE_SEGMENT ? 0 : 1;
  let position = start + head.length + windowBytes + [0, 1, 2, 4][flags & 3] + [1 - windowBytes, 2, 4, 8][flags >> 6];
  for (let isLast = false; !isLast; ) {
    const bytes = readAt(descriptor, position, 3);
    if (bytes.length < 3) return Infinity;
    const block = bytes.readUIntLE(0, 3);
    position += 3 + (((block >> 1) & 3) === REPEATED_BYTE ? 1 : block >> 3);
    isLast = (block & 1) === 1;
  }
  return position + (flags & HAS_CHECKSUM);
}

export function unpackFrame(frame: Buffer, path: string): Buffer {
  try {
    const plain = asBuffer(decompress(frame));
    const isChecked = frame[MAGIC.length] & HAS_CHECKSUM;
    if (!isChecked || frameChecksum(plain) === frame.readUInt32LE(frame.length - 4)) return plain;
  } catch {
    // The decoder's words would not help the user.
  }
  throw new DamagedLogError(path);
}

export function packFrame(plain: Buffer, zstd: Zstd): Buffer {
  const frame = Buffer.concat([zstd.compress(plain), Buffer.alloc(4)]);
  frame[MAGIC.length] |= HAS_CHECKSUM;
  frame.writeUInt32LE(frameChecksum(plain), frame.length - 4);
  return frame;
}

/** A log's lines in small batches, for a reader that may stop early. */
export function* readSmallBatches({ path, isCompressed }: Generation, start = 0): Generator<Buffer> {
  if (!isCompressed) return yield* readBatches(path, { start, batchBytes: 64 * 1024 });
  for (const frame of framesIn(path, start)) yield unpackFrame(frame, path);
}

export function readLog(log: Generation): Iterable<Buffer> {
  return toBatches(readSmallBatches(log), log.path);
}

// XXH64 with seed 0, of which a zstd frame ends with the low half (RFC 8878, 3.1.1). The zstd libraries that run on
// Node 20 neither write nor check it.

const P1 = 0x9e3779b185ebca87n;
const P2 = 0xc2b2ae3d27d4eb4fn;
const P3 = 0x165667b19e3779f9n;
const P4 = 0x85ebca77c2b2ae63n;
const P5 = 0x27d4eb2f165667c5n;

const wrap = (value: bigint): bigint => BigInt.asUintN(64, value);
const rotate = (value: bigint, bits: bigint): bigint => wrap(value << bits) | (value >> (64n - bits));

function round(lane: bigint, input: bigint): bigint {
  const sum = wrap(lane + input * P2);
  return wrap((wrap(sum << 31n) | (sum >> 33n)) * P1);
}

function frameChecksum(bytes: Uint8Array): number {
  const { length } = bytes;
  const view = new DataView(bytes.buffer, bytes.byteOffset, length);
  let at = 0;
  let hash = P5;
  if (length >= 32) {
    const lanes = BigUint64Array.of(P1 + P2, P2, 0n, -P1);
    for (const end = length - (length % 32); at < end; at += 8) {
      const lane = (at >> 3) & 3;
      lanes[lane] = round(lanes[lane], view.getBigUint64(at, true));
    }
    hash = wrap([1n, 7n, 12n, 18n].reduce((sum, bits, lane) => sum + rotate(lanes[lane], bits), 0n));
    for (const lane of lanes) hash = wrap((hash ^ round(0n, lane)) * P1 + P4);
  }
  hash = wrap(hash + BigInt(length));
  for (; at + 8 <= length; at += 8) hash = wrap(rotate(hash ^ round(0n, view.getBigUint64(at, true)), 27n) * P1 + P4);
  for (; at + 4 <= length; at += 4)
    hash = wrap(rotate(hash ^ wrap(BigInt(view.getUint32(at, true)) * P1), 23n) * P2 + P3);
  for (; at < length; at++) hash = wrap(rotate(hash ^ wrap(BigInt(bytes[at]) * P5), 11n) * P1);
  hash = wrap((hash ^ (hash >> 33n)) * P2);
  hash = wrap((hash ^ (hash >> 29n)) * P3);
  return Number(BigInt.asUintN(32, hash ^ (hash >> 32n)));
}
