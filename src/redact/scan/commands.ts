// The places in a command line, and in what it prints, where only a secret can stand.

import { ANY_GENERATOR, GENERATORS } from '../batches.ts';
import { BLANK, LINE_END, matchAt, matchEnd, NEWLINE, QUOTE, SPACE, sticky, WORD_START } from '../patterns.ts';
import { isHarmless } from '../values.ts';
import { isGenerated, MOCK_TOKEN } from './judge.ts';
import { anyPassword, generated, notAnId, phrases, type Test, unusual } from './phrases.ts';
import type { Rule } from './rule.ts';

/** What separates a command's arguments, in a shell and in a JSON list. */
const NEXT = String.raw`(?:${SPACE}{1,8}(?:\\{1,16}${NEWLINE}${SPACE}{0,16})?|${QUOTE},${BLANK}(?=${QUOTE}))`;
const EQUALS_OR_NEXT = `(?:=|${NEXT})`;
const CONTINUED_LINE = String.raw`\\{3,64}(?:r\\{1,64})?n`;
const ESCAPED_CHAR = String.raw`\\{1,16}(?!r\\{1,64}n)[^n\\]`;
/** No two of these match the same text, or a failed search would take twice as long for every line. */
const ARGUMENTS = String.raw`(?:[^\n\\|;&"]|${ESCAPED_CHAR}|${CONTINUED_LINE}|",${BLANK}(?=")|"(?![,}\]])){0,300}?`;
const flag = (program: string, letters: string): string =>
  `${WORD_START}(?:${program})\\b${ARGUMENTS}[ "']-[${letters}]`;

const PRINTS = `(?:echo (?:-n )?|printf (?:${QUOTE}%s${QUOTE} |%s )?)(?:${QUOTE})?`;
const PIPE = String.raw`(?:${QUOTE})? ?\| ?`;
const READS_SECRET =
  'sudo -S|chpasswd|--password-stdin|--with-token|secret put |secret set |secret create |secrets create |secrets versions add ';
const SECRET_NAME = '(?:password|PASSWORD|secret|SECRET|token|TOKEN|[._]key|_KEY)';
const SHOWS_SECRET = String.raw`(?:cat|printenv|echo) [\w$~./-]{0,100}${SECRET_NAME}|auth token|print-access-token`;

const USER_OPTION = `(?:(?<!date)[ "]-[ua](?:${NEXT})?|--(?:user|proxy-user|auth)${EQUALS_OR_NEXT})`;
const AFTER_HTTP_CLIENT = `(?<=${WORD_START}(?:curl|https? |xh |wget)${ARGUMENTS})`;
const USER_AND_PASSWORD = String.raw`[^\s:"'\\]{0,128}(?:${QUOTE})?:(?:${QUOTE})?([^\s"'\x60\\]{1,256})`;
const KEY_AS_USER = String.raw`([\w-]{16,256}):(?=(?:${QUOTE})?(?:$|[\s"\\,;|)]))`;
const NOT_DOCKER_PORTS = String.raw`(?<!(?:docker|podman) ${ARGUMENTS}(?=\d+:\d))`;
const NO_PORT = String.raw`(?!\d+:\d|\d{4,5}\b)`;
const AFTER_LOGIN_CLIENT = String.raw`(?<=\b(?:docker|podman|az|oc|cf|helm|registry|acr|skopeo|oras) )`;
const HTPASSWD_OPTIONS = String.raw`-(?:[a-zA-Z]{0,3}n[a-zA-Z]{0,3}(?<=b[a-zA-Z]{0,4})|[a-zA-Z]{0,3}b[a-zA-Z]{0,3} \S{1,128})`;
const PASSWORD_OPTION = `(?<=[ "'](?:-[a-z-]{0,24})?)(?<!-ask|-no)-?(?:pass(?:word|wd|phrase)?|storepass|keypass)`;
/** A help text names the option's argument in capitals or as `arg`, and prose goes on after it. */
const ARGUMENT_AHEAD = String.raw`(?=[^\s"'\\]{3,64}(?: -|${LINE_END}))(?![A-Z_]{4,}\b|(?:arg|val)\b|[a-z]+\.)`;

