import { matchAt, toBytes } from '../escapes.ts';
import { isHarmless, isRandom, UUID } from '../values.ts';
import { isGenerated, isSecret } from './judge.ts';
import { readValue, type Value, valueBetween } from './read-value.ts';
import { LINE_END, NEWLINE, QUOTE, type Rule, SLASH, SPACE, sticky, WORD_START } from './rule.ts';

type Test = (found: Value) => boolean;

/**
 * A kind; triggers, separated by `|`; a pattern that starts at the trigger; and a test of the value.
 * The value is the pattern's group if one matches, and otherwise what follows the pattern.
 */
type Phrase = [kind: string, triggers: string, pattern: string, test: Test];

const password: Test = (found) => isSecret(found, 'password', 'setting');
const unusual: Test = (found) => isSecret(found, 'password', 'adjacent');
const generated: Test = ({ value }) => isGenerated(value, 16);
const notAnId: Test = (found) => generated(found) && !UUID.test(found.value);

const BLANK = `(?:${SPACE}|${NEWLINE}){0,40}`;
/** What separates a command's arguments, in a shell and in a JSON list. */
const NEXT = String.raw`(?:${SPACE}{1,8}(?:\\{1,16}${NEWLINE}${SPACE}{0,16})?|${QUOTE},${BLANK}(?=${QUOTE}))`;
const ARGUMENTS = String.raw`(?:[^\n\\|;&"]|\\{1,16}[^n\\]|\\{2,16}${NEWLINE}|\\\n|",${BLANK}(?=")|"(?![,}\]])){0,300}?`;
const flag = (program: string, letters: string): string =>
  `${WORD_START}(?:${program})\\b${ARGUMENTS}[ "']-[${letters}]`;
const USER = String.raw`[^\s:/@"'\\?#]{0,128}`;
const STRING = String.raw`${QUOTE}[^\n"'\x60]{0,100}?${QUOTE}`;
const QUERY = String.raw`(?<=(?:[?&]|&amp;|\\u0026)(?:[Xx]-[A-Za-z]{2,5}-)?)`;
const HEADER_FIELD = String.raw`([\w%+/=.~-]{16,2048})`;

const JWK_SECRET = String.raw`"[dk]${QUOTE}: ?${QUOTE}([\w-]{16,1400})${QUOTE}`;

