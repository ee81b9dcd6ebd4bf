import type { Strength } from '../names.ts';
import { isHarmless, isMixed, isRandom, isSlug, isWords, oddness, UUID } from '../values.ts';
import type { Value } from './read-value.ts';

/**
 * How surely the value belongs to the name.
 * `setting`: as in a configuration file or a connection string, where a bare word is a literal.
 * `assigned`: as in source code, where it may be a variable. `adjacent`: it merely comes next.
 */
export type Binding = 'setting' | 'assigned' | 'adjacent';

const NOT_A_PASSWORD = new RegExp(
  `^(?:${`
    true false yes no on off null nil none undefined nan empty unset default auto required optional enabled disabled
    string str text bytes int integer number bool boolean any unknown object never void char varchar secretstr
    await async new function lambda typeof require return self this not the and for with from use set value
    b64enc b64dec x-oauth-basic password passwd pass pwd cwd passphrase token key prompt ask input env stdin invalid incorrect missing wrong
    loaded exists present configured found hashed encrypted bcrypt scrypt confirm (?:api|access)[_-]?(?:key|token)
    wachtwoord hasło heslo lösenord passord adgangskode salasana jelszó şifre
    passwort kennwort contraseña senha options? argument parameter flag instead passed pending correct valid error fail failed ok include omit same-origin bearer basic oauth n/a unchanged
  `
    .trim()
    .split(/\s+/)
    .join('|')})[?!]?$`,
  'i',
);
const TECHNICAL =
  /^(?:sha|md|base|utf|argon|pbkdf|oauth|aes|rsa|[hre]s|x|u?int|ed|pkcs|scram-sha|(?:cram|digest)-md|tls|v|python|aws4-hmac-sha)-?\d{1,5}(?:id|array|(?:[-_.](?:[a-z]{1,12}|\d{1,4})){1,4})?:?$/i;