const HEADER_OPTION = `(?<=(?:-H|--header) ${QUOTE}[A-Za-z-]{0,24})`;
/** A header's value is sent as it stands, so it is a credential even if it reads as words. */
const isSent: Test = ({ value }) =>
  /^[\w.~+/=-]{6,256}$/.test(value) &&
  /\d|.-secret|secret-./.test(value) &&
  !isHarmless(value) &&
  !MOCK_TOKEN.test(value);

const COMMANDS = [
  phrases(
    'password',
    anyPassword,
    [
      'tool --password …',
      '-password|-passwd|-passphrase|-pass |storepass|keypass',
      `${PASSWORD_OPTION}${NEXT}(?:(?=${QUOTE})|${ARGUMENT_AHEAD})`,
    ],
    [
      'curl -u kim:…',
      ' -u|"-u|--user|--proxy-user|--auth| -a ',
      `${USER_OPTION}${AFTER_HTTP_CLIENT}(?:${QUOTE})?(?:${KEY_AS_USER}|${USER_AND_PASSWORD})`,
    ],
    [
      'mysql -p…',
      'mysql|mariadb|7z |7za ',
      `${flag('mysql\\w{0,8}|mariadb(?:-dump)?|7za?', 'p')}(?![\\s"])${NOT_DOCKER_PORTS}`,
    ],
    [
      'sshpass -p …',
      'sshpass|psexec|mongosh|mongodump|mongorestore|mongo -|mosquitto_',
      `${flag('sshpass|(?:[Pp]s[Ee]xec|PSEXEC)(?:64)?|mongo[a-z]{0,7}|mosquitto_[ps]ub', 'pP')}(?![a-z])(?:${NEXT})?${NO_PORT}`,
    ],
    ['docker login -p …', 'login ', AFTER_LOGIN_CLIENT + flag('login', 'p') + EQUALS_OR_NEXT],
    ['redis-cli -a …', 'redis-cli|valkey-cli', flag('(?:redis|valkey)-cli', 'a') + NEXT],
    ['sqlcmd -P …', 'sqlcmd|zip -|unzip -|ipmitool', flag('sqlcmd|(?:un)?zip|ipmitool', 'P') + NEXT],
    ['sqlplus kim/…@db', 'sqlplus ', String.raw`sqlplus (?:-\w )?\w{1,64}/([^\s"'\\@]{1,128})(?:@| as )`],
    ['ldapadd -w …', 'ldapsearch|ldapadd|ldapmodify|ldapwhoami', flag('ldap[a-z]{3,6}', 'w') + NEXT],
    ['smbclient -U kim%…', 'smbclient|rpcclient', `${flag('(?:smb|rpc)client', 'U')} ?(?:${QUOTE})?[^\\s%]{1,64}%`],
    ['htpasswd -nb kim …', 'htpasswd -', String.raw`htpasswd ${HTPASSWD_OPTIONS} \S{1,64} `],
    ['net use Z: /user:kim …', 'ser:', String.raw`(?<=net use ${ARGUMENTS}/[uU])(?:ser|SER):\S{1,64} (?!/)`],
    ['poetry config http-basic.a kim …', 'http-basic.', String.raw`(?<=config (?:-[\w-]{1,8} )?)\S{12,111} \S{1,64} `],
    ['twine upload -p …', 'twine upload', flag('twine', 'p') + NEXT],
    ['openssl enc -k …', 'openssl enc|openssl aes|nuget push', flag('openssl|nuget', 'kK') + NEXT],
    ['openssl rsa -passin pass:…', 'pass:', '(?<=-pass(?:in|out|word)? )pass:'],
    ['ssh-keygen -N …', 'ssh-keygen', flag('ssh-keygen', 'NP') + NEXT],
    ['security add-generic-password -w …', 'security add-', flag('security', 'w') + NEXT],
    ['security unlock-keychain -p …', 'security unlock-|security create-', flag('security', 'p') + NEXT],
    ['security import a.p12 -P …', 'security import', flag('security', 'P') + NEXT],
    ['signtool sign /p …', 'gntool |xfreerdp', `(?:gntool|xfreerdp)${ARGUMENTS} /p[ :]`],
    ['lftp -u kim,…', 'lftp ', `${flag('lftp', 'u')} [^\\s,]{1,64},`],
    ['rabbitmqctl add_user kim …', 'rabbitmqctl ', String.raw`rabbitmqctl (?:add_user|change_password) \S{1,64} `],
    ['mc alias set s3 http://db kim …', 'mc alias set ', String.raw`mc alias set \S{1,64} http\S{1,128} \S{1,64} `],
    [
      'ConvertTo-SecureString "…"',
      'ConvertTo-SecureString',
      `ConvertTo-SecureString (?:-String |-AsPlainText |-Force ){0,3}(?=${QUOTE}|\\w{1,64}[!#$%\\d])`,
    ],
    [
      'echo … | sudo -S',
      READS_SECRET,
      String.raw`(?:${READS_SECRET})(?<=${PRINTS}(?:\w{1,32}:)?([^\s"'\\:]{1,256})${PIPE}[\w .:/=@-]{0,120})`,
    ],
  ),
  phrases(
    'password',
    unusual,
    ['echo kim:… | base64', 'se64', String.raw`(?<=${PRINTS}[\w.@-]{1,64}:([^\s"'\\]{1,256})${PIPE}ba)se64(?! -+[dD])`],
    [
      'bundle config a.io kim:…',
      'bundle config ',
      String.raw`bundle config (?:set )?(?:--\w{5,6} )?\S{1,100} [\w.@-]{1,64}:(?!/)`,
    ],
    ['net user kim …', 'net user ', String.raw`net user [\w.-]{1,64} (?![/*])`],
    ['AUTH default …', 'auth default ', '(?:AUTH|auth) default '],
    ['enable secret 0 …', 'secret 0 |password 0 |password 7 ', '(?:secret|password) [07] '],
    ['snmp-server community …', 'snmp-server community ', 'snmp-server community '],
    ['plink -pw …', ' -pw ', ` -pw${NEXT}`],
    // After a user, `-p` is otherwise a port, or a database that follows MySQL's prompt.
    [
      'cqlsh -u kim -p …',
      ' -u ',
      String.raw` -u (?<!(?:mysql|mariadb|docker|podman|systemd-run)${ARGUMENTS})[\w.@-]{1,64} -p (?![\d.]{1,15}[:\s])`,
    ],
    [
      'expect "password:"\nsend "…\\r"',
      'send ',
      String.raw`(?<=assword[^\n]{0,24}${BLANK})send (?:-- )?${QUOTE}([^\s"'\\]{1,64})\\{1,64}[rn]`,
    ],
  ),
  phrases(
    'secret',
    anyPassword,
    ['gh secret set A --body …', 'secret set ', `secret set ${ARGUMENTS} (?:-b|--body|--value)${EQUALS_OR_NEXT}`],
    [
      'kubectl create secret --from-literal=a=…',
      '--from-literal',
      `(?<=create secret ${ARGUMENTS})--from-literal[= ](?:${QUOTE})?[\\w.-]{1,64}=`,
    ],
    [
      'put-parameter --type SecureString --value …',
      'put-parameter',
      `put-parameter(?=${ARGUMENTS}(?:SecureString|${SECRET_NAME}))${ARGUMENTS} --value${EQUALS_OR_NEXT}`,
    ],
  ),
  phrases('secret', notAnId, [
    'echo … | vercel env add A',
    'env add ',
    String.raw`(?<=${PRINTS}([^\s"'\\]{1,256})${PIPE}[\w ]{1,20})env add `,
  ]),
  phrases('secret', ({ value }) => isGenerated(value, 12), [
    'cat master.key\n…',
    ['password', 'secret', 'token', 'key'].map((word) => `${word}\n|${word}\\`).join('|'),
    String.raw`[A-Za-z]{3,8}(?=${NEWLINE})(?<=${SHOWS_SECRET})${NEWLINE}([^\s"'\\]{8,256})${LINE_END}`,
  ]),
  phrases('token', isSent, [
    'curl -H "X-API-Key: …"',
    'api-key:|apikey:|authorization:',
    String.raw`${HEADER_OPTION}(?:[Aa][Pp][Ii]-?[Kk]ey:|Authorization: (?:Bearer|Basic))${BLANK}([^\s"'\\]{1,256})${QUOTE}`,
  ]),
  phrases('token', generated, ['vault login …', 'login ', '(?<=(?:vault|wandb|cargo) )login (?:--relogin )?']),
  phrases('token', anyPassword, ['--with-token <<< …', '--with-token <|--password-stdin <', '--[a-z-]{10,14} <<< ?']),
];

