import { createRequire } from 'node:module';
import zlib from 'node:zlib';
import { MIB } from '../base/limits.ts';

/** One frame at a time: some versions of `node:zlib` drop whatever follows the first, without an error. */
export interface Zstd {
  compress(plain: Buffer): Buffer;
  /** Throws rather than give more than `plainBytes`. */
  decompress(frame: Buffer, plainBytes: number): Buffer;
}

interface NativeZstd {
  zstdCompressSync(plain: Buffer, options: { params: Record<number, number>; chunkSize: number }): Buffer;
  zstdDecompressSync(frame: Buffer, options: { maxOutputLength: number; chunkSize: number }): Buffer;
}

interface WasmZstd {
  isLoaded: Promise<void>;
  compress(plain: Buffer, level: number): Buffer;
  decompress(frame: Buffer, plainBytes: number): Buffer;
}

/** Level 3 would take 40% longer, for 9% fewer bytes. */
const FAST_LEVEL = 1;
/** A sixth fewer bytes than the fast level, which on a small bundle saves more time on the way than it costs. */
const TIGHT_LEVEL = 6;
const SMALL_BUNDLE_BYTES = 3 * MIB;
const LEVEL_PARAMETER = 100;

/** `totalBytes` is how much there is to compress in all. */
export async function loadZstd(totalBytes = Infinity): Promise<Zstd> {
  const level = totalBytes <= SMALL_BUNDLE_BYTES ? TIGHT_LEVEL : FAST_LEVEL;
  if ('zstdCompressSync' in zlib) {
    const native = zlib as unknown as NativeZstd;
    return {
      compress: (plain) => native.zstdCompressSync(plain, { params: { [LEVEL_PARAMETER]: level }, chunkSize: 1 << 18 }),
      decompress: (frame, size) => native.zstdDecompressSync(frame, { maxOutputLength: size, chunkSize: size + 64 }),
    };
  }
  const wasm: WasmZstd = createRequire(import.meta.url)('@foxglove/wasm-zstd');
  await wasm.isLoaded;
  return { compress: (plain) => wasm.compress(plain, level), decompress: wasm.decompress };
}
