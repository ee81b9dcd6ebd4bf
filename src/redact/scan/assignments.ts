import { type CredentialName, classifyName, NAME_TRIGGERS } from '../names.ts';
import { anyOf, anyWord, either, LINE_END, LINE_START, matchAt, matchEnd, sticky, tableOf } from '../patterns.ts';
import { isCommonChoice, isEverydayText, isHarmless, isJumbled, isScrambled, oddness } from '../values.ts';
import { columnValues } from './columns.ts';
import { type Binding, HASH_OR_ID, isGenerated, isSecret } from './judge.ts';
import * as links from './links.ts';
import { isLookAlike, type Name } from './look-alikes.ts';
import { readValue, type Value, valueBetween } from './read-value.ts';
import { justBefore, type Page, type Rule } from './rule.ts';

const LONGEST_NAME = 64;
const NAME_CHARS = tableOf(/[\w-]/);
const TOKEN_CHARS = tableOf(/[\w+/=.~:|!$*@#^&%-]/);
const SHORTEST_HINTED = 16;
const HINT_REACH = 80;
// Most credential words are in counters, code and prose. These two turn them away before the name is read.
const MAY_LINK = tableOf(/[^.}{/#&@\x80-\xc1]/);
const SQL_ROWS = String.raw`(?:\s|\\+[nr]){0,40}(?:VALUES|[Vv]alues|FROM stdin)`;
const NO_VALUE = sticky(
  anyOf(
    /(?:\\*")?: ?(?:\d{1,3}[,}]|true\b|false\b|null\b|\{\W)|(?<=okens)\\*": ?\d/, // "token": null, "tokens": 1200
    String.raw`[,)(]?\)?(?:;(?![A-Za-z])|\)(?!${SQL_ROWS}))`, // check(token);
    String.raw`,\\+n(?![^;{}]{0,1000}\)${SQL_ROWS})`, // an item of a list, unless it is a column of an INSERT
    /:[?+]|(?<=(?:\d{12}|\*|secretsmanager:[^\s:]{1,32}:[^\s:]{1,32}):secret):/, // ${TOKEN:?}, and a part of an ARN
  ),
);
const OPENS_ESCAPE = tableOf(/[\\[;]/);
const ESCAPE_TAIL = sticky(String.raw`(?<=\\)(?:[nrt]|u[\da-f]{4})|(?<=[[;])\d{1,3}m`);
const EARLIER_WORD = /(?<=(?<![A-Za-z\\])([A-Za-z\d]{2,16})[ .]|\\[nt]([A-Za-z]{2,16})[ .])(?:key|token|pass)/iy;

const classified = new Map<string, CredentialName | undefined>();

function readName(text: string, at: number, end: number): Name | undefined {
  let start = at;
  while (at - start < LONGEST_NAME && NAME_CHARS[text.charCodeAt(start - 1)]) start--;
  if (OPENS_ESCAPE[text.charCodeAt(start - 1)])
    start = Math.max(start, Math.min(at, matchEnd(ESCAPE_TAIL, text, start)));
  // `public key` and `api.key` read as one name.
  const earlier = start === at && end - at <= 6 && ' .'.includes(text[at - 1]) ? matchAt(EARLIER_WORD, text, at) : null;
  const name = text.slice(start, end);
  const whole = earlier ? `${earlier[1] ?? earlier[2]} ${name}` : name;
  let credential = classified.get(whole);
  if (!credential && !classified.has(whole)) {
    if (classified.size > 20_000) classified.clear();
    credential = classifyName(whole);
    // A copy, since a slice would keep the page's text alive.
    classified.set(Buffer.from(whole).toString(), credential);
  }
  return credential && { start, end, text: name, credential };
}

/** Whether a span has a digit, many capitals or a long row of small letters, as a generated value would. */
function hasNoise(bytes: Buffer, start: number, end: number): boolean {
  let capitals = 0;
  let small = 0;
  for (let at = start; at < end; at++) {
    const byte = bytes[at];
    small = byte >= 0x61 ? small + 1 : 0;
    if ((byte >= 0x30 && byte <= 0x39) || (byte >= 0x41 && byte <= 0x5a && ++capitals > 3) || small > 13) return true;
  }
  return false;
}

/** Whether a value long enough for a mere hint could start soon. Looks at about one character in four. */
function hasLongRun({ bytes }: Page, from: number): boolean {
  const last = Math.min(from + HINT_REACH, bytes.length - SHORTEST_HINTED);
  for (let start = from + 1; start <= last; ) {
    let at = start + SHORTEST_HINTED - 1;
    while (at >= start && TOKEN_CHARS[bytes[at]]) at--;
    if (at < start) {
      at = start + SHORTEST_HINTED;
      while (at < bytes.length && at < start + HINT_REACH && TOKEN_CHARS[bytes[at]]) at++;
      if (hasNoise(bytes, start, at)) return true;
    }
    start = at + 1;
  }
  return false;
}

const STARTS_LINE = sticky(`${LINE_START}|(?<=${LINE_START}[\\w.]{1,64}\\.)`);
const ENDS_LINE = sticky(LINE_END);
/** A pair among a command's arguments or in a connection string, and not a keyword argument or a declaration. */
const AFTER_ARGUMENT = /(?<=[\w/] )(?<!\b(?:var|let|const|lambda|string|String) |\\[nt] )/y;
const NEXT_SETTING = /;[A-Z][\w ]{1,40}=/y;
/** A word alone on a line after `password:` that is unlike a variable or a type. */
const CHOSEN_WORD = either(
  /^(?!pass|pwd|.*_(?:pass|pwd|secret))[a-z][a-z\d_]{3,}$/,
  /^(?!Hashed|Encrypted|Plain|User|New)(?:[A-Z][a-z]+){3,}(?<!Str|String|Type|Field|Like|Input|Value)$/,
);

/** Whether an assignment is written as settings are, and not as code is. */
function isSetting(text: string, name: Name, { start, end, value }: Value): boolean {
  const link = text.slice(name.end, start);
  const isInCapitals = /^[A-Z][A-Z\d_]+$/.test(name.text);
  const isPassword = name.credential.strength === 'password';
  const isParameter = /[;?&-]/.test(text[name.start - 1] + name.text[0]);
  if (link === '=' && (isInCapitals || isParameter)) return true;
  if (link === '=' && isPassword && matchEnd(AFTER_ARGUMENT, text, name.start) >= 0) return true;
  if (/^ ?= ?$/.test(link) && matchEnd(NEXT_SETTING, text, end) > 0) return true;
  if (!/^(?:=|: +| += +)$/.test(link) || matchEnd(ENDS_LINE, text, end) < 0) return false;
  if (matchEnd(STARTS_LINE, text, name.start) < 0) return false;
  if (link === '=' || (isInCapitals && link[0] === ':')) return true;
  if (/^[A-Za-z_][\w.]*$/.test(value) && !CHOSEN_WORD.test(value)) return false;
  return isPassword && (link[0] === ':' || !/[ .]/.test(text[name.start - 1] ?? ''));
}

function isSecretOf({ text }: Page, name: Name, found: Value, link: Binding): boolean {
  const binding = link === 'assigned' && !found.quoted && isSetting(text, name, found) ? 'setting' : link;
  // People choose signing secrets as they do passwords.
  const isLiteral = link !== 'adjacent' && (found.quoted || /^[A-Z_]+$/.test(name.text));
  const isChosen = isLiteral && found.value.length >= 6 && /secret(?:_?key)?$/i.test(name.text);
  const strength = isChosen ? 'password' : name.credential.strength;
  return isSecret(found, strength, binding) && !isLookAlike(text, name, found, binding);
}

const CODE_OR_LIST = either(
  /[,;.]$|&&[a-z]{2}/, // a statement or a command
  /^[\w$.]+[(<[].*[)>\]]$|^[\w$]+(?:[?!]?\.[\w$]+)+$/, // a call or a member
  /[;&,][A-Za-z_]{3,}=|^[\w+/=-]{16,},/, // more settings, or more keys
  /^[[{&*!|>]/, // YAML's own marks
);

/** In an env or YAML file a password runs to the end of its line, whatever signs it holds. */
function wholeLineValue({ text }: Page, name: Name): Value | undefined {
  if (name.credential.strength === 'hint' || !'=:'.includes(text[name.end])) return undefined;
  const match = matchAt(links.REST_OF_LINE, text, name.end);
  if (!match || (matchEnd(STARTS_LINE, text, name.start) < 0 && !text.startsWith('export ', name.start - 7)))
    return undefined;
  const [whole, quote = '', value] = match;
  const isPlain = !quote && !isHarmless(value) && !CODE_OR_LIST.test(value);
  if (value.endsWith('...') || !(isJumbled(value) || (isPlain && isScrambled(value)))) return undefined;
  const end = name.end + whole.length - quote.length;
  return valueBetween(text, end - value.length, end, true);
}

/** After an assignment with nothing on its line, only a generated value counts, unless YAML says that a block follows. */
function valueBelow(page: Page, name: Name, start: number, isBlock: boolean): Value | undefined {
  const found = readValue(page, start);
  const isNextSetting = /=[^=]/.test(found.value) || /[:=]/.test(page.text.charAt(found.end));
  const counts = isBlock || (isGenerated(found.value, 16) && !isNextSetting);
  return counts && isSecretOf(page, name, found, 'adjacent') ? found : undefined;
}

function linkedValue(page: Page, name: Name): Value | undefined {
  const { text } = page;
  for (const [binding, pattern] of links.DIRECT) {
    const start = matchEnd(pattern, text, name.end);
    if (start < 0) continue;
    const below = binding === 'assigned' ? matchEnd(links.NEXT_LINE, text, start) : -1;
    if (below >= 0) return valueBelow(page, name, below, /[|>]/.test(text[start]));
    let found = readValue(page, start, text[name.end] === '=' && /[?&#]/.test(text.charAt(name.start - 1)));
    const brace = pattern === links.DEFAULT_OF_VARIABLE ? text.slice(start, found.end).search(/[{}]/) : -1;
    if (brace > 0 && text[start + brace] === '}' && !found.quoted) found = valueBetween(text, start, start + brace);
    if (!isSecretOf(page, name, found, binding)) return undefined;
    // ODBC quotes a value with braces.
    return !found.quoted && /^\{.+\}$/.test(found.value) ? valueBetween(text, found.start + 1, found.end - 1) : found;
  }
  return undefined;
}

/** Words after which a value belongs to something other than the credential. */
const OTHER_SUBJECT = new RegExp(
  anyWord(String.raw`commit hash sha (?:\b|_)u?id\b uuid finger digest checksum integrity nonce etag public address
  request session branch file version constraint`),
  'i',
);
const SAME_SUBJECT = /^(?: (?:for|of|on|to|I|we|you|in|is|has|was|set|reset|changed)\b|$)/;

function valueInSentence(page: Page, name: Name): Value | undefined {
  const match = matchAt(links.SENTENCE, page.text, name.end);
  if (!match?.groups) return undefined;
  const { beforeLong, pointer, words = beforeLong } = match.groups;
  if (OTHER_SUBJECT.test(words)) return undefined;
  const found = readValue(page, name.end + match[0].length);
  if (pointer === '' && HASH_OR_ID.test(found.value)) return undefined;
  if (name.credential.strength === 'password' && pointer !== '' && isCommonChoice(found.value)) return found;
  if (pointer === '' || !SAME_SUBJECT.test(words)) return isSecret(found, 'hint', 'adjacent') ? found : undefined;
  return isSecretOf(page, name, found, found.quoted && name.text.length > 4 ? 'assigned' : 'adjacent')
    ? found
    : undefined;
}

function nearbyValue(page: Page, name: Name): Value | undefined {
  if (name.credential.strength === 'hint' || !hasLongRun(page, name.end)) return undefined;
  const match = matchAt(links.NEARBY, page.text, name.end) ?? matchAt(links.ANNOUNCED, page.text, name.end);
  if (!match || OTHER_SUBJECT.test(match[1]) || /I[dD]\b/.test(match[1])) return undefined;
  const found = readValue(page, name.end + match[0].length);
  return isSecret(found, 'hint', 'adjacent') ? found : undefined;
}

function valueAfterAccount(page: Page, name: Name): Value | undefined {
  const start = name.credential.strength === 'password' ? matchEnd(links.FOR_ACCOUNT, page.text, name.end) : -1;
  const found = start < 0 ? undefined : readValue(page, start);
  return found && isSecretOf(page, name, found, 'adjacent') ? found : undefined;
}

/** Values that lie far from their name: under it in a table, or before it. */
function distantValues(page: Page, name: Name): Value[] {
  const { text } = page;
  const { strength } = name.credential;
  if (strength === 'hint') return [];
  const first = matchAt(links.VALUE_FIRST, text, name.end)?.indices?.[1];
  if (!first) return columnValues(page, name, strength);
  return [valueBetween(text, ...first, true)].filter((found) => isSecret(found, strength, 'assigned'));
}

function joinedValue({ text }: Page, at: number): Value | undefined {
  const value = matchAt(links.JOINED, text, at)?.[1];
  if (!value || !/[A-Za-z\d]{12}/.test(value) || oddness(value) < 0.4 || !isGenerated(value, 24)) return undefined;
  return valueBetween(text, links.JOINED.lastIndex - value.length, links.JOINED.lastIndex);
}

function furtherValue(page: Page, name: Name, previous: Value): Value | undefined {
  const replaced = matchEnd(links.REPLACED, page.text, previous.end);
  if (replaced > 0) return [readValue(page, replaced)].find((found) => isSecretOf(page, name, found, 'assigned'));
  const start = matchEnd(/s$/i.test(name.text) ? links.FURTHER_VALUE : links.CONCATENATED, page.text, previous.end);
  const found = start < 0 ? undefined : readValue(page, start);
  return found && isGenerated(found.value, SHORTEST_HINTED) ? found : undefined;
}

const LONG_WORD = /(?:[^\s"'\\&;,]|,(?![\w.-]{1,40}[=:])){256,16384}/y;

/** A value beside a name that says it is a credential, in any language or none. */
export const assignments: Rule = {
  triggers: NAME_TRIGGERS,
  check(page, at): number {
    const { bytes, text } = page;
    let end = at + 2;
    while (end - at < LONGEST_NAME && end < bytes.length && NAME_CHARS[bytes[end]]) end++;
    // As in `BEGIN PUBLIC KEY-----`.
    if (bytes[end - 1] === 0x2d && bytes[end - 2] === 0x2d) return end;
    const joined = end - at > 24 ? joinedValue(page, at) : undefined;
    if (joined) {
      page.sightings.push({ ...joined, kind: 'secret', context: at });
      return joined.end;
    }
    // Every reply of a model has several counters, which are not worth a pattern.
    if (text.startsWith('tokens":', at) && bytes[end + 2] >> 4 === 3) return end;
    if (!MAY_LINK[text.charCodeAt(end)] || matchEnd(NO_VALUE, text, end) > 0) return end;
    const name = readName(text, at, end);
    // In `://token:secret@host` the name is the user, and the rule for URLs knows where the value ends.
    if (name && text[end] === ':' && text.startsWith('://', name.start - 3)) return end;
    if (!name || (name.credential.strength === 'hint' && !hasLongRun(page, end))) return end;
    const { kind } = name.credential;
    for (const found of distantValues(page, name)) {
      page.sightings.push({ ...found, kind, context: justBefore(found), isDoubtful: isEverydayText(found.value) });
    }
    const found =
      wholeLineValue(page, name) ??
      linkedValue(page, name) ??
      valueInSentence(page, name) ??
      valueAfterAccount(page, name) ??
      nearbyValue(page, name);
    // Names within a very long word would each read all the rest of it.
    if (!found) return Math.max(end, matchEnd(LONG_WORD, text, end) - 2 * LONGEST_NAME);
    let last = found;
    for (let next: Value | undefined = found; next; next = furtherValue(page, name, last)) {
      const isDoubtful = !/^\W{0,8}[:=]/.test(text.slice(name.end, next.start)) && isEverydayText(next.value);
      page.sightings.push({ ...next, kind, context: name.start, isDoubtful });
      last = next;
    }
    return last.end;
  },
};