const PHRASES: Phrase[] = [
  // URLs and connection strings. A password may hold `@` or `/` unescaped, but a port is no password.
  [
    'password',
    '://|:\\/|:\\\\',
    String.raw`:${SLASH}${SLASH}${USER}(?:@[\w.-]{1,64})?:(?!\d{1,5}(?:[/?#,]|\\+/))([^\s"'\x60\\/]{1,256}|[^\s"'\x60\\@]{1,128})@(?=[\w[$<{%/])`,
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

  ['cookie', ';jsessionid=', String.raw`;jsessionid=([\w.-]{16,256})`, generated],
  ['token', 'sonar.login|sonarLogin', `[Ss]onar\\.?[Ll]ogin(?:${QUOTE})? ?[=:,] ?`, generated],

  // Commands
  [
    'password',
    ' -u|"-u|--user|--proxy-user|--auth| -a ',
    String.raw`(?:[ "]-[ua](?:${NEXT})?|--(?:user|proxy-user|auth)(?:=|${NEXT}))(?<=${WORD_START}(?:curl|https? |xh |wget)${ARGUMENTS})(?:${QUOTE})?(?:[^\s:"'\\]{0,128}:([^\s"'\x60\\]{1,256})|([\w-]{16,256}):)`,
    password,
  ],
  [
    'password',
    'mysql|mariadb|7z |7za ',
    `${flag('mysql\\w{0,8}|mariadb(?:-dump)?|7za?', 'p')}(?![\\s"])(?<!(?:docker|podman) ${ARGUMENTS}(?=\\d+:\\d))`,
    password,
  ],
  [
    'password',
    'sshpass|psexec|mongosh|mongodump|mongorestore|mongo -|mosquitto_',
    `${flag('sshpass|(?:[Pp]s[Ee]xec|PSEXEC)(?:64)?|mongo[a-z]{0,7}|mosquitto_[ps]ub', 'pP')}(?![a-z])(?:${NEXT})?(?!\\d+:\\d|\\d{4,5}\\b)`,
    password,
  ],
  [
    'password',
    'login -|login ',
    `(?<=\\b(?:docker|podman|az|oc|cf|helm|registry|acr|skopeo|oras) )${flag('login', 'p')}(?:=|${NEXT})`,
    password,
  ],
  ['password', 'redis-cli|valkey-cli', flag('(?:redis|valkey)-cli', 'a') + NEXT, password],
  ['password', 'sqlcmd|zip -|unzip -|ipmitool', flag('sqlcmd|(?:un)?zip|ipmitool', 'P') + NEXT, password],
  ['password', 'ldapsearch|ldapadd|ldapmodify|ldapwhoami', flag('ldap[a-z]{3,6}', 'w') + NEXT, password],
  ['password', 'smbclient|rpcclient', `${flag('(?:smb|rpc)client', 'U')} ?(?:${QUOTE})?[^\\s%]{1,64}%`, password],
  [
    'password',
    'htpasswd -',
    String.raw`htpasswd -(?:[a-zA-Z]{0,3}n[a-zA-Z]{0,3}(?<=b[a-zA-Z]{0,4})|[a-zA-Z]{0,3}b[a-zA-Z]{0,3} \S{1,128}) \S{1,64} `,
    password,
  ],
  ['password', '/user:', String.raw`(?<=net use ${ARGUMENTS})/(?:user|USER):\S{1,64} (?!/)`, password],
  [
    'password',
    'sudo -S|chpasswd|--password-stdin|--with-token',
    String.raw`(?<=echo (?:-n )?(?:${QUOTE})?(?:\w{1,32}:)?([^\s"'\\:]{1,256})(?:${QUOTE})? ?\| ?(?:[\w .:/=-]{0,100}))(?:sudo -S|chpasswd|--password-stdin|--with-token)`,
    password,
  ],
  ['password', 'twine upload', flag('twine', 'p') + NEXT, password],
  ['password', 'openssl enc|openssl aes|nuget push', flag('openssl|nuget', 'kK') + NEXT, password],
  ['password', 'security add-', flag('security', 'w') + NEXT, password],
  ['password', 'lftp ', `${flag('lftp', 'u')} [^\\s,]{1,64},`, password],
  ['password', 'rabbitmqctl ', String.raw`rabbitmqctl (?:add_user|change_password) \S{1,64} `, password],
  ['password', 'mc alias set ', String.raw`mc alias set \S{1,64} http\S{1,128} \S{1,64} `, password],
  ['password', 'snmp-server community ', 'snmp-server community ', unusual],
  ['token', 'login ', '(?<=(?:vault|wandb|cargo) )login (?:--relogin )?', generated],
  ['token', '--with-token <|--password-stdin <', '--[a-z-]{10,14} <<< ?', password],
  ['password', 'pass:', '(?<=-pass(?:in|out|word)? )pass:', password],
  [
    'secret',
    '--from-literal',
    `(?<=create secret ${ARGUMENTS})--from-literal[= ](?:${QUOTE})?[\\w.-]{1,64}=`,
    password,
  ],
  ['password', 'ssh-keygen', `${flag('ssh-keygen', 'NP')}${NEXT}`, password],
  ['secret', 'secret set ', `secret set ${ARGUMENTS} (?:-b|--body|--value)(?:=|${NEXT})`, password],
  [
    'password',
    'ConvertTo-SecureString',
    `ConvertTo-SecureString (?:-String |-AsPlainText |-Force ){0,3}(?=${QUOTE}|\\w{1,64}[!#$%\\d])`,
    password,
  ],
  [
    'password',
    '-password|-passwd|-passphrase|-pass |storepass|keypass',
    `(?<=[ "'](?:-[a-z-]{0,24})?)-?(?:pass(?:word|wd|phrase)?|storepass|keypass)${NEXT}(?:(?=${QUOTE})|(?=[^\\s"'\\\\]{3,64}(?: -|${LINE_END}))(?![A-Z_]{4,}\\b|[a-z]+\\.))`,
    password,
  ],

  // Files, languages and prose
  [
    'secret',
    'jwt.sign(|jwt.verify(|jwt.encode(|jwt.decode(',
    String.raw`jwt\.[a-z]{4,6}\((?:[\w.]{1,40}|\{[^{}\n]{0,200}\}), ?(?=${QUOTE})`,
    password,
  ],
  [
    'secret',
    ' as the | is the | as my | is my | as your | is your ',
    String.raw`(?<=(?:^|[ "'\x60(]|\\n)([^\s"'\x60\\(]{8,256})(?:${QUOTE})?) [ai]s (?:the|my|your) (?:\w{2,12} )?(?:password|secret|token|(?:API|api) key)\b`,
    (found) => unusual(found) && isRandom(found.value, 8),
  ],
  [
    'password',
    'login |login\t|login\\t',
    String.raw`(?<=(?:machine${SPACE}{1,8}\S{1,128}|default)(?:${SPACE}|${NEWLINE}){1,16})login${SPACE}{1,8}\S{1,128}?(?:${SPACE}|${NEWLINE}){1,16}password${SPACE}{1,8}`,
    password,
  ],
  ['password', 'IDENTIFIED BY ', String.raw`IDENTIFIED BY (?=\w)`, unusual],
  ['password', 'form-data; name=', `form-data; name=${QUOTE}password${QUOTE}${NEWLINE}{2}`, unusual],
  ['secret', 'createHmac(|hmac.new(', `createHmac\\(${STRING}, ?(?=${QUOTE})|hmac\\.new\\((?=b${QUOTE})`, generated],
  ['private-key', 'Wallet(|KeyToAccount(', `\\w{6,12}\\((?=${QUOTE}0x[\\da-fA-F]{64})`, generated],
  ['password', 'requirepass |masterauth ', `(?:requirepass|masterauth) (?=\\S{1,128}?${LINE_END})`, password],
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
    'mysqli(|mysqli_connect(|mysql_connect(|getConnection(|DirectoryEntry(|new PDO(',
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
    'seed-phrase',
    'mnemonic|seed phrase|seed_phrase|recovery phrase',
    String.raw`[A-Za-z_ ]{8,20}?(?:${QUOTE})? ?(?:[:=]|is:?) ?(?:${QUOTE})?((?:[a-z]{3,8} ){11,23}[a-z]{3,8})\b`,
    ({ value }) => !isHarmless(value) && !/\b(?:the|and|for|with)\b/.test(value),
  ],
  [
    'password',
    '密码|パスワード|비밀번호|пароль|Пароль|contraseña|mot de passe|kennwort',
    `(?:${toBytes('密码|パスワード|비밀번호|пароль|Пароль|[Cc]ontraseña|[Mm]ot de passe|[Kk]ennwort')}) ?(?:[:=]|${toBytes('：|是|为|は')}|es |est |ist ) ?(?:${QUOTE})?([!#-&(-[\\]-~]{6,64})(?<![.,])`,
    unusual,
  ],
];

function phraseRule([kind, triggers, source, test]: Phrase): Rule {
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

/** Places where only a secret can stand, though no name says so. */
export function phraseRules(): Rule[] {
  return PHRASES.map(phraseRule);
}
