import { backslashesBefore } from '../../base/byte-strings.ts';
import { anyOf, anyWord, either, MEDIA, matchAt, matchEnd, sticky } from '../patterns.ts';
import type { Finding, Secret, Span } from '../types.ts';
import { isRandom, isUnmistakable, RECORD_ID, UUID } from '../values.ts';
import { JsonCursor, type JsonString, type Role } from './structure.ts';

const ID_KEY = /^(?:id|uuids?)$|(?:Id|ID|_id|Uuid|UUID|_uuid|Hash)s?$/;
const VOCABULARY_KEY = anyWord(`
  type subtype role kind status phase mode model version timestamp source origin originator entrypoint level operation
  provider api tool toolName finish effort
`);
const VOCABULARY_ENDING = /(?:Type|Role|Mode|Reason|At|_type|_mode|_reason|_at|_provider|_version|_policy)$/;
const HOLDS_VOCABULARY = either(`^${VOCABULARY_KEY}$`, VOCABULARY_ENDING);
const SEALED_KEY = /(?:^s|_s|S)ignature$|^encrypted_?(?:content|index)$|EncryptedContent$/i;
const DATA_KEY = /^(?:data|base64|blob|bytes|b64_json)$/;
const STARTS_MEDIA = sticky(String.raw`\\?${anyOf(...MEDIA)}`);
const IDENTIFIER = /^[\w$@][\w.:+|-]{0,199}$/;
/** What follows the name of a tool in a call or a result. */
const TOOL_MEMBER = /", ?"(?:input|arguments|args|response)":/y;
const BASE64 = /[A-Za-z\d+/\\=]*/y;
const OPAQUE = /[\w+/\\=-]*/y;
const SHORTEST_BLOB = 64;
const LINE_BREAK = /(?:\\r)?\\n/;

/** Base64 has its padding at the end, and if it is wrapped, lines of one length. Other lines of text do not. */
function isBlob(text: string, start: number, end: number, alphabet: RegExp): boolean {
  if (end - start < SHORTEST_BLOB || matchEnd(alphabet, text, start) !== end) return false;
  const lines = text.slice(start, end).replaceAll('\\/', '/').split(LINE_BREAK);
  const full = lines.slice(0, lines.at(-1) ? -1 : -2);
  const isWrapped = full.every(({ length }) => length === lines[0].length && length >= 60);
  return isWrapped && lines.every((line) => !/\\|=[^=]/.test(line));
}

function roleOf(text: string, { start, end, isKey, key, inPayload, inToolData }: JsonString): Role {
  const short = text.slice(start, Math.min(end, start + 201));
  if (isKey) return inToolData || !/^[\w$-]+$/.test(short) ? 'content' : UUID.test(short) ? 'id' : 'vocabulary';
  const isMedia = matchEnd(STARTS_MEDIA, text, start) > 0;
  const mayBeData = DATA_KEY.test(key) ? isMedia || !inPayload : key === 'result' && isMedia;
  if (mayBeData && isBlob(text, start, end, BASE64)) return 'data';
  if (inPayload) return 'content';
  if (SEALED_KEY.test(key) && isBlob(text, start, end, OPAQUE)) return 'sealed';
  if (!IDENTIFIER.test(short) || (inToolData && UUID.test(short))) return 'content';
  if (key === 'name' && matchEnd(TOOL_MEMBER, text, end) > 0) return 'vocabulary';
  if (ID_KEY.test(key) && !/secret/i.test(key))
    return !inToolData && (UUID.test(short) || RECORD_ID.test(short)) ? 'record-id' : 'id';
  return HOLDS_VOCABULARY.test(key) ? 'vocabulary' : 'content';
}

/** A string may be long and asked about often, so it keeps its role. */
export function roleIn(text: string, string: JsonString): Role {
  string.role ??= roleOf(text, string);
  return string.role;
}

/**
 * Whether a value cannot be a word of a format, or stand in an id, a time or an image by chance.
 * A UUID that only some text calls a token can: where the agent uses it as an id, the agent made it.
 */
export function isDistinctive({ value, origin }: Secret): boolean {
  if (origin === 'scan' && UUID.test(value)) return false;
  return isUnmistakable(value) && !/^\d{4}-\d\d-[\d.:TZ-]*$/.test(value);
}

