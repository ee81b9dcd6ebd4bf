// Places where only a secret can stand, though no name says so.

import { anyOf, BLANK, LINE_END, matchAt, NEWLINE, QUOTE, SLASH, SPACE, sticky } from '../patterns.ts';
import { oddness, UUID } from '../values.ts';
import { isGenerated, isSecret } from './judge.ts';
import { readValue, type Value, valueBetween } from './read-value.ts';
import { justBefore, type Rule } from './rule.ts';

/** A doubtful value is masked only where it was found. */
export type Test = (found: Value) => boolean | 'doubtful';

/**
 * An example, with `…` for the secret; triggers, separated by `|`; and a pattern that starts at the trigger.
 * The value is the pattern's group if one matches, and otherwise what follows the pattern.
 * A trigger that starts as a common word does slows the scan, so some are the end of a name.
 */
export type Phrase = [example: string, triggers: string, pattern: string];

// The surer the place, the less is asked of the value.
export const anyPassword: Test = (found) => isSecret(found, 'password', 'setting');
export const unusual: Test = (found) => isSecret(found, 'password', 'adjacent');
export const generated: Test = ({ value }) => isGenerated(value, 16);
export const notAnId: Test = (found) => generated(found) && !UUID.test(found.value);

/** Rules that find a secret of one kind wherever a phrase's value passes the test. */
export function phrases(kind: string, test: Test, ...table: Phrase[]): (Rule & { example: string })[] {
  return table.map(([example, triggers, source]) => {
    let pattern: RegExp | undefined;
    const check: Rule['check'] = (page, at) => {
      pattern ??= sticky(source, 'd');
      const match = matchAt(pattern, page.text, at);
      if (!match) return at + 1;
      const group = match.indices?.slice(1).find(Boolean);
      const found = group ? valueBetween(page.text, ...group) : readValue(page, at + match[0].length);
      const verdict = test(found);
      const context = Math.min(at, justBefore(found));
      if (verdict) page.sightings.push({ ...found, kind, context, isDoubtful: verdict === 'doubtful' });
      return Math.max(found.end, at + match[0].length);
    };
    return { example, triggers: triggers.split('|'), check };
  });
}

const STRING = String.raw`${QUOTE}[^\n"'\x60]{0,100}?${QUOTE}`;
const STRING_AHEAD = `(?=${QUOTE})`;
const TOKEN = String.raw`([\w%+/=.~-]{16,2048})`;
const IN_QUERY = String.raw`(?<=(?:[?&]|&amp;|\\u0026)(?:[Xx]-[A-Za-z]{2,5}-)?)`;

const SCHEME_ENDS = '://|:\\/|:\\\\';
const URL_USER = String.raw`(?!\[[\da-f]{0,4}:)[^\s:/@"'\\?#]{0,128}(?:@[\w.-]{1,64})?`;
/** A password may hold `@` or `/` unescaped, but a port is no password. */
const URL_PASSWORD = String.raw`(?!\d{1,5}(?:[/?#,]|\\+/))([^\s"'\x60\\/]{1,256}|[^\s"'\x60\\@]{1,128})`;
const HOST_AHEAD = String.raw`(?!sha256:)(?=[\w[$<{%/])`;
const NETRC_GAP = `(?:${SPACE}|${NEWLINE}){1,16}`;
const NETRC_HOST = String.raw`(?<=(?:machine${SPACE}{1,8}\S{1,128}|default)${NETRC_GAP})`;
const SQL_IDENTIFIED = String.raw`(?:IDENTIFIED|(?<=(?:user|grant) [^\n]{1,100})identified)`;
const AFTER_SQL_ROLE = String.raw`(?<=(?:USER|ROLE|WITH|LOGIN|ENCRYPTED|user|role|with|login) (?:\S{1,64} )?)`;

