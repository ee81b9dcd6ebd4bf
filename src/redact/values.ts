import { anyOf, anyWord, either } from './patterns.ts';

/** For each letter from a to z, the letters that commonly follow it in English words and in identifiers. */
const FOLLOWERS = (
  'bcdfgiklmnprstuvwxy aeijlorsuy acehiklorstuy abdeilmorsuy abcdefgilmnpqrstvwxy aefilorstuy aeghilnorstu ' +
  'aeimortuy abcdefglmnoprstvxz aeosu aeisu adefilopstuy abeilmopsuy acdefgiklnopstuvy abcdfgijklmnoprstuvwxy ' +
  'adehiloprstuy lu acdefgiklmnoprstuvy acehiklmnopqstuwy acehilmoprstuy abcdefgilmnprst aeio aehinors aceipt ' +
  'elmnopst aeio'
).split(' ');

const SHORT_WORD = /^(?:id|to|of|is|in|on|by|my|no|or|as|at|db|ui|js|os|ip|v)$/;
const LONGEST_WORD = 30;

/** Splits at changes of case, at digits and at punctuation. */
export function segmentsOf(text: string): string[] {
  return text.match(/[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+/g) ?? [];
}

/** Counts what names seldom have: rare pairs of letters, stray letters, and numbers, the more the longer they are. */
function oddities(segment: string): number {
  if (segment < 'a') return Math.max(1, segment.length * 0.6 - 1);
  if (segment.length < 3) return SHORT_WORD.test(segment) ? 0 : segment.length * 0.75;
  if (segment.length > LONGEST_WORD) return segment.length;
  let rarePairs = 0;
  for (let i = 1; i < segment.length; i++) {
    if (!FOLLOWERS[segment.charCodeAt(i - 1) - 97].includes(segment[i])) rarePairs++;
  }
  return /[aeiouy]/.test(segment) ? rarePairs : Math.max(rarePairs, segment.length / 3);
}

/** Oddities for each letter or digit. Names have about 0.1, and generated text 0.5 or more. */
export function oddness(value: string): number {
  let odd = 0;
  let length = 0;
  for (const segment of segmentsOf(value.slice(0, 128))) {
    odd += oddities(segment.toLowerCase());
    length += segment.length;
  }
  return length ? odd / length : 0;
}

/** Whether a value reads as a name or a phrase, such as `task-management` or `base64EncodedToken`. */
export function isWords(value: string): boolean {
  return oddness(value) <= 0.28;
}

/** Standards whose names have digits. */
export const TERM_WITH_DIGITS =
  /x509|sha-?(?:1|256|384|512)|md5|base(?:32|64)|utf-?8|oauth2|auth0|ed25519|pkcs\d\d?|krb5|pbkdf2|argon2/gi;
const TERM = new RegExp(`^${anyOf(TERM_WITH_DIGITS)}$`, 'i');
const SLUG_PART = /^(?:[A-Z]?[a-z]{1,12}(?:Id)?|[A-Z]{1,12}|\d{1,13}|[A-Za-z]?\d{1,3}[A-Za-z]|[A-Za-z]{1,5}\d{1,4})$/;

/** Whether a value is made of short words and numbers, as `claude-3-5-haiku-20241022` and `sk_SRP_user_find` are. */
export function isSlug(value: string): boolean {
  const parts = value.split(/[-_./:]/, 32);
  // A licence key has groups of capitals too, but hyphens between them.
  const word = /^[^/]*-[^/]*$/.test(value) ? /^[A-Za-z][a-z]+$/ : /^[A-Za-z]{2,}$/;
  const words = parts.filter((part) => (word.test(part) && isWords(part)) || TERM.test(part));
  return parts.length > 2 && words.length > 1 && parts.every((part) => SLUG_PART.test(part));
}

/** Whether a value repeats a few characters, or is bytes that count up, as padding and test vectors do. */
export function isPatterned(value: string): boolean {
  if (/^(.{1,4})\1{2,}.{0,4}$/.test(value)) return true;
  const bytes = /^(?:0x)?((?:[\da-f]{2}){8,})$/i.exec(value)?.[1];
  return !!bytes && Buffer.from(bytes, 'hex').every((byte, index, all) => byte === all[0] + index);
}

export function isRandom(value: string, minLength: number): boolean {
  return value.length >= minLength && !/\s/.test(value) && !isWords(value) && new Set(value.slice(0, 64)).size > 3;
}

/** Whether a value has more than letters and separators in it, as chosen passwords do. */
export function isMixed(value: string): boolean {
  return /\p{L}/u.test(value) && /[\d!@#$%^&*+=?~]/.test(value);
}

const COMMON_CHOICE = /^[A-Za-z][A-Za-z_]{1,24}(?:[@#!]\d{2,6}|123\d{0,6})[!@#$]?$|^[A-Z][A-Za-z]{3,24}\d{2,6}[!@#$]$/;

/** Whether a value is a word with `123`, or with a sign and a number, as the passwords of seeded accounts are. */
export function isCommonChoice(value: string): boolean {
  return COMMON_CHOICE.test(value) && !/^(?:abc|xyz|foo|bar)\d/i.test(value) && !isPlaceholder(value);
}

/** Code is full of these, whether or not a test also takes a part of one for a key. */
const ALPHABETS = '01234567890123456789012345678901234567890123456789abcdefghijklmnopqrstuvwxyz0123456789';

/** Whether a value cannot be taken for ordinary text, and so can be masked where it stands without a context. */
export function isUnmistakable(value: string): boolean {
  if (value.length < 8 || ALPHABETS.includes(value.toLowerCase())) return false;
  if (/^[\d\s.:-]+$/.test(value)) return value.length >= 16;
  return isMixed(value) || isRandom(value, 12) || (value.length >= 20 && !/key|token|secret|passw/i.test(value));
}

/** A phrase, an address, a host or a file, or a name in code or of a branch. */
const EVERYDAY_TEXT =
  /\s|^\d{1,3}(?:\.\d{1,3}){3}\b|^[a-z][a-z\d_-]*(?:[./:][a-z][a-z\d_-]*)+$|^[a-z]+(?:[_-][a-z]+)+$/;

/** Whether a value could as well be something that a session is full of. */
export function isEverydayText(value: string): boolean {
  return EVERYDAY_TEXT.test(value) && !isRandom(value, 20);
}

const STAND_IN = either(
  /x{6}|X{6}|\*{3}|\.{3}|…|•{3}|^[x0*#_.-]+$|^X+$|[-_][xX]{3,}$|0{16}|^([a-z])\1{11,}$|^x{3,}\.y{3}/, // blanked out
  /\[REDACTED|[a-z]#\d+\]/, // masked
  /^\$2[aby]\$\d\d\$[a-z_]*$|^hashed[-_]?(?:pw|pass(?:word)?)(?:[-_]?\d{1,3})?$/, // in the place of a hash
  /^\[[A-Za-z _-]+\]$|^\([a-z ]+\)$|^<.*>$|^<\/?[A-Za-z _-]+(?:$|>)|^[a-z]+\]+$/, // in brackets
);
const STAND_IN_WORD = new RegExp(
  anyWord(`your here$ placeholder redacted change[-_\\s]?(?:me|this|it) replace generate insert example sample dummy
  random[-_\\s]?string ^(?:some|bad|wrong|fake|invalid)[-_]?pass(?:word)?(?:[-_]\\d{1,3})?$ ^(?:todo|tbd|fixme|masked|hidden|removed|omitted)$
  ^not[-_]?(?:needed|used|set|required)$`),
  'i',
);

/** "Your", "enter", "password" and "key" in other languages. With a digit, such a word may be a chosen password. */
const IN_OTHER_SCRIPTS =
  /ваш|твой|введите|парол|ключ|токен|密[码碼钥鑰]|令牌|你的|您的|输入|パスワード|あなたの|キー|トークン|비밀번호|입력/;
const YOUR_KEY =
  /(?:^|[-_ ])(?:tu|su|sua|seu|votre|dein|ihr)[-_ ](?:clave|contrase|senha|chave|cl[eé]|mot|passw|schl|token|api)/;
const TRANSLATED_STAND_IN = new RegExp(anyOf(IN_OTHER_SCRIPTS, YOUR_KEY, /[-_ ](?:aqu[ií]|ici|hier)$/), 'i');
/** A bare value ends at the first space of `<your password>`. */
const OPEN_BRACKET = /^<[\p{L}_-]+$/u;

/** Whether a value only marks the place where a secret would go. */
export function isPlaceholder(value: string): boolean {
  // Manuals spoil a key by writing this into it.
  if (value.length >= 16 && value.includes('EXAMPLE')) return true;
  if (OPEN_BRACKET.test(value) || (TRANSLATED_STAND_IN.test(value) && !/^\S*\d\S*$/.test(value))) return true;
  return STAND_IN.test(value) || (STAND_IN_WORD.test(value) && isWords(value) && !/\d.*!|!.*\d/.test(value));
}

const REFERENCE = either(
  /[$#{]\{.{0,256}\}|\$\(.{0,256}\)|<[%?].{0,256}[%?]>/, // ${a}, {{a}}, $(a), <%= a %>
  /^\{(?![A-Za-z]*\d\w{4})[\w.[\]'"!:()-]*\}|\{[a-z_.]+\}|\{0\}/, // {a}
  /^\{[a-z_][a-z_.]*[[(](?:$|['"\w]*[\])]\}?$)/, // {a["b"]}, which a quote may cut short
  /%\(\w+\)|^%(?:[A-Z_][A-Z\d_]*|[A-Za-z_]+\d?)%$|^%[sdrvq@]$|^%[sd][._-]%?[a-z]|%s\b|^\.[*+]/, // %(a)s, %A%, %s, .*
  /^\${1,2}(?:\d|[A-Z_][A-Z\d_]*|env:\w+)$|^[$:]pwd?\d?$|^__\w+__$|^@[A-Za-z_.]+@?$/, // $A, __a__, @a@
  /^[a-z]+:\$[A-Z_]{4,}$|^%[A-Za-z_]+\.[a-z_]+%$/, // user:$A, %a.b%
  /^(?:env|var|secrets?|vault|op|arn|urn|ref|file|ssm|npm):|^[a-z-]+:latest$|^@Microsoft\.KeyVault\(/, // an address in a vault
  /^[A-Z]{2,12}\d{0,2}(?:_[A-Z]{1,16}\d?){2,}$/, // A_LONG_NAME
);
/** These are references only if they read as words. */
const VARIABLE = /^[$:@!&*][A-Za-z_][\w.>-]*$|^[A-Z][A-Z\d]*(?:_[A-Z\d]+)+$/;
const OPENS_SLOT = /[$#{]\{|\$\(|<[%?]/;

/** Whether a value is as a password manager makes them, so that its brackets and signs are there by chance. */
export function isScrambled(value: string): boolean {
  return /^(?=.*[a-z])(?=.*[A-Z])\S{12,64}$/.test(value) && oddness(value) > 0.4;
}

const CHARACTER_RUNS = /[a-z]+|[A-Z]+|\d+|[^A-Za-z\d]/g;
/** A word, a slot, a range of a regular expression, or a whole call or member. */
const WRITTEN_BY_HAND =
  /[a-z]{6}|[A-Z]{6}|\$\{\w+\}|\$\(\w+\)|\{\{\w|a-z|A-Z|0-9|\[REDACTED|^[\w$]+(?:\??\.[\w$]+|[([<][\w$.,[\]]*[)\]>])+!?[,;]?$/;

/** Whether a value changes between letters, digits and signs so often that it is no code, path or template either. */
export function isJumbled(value: string): boolean {
  const changes = value.match(CHARACTER_RUNS)?.length ?? 0;
  return /[a-z]/.test(value) && /[A-Z]/.test(value) && changes >= 0.55 * value.length && !WRITTEN_BY_HAND.test(value);
}

/** Whether a value names a secret that is kept elsewhere: a variable, a template slot or a vault address. */
export function isReference(value: string): boolean {
  if (OPENS_SLOT.test(value) && !isScrambled(value)) return true;
  return REFERENCE.test(value) || (VARIABLE.test(value) && isWords(value) && !/\d[a-z]|^.[A-Z][a-z]+\d{3}/.test(value));
}

/** What follows one of these is a place, whatever signs and spaces it holds. */
const STARTS_LOCATION = either(
  /^[a-z][a-z\d+.-]*:\/\/|^[a-z][a-z\d.-]+\.(?:com|org|net|io|dev)\/[a-z]/, // a URL
  /^(?:src|lib|tests?|docs|projects)\/|^#!\/(?:usr|bin)\/|^\/[a-z]{3}$|^\/(?:home|Users|tmp|mnt)\//,
  /^~[\\/]|^\.\.?[\\/]/, // from the home, or from here
  /^[A-Za-z]:[\\/]|^\\\\/, // a drive or a share
  /^#[a-z]{20,}$/, // a heading's anchor
  /^[a-z-]{4,}\/[\da-f]{64}@v\d+$/, // a version of a file that is stored under its hash
);
const FILE_OR_DOMAIN =
  /\.(?:pem|key|crt|pub|p12|pfx|jks|json|ya?ml|toml|txt|md|env|[jt]sx?|py|sh|html|png|jpg|com|org|io)$/;

/** Whether a value is a path, a URL or a file's name. Base64 can start with a slash too, but has no words. */
export function isLocation(value: string): boolean {
  if (STARTS_LOCATION.test(value) || FILE_OR_DOMAIN.test(value)) return true;
  return (
    value.includes('/') &&
    /^[\w./@-]+$/.test(value) &&
    (isWords(value) || /^\/(?:[a-z]{3,}\/[a-z]{3}|[a-z]\/)/.test(value))
  );
}

export const UUID = /^[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}$/i;

/** The ids that model APIs and agents give to messages, calls and sessions. */
export const RECORD_ID =
  /^(?:msg|toolu|srvtoolu|mcptoolu|call|resp|req|rs|fc|ctc|ws|ses|prt|evt|tool|chatcmpl|cmpl|agent|run|thread|item|dpl)[_-][\w|-]+$/;

const PUBLIC_FACT = either(
  /^(?:sha\d+(?:[-:]|\/\/)|SHA256:|MD5:)/, // a digest
  /^(?:AAAA(?:[BC]3Nza|E2Vj)|ssh-|MFkwEwYHKoZI|MCowBQYDK2V|MII[\w+/]{3}ANBgkq|pk_(?:live|test)_)/, // a public key
  /^\d{4}-\d\d-\d\d(?:T|$)|^[v^~]?\d+\.\d+\.\d|^\d\.\d+-[\d.]*$|^CVE-\d/, // a date, a version or an advisory
  /^-?0x(?:[\da-fA-F]{1,8}|[\da-fA-F]{1,16}(?:[Uu]|U?LL?))$|^-\d{1,10}$|^0\.\d{1,3}$|^#[\da-f]{6}$/, // a number or a colour
  /^\d{1,3}(?:\.\d+)?%$|^\d{1,3}min$|^0x(?:c0[\da-f]{8}|0{0,4}(?:7f|5[56])[\da-f]{10})$/, // a share, a time or a pointer
  /^--[a-z]{2}|^-[A-Za-z]{4,}:\$|^\/\^|\[[^\]]{0,40}(?:a-z|A-Z|0-9|\\w)[^\]]{0,40}\]|^\[[a-z-]+=[a-z]+\]$/, // an option, a pattern or a selector
);

/** A manual page's source ends a sentence with `\&.`, changes the font with `\fR`, and writes a hyphen as `\-`. */
const ROFF_MARKUP = /^[\p{L}-]+\\&$|\\f[BIRP](?:\\&)?$|^\\f[BIRP]|^[a-z]*\\-(?:[a-z]{3}|\\-)|\\&\./u;

/** Whether a value is something other than a secret, whatever name it stands under. */
export function isHarmless(value: string): boolean {
  return (
    isPlaceholder(value) ||
    isReference(value) ||
    isLocation(value) ||
    RECORD_ID.test(value) ||
    PUBLIC_FACT.test(value) ||
    ROFF_MARKUP.test(value)
  );
}
