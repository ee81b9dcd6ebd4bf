import { toBytes } from '../../base/byte-strings.ts';
import { matchAt } from '../escapes.ts';
import { isHarmless, isRandom, oddness, UUID } from '../values.ts';
import { isGenerated, isSecret } from './judge.ts';
import { readValue, type Value, valueBetween } from './read-value.ts';
import { LINE_END, NEWLINE, QUOTE, type Rule, SLASH, SPACE, sticky } from './rule.ts';

type Test = (found: Value) => boolean;

/**
 * A kind; triggers, separated by `|`; a pattern that starts at the trigger; and a test of the value.
 * The value is the pattern's group if one matches, and otherwise what follows the pattern.
 */
export type Phrase = [kind: string, triggers: string, pattern: string, test: Test];

export const password: Test = (found) => isSecret(found, 'password', 'setting');
export const unusual: Test = (found) => isSecret(found, 'password', 'adjacent');
export const generated: Test = ({ value }) => isGenerated(value, 16);
export const notAnId: Test = (found) => generated(found) && !UUID.test(found.value);

export const BLANK = `(?:${SPACE}|${NEWLINE}){0,40}`;
const STRING = String.raw`${QUOTE}[^\n"'\x60]{0,100}?${QUOTE}`;

export function phraseRule([kind, triggers, source, test]: Phrase): Rule {
  let pattern: RegExp | undefined;
  return {
    triggers: triggers.split('|'),
    check(page, at): number {
      pattern ??= sticky(source, 'd');
      const match = matchAt(pattern, page.text, at);
      if (!match) return at + 1;
      const group = match.indices?.slice(1).find(Boolean);
      const found = group ? valueBetween(page.text, ...group) : readValue(page, at + match[0].length);
      // Where the value comes first, the context is the few bytes before it.
      if (test(found)) page.sightings.push({ ...found, kind, context: Math.min(at, Math.max(0, found.start - 6)) });
      return Math.max(found.end, at + match[0].length);
    },
  };
}

const USER = String.raw`[^\s:/@"'\\?#]{0,128}`;
const QUERY = String.raw`(?<=(?:[?&]|&amp;|\\u0026)(?:[Xx]-[A-Za-z]{2,5}-)?)`;
const HEADER_FIELD = String.raw`([\w%+/=.~-]{16,2048})`;

const BYTE = String.raw`(?:\(byte\) ?)?(?:0x[\da-fA-F]{1,2}|-?\d{1,3})`;
const BYTE_LIST = `${BYTE}(?:,${BLANK}${BYTE}){15,255}`;

/** Tables and test patterns count up or repeat, which a key does not. */
const randomBytes: Test = ({ value }) => {
  const bytes = (value.match(/0x[\da-f]+|\d+/gi) ?? []).map(Number);
  const steps = new Set(bytes.slice(1).map((byte, index) => byte - bytes[index]));
  return steps.size > Math.min(bytes.length * 0.7, 64) && bytes.some((byte) => byte > 100);
};

const JWK_SECRET = String.raw`"[dk]${QUOTE}: ?${QUOTE}([\w-]{16,1400})${QUOTE}`;

const NO_IPV6_HOST = String.raw`(?!\[[\da-f]{0,4}:)`;
const NO_PORT = String.raw`(?!\d{1,5}(?:[/?#,]|\\+/))`;
const URL_PASSWORD = String.raw`([^\s"'\x60\\/]{1,256}|[^\s"'\x60\\@]{1,128})`;
const HOST_AHEAD = String.raw`(?!sha256:)(?=[\w[$<{%/])`;
const DIGEST_RESPONSE = String.raw`Digest [^\n]{1,400}?response=`;
const ANY_SCHEME = String.raw`[A-Za-z][\w-]{1,24} (?:\w{1,64}:)?(?![\w-]{1,24}=[^=])`;
const SOLE_KEY_AHEAD = String.raw`(?=b?${QUOTE}[\w+/=-]{20,256}${QUOTE}\))(?!${QUOTE}[\da-f-]{20,64}${QUOTE})`;
const WORD_BEFORE = String.raw`(?<=(?:^|[ "'\x60(]|\\n)([^\s"'\x60\\(]{8,256})(?:${QUOTE})? )`;
const NETRC_GAP = `(?:${SPACE}|${NEWLINE}){1,16}`;
const NOT_PUBLIC = '(?<![Pp]ub(?:lic)?_?|PUB(?:LIC)?_)';
const ARRAY_TYPE = String.raw`(?:\[\w{0,16}\]|: [\w&[\]; ]{1,20}?)?`;
const OPENS_ARRAY = String.raw`(?:new )?[\w.[\]!]{0,20} ?\(?[[{]`;