const PASSWORDS = [
  phrases(
    'password',
    anyPassword,
    ['redis://kim:…@cache', SCHEME_ENDS, `:${SLASH}${SLASH}${URL_USER}:${URL_PASSWORD}@${HOST_AHEAD}`],
    ['kim:…@tcp(db)', '@tcp(|@unix(', String.raw`(?<=\w:([^\s"'\x60\\:]{1,128}))@(?:tcp|unix)\(`],
    ['jdbc:oracle:thin:kim/…@db', 'oracle:thin:', String.raw`oracle:thin:\w{1,64}/([^\s"'\\@]{1,128})@`],
    ['db:5432:app:kim:…', ':5432:', String.raw`:5432:[\w*-]{1,64}:[\w.*-]{1,64}:`],
    ['<keyMaterial>…</keyMaterial>', '<keyMaterial>', '<keyMaterial>([^<\\n"]{8,64})<'],
    [
      'password is generated for root: …',
      'is generated for ',
      String.raw`(?<=password )is generated for \S{1,64}: ([^\s"\\]{8,64})`,
    ],
    ['requirepass …', 'pass |auth ', String.raw`(?:(?<=require)pass|(?<=master)auth) (?=\S{1,128}?${LINE_END})`],
    [
      'machine db login kim password …',
      'login |login\t|login\\t',
      String.raw`${NETRC_HOST}login${SPACE}{1,8}\S{1,128}?${NETRC_GAP}password${SPACE}{1,8}`,
    ],
    [
      "IDENTIFIED BY '…'",
      'identified ',
      String.raw`${SQL_IDENTIFIED} (?:(?:WITH|with) \S{1,40} )?(?:BY|by|AS) (?=\\{0,63}'|\\{0,63}"\w{2})`,
    ],
    ["ALTER ROLE kim PASSWORD '…'", "password '", `${AFTER_SQL_ROLE}(?:PASSWORD|password) (?=')`],
    [
      'BasicAuth("kim", "…")',
      'Credential(|Credentials(|BasicAuth(|DigestAuth(|.login(|auth=(|basic_auth(|Authentication(',
      String.raw`(?:Credentials?|(?:[Bb]asic|Digest)_?[Aa]uth|\.login|auth=|Authentication)\(${STRING}, ?${STRING_AHEAD}`,
    ],
    [
      'getConnection(url, "kim", "…")',
      'mysqli(|mysqli_connect(|mysql_connect(|getConnection(|ryEntry(| PDO(|uelize(',
      String.raw`[\w ]{4,16}\((?:${STRING}|[\w$]{1,32}),${BLANK}${STRING},${BLANK}${STRING_AHEAD}`,
    ],
  ),
  phrases(
    'password',
    unusual,
    ['btoa("kim:…")', 'btoa(|b64encode(', String.raw`\w{4,9}\(b?${QUOTE}[\w.@-]{1,64}:([^\s"'\x60\\]{1,128})${QUOTE}`],
    ['bcrypt.hash("…")', 'bcrypt.', String.raw`bcrypt\.(?:hash|hashpw|compare)(?:Sync)?\((?=b?${QUOTE})`],
    [
      'passwordEncoder.encode("…")',
      'r.encode(|.hash(|::make(',
      String.raw`(?:(?<=asswordEncode)r\.encode|(?<=_context|argon2)\.hash|(?<=Hash)::make)\(${STRING_AHEAD}`,
    ],
    [
      'signInWithPassword(auth, "kim@acme.io", "…")',
      'dPassword(|hPassword(|peruser(|te_user(|teUser(|gnIn(|login(|.auth(|nAuth(|WiFi.begin(',
      String.raw`[\w.]{4,10}\((?:(?:${STRING}|\w{1,32}), ?)?${STRING}, ?(?=${QUOTE}[^\s"'\x60]{6,64}${QUOTE}(?:\)|, ?\w{1,32}\)))(?!${QUOTE}[\w.+-]{1,64}@[\w-]{1,40}\.[a-z])`,
    ],
    ['password_hash("…")', 'password_hash(', `password_hash\\(${STRING_AHEAD}`],
    [
      '<input type="password" value="…">',
      'password"|password\\',
      `(?<=type=${QUOTE})password${QUOTE} [^<>\\n]{0,120}?(?<= )value=${STRING_AHEAD}`,
    ],
    ['form-data; name="password"\n\n…', 'a; name=', `(?<=form-dat)a; name=${QUOTE}password${QUOTE}${NEWLINE}{2}`],
    ['IDENTIFIED BY …', 'IDENTIFIED BY ', String.raw`IDENTIFIED BY (?!id-)(?=\w)`],
  ),
  phrases('password', () => true, ['ADMIN_PIN=…', '_PIN=', String.raw`_PIN=(?:${QUOTE})?(\d{4,12})(?!\w)`]),
];

