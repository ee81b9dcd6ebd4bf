import { matchAt, matchEnd } from '../escapes.ts';
import { type CredentialName, classifyName } from '../names.ts';
import { UUID } from '../values.ts';
import { type Bond, couldBeId, isGenerated, isSecret } from './judge.ts';
import { readValue, type Value } from './read-value.ts';
import { COLOUR, LINE_END, LINE_START, NEWLINE, type Page, QUOTE, type Rule, SPACE, sticky } from './rule.ts';

interface Name {
  start: number;
  end: number;
  text: string;
  credential: CredentialName;
}

const LONGEST_NAME = 64;
const NAME_CHARS = Uint8Array.from({ length: 256 }, (_, code) => Number(/[\w-]/.test(String.fromCharCode(code))));
const ESCAPE_TAIL = sticky(String.raw`(?<=\\)(?:[nrt]|u[\da-f]{4})|(?<=[[;])\d{1,3}m`);
const EARLIER_WORD = sticky(
  String.raw`(?<=(?<![A-Za-z\\])([A-Za-z\d]{2,16})[ .]|\\[nt]([A-Za-z]{2,16})[ .])(?:key|token|pass)`,
  'i',
);

const GAP = `(?:${SPACE}|${COLOUR}){0,48}`;
const BREAK = `${GAP}(?:${NEWLINE}(?:${SPACE}|[\\d+\\xe2\\x86\\x92](?![A-Za-z])){0,64}?${GAP}(?![ \\t]))?`;
const CLOSE = `(?:${QUOTE})?[\\])]?(?:\\*\\*)?${GAP}`;
const TYPE = String.raw`(?:\??: ?[&\w][\w'<>[\]|.? ]{0,30}?|string|\[\d{0,4}\]) ?(?==)`;

/** The ways from a name to its value, surest first. */
const LINKS: [bond: Bond, pattern: RegExp][] = [
  // `name: API_KEY` and `value: …`, in YAML, JSON, XML attributes and property lists
  [
    'assigned',
    sticky(`(?:${QUOTE})?,?${BREAK}(?:${QUOTE})?(?:value|default|content)(?:${QUOTE})?${GAP}[:=]${GAP}`, 'i'),
  ],
  ['setting', sticky(`<\\\\*/(?:key|name)>${BREAK}<(?:string|value)>`)],
  ['setting', sticky(`(?:(?<=<[\\w:.-]{1,64})(?: [^<>\\n]{1,80})?|${QUOTE})>${BREAK}(?:<value>|<!\\[CDATA\\[)?(?=[^<>]{1,4096}(?:<\\\\*/|\\]\\]>))`)],
  ['setting', sticky(String.raw`(?<=\$\{[\w.]{1,64}):[-=]?`)],
  [
    'assigned',
    sticky(`${CLOSE}(?:${TYPE})?(?::{0,3}=(?![=~] |==)>?|[?+.|]{1,2}=|:(?!:)|<-|\\xef\\xbc\\x9a)(?:\\*\\*)?${GAP}`),
  ],
  // A fallback or a comparison
  ['assigned', sticky(`${CLOSE}(?:\\|\\||\\?\\?|or )${GAP}(?=${QUOTE})(?!\x60)`)],
  ['adjacent', sticky(`${CLOSE}(?:[!=]==?|,|\\(|\\||-{1,8}>?(?= ))${GAP}|(?:${QUOTE})?(?=${SPACE})${GAP}`)],
];

/** After an assignment with nothing on its line: a YAML block, a wrapped string or a fenced block. */
const NEXT_LINE = sticky(
  `(?:[|>][+-]?|[([]|\\\\{1,2})?${GAP}(?:${NEWLINE}(?:\x60{3}[a-z]{0,8})?){1,3}(?:\\d{1,6}(?=${SPACE}))?${GAP}`,
);
/** A few words of a sentence: `key for staging is …`, `password for admin: …`. */
const PHRASE = sticky(
  String.raw`(?:${QUOTE})?((?: [\w(][\w()'@.-]{0,23}){0,6}?)( is| was| to| as|)([:=]| -|)(?:\*\*)? (?=(?:${QUOTE})?[\w+/=.~-]{20})|(?:${QUOTE})?((?: [\w'(][\w()'@.-]{0,23}){0,5}?)(?: is now| is| was| to| as|:|(?: is| was):) `,
);
const STARTS_LINE = sticky(`${LINE_START}|(?<=${LINE_START}[\\w.]{1,64}\\.)`);
const ENDS_LINE = sticky(LINE_END);
const IS_JSON_KEY = sticky(String.raw`\\{0,63}": ?`);

const classified = new Map<string, CredentialName | undefined>();