const PHRASES: Phrase[] = [
  // URLs and connection strings. A password may hold `@` or `/` unescaped, but a port is no password.
  [
    'password',
    '://|:\\/|:\\\\',
    String.raw`:${SLASH}${SLASH}${NO_IPV6_HOST}${USER}(?:@[\w.-]{1,64})?:${NO_PORT}${URL_PASSWORD}@${HOST_AHEAD}`,
    password,
  ],
  ['token', '://|:\\/|:\\\\', String.raw`:${SLASH}${SLASH}([\w.~-]{20,256})(?::[\w-]{0,16})?@(?=\w)`, generated],
  ['password', '@tcp(|@unix(', String.raw`(?<=\w:([^\s"'\x60\\:]{1,128}))@(?:tcp|unix)\(`, password],
  [
    'password',
    'oracle:thin:|sqlplus ',
    String.raw`(?:oracle:thin:|sqlplus (?:-\w )?)\w{1,64}/([^\s"'\\@]{1,128})@`,
    password,
  ],
  ['password', ':5432:', String.raw`:5432:[\w*-]{1,64}:[\w.*-]{1,64}:`, password],
  ['signature', 'sig=|signature=', `${QUERY}[Ss]ig(?:nature)?=`, generated],
  [
    'webhook-url',
    'api.render.com',
    String.raw`api\.render\.com${SLASH}deploy${SLASH}[\w-]{1,64}\?key=([\w-]{8,64})`,
    () => true,
  ],
  ['token', 'code=|appid=|ticket=', `${QUERY}(?:code|appid|ticket)=`, notAnId],
  [
    'cookie',
    'sessionid=|session=|sid=',
    '(?:sessionid|SESSIONID|session|(?<![A-Za-z])(?:sid|SID))=',
    (found) => !found.quoted && notAnId(found),
  ],
  [
    'token',
    'Signature=',
    String.raw`(?<=SignedHeaders=[\w;-]{1,300}, ?|oauth_)[Ss]ignature=(?:${QUOTE})?${HEADER_FIELD}`,
    generated,
  ],

  // Vendors invent their own schemes, some with a user before the secret.
  [
    'token',
    'authorization',
    `[Aa]uthorization(?:${QUOTE})?: ?(?:${QUOTE})?(?:${DIGEST_RESPONSE}|${ANY_SCHEME})`,
    generated,
  ],
  [
    'cookie',
    'cookie',
    String.raw`[Cc]ookies?(?:${QUOTE})? ?[=:] ?(?:\{ ?${STRING}: ?)?(?=${QUOTE}[\w%+/.-]{16})`,
    notAnId,
  ],
  // A cookie jar as curl writes it, and as a browser does.
  [
    'cookie',
    '/\tTRUE|/\tFALSE|/\\t|/\\\\',
    String.raw`(?<=(?:TRUE|FALSE)${SPACE})/${SPACE}(?:TRUE|FALSE)${SPACE}\d{1,12}${SPACE}[\w.-]{1,128}${SPACE}`,
    generated,
  ],
  [
    'cookie',
    'domain"|domain\\',
    `(?<=value${QUOTE}: ?${QUOTE}${HEADER_FIELD}${QUOTE},${BLANK}${QUOTE})domain`,
    generated,
  ],
  ['cookie', ';jsessionid=', String.raw`;jsessionid=([\w.-]{16,256})`, generated],
  ['token', 'sonar.login|sonarLogin', `[Ss]onar\\.?[Ll]ogin(?:${QUOTE})? ?[=:,] ?`, generated],

  // Files, languages and prose
  // These words name a secret only in the environment.
  [
    'secret',
    '_SESSION|_COOKIE|_SEED=|LICENSE=',
    String.raw`(?:_SESSION(?:_[a-z]\w{1,40})?|_COOKIE|_SEED|LICENSE)=`,
    notAnId,
  ],
  ['password', '_PIN=', String.raw`_PIN=(?:${QUOTE})?(\d{4,12})(?!\w)`, () => true],
  // WordPress draws its keys from all of ASCII.
  [
    'secret',
    "KEY',|SALT',",
    `(?<=define\\( ?'[A-Z_]{1,40}_)(?:KEY|SALT)', {0,16}'([^'\\\\\\n]{32,128})'`,
    ({ value }) => oddness(value) > 0.4,
  ],
  // An SDK's client takes a key, or an account and a key.
  [
    'api-key',
    'Client(|OpenAI(|Fernet(|algoliasearch(|twilio(',
    String.raw`(?<!get|find|delete)(?:Client|OpenAI|Fernet|algoliasearch|[Tt]wilio)\((?:${STRING}, ?(?=${QUOTE})|${SOLE_KEY_AHEAD})`,
    ({ value }) => isGenerated(value, 20),
  ],
  [
    'password',
    'btoa(|b64encode(',
    String.raw`\w{4,9}\(b?${QUOTE}[\w.@-]{1,64}:([^\s"'\x60\\]{1,128})${QUOTE}`,
    unusual,
  ],
  [
    'password',
    'bcrypt.|password_hash(',
    String.raw`(?:bcrypt\.(?:hash|hashpw|compare)(?:Sync)?|password_hash)\((?=b?${QUOTE})`,
    unusual,
  ],
  [
    'password',
    'password"|password\\',
    `(?<=type=${QUOTE})password${QUOTE} [^<>\\n]{0,120}?(?<= )value=(?=${QUOTE})`,
    unusual,
  ],
  ['password', '<keyMaterial>', '<keyMaterial>([^<\\n"]{8,64})<', password],
  [
    'password',
    'password is generated for ',
    String.raw`password is generated for \S{1,64}: ([^\s"\\]{8,64})`,
    password,
  ],
  [
    'secret',
    'jwt.sign(|jwt.verify(|jwt.encode(|jwt.decode(',
    String.raw`jwt\.[a-z]{4,6}\((?:[\w.]{1,40}|\{[^{}\n]{0,200}\}), ?(?=${QUOTE})`,
    password,
  ],
  [
    'secret',
    'as the |is the |as my |is my |as your |is your ',
    String.raw`${WORD_BEFORE}[ai]s (?:the|my|your) (?:\w{2,12} )?(?:password|secret|token|(?:API|api) key)\b`,
    (found) => unusual(found) && isRandom(found.value, 8),
  ],
  [
    'password',
    'login |login\t|login\\t',
    String.raw`(?<=(?:machine${SPACE}{1,8}\S{1,128}|default)${NETRC_GAP})login${SPACE}{1,8}\S{1,128}?${NETRC_GAP}password${SPACE}{1,8}`,
    password,
  ],
  ['password', 'IDENTIFIED BY ', String.raw`IDENTIFIED BY (?=\w)`, unusual],
  ['password', 'a; name=', `(?<=form-dat)a; name=${QUOTE}password${QUOTE}${NEWLINE}{2}`, unusual],
  ['secret', 'Hmac(|hmac.new(', `(?<=create)Hmac\\(${STRING}, ?(?=${QUOTE})|hmac\\.new\\((?=b${QUOTE})`, generated],
  ['private-key', 'Wallet(|KeyToAccount(', `\\w{6,12}\\((?=${QUOTE}0x[\\da-fA-F]{64})`, generated],
  ['password', 'pass |auth ', `(?:(?<=require)pass|(?<=master)auth) (?=\\S{1,128}?${LINE_END})`, password],
  [
    'password',
    'identified ',
    `(?:IDENTIFIED|(?<=(?:user|grant) [^\\n]{1,100})identified) (?:(?:WITH|with) \\w{1,32} )?(?:BY|by) (?=\\\\{0,63}')`,
    password,
  ],
  [
    'password',
    "password '",
    `(?<=(?:USER|ROLE|WITH|LOGIN|ENCRYPTED|user|role|with|login) (?:\\S{1,64} )?)(?:PASSWORD|password) (?=')`,
    password,
  ],
  [
    'password',
    'Credential(|Credentials(|BasicAuth(|DigestAuth(|.login(|auth=(|basic_auth(|Authentication(',
    `(?:Credentials?|(?:[Bb]asic|Digest)_?[Aa]uth|\\.login|auth=|Authentication)\\(${STRING}, ?(?=${QUOTE})`,
    password,
  ],
  [
    'password',
    'mysqli(|mysqli_connect(|mysql_connect(|getConnection(|ryEntry(| PDO(|uelize(',
    String.raw`[\w ]{4,16}\((?:${STRING}|[\w$]{1,32}),${BLANK}${STRING},${BLANK}(?=${QUOTE})`,
    password,
  ],
  [
    'private-key',
    'kty"|kty\\',
    `kty(?=${QUOTE}: ?${QUOTE}(?:RSA|EC|OKP|oct))(?:(?<=${JWK_SECRET}[^{}]{0,3000})|[^{}]{0,1500}?${JWK_SECRET})`,
    generated,
  ],
  [
    'password',
    'passphrase|app_password|app password',
    `[A-Za-z_ ]{10,12}(?:=|: )((?:[a-z]{4,12} ){3,11}[a-z]{4,12})${LINE_END}`,
    ({ value }) => !isHarmless(value) && !/\b(?:must|with|that|this|used|when|from|pass\w+|string)\b/.test(value),
  ],
  [
    'password',
    'login with |log in with |credentials|creds',
    String.raw`(?:[Ll]og ?in with|[Cc]red(?:ential)?s(?: are|:))(?:\*\*)? \x60?[\w.@+-]{2,64}\x60?(?: ?/ ?|:)(?![/\\])`,
    unusual,
  ],
  [
    'secret',
    'key |key[|key:|key=|secret |secret[|secret:|secret=',
    String.raw`${NOT_PUBLIC}(?:[Kk]ey|KEY|[Ss]ecret|SECRET)${ARRAY_TYPE} ?:?= ?${OPENS_ARRAY}${BLANK}(${BYTE_LIST})(?=,?${BLANK}[\]}])`,
    randomBytes,
  ],
  [
    'seed-phrase',
    'mnemonic|seed phrase|seed_phrase|recovery phrase',
    String.raw`[A-Za-z_ ]{8,20}?(?:${QUOTE})? ?(?:[:=]|is:?) ?(?:${QUOTE})?((?:[a-z]{3,8} ){11,23}[a-z]{3,8})\b`,
    ({ value }) => !isHarmless(value) && !/\b(?:the|and|for|with)\b/.test(value),
  ],
  [
    'secret',
    '密钥|秘钥|令牌|トークン|APIキー|토큰|токен|ключ',
    `(?:${toBytes('密钥|秘钥|令牌|トークン|APIキー|토큰|токен|ключ')}) ?(?:[:=]|${toBytes('：|是|为|は')}) ?(?:${QUOTE})?${HEADER_FIELD}`,
    generated,
  ],
];

/** Places where only a secret can stand, though no name says so. */
export function phraseRules(): Rule[] {
  return PHRASES.map(phraseRule);
}
