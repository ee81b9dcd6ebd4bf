import type { Syntax } from '../jsonl/formats.ts';
import { awaitsOutput } from './generator-commands.ts';

const CONTROLS: Record<string, string> = { n: '\n', r: '\r', t: '\t' };

/** Resolves backslash escapes of any depth at once. A run of backslashes that escapes nothing becomes one. */
export function resolveEscapes(text: string): string {
  return text.replace(/\\+(?:u([\da-fA-F]{4})|([nrt"'/]))?/g, (_, code?: string, char?: string) => {
    if (code) return String.fromCharCode(Number.parseInt(code, 16));
    return char ? (CONTROLS[char] ?? char) : '\\';
  });
}

/** Where a sticky pattern that is tried at `at` ends, or -1. */
export function matchEnd(pattern: RegExp, text: string, at: number): number {
  pattern.lastIndex = at;
  return pattern.test(text) ? pattern.lastIndex : -1;
}

export function matchAt(pattern: RegExp, text: string, at: number): RegExpExecArray | null {
  pattern.lastIndex = at;
  return pattern.exec(text);
}

export function resolvePercents(bytes: string): string {
  return bytes.replace(/%([\da-fA-F]{2})/g, (_, code: string) => String.fromCharCode(Number.parseInt(code, 16)));
}

/** A string this small stays in the processor's cache and costs the allocator next to nothing. */
const PIECE_BYTES = 64 * 1024;

/** Cuts JSON Lines between records, but not right after a generator's call. Other input stays whole. */
export function* piecesOf(bytes: Buffer, syntax: Syntax): Generator<{ piece: Buffer; offset: number }> {
  for (let offset = 0; offset < bytes.length; ) {
    let end = syntax === 'json' ? bytes.indexOf(0x0a, offset + PIECE_BYTES) + 1 : 0;
    while (end > 0 && awaitsOutput(bytes, end)) end = bytes.indexOf(0x0a, end + PIECE_BYTES / 4) + 1;
    if (end === 0 || bytes[end] !== '{'.charCodeAt(0)) end = bytes.length;
    yield { piece: bytes.subarray(offset, end), offset };
    offset = end;
  }
}
