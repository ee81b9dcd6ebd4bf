import { closeSync, lstatSync, openSync } from 'node:fs';
import { crc32 } from 'node:zlib';
import { DamagedBundleError } from '../base/errors.ts';
import { MAX_RECORD_BYTES } from '../base/limits.ts';
import { Scratch } from '../base/scratch.ts';
import { readAt } from '../jsonl/lines.ts';
import type { Zstd } from './zstd.ts';

// Each zstd frame holds whole tar entries and follows a skippable frame (RFC 8878, 3.1.2) with its sizes and checksum.
// Other programs pass over those; baton uses them to unpack frames side by side, each within a known size.

const SKIPPABLE_MAGIC = 0x184d2a5b;
const LABEL_BYTES = 20;
/** An empty frame, so that programs which go by the first bytes see zstd. */
export const OPENING = Buffer.from('28b52ffd2000010000', 'hex');
/** The largest record, with room for the tokens and masks that lengthen it. */
export const MAX_FRAME_BYTES = MAX_RECORD_BYTES * 1.5;

export interface Frame {
  offset: number;
  packedBytes: number;
  plainBytes: number;
  checksum: number;
}

export function encodeFrame(zstd: Zstd, plain: Buffer): Buffer {
  const packed = zstd.compress(plain);
  const label = Buffer.alloc(LABEL_BYTES);
  [SKIPPABLE_MAGIC, LABEL_BYTES - 8, packed.length, plain.length, crc32(packed)].forEach((field, index) => {
    label.writeUInt32LE(field, index * 4);
  });
  return Buffer.concat([label, packed]);
}

/** Whether the file's first and second frames begin as a bundle's do. */
function marksIn(descriptor: number): boolean[] {
  const start = readAt(descriptor, 0, OPENING.length + 4);
  if (start.length < OPENING.length + 4) return [false, false];
  return [OPENING.equals(start.subarray(0, -4)), start.readUInt32LE(OPENING.length) === SKIPPABLE_MAGIC];
}

/** Whether it is an unencrypted bundle that baton wrote. False if it cannot be read. */
export function isBundleFile(path: string): boolean {
  let descriptor: number | undefined;
  try {
    descriptor = lstatSync(path).isFile() ? openSync(path, 'r') : undefined;
    return descriptor !== undefined && !marksIn(descriptor).includes(false);
  } catch {
    return false;
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

/** Returns undefined if another program compressed the file. */
export function listFrames(descriptor: number, size: number): Frame[] | undefined {
  const marks = marksIn(descriptor);
  if (!marks.includes(true)) return undefined;
  if (marks.includes(false)) throw new DamagedBundleError('its first bytes are corrupt');

  const frames: Frame[] = [];
  for (let position = OPENING.length; position < size; ) {
    const frame = readLabel(readAt(descriptor, position, LABEL_BYTES), position);
    position = frame.offset + frame.packedBytes;
    if (position > size) throw new DamagedBundleError('it is cut short');
    frames.push(frame);
  }
  return frames;
}

function readLabel(label: Buffer, position: number): Frame {
  if (label.length < LABEL_BYTES) throw new DamagedBundleError('it is cut short');
  const [magic, length, packedBytes, plainBytes, checksum] = [0, 4, 8, 12, 16].map((at) => label.readUInt32LE(at));
  if (magic !== SKIPPABLE_MAGIC || length !== LABEL_BYTES - 8) throw new DamagedBundleError('a frame is corrupt');
  if (Math.max(plainBytes, packedBytes) > MAX_FRAME_BYTES)
    throw new DamagedBundleError('a frame is past the size limit');
  return { offset: position + LABEL_BYTES, packedBytes, plainBytes, checksum };
}

/** The inverse of `encodeFrame`. */
export function decodeFrame(zstd: Zstd, labelled: Buffer): Buffer {
  return unpackFrame(zstd, labelled.subarray(LABEL_BYTES), readLabel(labelled, 0));
}

const packedFrames = new Scratch();

export function readFrame(zstd: Zstd, descriptor: number, frame: Frame): Buffer {
  return unpackFrame(zstd, readAt(descriptor, frame.offset, frame.packedBytes, packedFrames), frame);
}

function unpackFrame(zstd: Zstd, packed: Buffer, frame: Frame): Buffer {
  if (crc32(packed) !== frame.checksum) throw new DamagedBundleError('a frame fails its checksum');
  try {
    const plain = zstd.decompress(packed, frame.plainBytes);
    if (plain.length === frame.plainBytes) return plain;
  } catch {
    // The two decoders word it differently, and neither helps the user.
  }
  throw new DamagedBundleError('a frame does not hold its declared size');
}