const TERM_WITH_DIGITS = /x509|sha-?(?:1|256|384|512)|md5|base(?:32|64)|utf-?8|oauth2|auth0|ed25519|pkcs\d\d?|krb5/gi;
/** What a form says about a field, and the rules that it checks. */
const VALIDATION =
  /^(?:(?:is|does|do) )?(?:not|must|too|should|cannot|can't)(?: [a-z]+){1,2}$|^(?:must|should|cannot) (?:not )?(?:be|have|contain|match) |^(?:required|nullable|sometimes)\|/;
/** What test runners and package managers print after a name. */
const DURATION_OR_VERSION = /^\d{1,5}ms$|^\d{1,3}\.\d{1,3}m?s$|^\d:\d+\.\d/;
/** Words in an Asian script, which password fields seldom take. */
const TRANSLATED_LABEL = /^(?=.*[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Thai}]{2})(?:\D*|.* .*)$/u;
const CREDENTIAL_WORD = /pass|pwd|secret|token|key|cred|auth/i;
const TOKEN_ALPHABET = /^(?:[\w+/=.~:|!$*@#^&-]|%[\dA-F]{2})+$/i;
const HAS_SYMBOLS_OF_CODE = /[(){}[\]<>;,]|\|\||&&|=>|==.|\?.*:/;
const MEMBER_OR_CALL =
  /^[!&*$@+-]{0,2}([A-Za-z_][\w$]*)(?:[([<{]|=[^=]|(?<!\d\d)\*+$|(?:[?!&]?\.|->|::)#?([A-Za-z_$]\w*))/;

function isCode(value: string, binding: Binding): boolean {
  const withoutTerms = value.replace(TERM_WITH_DIGITS, '');
  if (
    /^\d{1,3};|^\/\*\w+=?\*\//.test(value) ||
    (binding !== 'setting' && /^\$[a-z_]+$/.test(value)) ||
    (withoutTerms !== value && /^[A-Za-z_]{5,}$/.test(withoutTerms) && isWords(withoutTerms))
  )
    return true;
  const [, owner, member] = MEMBER_OR_CALL.exec(value) ?? [];
  // Some tokens have dots in them, as members do.
  const dotted = member?.length >= 16 && !isWords(member);
  const named =
    owner !== undefined &&
    !dotted &&
    (owner.length < 5 || /_t$/.test(owner) || isWords(owner) || (!!member && owner.length < 20 && isWords(member)));
  if (binding !== 'setting')
    return named || HAS_SYMBOLS_OF_CODE.test(value) || /^[a-z_]*(?:[+*]+[a-z_]+)+$/.test(value);
  return /^[([{]/.test(value)
    ? /^.\W*[A-Za-z_,.]*\W*$/.test(value)
    : named && isWords(value) && !/^[A-Z][\w.]*\d!?$/.test(value);
}

/** Whether a value is long and random enough to be taken for a key on little other evidence. */
export function isGenerated(value: string, minLength: number): boolean {
  if (!TOKEN_ALPHABET.test(value) || isSlug(value)) return false;
  return /[A-Za-z\d]{5}/.test(value) && isRandom(value, minLength) && !isHarmless(value);
}

/** A label, a message or a variable that speaks of the secret: `Enter password`, `hashedPassword`. */
function speaksOfSecret({ value, quoted }: Value, binding: Binding): boolean {
  if (/^\d+\.\d+$/.test(value) || VALIDATION.test(value)) return true;
  if (/\d\d|[!@#$%^&*].|[A-Za-z]\d[a-z]|^(?:[Ss]uper|[Mm]y|[Vv]ery|[Tt]op)/.test(value) && !value.includes(' '))
    return false;
  if (
    value.includes(' ') &&
    (/^\p{Lu}|[.:?]$|^ | $/u.test(value) || CREDENTIAL_WORD.test(value)) &&
    !/\d[A-Za-z]|[a-z][A-Z]{2}/.test(value)
  )
    return true;
  const isLiteral = quoted || (binding !== 'adjacent' && /^[A-Z]/.test(value));
  // People end a password with a digit. Forms number their two password fields.
  if (/^\S+[a-z]\d$/.test(value) && isLiteral && !/^(?:[a-z]+_)?password[12]$/.test(value)) return false;
  if (/^[\P{ASCII} ]+$/u.test(value) || /^[#.][a-z-]+$/.test(value)) return true;
  return CREDENTIAL_WORD.test(value) && isWords(value) && /[a-z][A-Z]|[_.:-]|^[A-Za-z]+\d$/.test(value);
}

/** A short random text can pass for words, but then has more capitals than a name would. */
function isUnlikelyName(value: string): boolean {
  if (!/^[A-Za-z\d]{10,}$/.test(value) || CREDENTIAL_WORD.test(value)) return false;
  return oddness(value) > (/[a-z][A-Z]{2}.*[a-z]|[a-z]\d[A-Za-z]/.test(value) ? 0.12 : 0.28);
}

function isPassword(found: Value, binding: Binding): boolean {
  const { value, quoted } = found;
  if (value.length < (binding === 'setting' ? 3 : 4) || !/[\p{L}\d]/u.test(value)) return false;
  if (binding === 'setting' && !quoted) return !/^(?:-|\d{1,3}$)/.test(value);
  if (speaksOfSecret(found, binding)) return false;
  if (binding !== 'adjacent') return quoted || isMixed(value) || isUnlikelyName(value) || /^\d{4,}$/.test(value);
  // Words, names, addresses and exclamations come next to `password` as well.
  if (value.length < 6 || /\s|^\w+=|^\D+[@!?]$|:\d+$|^[a-z\d]+(?:_[a-z\d]+)+$/.test(value)) return false;
  return !DURATION_OR_VERSION.test(value) && (isRandom(value, 12) || isMixed(value));
}

function isToken({ value, quoted }: Value, binding: Binding): boolean {
  if (binding === 'adjacent') return isGenerated(value, /^[A-Z]?[a-z]+$/.test(value) ? 20 : 12);
  if (value.length < 8 || /\s|^(?:[a-z]{2,12}\.){2,}\d{1,4}$/.test(value)) return false;
  if (/^[\d.]+$/.test(value)) return value.length >= 12;
  if (/\d/.test(value) ? isRandom(value, 8) : isRandom(value, 14)) return true;
  if (isUnlikelyName(value)) return true;
  if (binding === 'setting' && !quoted) return isMixed(value) || value.length >= 16 || /secret/i.test(value);
  return isMixed(value) && /\d\d|[!@#$%]/.test(value) && (quoted || /\d{3}/.test(value));
}

/** Decides on a value, from what its name says, how it is bound to the name, and its own looks. */
export function isSecret(found: Value, strength: Strength, binding: Binding): boolean {
  const { value, quoted } = found;
  // Most candidates are short words of prose or code.
  if (!quoted && binding !== 'setting' && /^[A-Za-z]{0,9}$/.test(value)) return false;
  if (value.length < 3 || NOT_A_PASSWORD.test(value) || (!quoted && isCode(value, binding))) return false;
  if (TRANSLATED_LABEL.test(value.slice(0, 128))) return false;
  if (strength === 'hint') return isGenerated(value, binding === 'adjacent' ? 20 : 16);
  if (isHarmless(value) || TECHNICAL.test(value)) return false;
  return strength === 'password' ? isPassword(found, binding) : isToken(found, binding);
}

/** Hashes and ids are all around, so they need a firmer context than other random text. */
export function couldBeId(value: string): boolean {
  return UUID.test(value) || /^(?:0x)?[\da-f]+$/i.test(value);
}