function readName(text: string, at: number, end: number): Name | undefined {
  let start = at;
  while (at - start < LONGEST_NAME && NAME_CHARS[text.charCodeAt(start - 1)]) start--;
  start = Math.max(start, Math.min(at, matchEnd(ESCAPE_TAIL, text, start)));
  // `public key` and `api.key` read as one name.
  const earlier = start === at && end - at <= 6 ? matchAt(EARLIER_WORD, text, at) : null;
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

/** Whether an assignment is written as settings are, and not as code is. */
function isSetting(text: string, name: Name, { start, end, value }: Value): boolean {
  const link = text.slice(name.end, start);
  const shouted = /^[A-Z][A-Z\d_]+$/.test(name.text);
  if (link === '=' && (shouted || /[;?&-]/.test(text[name.start - 1] + name.text[0]))) return true;
  if (!/^(?:=|: +| += +)$/.test(link) || matchEnd(ENDS_LINE, text, end) < 0) return false;
  if (matchEnd(STARTS_LINE, text, name.start) < 0) return false;
  if (link === '=' || (shouted && link[0] === ':')) return true;
  // A type or a variable can stand alone on a line too, but is seldom one lower-case word.
  if (/^[A-Za-z_][\w.]*$/.test(value) && !/^(?!pass|pwd)[a-z][a-z\d]{3,}$/.test(value)) return false;
  return name.credential.strength === 'password' && (link[0] === ':' || !/[ .]/.test(text[name.start - 1] ?? ''));
}

function judge(page: Page, name: Name, found: Value, link: Bond): boolean {
  const { text } = page;
  let { strength } = name.credential;
  if (found.quoted && link === 'adjacent' && matchEnd(IS_JSON_KEY, text, found.end) > 0) return false;
  if (strength === 'hint' && /^keys?$/i.test(name.text) && UUID.test(found.value) && !/[?&]/.test(text[name.start - 1]))
    return false;
  // `pass` is also a verb, and test runners print `PASS: name`.
  if (/^pass$/i.test(name.text) && (link === 'adjacent' || text.startsWith('PASS: ', name.start))) return false;
  // People choose signing secrets as they do passwords.
  if (/secret(?:_?key)?$/i.test(name.text) && link !== 'adjacent' && found.value.length >= 6) {
    if (found.quoted || /^[A-Z_]+$/.test(name.text)) strength = 'password';
  }
  const bond = link === 'assigned' && !found.quoted && isSetting(text, name, found) ? 'setting' : link;
  return isSecret(found, strength, bond);
}

function linkedValue(page: Page, name: Name): Value | undefined {
  for (const [bond, pattern] of LINKS) {
    const start = matchEnd(pattern, page.text, name.end);
    if (start < 0) continue;
    const below = bond === 'assigned' ? matchEnd(NEXT_LINE, page.text, start) : -1;
    const found = readValue(page, below < 0 ? start : below);
    if (below < 0) return judge(page, name, found, bond) ? found : undefined;
    const inBlock = /[|>]/.test(page.text[start]);
    if (
      !inBlock &&
      (!isGenerated(found.value, 16) || /=[^=]/.test(found.value) || /[:=]/.test(page.text[found.end] ?? ''))
    )
      return undefined;
    return judge(page, name, found, 'adjacent') ? found : undefined;
  }
  return undefined;
}

function mentionedValue(page: Page, name: Name): Value | undefined {
  const match = matchAt(PHRASE, page.text, name.end);
  if (!match) return undefined;
  const between = match[1] ?? match[4];
  if (
    /commit|hash|sha|\bid\b|uuid|finger|digest|checksum|public|address|request|session|branch|file|version/i.test(
      between,
    )
  )
    return undefined;
  const found = readValue(page, name.end + match[0].length);
  const pointedAt = match[1] === undefined || match[2] !== '' || match[3] !== '';
  if (!pointedAt) return !couldBeId(found.value) && isSecret(found, 'hint', 'adjacent') ? found : undefined;
  if (!/^(?: (?:for|of|on|to|I|we|you|in|is|has|was|set|reset|changed)\b|$)/.test(between)) {
    return isSecret(found, 'hint', 'adjacent') ? found : undefined;
  }
  return judge(page, name, found, found.quoted && name.text.length > 4 ? 'assigned' : 'adjacent') ? found : undefined;
}

/** A value beside a name that says it is a credential, in any language or none. */
export const assignments: Rule = {
  triggers: 'key token secret pass pwd psw psk _pw _pat auth cred bearer jwt sessid salt pepper senha wachtwoord'.split(
    ' ',
  ),
  check(page, at): number {
    const { text } = page;
    let end = at + 3;
    while (end - at < LONGEST_NAME && NAME_CHARS[text.charCodeAt(end)]) end++;
    const name = readName(text, at, end);
    if (!name) return end;
    const found = linkedValue(page, name) ?? mentionedValue(page, name);
    if (!found) return end;
    page.sightings.push({ ...found, kind: name.credential.kind, context: name.start });
    return found.end;
  },
};
