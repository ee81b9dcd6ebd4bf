import { fromBytes } from '../../base/byte-strings.ts';
import { anyOf, matchAt, matchEnd, resolveEscapes, sticky } from '../patterns.ts';
import type { Span } from '../types.ts';
import { LONGEST, type Page } from './rule.ts';

/** What a rule has read and may take for a secret. */
export interface Value extends Span {
  /** With its escapes resolved. */
  value: string;
  quoted: boolean;
}

const DOUBLE_QUOTE = String.raw`\\{0,63}"`;

/** What languages put before a string. */
const STRING_PREFIX = anyOf(
  // `SecretStr("`, `Buffer.from("`
  String.raw`(?:new )?(?:Secret\w{0,6}|String(?:::from)?|Some|Buffer\.from|\[\]byte|atob|bytes\.fromhex|base64\.b64decode)\(`,
  // `Hash::make("`, `bcrypt("`
  String.raw`(?:await )?(?:Hash::make|b?crypt|md5|sha1|hash)\(`,
  // `Field(default="`
  String.raw`\w{1,16}\(default=`,
  // `["`, `b"`, `@"`
  '[[(] ?|[bru@LN]|u8',
);
/** Quotes before the one that opens the value. */
const OUTER_QUOTES = anyOf(
  // `"""`, `'''`
  `${DOUBLE_QUOTE}${DOUBLE_QUOTE}(?=${DOUBLE_QUOTE})|''(?=')`,
  // `'"…"'`, `"\"…\""`
  String.raw`'(?=${DOUBLE_QUOTE}\w)|\\{0,31}"(?=\\{1,63}"[\w-]{16})`,
);
/** The groups are the backslashes before the opening quote, and the quote. */
const OPENING = sticky(String.raw`${STRING_PREFIX}?${OUTER_QUOTES}?(\\{0,63})(["'\x60])`);
/** Matches what follows a quote that closes a string and opens none. */
const AFTER_STRING = new RegExp(
  `^${anyOf(
    // `input("Password: ")`
    String.raw`[,;:)\]}+.]*(?:[\s"'\\]|$)|[,)\]}][[{(,)\]}]|\);`,
    // `"password: "+e)`, in minified code
    String.raw`\+(?:[A-Za-z_$]{1,2}[),;]|String\()`,
    // `"password=".concat(`, and PHP's `"password=".$input`
    String.raw`\.[a-z]+\(|\.\$[a-z_]{4,}(?:[[.;,)]|->|$)`,
  )}`,
);
const IN_CURLY_QUOTES = /\xe2\x80[\x98\x9c][^\n"\\]{1,256}?(?=\xe2\x80[\x99\x9d])/y;
const COMMON_SCHEME = 'bearer|basic|token|bot|api-?key|key|ssws|oauth|negotiate|ntlm|splunk';
const VENDOR_SCHEME = '[a-z]{2,12}-(?:auth-key|oauthtoken|api-key|token)';
const SCHEME = sticky(String.raw`${anyOf(COMMON_SCHEME, VENDOR_SCHEME)} (?=[^\s=])`, 'i');

// A bare value ends at white space or a quote, and where the next parameter, command or element starts.
const PLAIN_CHAR = String.raw`[^\0- "'\x60\\;&,<]`;
const INNER_SEMICOLON = String.raw`;(?![\w ]{1,40}=|[\s"'\\]|$)`;
const INNER_AMPERSAND = String.raw`&(?!&|quot;|(?:amp;)?[\w.[\]-]{1,40}=)`;
const APOSTROPHE = String.raw`(?<=\w)'(?=\w\w)`;
const BACKSLASH_BEFORE_WORD = String.raw`\\{2,64}[tr](?=\w)`;
const INNER_COMMA = String.raw`,(?![\w.-]{1,40}[=:]|(?<=[\w+/=-]{16},)[\w+/=-]{16})`;
const INNER_ANGLE = '<(?!/)';
const INNER_BACKSLASH = String.raw`\\{1,64}(?![\\nrt"'\s]|u00[0-7]|$)`;
const BARE_CHAR = anyOf(
  PLAIN_CHAR,
  INNER_SEMICOLON,
  INNER_AMPERSAND,
  APOSTROPHE,
  BACKSLASH_BEFORE_WORD,
  INNER_COMMA,
  INNER_ANGLE,
  INNER_BACKSLASH,
);
const BARE = sticky(`${BARE_CHAR}{0,${LONGEST}}`);
const QUERY_VALUE = sticky(`(?:[^&\\s")]|\\)(?!\\])){0,${LONGEST}}`);
/** A screen cuts a long command off with `…`, which may leave most of a secret. */
const BEFORE_CUT = sticky(String.raw`[\w+/=.!@#-]{12,${LONGEST}}(?=\xe2\x80\xa6(?:\)|$|\s|\\+n))`);
const CLOSERS: Record<string, string> = { ')': '(', ']': '[', '}': '{', '>': '<' };

/** Where the string closes. A quote under n layers of JSON has 2^n - 1 backslashes, which tells inner quotes apart. */
function closingQuote({ text, syntax }: Page, start: number, quote: string, escapes: number): number {
  let run = 0;
  for (let at = start; at < Math.min(text.length, start + LONGEST); at++) {
    const char = text[at];
    // YAML and SQL double a single quote to escape it.
    if (quote === "'" && /^''\w/.test(char === quote ? text.slice(at, at + 3) : '')) at++;
    else if (char === quote && (quote === '"' ? (run + 1) % (2 * escapes + 2) !== 0 : run === escapes)) {
      return run < escapes ? -1 : at - escapes;
    }
    const lineEnds = char === '\n' || (char === 'n' && run > 0 && (quote !== '"' || 2 * run <= escapes + 1));
    if (lineEnds || (char === '"' && run === 0 && syntax === 'json')) return -1;
    run = char === '\\' ? run + 1 : 0;
  }
  return -1;
}

/** Leaves out the punctuation of the sentence or the code around a bare value. */
function trimEnd(text: string, start: number, end: number): number {
  const raw = text.slice(start, end);
  let length = raw.endsWith('**') && !raw.startsWith('*') ? raw.length - 2 : raw.length;
  for (; length > 0; length--) {
    const last = raw[length - 1];
    if (!'.,;:'.includes(last) && !(last in CLOSERS && !raw.slice(0, 256).includes(CLOSERS[last]))) break;
  }
  return start + length;
}

function resolvePercents(bytes: string): string {
  return bytes.replace(/%([\da-fA-F]{2})/g, (_, code: string) => String.fromCharCode(Number.parseInt(code, 16)));
}

export function valueBetween(text: string, start: number, end: number, quoted = false): Value {
  const raw = text.slice(start, end);
  if (!/[\\%\x80-\xff]/.test(raw)) return { start, end, value: raw, quoted };
  const urlEncoded = !quoted && /^(?:[\w.~!*+-]|%[2-9A-F][\dA-F])+$/i.test(raw);
  return { start, end, value: resolveEscapes(fromBytes(urlEncoded ? resolvePercents(raw) : raw)), quoted };
}

/** Reads the quoted or bare value that starts at an offset, without an authorization scheme such as `Bearer`. */
export function readValue(page: Page, at: number, inQuery = false): Value {
  const { text } = page;
  const curlyEnd = text[at] === '\xe2' ? matchEnd(IN_CURLY_QUOTES, text, at) : -1;
  if (curlyEnd > 0) return valueBetween(text, at + 3, curlyEnd, true);
  const opening = matchAt(OPENING, text, at);
  let start = at + (opening?.[0].length ?? 0);
  const afterScheme = matchEnd(SCHEME, text, start);
  if (afterScheme > 0) start = afterScheme;
  else if (opening) {
    if (AFTER_STRING.test(text.slice(start, start + 12))) return valueBetween(text, at, at);
    const end = closingQuote(page, start, opening[2], opening[1].length);
    if (end >= 0) return valueBetween(text, start, end, true);
  }
  const end = Math.min(matchEnd(BARE, text, start), inQuery ? matchEnd(QUERY_VALUE, text, start) : Infinity);
  const cut = end - start > 12 ? matchEnd(BEFORE_CUT, text, start) : -1;
  if (cut > 0) return valueBetween(text, start, cut);
  return valueBetween(text, start, trimEnd(text, start, end));
}
