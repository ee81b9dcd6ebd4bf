// Decides whether text that spells a root's segments is that root, by what stands before and after it.
import { fromBytes } from '../base/byte-strings.ts';
import {
  BACKSLASH,
  backslashesAt,
  COLON,
  depthOfRun,
  execAt,
  FORWARD,
  isNameCharacter,
  matchesAt,
  QUOTE,
  readEncoded,
  SEPARATOR,
  SLASH,
} from './escapes.ts';
import type { Place } from './places.ts';

const { raw } = String;

const EDITORS = '(?:vscode(?:-insiders)?|vscodium|cursor|windsurf|zed)';
const HOSTLESS = raw`(?:file|sqlite(?:3|\+[a-z]{1,16})?|duckdb|unix|webpack|atom)`;
/** What may stand directly before a path's leading slash and belongs with it: a URL's start, or a diff's side. */
export const URL_START = `(?:${EDITORS}${COLON}${FORWARD}{2}file|file${COLON}${FORWARD}{2}localhost|${HOSTLESS}${COLON}${FORWARD}{2}|file${COLON})`;
const DIFF_SIDE = raw`(?<=(?:---|\+\+\+|diff --git(?: \S{1,400})?|Binary files(?: \S{1,400} and)?) (?:\\*")?)[ab]`;
const LEAD = `(?:${URL_START}|${DIFF_SIDE})`;
export const LONG_PREFIX = raw`(?:(?:(?<!\\)\\{2,}|${FORWARD}{2})[?.]|(?<!\\)\\+\?\?)${SEPARATOR}`;
const WSL_HOST = raw`wsl(?:\$|%24|\.localhost)${SEPARATOR}[\w.-]{1,64}`;
const DOCKER_DESKTOP = `host_mnt|(?:run${FORWARD}desktop${FORWARD})?mnt${FORWARD}host`;
export const MOUNT = `(?:${FORWARD}(?:${DOCKER_DESKTOP}|mnt|cygdrive))?${FORWARD}`;
const BEFORE_DRIVE = `(?:${LEAD}?${LONG_PREFIX}|${LEAD}${FORWARD}|${URL_START}(?<=/)|${FORWARD})`;
const BEFORE_SERVER = `(?:file${COLON}${FORWARD}{1,4}|${EDITORS}${COLON}${FORWARD}{2}file${FORWARD}|${LONG_PREFIX}UNC|${FORWARD}|%5C)`;

/** Each captures, backwards from the first separator of a root's body, the text that names the volume. */
const behind = (source: string): RegExp => new RegExp(`(?<=(${source}))`, 'iy');
const HEADS = {
  posix: behind(`${URL_START}${FORWARD}?|${DIFF_SIDE}|${FORWARD}|`),
  darwin: behind(`${URL_START}?(?:${FORWARD}System${FORWARD}Volumes${FORWARD}Data|${FORWARD}(private))`),
  wsl: behind(`${BEFORE_SERVER}?${SEPARATOR}${WSL_HOST}`),
  drive: behind(`${BEFORE_DRIVE}?([a-z])${COLON}${FORWARD}?|(?:${LEAD}|${FORWARD})?${MOUNT}([a-z])`),
  unc: behind(`${BEFORE_SERVER}|`),
};

