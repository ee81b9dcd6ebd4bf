import { generatorRules } from './generators.ts';
import { isGenerated } from './judge.ts';
import { noteRules } from './notes.ts';
import { BLANK, generated, notAnId, type Phrase, password, phraseRule, unusual } from './phrases.ts';
import { LINE_END, NEWLINE, QUOTE, type Rule, SPACE, WORD_START } from './rule.ts';

/** What separates a command's arguments, in a shell and in a JSON list. */
const NEXT = String.raw`(?:${SPACE}{1,8}(?:\\{1,16}${NEWLINE}${SPACE}{0,16})?|${QUOTE},${BLANK}(?=${QUOTE}))`;
const ARGUMENTS = String.raw`(?:[^\n\\|;&"]|\\{1,16}[^n\\]|\\{2,16}${NEWLINE}|\\\n|",${BLANK}(?=")|"(?![,}\]])){0,300}?`;
const flag = (program: string, letters: string): string =>
  `${WORD_START}(?:${program})\\b${ARGUMENTS}[ "']-[${letters}]`;
const PRINTS = `(?:echo (?:-n )?|printf (?:${QUOTE}%s${QUOTE} |%s )?)(?:${QUOTE})?`;
const READS_SECRET =
  'sudo -S|chpasswd|--password-stdin|--with-token|secret put |secret set |secret create |secrets create |secrets versions add ';
const SECRET_NAME = '(?:password|PASSWORD|secret|SECRET|token|TOKEN|[._]key|_KEY)';

const USER_OPTION = `(?:[ "]-[ua](?:${NEXT})?|--(?:user|proxy-user|auth)(?:=|${NEXT}))`;
const AFTER_HTTP_CLIENT = `(?<=${WORD_START}(?:curl|https? |xh |wget)${ARGUMENTS})`;
const USER_AND_PASSWORD = String.raw`[^\s:"'\\]{0,128}:([^\s"'\x60\\]{1,256})`;
const KEY_AS_USER = String.raw`([\w-]{16,256}):`;
const SHOWS_SECRET = String.raw`(?:cat|printenv|echo) [\w$~./-]{0,100}${SECRET_NAME}|auth token|print-access-token`;

/** The places in a command line where only a secret can stand. */
const COMMANDS: Phrase[] = [
  [
    'password',
    ' -u|"-u|--user|--proxy-user|--auth| -a ',
    `${USER_OPTION}${AFTER_HTTP_CLIENT}(?:${QUOTE})?(?:${USER_AND_PASSWORD}|${KEY_AS_USER})`,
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
  ['password', 'ser:', String.raw`(?<=net use ${ARGUMENTS}/[uU])(?:ser|SER):\S{1,64} (?!/)`, password],
  [
    'password',
    READS_SECRET,
    String.raw`(?:${READS_SECRET})(?<=${PRINTS}(?:\w{1,32}:)?([^\s"'\\:]{1,256})(?:${QUOTE})? ?\| ?[\w .:/=@-]{0,120})`,
    password,
  ],
  ['secret', 'env add ', String.raw`(?<=${PRINTS}([^\s"'\\]{1,256})(?:${QUOTE})? ?\| ?[\w ]{1,20})env add `, notAnId],
  [
    'password',
    'se64',
    String.raw`(?<=${PRINTS}[\w.@-]{1,64}:([^\s"'\\]{1,256})(?:${QUOTE})? ?\| ?ba)se64(?! -+[dD])`,
    unusual,
  ],
  // A command and, on the next line, what it printed.
  [
    'secret',
    ['password', 'secret', 'token', 'key'].map((word) => `${word}\n|${word}\\`).join('|'),
    String.raw`[A-Za-z]{3,8}(?=${NEWLINE})(?<=${SHOWS_SECRET})${NEWLINE}([^\s"'\\]{8,256})${LINE_END}`,
    (found) => isGenerated(found.value, 12),
  ],
  [
    'secret',
    'put-parameter',
    `put-parameter(?=${ARGUMENTS}(?:SecureString|${SECRET_NAME}))${ARGUMENTS} --value(?:=|${NEXT})`,
    password,
  ],
  ['password', 'http-basic.', String.raw`(?<=config (?:-[\w-]{1,8} )?)http-basic\.[\w.-]{1,100} \S{1,64} `, password],
  [
    'password',
    'bundle config ',
    String.raw`bundle config (?:set )?(?:--\w{5,6} )?\S{1,100} [\w.@-]{1,64}:(?!/)`,
    unusual,
  ],
  ['password', 'net user ', String.raw`net user [\w.-]{1,64} (?![/*])`, unusual],
  ['password', 'auth default ', '(?:AUTH|auth) default ', unusual],
  ['password', 'secret 0 |password 0 |password 7 ', '(?:secret|password) [07] ', unusual],
  ['password', ' -pw ', ` -pw${NEXT}`, unusual],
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
    `(?<=[ "'](?:-[a-z-]{0,24})?)(?<!-ask|-no)-?(?:pass(?:word|wd|phrase)?|storepass|keypass)${NEXT}(?:(?=${QUOTE})|(?=[^\\s"'\\\\]{3,64}(?: -|${LINE_END}))(?![A-Z_]{4,}\\b|[a-z]+\\.))`,
    password,
  ],
];

/** What people type at a shell, what it prints, and what they note down. */
export function commandRules(): Rule[] {
  return [...COMMANDS.map(phraseRule), ...generatorRules(), ...noteRules()];
}
