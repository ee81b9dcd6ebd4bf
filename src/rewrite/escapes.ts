import { fromBytes } from '../base/byte-strings.ts';

// The ways in which text spells one character. All strings here are byte strings.

export const BACKSLASH = 0x5c;
export const SLASH = 0x2f;
export const QUOTE = 0x22;
export const LINE_FEED = 0x0a;

/** Pattern sources. A run of backslashes is always taken whole, which keeps backtracking linear. */
export const FORWARD = String.raw`(?:(?<!\\)\\*\/|%2F|&#x2F;|(?<!\\)\\+u002F)`;
export const SEPARATOR = String.raw`(?:${FORWARD}|(?<!\\)\\+(?!\\)|%5C)`;
/** Java's property files escape it. */
export const COLON = String.raw`(?:\\{0,8}:|%3A)`;

/** As PowerShell and cmd write a space or a sign in a name without quotes. */
export const WINDOWS_SHELL_ESCAPE = /[`^][ ()&]/y;

export interface Character {
  code: number;
  end: number;
}

export function backslashesAt(text: string, at: number): number {
  let end = at;
  while (text.charCodeAt(end) === BACKSLASH) end++;
  return end - at;
}

/** Each layer of escaping doubles a backslash, so a separator is the largest power of two in its run. */
export function depthOfRun(run: number): number {
  return 31 - Math.clz32(run);
}

export function matchesAt(pattern: RegExp, text: string, at: number): boolean {
  pattern.lastIndex = at;
  return pattern.test(text);
}

export function execAt(pattern: RegExp, text: string, at: number): RegExpExecArray | null {
  pattern.lastIndex = at;
  return pattern.exec(text);
}

/** Whether `text` can stand between the quotes of a JSON string. */
export function fitsJsonString(text: string): boolean {
  return !/[^ -\xff]|["\\]/.test(text.replace(/\\(?:["\\/bfnrt]|u[0-9a-fA-F]{4})/g, ''));
}

/** Escapes text for a string literal that `quote` encloses. */
export function escapeLiteral(text: string, quote: string): string {
  const escaped = JSON.stringify(text).slice(1, -1);
  return quote === '"' ? escaped : escaped.replaceAll('\\"', '"').replaceAll(quote, `\\${quote}`);
}

const ENTITIES: Record<string, string> = { amp: '&', lt: '<', gt: '>', quot: '"', apos: "'" };
const CONTROLS: Record<string, number> = { b: 8, t: 9, n: 10, f: 12, r: 13 };

const ENTITY = /(?:&|\\+u0026)(?:(amp|lt|gt|quot|apos)|#(\d{1,6})|#x([0-9a-f]{1,5}));/iy;
const UTF16 = /\\+u(d[89ab][0-9a-f]{2})\\+u(d[c-f][0-9a-f]{2})|\\+u([0-9a-f]{4})/iy;
const CODE_POINT = /\\+(?:u\{([0-9a-fA-F]{1,5})\}|U000([0-9a-fA-F]{5}))/y;
const BYTE = /(?:%|\\+x)([0-9a-f]{2})|\\+([0-3][0-7]{2})|([\x80-\xff])/iy;
const SHELL_APOSTROPHE = /'\\+''/y;

function readByte(text: string, at: number): Character | undefined {
  const match = execAt(BYTE, text, at);
  if (!match) return undefined;
  const code = match[3]?.charCodeAt(0) ?? (match[1] ? Number.parseInt(match[1], 16) : Number.parseInt(match[2], 8));
  return { code, end: BYTE.lastIndex };
}

/** A character in UTF-8, its bytes raw or escaped. An escaped byte that stands alone is Latin-1, as Python prints it. */
function readUtf8(text: string, at: number): Character | undefined {
  const first = readByte(text, at);
  if (!first || first.code < 0xc2) return first;
  let bytes = String.fromCharCode(first.code);
  let end = first.end;
  while (bytes.length < Math.clz32(~(first.code << 24))) {
    const next = readByte(text, end);
    if (!next || next.code >> 6 !== 2) return first;
    bytes += String.fromCharCode(next.code);
    end = next.end;
  }
  return { code: fromBytes(bytes).codePointAt(0) as number, end };
}

/** The character at `at`, if it is not plain ASCII: UTF-8, a percent code, an entity or a backslash escape. */
export function readEncoded(text: string, at: number): Character | undefined {
  const entity = execAt(ENTITY, text, at);
  if (entity) {
    const [, name, decimal, hex] = entity;
    const code = name ? ENTITIES[name.toLowerCase()].charCodeAt(0) : Number(decimal ?? `0x${hex}`);
    return { code, end: ENTITY.lastIndex };
  }
  if (matchesAt(SHELL_APOSTROPHE, text, at)) return { code: 0x27, end: SHELL_APOSTROPHE.lastIndex };
  const run = backslashesAt(text, at);
  if (run === 0) return readUtf8(text, at);
  const escaped = execAt(CODE_POINT, text, at) ?? execAt(UTF16, text, at);
  if (escaped) {
    const units = escaped.slice(1).flatMap((hex) => (hex ? [Number.parseInt(hex, 16)] : []));
    return { code: String.fromCodePoint(...units).codePointAt(0) as number, end: at + escaped[0].length };
  }
  const next = text.charAt(at + run);
  const code = CONTROLS[next] ?? (/[ -,/:-@[\]^`{-~]/.test(next) ? next.charCodeAt(0) : undefined);
  return code === undefined ? readUtf8(text, at) : { code, end: at + run + 1 };
}

/** Letters, digits and marks of any script, and emoji, which people also put in folder names. */
export function isNameCharacter(code: number): boolean {
  return /[\p{L}\p{N}\p{M}\p{Emoji_Presentation}_]/u.test(String.fromCodePoint(code));
}
