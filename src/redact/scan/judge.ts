import { isPasswordInOtherLanguage, type Strength } from '../names.ts';
import { anyOf, anyWord, either } from '../patterns.ts';
import {
  isHarmless,
  isMixed,
  isPatterned,
  isRandom,
  isSlug,
  isWords,
  oddness,
  TERM_WITH_DIGITS,
  UUID,
} from '../values.ts';
import type { Value } from './read-value.ts';

/**
 * How surely the value belongs to the name.
 * `setting`: as in a configuration file or a connection string, where a bare word is a literal.
 * `assigned`: as in source code, where it may be a variable. `adjacent`: it merely comes next.
 */
export type Binding = 'setting' | 'assigned' | 'adjacent';

const KEYWORD = anyWord(`
  true false yes no on off null nil none undefined nan empty unset default auto required optional enabled? disabled?
  string str text bytes int integer number bool boolean any unknown object never void char varchar secretstr always
  await async new function lambda typeof require return self this not the and for with from use set value on_create
  b64enc b64dec x-oauth-basic password passwd pass pwd cwd passphrase token key prompt ask input env stdin invalid
  incorrect missing wrong loaded exists present configured found hash hashed encrypted bcrypt scrypt confirm
  (?:api|access)[_-]?(?:key|token) options? argument parameter flag variable command instead passed pending correct valid
  error fail failed ok include omit same-origin bearer basic oauth n/a unchanged requires? file short weak was ngModel
  mysql_native_password caching_sha2_password
`);
const IS_KEYWORD = new RegExp(`^${KEYWORD}[?!]?$`, 'i');
const STANDARD = anyWord(`
  sha md base utf argon pbkdf oauth aes rsa [hre]s x u?int ed pkcs scram-sha (?:cram|digest)-md tls v python aws4-hmac-sha
  rfc jwt[-_][hre]s
`);
const VARIANT = String.raw`(?:id|array|(?:[-_.](?:[a-z]{1,12}|\d{1,4}|sha\d{1,3})){1,4})`;
const IS_STANDARD = new RegExp(String.raw`^${STANDARD}-?\d{1,5}${VARIANT}?:?$`, 'i');
/** What a form says about a field, and the rules that it checks. */
const VALIDATION = either(
  /^(?:(?:is|does|do) )?(?:not|must|too|should|cannot|can't)(?: [a-z]+){1,2}$/,
  /^(?:must|should|cannot) (?:not )?(?:be|have|contain|match) /,
  /^(?:required|nullable|sometimes)\|/,
  /\d\+? (?:chars|characters)\b/,
);
/** Words in an Asian script, which password fields seldom take. */
const ASIAN_LABEL = /^(?=.*[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Thai}]{2})(?:\D*|.* .*)$/u;
const SENTENCE_IN_OTHER_SCRIPT = /[\u0370-\u1fff\u3040-\ud7ff]{3}.*[ 。，、]/;
const CREDENTIAL_WORD = /pass|pwd|secret|token|key|cred|auth/i;
const TOKEN_ALPHABET = /^(?:[\w+/=.~:|!$*@#^&-]|%[\dA-F]{2})+$/i;

/** Minified code has no spaces, and so looks like a list of settings. */
const ALWAYS_CODE = either(
  /^\d{1,5}(?:;|\]=)|^![01](?:[;,:]|$)|^=?null[;)]/, // 0;i<n  !1;next  null;next
  /\b(?:this|exports)\.[A-Za-z_]{3}|\[\w+(?:\.\w+){2,}\]|^\w{1,3}\.[a-z]{3,}\)|^\{[a-z][A-Za-z_]{3,}:/, // a member, or an object
  /^\/\*\w+=?\*\//, // an argument's name in a comment
);
/** `f(x)`, `$name`, `a+b`, `_private_name`, and a name that a bundler has numbered */
const EXPRESSION = either(
  /[(){}[\]<>;,]|\|\||&&|=>|==.|!==|\?.*:/,
  /^\$[a-z_]+$/,
  /^[a-z_]*(?:[+*]+[a-z_]+)+$/,
  /^_+[a-z\d]+(?:_[a-z\d]+){2,}$/,
  /^[a-z]{3}[A-Za-z]+\$\d$/,
);
const MEMBER_OR_CALL =
  /^[!&*$@+-]{0,2}([A-Za-z_][\w$]*)(?:[([<{]|=[^=]|(?<!\d\d)\*+$|(?:[?!&]?\.|->|::)#?([A-Za-z_$]\w*))/;
const WORD_IN_BRACKETS = /^.\W*[A-Za-z_,.]*\W*$/;
const DOTTED_PASSWORD = /^[A-Z][\w.]*\d!?$/;

/** Whether a value starts with a name that is called or indexed, or whose member it takes. */
function isMemberOrCall(value: string): boolean {
  const [, owner, member] = MEMBER_OR_CALL.exec(value) ?? [];
  // Some tokens have dots in them, as members do.
  if (owner === undefined || (member?.length >= 16 && !isWords(member))) return false;
  if (owner.length < 5 || /_t$|[a-z]{5}_\d$/.test(owner) || isWords(owner)) return true;
  return !!member && owner.length < 20 && (isWords(member) || /[a-z]{5}\.[A-Z_]+$/.test(value));
}

function isCode(value: string, binding: Binding): boolean {
  const withoutTerms = value.replace(TERM_WITH_DIGITS, '');
  if (withoutTerms !== value && /^[A-Za-z_]{5,}\d?$|^[A-Z][a-z]{2,3}$/.test(withoutTerms) && isWords(withoutTerms))
    return true;
  if (ALWAYS_CODE.test(value)) return true;
  if (binding !== 'setting') return isMemberOrCall(value) || EXPRESSION.test(value);
  if (/^[([{]/.test(value)) return WORD_IN_BRACKETS.test(value);
  return isMemberOrCall(value) && (isWords(value) || value.includes('()')) && !DOTTED_PASSWORD.test(value);
}

/** A measurement, such as a time to the first token. As a mask it would be text, which a strict reader refuses. */
const FRACTION = /^-?(?:\d+\.\d{1,6}|\d{1,7}\.\d+)(?:e[-+]?\d+)?$/;

/** Names in code that have too many abbreviations to read as words. */
const ODD_NAME = either(
  /^(?=.*[A-Za-z][a-z]{4})\.?_?[A-Za-z]\w{0,14}(?:[.:]_?[A-Za-z]\w{0,14}){2,}$/, // QtCore.Qt.QSqlRecord
  /^[A-Z_]*(?:TOKEN|CREDENTIAL)[A-Z_]*$|^[a-z._]*(?:token|credential)[a-z._]*$/,
);

/** Whether a value is long and random enough to be taken for a key on little other evidence. */
export function isGenerated(value: string, minLength: number): boolean {
  if (value.length < minLength || !TOKEN_ALPHABET.test(value) || isSlug(value) || FRACTION.test(value)) return false;
  if (!/[A-Za-z\d]{5}/.test(value) || !isRandom(value, minLength) || isHarmless(value)) return false;
  return !ODD_NAME.test(value) && !isPatterned(value) && !/^0x[\dA-F]{16}$/.test(value);
}

/** `summer24`, `p@ss`, `s3cret`, `mysecret` */
const AS_PEOPLE_CHOOSE = /\d\d|[!@#$%^&*].|[A-Za-z]\d[a-z]|^(?:[Ss]uper|[Mm]y|[Vv]ery|[Tt]op)/;
const AS_A_SENTENCE = /^\p{Lu}|[.:?]$|^ | $/u;
const AS_IF_RANDOM = /\d[A-Za-z]|[a-z][A-Z]{2}/;
/** People end a password with a digit, but forms also number their password fields. */
const ENDS_IN_DIGIT = /^(?!(?:[a-z]+_)?password[12]$)\S+[a-z]\d$/;
const FOREIGN_WORDS_OR_SELECTOR = /^[\P{ASCII} ]+$|^[#.][a-z-]+$/u;
const COMPOUND = /[a-z][A-Z]|[_.:-]|^[A-Za-z]+\d$/;

/** A label, a message or a variable that speaks of the secret: `Enter password`, `hashedPassword`. */
function speaksOfSecret({ value, quoted }: Value, binding: Binding): boolean {
  if (/^\d+\.\d+$/.test(value) || VALIDATION.test(value)) return true;
  if (!value.includes(' ')) {
    const isLiteral = quoted || (binding !== 'adjacent' && /^[A-Z]/.test(value));
    if (AS_PEOPLE_CHOOSE.test(value) || (isLiteral && ENDS_IN_DIGIT.test(value))) return false;
  } else if ((AS_A_SENTENCE.test(value) || CREDENTIAL_WORD.test(value)) && !AS_IF_RANDOM.test(value)) return true;
  return (
    FOREIGN_WORDS_OR_SELECTOR.test(value) || (CREDENTIAL_WORD.test(value) && isWords(value) && COMPOUND.test(value))
  );
}

/** A short random text can pass for words, but then has more capitals than a name would. */
function isUnlikelyName(value: string): boolean {
  if (!/^[A-Za-z\d]{10,}$/.test(value) || CREDENTIAL_WORD.test(value)) return false;
  return oddness(value) > (/[a-z][A-Z]{2}.*[a-z]|[a-z]\d[A-Za-z]/.test(value) ? 0.12 : 0.28);
}

/** What else comes next to the word `password`. */
const OTHER_NEIGHBOUR = either(
  /\s|[a-z]%%?0A[a-z]|^\w+=|^[@#]?[a-z:-]+=/, // words, or the next attribute
  /^\D+[@!?]$|:\d+$/, // an exclamation or an address
  /^[a-z\d]+(?:_[a-z\d]+)+$|^\*[a-z-]+\*$/, // a name in code, or an emphasised word
  /^\d{1,5}ms$|^\d{1,3}\.\d{1,3}m?s$|^\d:\d+\.\d|^\d\.\d+\|/, // a test's duration, or a package's version
);

function isPassword(found: Value, binding: Binding): boolean {
  const { value, quoted } = found;
  if (value.length < (binding === 'setting' ? 3 : 4) || !/[\p{L}\d]/u.test(value)) return false;
  if (binding === 'setting' && !quoted) return !/^(?:-|\d{1,3}$)/.test(value);
  if (speaksOfSecret(found, binding)) return false;
  if (binding !== 'adjacent') return quoted || isMixed(value) || isUnlikelyName(value) || /^\d{4,}$/.test(value);
  return value.length >= 6 && !OTHER_NEIGHBOUR.test(value) && (isRandom(value, 12) || isMixed(value));
}

/** `color.primary.500`, `aws.auth#sigv4`, and the end of an IPv6 address */
const OTHER_TOKEN =
  /\s|^(?:[a-z-]{2,12}\.){2,}[A-Za-z]{0,8}\d{1,4}(?:\.[a-z]+)?$|^[a-z]+\.[a-z]+#\w+$|^(?:[a-z]+:)?[\da-f:]*::[\da-f:]*$/;

/** What tests put in a token's place: `mock-access-token-123`. */
export const MOCK_TOKEN = either(
  /^(?:mock|fake|test|stub|invalid|expired)[-_](?:[a-z]+[-_]){0,2}(?:token|key)[-_]?\d{0,6}$/,
  /^[a-z]+[-_]api[-_]key[-_]\d$|^(?:token|key|abc|xyz)123$/,
);

function isToken({ value, quoted }: Value, binding: Binding): boolean {
  if (MOCK_TOKEN.test(value.toLowerCase())) return false;
  if (binding === 'adjacent') return isGenerated(value, /^[A-Z]?[a-z]+$/.test(value) ? 20 : 12);
  if (value.length < 8 || OTHER_TOKEN.test(value) || FRACTION.test(value)) return false;
  if (/^[\d.]+$/.test(value)) return value.length >= 12;
  if (isRandom(value, /\d/.test(value) ? 8 : 14) || isUnlikelyName(value)) return true;
  if (binding === 'setting' && !quoted) return isMixed(value) || value.length >= 16 || /secret/i.test(value);
  return isMixed(value) && /\d\d|[!@#$%]/.test(value) && (quoted || /\d{3}/.test(value));
}

/** Decides on a value, from what its name says, how it is bound to the name, and its own looks. */
export function isSecret(found: Value, strength: Strength, binding: Binding): boolean {
  const { value, quoted } = found;
  // Most candidates are short words of prose or code.
  if (!quoted && binding !== 'setting' && /^[A-Za-z]{0,9}$/.test(value)) return false;
  if (value.length < 3 || IS_KEYWORD.test(value) || (!quoted && isCode(value, binding))) return false;
  if (strength === 'hint') return isGenerated(value, binding === 'adjacent' ? 20 : 16);
  if (!(strength === 'password' ? isPassword(found, binding) : isToken(found, binding))) return false;
  if (isHarmless(value) || IS_STANDARD.test(value) || isPasswordInOtherLanguage(value)) return false;
  return !ASIAN_LABEL.test(value.slice(0, 128)) && !(quoted && SENTENCE_IN_OTHER_SCRIPT.test(value.slice(0, 128)));
}

/** Hashes and ids are all around, so they need a firmer context than other random text. */
export const HASH_OR_ID = new RegExp(anyOf(UUID, /^(?:0x)?[\da-f]+$/), 'i');