// What a generator prints stands on the next line, or in the record of the tool's result.
const PRINTED = String.raw`([\w+/-]{16,256}={0,2})${LINE_END}`;
const REST_OF_LINE = String.raw`(?:[^\n\\]|\\{1,64}"){1,100}${NEWLINE}`;
/** The `⎿` or `└` that an agent's screen has before a command's output. */
const GUTTER = String.raw`(?: {0,8}\xe2(?:\x8e\xbf|\x94\x94)${SPACE}{1,8})?`;
const COMMAND_CHAR = String.raw`(?:[^\n"\\]|\\.)`;
const COMMAND_FIELD = String.raw`"(?:command|cmd)\\?": ?(?:\[(?:${QUOTE}[\w/.-]{1,24}${QUOTE}, ?){0,3})?\\?"`;
/** The group is the command up to the generator. */
const IN_COMMAND = sticky(`(?<=${COMMAND_FIELD}(${COMMAND_CHAR}{0,300}))`);
const WRITES_TO_FILE = sticky(String.raw`[^\n"\\;&]{0,100}?(?<!2)>`);
/** A call's id stands before its command, or in Codex after it. */
const ID_AFTER = sticky(`${COMMAND_CHAR}{0,1000}","call_id":"([^"\\n]{1,200})"`);
const ID_BEFORE = sticky(String.raw`(?<="(?:id|call_id|callID)":"([^"\n]{1,200})"[^\n]{0,600}?)`);
const SHORT_STRING = /(?<=")[^"\s]{1,200}(?=")/g;
const OUTPUT_START = String.raw`(?:"(?:content|text|output|stdout)\\?": ?\\?"|\\n)(?:Output: )?`;
const OUTPUT_LINE = new RegExp(String.raw`${OUTPUT_START}(?:[A-Z][A-Z\d_]{0,40}=)?${PRINTED}`, 'g');
/** In hexadecimal, twenty bytes look like a commit. */
const ASKS_FOR_TWENTY = /[^"]{0,40}\b20\b/y;
const COMMIT = /^[\da-f]{40}$/;
/** How far after a command its result is looked for, at the least. */
const REACH = 16_384;

/** Whether a generator is in a tool's command, and its output reaches the result and not only a file or a variable. */
function isPrinted(text: string, at: number): boolean {
  const before = matchAt(IN_COMMAND, text, at)?.[1];
  if (before === undefined || matchEnd(WRITES_TO_FILE, text, at) >= 0) return false;
  return !/\$\([^)]*$/.test(before) || /\b(?:echo|printf) [^;&|]*$/.test(before);
}

/** Reads the records after a call once, for it and for all the calls among them. */
const generatorResults: Rule = {
  triggers: GENERATORS.split('|'),
  check({ text, syntax, sightings }, at): number {
    if (syntax !== 'json' || !isPrinted(text, at)) return at + 1;
    const callIds = new Set<string | undefined>();
    let wantsTwenty = false;
    let start = at;
    for (const record of text.slice(at, at + 2 * REACH).split('\n')) {
      const isResult = record.match(SHORT_STRING)?.some((string) => callIds.has(string));
      // Some agents keep the result in the call's own record.
      const calls = [...record.matchAll(ANY_GENERATOR)]
        .map(({ index }) => start + index)
        .filter((call) => isPrinted(text, call));
      for (const call of calls) {
        callIds.add((matchAt(ID_AFTER, text, call) ?? matchAt(ID_BEFORE, text, call))?.[1]);
        wantsTwenty ||= matchEnd(ASKS_FOR_TWENTY, text, call) > 0;
      }
      for (const { 0: line, 1: value, index } of isResult || calls.length > 0 ? record.matchAll(OUTPUT_LINE) : []) {
        const [context, end] = [start + index, start + index + line.length];
        if ((isResult || context > calls[0]) && (wantsTwenty || !COMMIT.test(value)) && isGenerated(value, 16))
          sightings.push({ kind: 'secret', start: end - value.length, end, context });
      }
      start += record.length + 1;
    }
    return at + REACH;
  },
};

export const commandRules = [
  ...COMMANDS.flat(),
  ...phrases('secret', generated, ['pwgen 32\n…', GENERATORS, REST_OF_LINE + GUTTER + PRINTED]),
  generatorResults,
];
