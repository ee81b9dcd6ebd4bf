import { allocate, type Scratch } from '../base/scratch.ts';
import type { Syntax } from '../jsonl/formats.ts';

/** Returns the same Buffer when nothing changes. Input may be cut after any line feed, and must not lie in `scratch`. */
export type Rewriter = (bytes: Buffer, syntax: Syntax, scratch?: Scratch) => Buffer;

/** Rewrites whole lines. `written` counts the bytes that the same call has already produced. */
export type LineRewriter = (text: string, written: number, inputBytes: number) => string;

/** Small enough to stay in the processor's cache and the young heap. */
const SLICE_BYTES = 48 * 1024;

/** `create` runs on the first input of each syntax. */
export function inSlices(create: (json: boolean) => LineRewriter): Rewriter {
  const rewriters: Partial<Record<Syntax, LineRewriter>> = {};
  return (bytes, syntax, scratch) => {
    rewriters[syntax] ??= create(syntax === 'json');
    let output: Buffer | undefined;
    let written = 0;
    for (let start = 0, end = 0; start < bytes.length; start = end) {
      end = (start + SLICE_BYTES < bytes.length && bytes.indexOf(0x0a, start + SLICE_BYTES) + 1) || bytes.length;
      const slice = bytes.toString('latin1', start, end);
      const result = rewriters[syntax](slice, written, bytes.length);
      if (output || result !== slice) {
        if (!output || written + result.length > output.length) {
          const rest = bytes.length - end;
          const length = written + result.length + (rest && rest + ((written + rest) >> 3));
          const larger = scratch?.take(length) ?? allocate(length);
          (output ?? bytes).copy(larger, 0, 0, written);
          output = larger;
        }
        output.write(result, written, 'latin1');
      }
      written += result.length;
    }
    return output ? output.subarray(0, written) : bytes;
  };
}

const MEMO_ENTRIES = 20_000;
const MEMO_ENTRY_BYTES = 1024;

/** Stores a value in a cache whose size the input cannot drive up. */
export function remember<T>(memo: Map<string, T>, key: string, value: T, valueBytes = 0): T {
  if (key.length + valueBytes > MEMO_ENTRY_BYTES) return value;
  if (memo.size >= MEMO_ENTRIES) memo.clear();
  // A substring would keep its whole slice alive.
  memo.set(Buffer.from(key, 'latin1').toString('latin1'), value);
  return value;
}