const ALWAYS_BREAKS = Uint8Array.from(
  { length: 256 },
  (_, code) => +/[\t\n\r "'(,;=[`|]/.test(String.fromCharCode(code)),
);

/** Offset of the path's first byte, given that of its body, or -1 when the body belongs to some other path. */
export function startOfPath(text: string, body: number, place: Place): number {
  if (place.volume === 'drive') return startOnDrive(text, body, place);
  if (place.volume === 'posix' && (body === 0 || ALWAYS_BREAKS[text.charCodeAt(body - 1)])) return body;
  const head = headOf(text, body, place);
  return head !== undefined && breaksBefore(text, body - head.length, place) ? body - head.length : -1;
}

export function startsWord(text: string, at: number): boolean {
  return at === 0 || ALWAYS_BREAKS[text.charCodeAt(at - 1)] === 1 || text.startsWith('\\n', at - 2);
}

function startOnDrive(text: string, body: number, place: Place): number {
  if (body > 2 && text[body - 1] === ':' && ALWAYS_BREAKS[text.charCodeAt(body - 3)]) {
    return text[body - 2].toLowerCase() === place.drive ? body - 2 : -1;
  }
  const head = execAt(HEADS.drive, text, body);
  if (!head || (head[2] ?? head[3]).toLowerCase() !== place.drive) return -1;
  const start = body - head[1].length;
  return breaksBefore(text, start, place) ? start : -1;
}

const SERVER = /(\\+)[\w.$-]{1,255}(?:(\\+)|\/)/y;

/** Two backslashes, each as long as the one after the server's name. */
function startsWithServer(text: string, body: number): boolean {
  const [, before = '', after = '\\'] = execAt(SERVER, text, body) ?? [];
  return before.length >= 2 << depthOfRun(after.length);
}

function headOf(text: string, body: number, place: Place): string | undefined {
  if (place.volume === 'unc') {
    const head = execAt(HEADS.unc, text, body)?.[1];
    return head || (startsWithServer(text, body) ? '' : undefined);
  }
  const other = execAt(place.os === 'darwin' ? HEADS.darwin : HEADS.wsl, text, body);
  if (other && (!other[2] || /^\/(?:tmp|var|etc)\//.test(place.body))) return other[1];
  return execAt(HEADS.posix, text, body)?.[1];
}

const AFTER_BREAK = new RegExp(
  `(?<=${[
    // An escaped line break, tab or other control character.
    raw`\\[bfnrt]|\\u00[01][0-9a-fA-F]|\\x[01][0-9a-fA-F]|\\u00(?:2[0267]|3[cCeEdD])|\\0|%(?:0[9AD]|2[0278C]|3[BD]|5B)`,
    // A terminal's colour or erase code.
    raw`(?:\x1b|\\u001[bB]|\\x1[bB]|\\0?33|\\e|\^\[)(?:\[[\d;?]{0,40}[A-Za-z]|\(B)`,
    // Vite's address for a file, and Markdown's emphasis.
    raw`\/@fs(?=\/)|(?:^|[\s"(]|\\n)_{1,2}`,
    // The first half of a scheme such as `git+file`, and the number of a line of context in grep's output.
    raw`[a-z]\+(?=file:|unix:)|(?:^|["\n]|\\n|\.\w{1,8}-)\d{1,7}-`,
    // A compiler's flag, or the sign of a diff line or of a shell default.
    raw`(?:^|[\s"'=,:(\[]|\\[nrt])(?:-(?:[A-Za-z]|isystem|iquote|include|idirafter|isysroot|rpath)|[-+]{1,2})`,
    raw`\[\d{1,3}(?:;\d{1,3}){0,8}m[-+]`,
  ].join('|')})`,
  'y',
);
const AFTER_MSVC_FLAG = /(?<=\s\/(?:I|F[a-zA-Z]))[a-zA-Z]:/y;
const AFTER_PREFIX = new RegExp(
  `(?<=${[
    // A drive, but not a one-letter name in a list of paths.
    raw`(?:^|[^\w./-]|\\[nrt]|\/\/|file\/|\?\/)[A-Za-z]:|(?<![\w.])\/[Cc]:`,
    // A variable.
    raw`[$%][({]?[\w:-]{0,60}[)}%]|\}\}`,
    // A folder whose name ends in a bracket or a wildcard.
    raw`\/[^\s"'/,;=<>|]{0,100}[)\]}*]`,
  ].join('|')})`,
  'y',
);
/** `user@host:` names another machine, unless the path ends a shell prompt. */
const AFTER_REMOTE = /(?<=\w@[\w.-]{1,100}:)(?![^\s"$#]{0,1000}[$#](?![\w{(]))/y;
const AFTER_SCHEME = /(?<=[A-Za-z]:)\\*\/\\*\//y;
/** A slash, then letters of any script but no CJK punctuation. */
const AFTER_SLASHED_WORD = /(?<=\/(?:[\w.-]|(?!\xe3\x80|\xef)[\xc2-\xf4][\x80-\xbf]{1,3}){1,80})/y;
const ESCAPED_BEFORE = /(?<=\\u([0-9a-fA-F]{4}))/y;
const UNSPACED_SCRIPT = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Hangul}\p{Emoji_Presentation}]/u;

function breaksBefore(text: string, start: number, place: Place): boolean {
  if (start === 0 || ALWAYS_BREAKS[text.charCodeAt(start - 1)] || matchesAt(AFTER_BREAK, text, start)) return true;
  const onDrive = text[start + 1] === ':';
  // A root of one short name, such as /app, also occurs in closing tags, globs, import aliases and routes.
  const distinct = place.volume !== 'posix' || place.body.lastIndexOf('/') > 0;
  const escaped = execAt(ESCAPED_BEFORE, text, start)?.[1];
  const before = escaped ? String.fromCharCode(Number.parseInt(escaped, 16)) : characterBefore(text, start);
  if (UNSPACED_SCRIPT.test(before)) return onDrive || (distinct && !matchesAt(AFTER_SLASHED_WORD, text, start));
  if (isNameCharacter(before.codePointAt(0) as number)) return matchesAt(AFTER_MSVC_FLAG, text, start);
  if (onDrive) return before !== '\\';
  if (/[-+./\\~]/.test(before) || (!distinct && /[<@#*!)\]}]/.test(before))) return false;
  return ![AFTER_PREFIX, AFTER_SCHEME, AFTER_REMOTE].some((pattern) => matchesAt(pattern, text, start));
}

function characterBefore(text: string, at: number): string {
  let start = at - 1;
  while (start > 0 && at - start < 4 && text.charCodeAt(start) >> 6 === 2) start--;
  return [...fromBytes(text.slice(start, at))].pop() ?? '';
}

const NAME_GOES_ON = /\w|-(?!>)|[.+@~]{1,8}[\w\x80-\xbf\xc3-\xe1\xe4-\xef]|~(?!~)|\+\+|\+[+/]|#\d*\//y;
const NAME_ESCAPE = /\\+(?:[ (&]|[ux][0-9a-fA-F]{2}|3[0-7]{2})/y;
const SHELL_ESCAPE = /\\+[ (&]/y;

/**
 * Whether a name ends at `end`. `maybe` is for signs that end a path in prose
 * but not in a field or between quotes, such as the space in `app copy`.
 */
export function endsName(text: string, start: number, end: number, place: Place): 'yes' | 'no' | 'maybe' {
  const code = text.charCodeAt(end);
  if (code === SLASH || code === QUOTE || !(code >= 0x20)) return 'yes';
  if (code === BACKSLASH) {
    if (!matchesAt(NAME_ESCAPE, text, end)) return 'yes';
    // On Windows this is a separator, unless it is shorter than the one before it.
    if (place.volume !== 'posix' && backslashesAt(text, end) >= lastRun(text, end)) return 'yes';
    if (matchesAt(SHELL_ESCAPE, text, end)) return 'no';
  } else if (matchesAt(NAME_GOES_ON, text, end)) return 'no';
  const encoded = readEncoded(text, end);
  if (!encoded) return 'maybe';
  // Prose that has no space before a path has none after it.
  const around = [characterBefore(text, start), String.fromCodePoint(encoded.code)];
  if (around.every((character) => UNSPACED_SCRIPT.test(character))) return 'yes';
  return isNameCharacter(encoded.code) || (code === 0x25 && encoded.code === 0x20) ? 'no' : 'maybe';
}

const LAST_RUN = /(?<=(\\+)[^\\/\n]{1,255})/y;

function lastRun(text: string, end: number): number {
  return execAt(LAST_RUN, text, end)?.[1].length ?? 2;
}

const BASE64_RUN = /[A-Za-z0-9+/]{60,256}/y;
const BEFORE_BASE64 = /(?<=base64,|"(?:data|base64|signature)\\*": ?\\*")/y;
const BASE64_LINE_END = /=|\r?\n|\\+[rn]/y;

/** Base64 holds slashes, so a line of it can start with a short root by chance. */
export function startsBase64(text: string, start: number): boolean {
  if (text[start - 1] === ' ' || !matchesAt(BASE64_RUN, text, start)) return false;
  const run = text.slice(start, BASE64_RUN.lastIndex);
  if (matchesAt(BEFORE_BASE64, text, start) && !/[.\s_-]/.test(text.charAt(start + run.length))) return true;
  const filled = run.length === 256 || (run.length % 4 === 0 && matchesAt(BASE64_LINE_END, text, start + run.length));
  return filled && run.replace(/[^A-Z]/g, '').length > run.length / 4;
}