const DIGEST_RESPONSE = String.raw`Digest [^\n]{1,400}?response=`;
/** Vendors invent their own schemes, some with a user before the secret. */
const ANY_SCHEME = String.raw`[A-Za-z][\w-]{1,24} (?:\w{1,64}:)?(?![\w-]{1,24}=[^=])`;
const AUTHORIZATION = `[Aa]uthorization(?:${QUOTE})?: ?(?:${QUOTE})?`;
const SIGNED_HEADER = String.raw`(?<=SignedHeaders=[\w;-]{1,300}, ?|oauth_)`;
const JAR_FLAG = `(?:TRUE|FALSE)${SPACE}`;
const COOKIES = String.raw`[Cc]ookies?(?:${QUOTE})? ?[=:] ?(?:\{ ?${STRING}: ?)?`;

const IN_REQUESTS = [
  phrases(
    'token',
    generated,
    [
      'https://…@host',
      SCHEME_ENDS,
      String.raw`:${SLASH}${SLASH}(?!postgres\.)([\w.~-]{20,256})(?::[\w-]{0,16})?@(?=\w)`,
    ],
    ['Authorization: Client-ID …', 'authorization', AUTHORIZATION + anyOf(DIGEST_RESPONSE, ANY_SCHEME)],
    ['oauth_signature="…"', 'Signature=', `${SIGNED_HEADER}[Ss]ignature=(?:${QUOTE})?${TOKEN}`],
    ['-Dsonar.login=…', 'sonar.login|sonarLogin', `[Ss]onar\\.?[Ll]ogin(?:${QUOTE})? ?[=:,] ?`],
  ),
  phrases('token', notAnId, ['/callback?code=…', 'code=|appid=|ticket=', `${IN_QUERY}(?:code|appid|ticket)=`]),
  phrases('signature', generated, ['/file?sig=…', 'sig=|signature=', `${IN_QUERY}[Ss]ig(?:nature)?=`]),
  phrases('webhook-url', () => true, [
    'api.render.com/deploy/srv?key=…',
    'api.render.com',
    String.raw`api\.render\.com${SLASH}deploy${SLASH}[\w-]{1,64}\?key=([\w-]{8,64})`,
  ]),
  phrases(
    'cookie',
    generated,
    [
      'TRUE\t/\tFALSE\t0\tsid\t…',
      '/\tTRUE|/\tFALSE|/\\t|/\\\\',
      String.raw`(?<=${JAR_FLAG})/${SPACE}${JAR_FLAG}\d{1,12}${SPACE}[\w.-]{1,128}${SPACE}`,
    ],
    [
      '"value":"…","domain"',
      'domain"|domain\\',
      `(?<=value${QUOTE}: ?${QUOTE}${TOKEN}${QUOTE},${BLANK}${QUOTE})domain`,
    ],
    ['/cart;jsessionid=…', ';jsessionid=', String.raw`;jsessionid=([\w.-]{16,256})`],
  ),
  phrases(
    'cookie',
    notAnId,
    ['sid=…', 'sessionid=|session=|sid=', `(?:sessionid|SESSIONID|session|(?<![A-Za-z])(?:sid|SID))=(?!${QUOTE})`],
    ['cookies = {"id": "…"}', 'cookie', String.raw`${COOKIES}(?=${QUOTE}[\w%+/.-]{16})`],
  ),
];

const SOLE_KEY_AHEAD = String.raw`(?=b?${QUOTE}[\w+/=-]{20,256}${QUOTE}\))(?!${QUOTE}[\da-f-]{20,64}${QUOTE})`;
const JWT_PAYLOAD = String.raw`(?:[\w.]{1,40}|\{[^{}\n]{0,200}\})`;
const JWK_TYPE = `kty(?=${QUOTE}: ?${QUOTE}(?:RSA|EC|OKP|oct))`;
const JWK_SECRET = String.raw`"[dk]${QUOTE}: ?${QUOTE}([\w-]{16,1400})${QUOTE}`;