/** What becomes of a hit in a string with this role. `whole` is whether it fills the string. */
export function verdictIn(role: Role, secret: Secret, isSure: boolean, whole: boolean): 'mask' | 'format' | 'stuck' {
  if (role === 'content') return 'mask';
  if (role === 'data' || role === 'sealed') return whole ? 'mask' : isSure ? 'stuck' : 'format';
  if (role === 'record-id') return isSure ? 'stuck' : 'format';
  return isSure || (isRandom(secret.value, 16) && isDistinctive(secret)) ? 'mask' : 'format';
}

export const byOffset = (a: Finding, b: Finding): number => a.offset - b.offset;

const BASE64_BEFORE = /(?<=([A-Za-z\d+/]{127}[+/]))[A-Za-z\d]/y;

/** Drops what only looks like a secret: a part of an image, of a signature or of other base64. */
export function withoutBase64Noise(findings: Finding[], text: string, isJson: boolean): Finding[] {
  const isSuspect = ({ value }: Finding): boolean => /^[A-Za-z\d+/=]+$/.test(value);
  if (!findings.some(isSuspect)) return findings;
  const cursor = new JsonCursor(text);
  return findings.toSorted(byOffset).filter((finding) => {
    if (!isSuspect(finding)) return true;
    const before = matchAt(BASE64_BEFORE, text, finding.offset)?.[1];
    if (before && isRandom(before, 0) && before.split('/').length < 9) return false;
    const string = isJson ? cursor.stringAt(finding.offset) : undefined;
    return !string || string.start === finding.offset || roleIn(text, string) !== 'data';
  });
}

const INSIDE_CODE_UNIT = /(?<=\\(u[\da-fA-F]{0,3}))/y;

/**
 * Fits a span to whole JSON escapes. One that starts inside an escape, like `name` in `\name`, matched by chance and
 * gives undefined, unless it is sure to be the secret: then the escape goes with it.
 */
export function fitToEscapes(text: string, { start, end }: Span, isSure: boolean): Span | undefined {
  const partial = matchAt(INSIDE_CODE_UNIT, text, start)?.[1].length ?? 0;
  const escapes = backslashesBefore(text, start);
  const inEscape = partial ? backslashesBefore(text, start - partial) % 2 : escapes % 2 && /\w/.test(text[start]);
  if (inEscape) return isSure ? fitToEscapes(text, { start: start - partial - 1, end }, false) : undefined;
  const from = /["\\/]/.test(text[start]) ? start - escapes : start;
  const to = backslashesBefore(text, end) % 2 ? end + (text[end] === '\\' ? 1 : -1) : end;
  return from < to ? { start: from, end: to } : undefined;
}

const MEMBER_VALUE = /(?<=(\\{0,63}") ?: ?(-?[\d.]{0,24}))[\d.]{1,24}(?= ?[,}\r\n]|\\+[rn])/y;

/** If the span lies in a number that is a JSON member's value: the whole number, and the quote to put around its mask. */
export function numberAround(text: string, { start, end }: Span): { span: Span; quote: string } | undefined {
  const match = matchAt(MEMBER_VALUE, text, start);
  if (!match || start + match[0].length < end) return undefined;
  return { span: { start: start - match[2].length, end: start + match[0].length }, quote: match[1] };
}

const BARE_NUMBER = /(?<=(?:^|[\s,:[])(-?[\d.]{0,40}))[\d.]{1,40}(?=$|[\s,}\]])/y;

/** If the span lies in a number outside any string: the whole number. */
export function bareNumberAround(text: string, { start, end }: Span): Span | undefined {
  const match = matchAt(BARE_NUMBER, text, start);
  return match && start + match[0].length >= end
    ? { start: start - match[1].length, end: start + match[0].length }
    : undefined;
}

const DATA_URL = /(?<=data:(?!text)[\w.+\\/;=-]{1,80});base64,[A-Za-z\d+/=]*(?:\\+\/[A-Za-z\d+/=]*){0,100000}/y;

export function* findDataUrls(text: string): Generator<Span> {
  for (let at = text.indexOf(';base64,'); at >= 0; at = text.indexOf(';base64,', at + 1)) {
    const end = matchEnd(DATA_URL, text, at);
    // The payload as a whole may be a wrapped secret, so the span leaves out its first character.
    if (end > 0) yield { start: at + ';base64,'.length + 1, end };
  }
}
