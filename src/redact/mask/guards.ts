import { backslashesBefore } from '../../base/byte-strings.ts';
import { matchAt, matchEnd } from '../escapes.ts';
import type { Secret } from '../types.ts';
import { isRandom, RECORD_ID, UUID } from '../values.ts';
import type { Range } from './spellings.ts';
import type { JsonString } from './structure.ts';

const ID_KEY = /^(?:id|uuids?)$|(?:Id|ID|_id|Uuid|UUID|_uuid|Hash)s?$/;
const VOCABULARY_KEY =
  /^(?:type|subtype|role|kind|status|phase|mode|model|version|timestamp|source|origin|originator|entrypoint|level|operation|provider|api|tool|toolName|finish|effort)$|(?:Type|Role|Mode|Reason|At|_type|_mode|_reason|_at|_provider|_version|_policy)$/;
const SEALED_KEY = /(?:^s|_s|S)ignature$|^encrypted_?(?:content|index)$|EncryptedContent$/i;
const DATA_KEY = /^(?:data|base64|blob|bytes|b64_json|result)$/;
const IDENTIFIER = /^[\w$@][\w.:+|-]{0,199}$/;
/** What follows the name of a tool in a call or a result. */
const TOOL_MEMBER = /", ?"(?:input|arguments|args|response)":/y;
const BASE64 = /[A-Za-z\d+/\\=]*/y;
const OPAQUE = /[\w+/\\=-]*/y;
const SHORTEST_BLOB = 64;

/** What a string is to the agent that will read it back. */
export type Role = 'content' | 'vocabulary' | 'id' | 'record-id' | 'data' | 'sealed';

export function roleOf(text: string, { start, end, isKey, key, inPayload }: JsonString): Role {
  const short = text.slice(start, Math.min(end, start + 201));
  if (isKey) return UUID.test(short) ? 'id' : /^[\w$-]+$/.test(short) ? 'vocabulary' : 'content';
  if (DATA_KEY.test(key) && end - start >= SHORTEST_BLOB && matchEnd(BASE64, text, start) === end) return 'data';
  if (inPayload) return 'content';
  if (SEALED_KEY.test(key) && matchEnd(OPAQUE, text, start) === end) return 'sealed';
  if (!IDENTIFIER.test(short)) return 'content';
  if (key === 'name' && matchEnd(TOOL_MEMBER, text, end) > 0) return 'vocabulary';
  if (ID_KEY.test(key) && !/secret/i.test(key)) return UUID.test(short) || RECORD_ID.test(short) ? 'record-id' : 'id';
  return VOCABULARY_KEY.test(key) ? 'vocabulary' : 'content';
}

/** Whether a secret may be masked in a string with this role. `whole` is whether it fills the string. */
export function mayMask(role: Role, secret: Secret, whole: boolean): boolean {
  if (role === 'content') return true;
  if (role === 'data') return whole;
  if (role === 'sealed' || role === 'record-id') return false;
  // A generated secret cannot be a word of the format, or occur in an id by chance.
  return isRandom(secret.value, 16) && !UUID.test(secret.value) && (whole || !/^[\d.:TZ-]+$/.test(secret.value));
}

const INSIDE_CODE_UNIT = /(?<=\\(u[\da-fA-F]{0,3}))/y;

/** Fits a range to whole JSON escapes. Gives nothing if it matched only by chance, like `name` in `\name`. */
export function fitToEscapes(text: string, [start, end]: Range): Range | undefined {
  const partial = matchAt(INSIDE_CODE_UNIT, text, start);
  if (partial && backslashesBefore(text, start - partial[1].length) % 2) return undefined;
  const escapes = backslashesBefore(text, start);
  if (escapes % 2 && /\w/.test(text[start])) return undefined;
  const from = /["\\/]/.test(text[start]) ? start - escapes : start;
  const to = backslashesBefore(text, end) % 2 ? end + (text[end] === '\\' ? 1 : -1) : end;
  return from < to ? [from, to] : undefined;
}

const MEMBER_VALUE = /(?<=(\\{0,63}") ?: ?(-?[\d.]{0,24}))[\d.]{1,24}(?= ?[,}\r\n]|\\+[rn])/y;

/** If the range lies in a number that is a JSON member's value: the whole number, and the quote to put around its mask. */
export function numberAround(text: string, [start, end]: Range): { range: Range; quote: string } | undefined {
  const match = matchAt(MEMBER_VALUE, text, start);
  if (!match || start + match[0].length < end) return undefined;
  return { range: [start - match[2].length, start + match[0].length], quote: match[1] };
}

const DATA_URL = /(?<=data:[\w.+\\/;=-]{1,80});base64,[A-Za-z\d+/=]*(?:\\+\/[A-Za-z\d+/=]*){0,100000}/y;

export function* findDataUrls(text: string): Generator<Range> {
  for (let at = text.indexOf(';base64,'); at >= 0; at = text.indexOf(';base64,', at + 1)) {
    const end = matchEnd(DATA_URL, text, at);
    // The payload as a whole may be a wrapped secret, so the range leaves out its first character.
    if (end > 0) yield [at + ';base64,'.length + 1, end];
  }
}