const KEY_NAME = '(?<![Pp]ub(?:lic)?_?|PUB(?:LIC)?_)(?:[Kk]ey|KEY|[Ss]ecret|SECRET)';
const ARRAY_TYPE = String.raw`(?:\[\w{0,16}\]|: [\w&[\]; ]{1,20}?)?`;
const OPENS_ARRAY = String.raw`(?:new )?[\w.[\]!]{0,20} ?\(?[[{]${BLANK}`;
const BYTE = String.raw`(?:\(byte\) ?)?(?:0x[\da-fA-F]{1,2}|-?\d{1,3})`;
const BYTES = String.raw`(${BYTE}(?:,${BLANK}${BYTE}){15,255})(?=,?${BLANK}[\]}])`;

/** Tables and test patterns count up or repeat, which a key does not. */
const randomBytes: Test = ({ value }) => {
  const bytes = (value.match(/0x[\da-f]+|\d+/gi) ?? []).map(Number);
  const steps = new Set(bytes.slice(1).map((byte, index) => byte - bytes[index]));
  return steps.size > Math.min(bytes.length * 0.7, 64) && bytes.some((byte) => byte > 100);
};

const IN_CODE = [
  // These words name a secret only in the environment.
  phrases('secret', notAnId, [
    'BW_SESSION=…',
    '_SESSION|_COOKIE|_SEED=|LICENSE=|_ROLE=',
    String.raw`(?:_SESSION(?:_[a-z]\w{1,40})?|_COOKIE|_SEED|LICENSE|(?<=SERVICE)_ROLE)(?:=|: )`,
  ]),
  // WordPress draws its keys from all of ASCII.
  phrases('secret', ({ value }) => oddness(value) > 0.4, [
    "define('NONCE_SALT', '…')",
    "KEY',|SALT',",
    String.raw`(?<=define\( ?'[A-Z_]{1,40}_)(?:KEY|SALT)', {0,16}'([^'\\\n]{32,128})'`,
  ]),
  phrases('api-key', ({ value }) => isGenerated(value, 20), [
    'Client("account", "…")',
    'Client(|OpenAI(|Fernet(|algoliasearch(|twilio(',
    String.raw`(?<!get|find|delete)(?:Client|OpenAI|Fernet|algoliasearch|[Tt]wilio)\((?:${STRING}, ?${STRING_AHEAD}|${SOLE_KEY_AHEAD})`,
  ]),
  phrases('secret', anyPassword, [
    'jwt.sign(payload, "…")',
    'jwt.sign(|jwt.verify(|jwt.encode(|jwt.decode(',
    String.raw`jwt\.[a-z]{4,6}\(${JWT_PAYLOAD}, ?${STRING_AHEAD}`,
  ]),
  phrases(
    'secret',
    generated,
    ['createHmac("sha256", "…")', 'Hmac(', String.raw`(?<=create)Hmac\(${STRING}, ?${STRING_AHEAD}`],
    ['hmac.new(b"…")', 'hmac.new(', String.raw`hmac\.new\((?=b${QUOTE})`],
  ),
  phrases('secret', randomBytes, [
    'key = […]',
    'key |key[|key:|key=|secret |secret[|secret:|secret=',
    `${KEY_NAME}${ARRAY_TYPE} ?:?= ?${OPENS_ARRAY}${BYTES}`,
  ]),
  phrases(
    'private-key',
    generated,
    ['Wallet("…")', 'Wallet(|KeyToAccount(', String.raw`\w{6,12}\((?=${QUOTE}0x[\da-fA-F]{64})`],
    [
      '{"kty":"EC","d":"…"}',
      'kty"|kty\\',
      `${JWK_TYPE}(?:(?<=${JWK_SECRET}[^{}]{0,3000})|[^{}]{0,1500}?${JWK_SECRET})`,
    ],
  ),
];

export const phraseRules = [...PASSWORDS, ...IN_REQUESTS, ...IN_CODE].flat();
