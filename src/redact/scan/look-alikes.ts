// What could pass for a secret, but is none.
import { type CredentialName, isPasswordInOtherLanguage, type Strength } from '../names.ts';
import { anyOf, BLANK, either, matchEnd, NEWLINE, QUOTE } from '../patterns.ts';
import type { Span } from '../types.ts';
import { isWords, oddness } from '../values.ts';
import { type Binding, HASH_OR_ID } from './judge.ts';
import type { Value } from './read-value.ts';
import type { Sighting } from './rule.ts';

export interface Name extends Span {
  text: string;
  credential: CredentialName;
}

/** A value is harmless if it meets all that an entry asks. */
interface LookAlike {
  /** A text that would be masked without this entry. A test checks that. */
  example: string;
  binding?: Binding;
  strength?: Strength;
  // The parts of the text, in their order.
  before?: RegExp;
  name?: RegExp;
  link?: RegExp;
  value?: RegExp;
  after?: RegExp;
  /** Anywhere in `before` or `after`. */
  near?: RegExp;
  when?(name: string, value: string, binding: Binding, after: string): boolean;
}

const HOST = /\d{1,3}(?:\.\d{1,3}){3}|[a-z][a-z\d-]*(?:\.[a-z][a-z\d-]*)*\.[a-z]{2,}/;
const PATH_OF_MEMBER = /^[\w:-]*(?:[./][A-Za-z][a-z]{2}[\w:-]*){1,16}$/;
const CONSTANT = /^[A-Z\d]{1,12}(?:_[A-Z\d]{1,12}){3,}$/;
const GPG_KEY_ID = /^(?:0x)?(?:[\dA-F]{16}|[\dA-F]{40})$/;
const ALTERNATIVE = /^\|\^?[A-Za-z_]{3,}(?:[=|)]|$)/;
const CLASS_OR_GROUP = /^\(?(?:\.[*+]|\[\^|\[[aA0]-[zZ9f]|\(\?[:=!<P]|\\[sSwd][*+{])/;

export const LOOK_ALIKES: Record<string, LookAlike> = {
  'the next key of a JSON object': {
    example: '{"type":"password","x509v3Cert":1}',
    binding: 'adjacent',
    link: /"$/,
    after: /^\\*":/,
  },
  'the key of a cache, a list or a database': {
    example: 'key: 5f3a9c0e7b21d84e6a0c9b17',
    strength: 'hint',
    before: /(?<![.?&#])$/,
    name: /^keys?$/i,
    value: /^(?:[\da-f]{24}|\d+|(?:[a-z\d]+[:_-]){2,}[\da-f]{12,}|[a-z\d-]+\/[a-z\d./-]*-[a-z\d./-]+)$/i,
  },
  'a commit as such a key': {
    example: 'key: 4be1c9a07d3f5e2b8c6a4be1c9a07d3f5e2b8c6a',
    strength: 'hint',
    before: /(?<![.?&#])$/,
    name: /^keys?$/i,
    link: /^(?! = )/,
    value: /^[\da-f]{40}$/i,
  },
  'the id of a GPG key': {
    example: 'signingkey = 3AA5C34371567BD2',
    name: /signingkey|^--(?:install|sign|edit|delete)-key$/i,
    value: GPG_KEY_ID,
  },
  'such an id in a sentence': {
    example: 'Add the GnuPG key: 3AA5C34371567BD2',
    before: /(?:gnupg|signing|upstream|release) $/i,
    name: /^keys?$/i,
    value: GPG_KEY_ID,
  },
  'the commit after a branch': {
    example: 'fix/reset-password 4be1c9a',
    binding: 'adjacent',
    before: /\/$/,
    value: /^[\da-f]{7,12}$/,
  },
  'the commit after its subject': {
    example: 'Add auth 4be1c9a07d3f5e2b8c6a',
    binding: 'adjacent',
    name: /auth0?$/i,
    value: HASH_OR_ID,
  },
  'the address of a token on a blockchain': {
    example: 'token = "0x4be1c9a07d3f5e2b8c6a4be1c9a07d3f5e2b8c6a"',
    name: /^(?!.*(?:api|auth|access)).*token/i,
    value: /^0x[\da-fA-F]{40}$/,
  },
  'what follows the verb "pass"': {
    example: 'then pass utf16le to it',
    binding: 'adjacent',
    name: /^pass$/i,
    link: /^(?! is )/,
  },
  'a test that passed': { example: 'PASS: Login2Step', name: /^PASS$/, link: /^: / },
  'the text or the style of a check that passed': {
    example: "{ pass: 'text-green-600', fail: 'text-red-600' }",
    name: /^pass$/i,
    near: /\b(?:fail|warn|incomplete)\\*["']? ?[:=]/i,
    when: (_, value) => /^[a-z]{2,}-|\s|^green$/.test(value) && isWords(value.replace(/-\d+\b/g, '')),
  },
  'the number of checks that passed, or a width': {
    example: 'pass: 1234, fail: 0',
    name: /^(?:pass|pw)$/i,
    value: /^\d+$/,
    near: /\b(?:fail(?:ed)?|ph)\\*["']? ?[:=] ?\d/i,
  },
  'the ticket of a feature': {
    example: '| Reset password | AUTH-1234 |',
    binding: 'adjacent',
    before: /(?:reset|change|forgot) $/i,
    link: /[|(-]/,
    value: /^(?:[A-Z]{2,8}-){1,2}\d{1,5}$/,
  },
  "the commit that is an image's tag": {
    example: 'acme/auth-service:4be1c9a07d3f5e2b8c6a4be1c9a07d3f5e2b8c6a',
    before: /\w\/$/,
    name: /^(?:[a-z]+-)*auth(?:-[a-z]+)*$/,
    link: /^:$/,
    value: /^(?:sha-)?[\da-f]{40}$/,
  },
  'the label of a button, or a message': {
    example: "changePassword: 'Ändern'",
    name: /(?:^|[-_])(?:change|reset|enter|weak|wrong|error|hint|label|update|save)[-_]?password$/i,
    value: /^\p{Lu}\p{Ll}+$/u,
    when: (name) => /[a-z]/.test(name),
  },
  'what follows the command or the file of accounts': {
    example: 'sudo passwd deploy2',
    before: /(?:sudo |etc\/|etc%)$/,
    name: /^(?:2[fF])?passwd$/,
  },
  'a command that a shell runs for the value': {
    example: 'PASSWORD=`openssl rand -hex 16`',
    link: /^=`$/,
    value: /^[a-z][\w-]+ (?:.* )?[-|/$]/,
  },
  'the number of an error': {
    example: 'ERROR_WRONG_PASSWORD = 1323',
    name: /^(?:ERR(?:OR)?|ER)_|_(?:E|ERR(?:OR)?)_/,
    link: /^[^"']*$/,
    value: /^\d+$/,
  },
  'the number of an option': {
    example: 'PROXYPASSWORD: Final = 10176',
    link: /^: (?:Final|int) = $/,
    value: /^\d+$/,
  },
  'the number of a word in a vocabulary': {
    example: '{subject:3832,password:3833,ny:3834}',
    value: /^\d{1,6}$/,
    when: (_name, value, _binding, after) => /^,.*?: ?(\d+)[,}]/.exec(after)?.[1] === String(Number(value) + 1),
  },
  'a sum': { example: 'USERPWD = 10000 + 5', link: /^ = $/, value: /^\d+$|^[a-z]+_\w+$/, after: /^ (?:[+*]|<<) \d/ },
  'the setting after an empty one': {
    example: 'mvn passphrase= revision= tag=',
    link: /^= $/,
    value: /^[a-z]+(?:[A-Z][a-z]+)*=$/,
  },
  'the argument of a function, or a base class': {
    example: 'user.check_password(WRONG1)',
    name: /[a-z][A-Z]|_/,
    link: /^\($/,
    value: /^\w+$/,
    when: (_, value) => /^[A-Z]+\d?$/.test(value) || (value.includes('_') && oddness(value) < 0.5),
  },
  "the type of a function's parameter": {
    example: 'int CheckPassword(PK11SlotInfo *slot);',
    link: /^\($/,
    after: /^ [*&]\w/,
  },
  'the file in the working directory': {
    example: "open(join(pwd, 'line.s2p'))",
    name: /^pwd$/i,
    link: /^, ?\\*["']$/,
    value: /\.[a-z][a-z\d]{0,4}$/,
  },
  'the service whose password is set': {
    example: "set_password('service1', 'kim', given)",
    link: /^\(\\*["']$/,
    value: /^[a-z]+\d?$/,
    after: /^\\*["'], \\*["']\w+\\*["'], /,
  },
  'the argument after a stand-in for the password': {
    example: "Mailer('username', 'password', 'from@host2')",
    before: new RegExp(`[(,]${BLANK}b?${QUOTE}user(?:name)?${QUOTE},${BLANK}b?${QUOTE}$`),
    name: /^password$/,
    link: /^\\*["'],/,
  },
  'the next argument or parameter': {
    example: 'mix(secret, XXH64_hash_t seed)',
    link: /^(?:\\*["'])?, $/,
    value: /^\w+_[a-z]{3,}_\w+$|^[a-z]{3,}\d?(?:[A-Z][a-z]{3,})+$/,
    after: /^(?: \w+)?[,)]/,
  },
  'a constant or a class of CSS that holds its own name': {
    example: 'dbpass = "dbpass"',
    when: (name, value) => value === name || (/^[a-z]+[A-Z]/.test(name) && value.endsWith(`_${name}`)),
  },
  'a constant that holds its name in small letters': {
    example: 'SECRET = "secret"',
    binding: 'assigned',
    name: /^[A-Z_]+$/,
    when: (name, value) => value === name.toLowerCase(),
  },
  'a choice in a menu': {
    example: 'name: "Email & Password", value: "email"',
    before: /(?:& |[A-Z][a-z]+\/)$/,
    link: /value/,
    value: /^[a-z]+(?:[A-Z][a-z]+)?$/,
  },
  'the name by which a secret is fetched': {
    example: 'getCredentials("koBoToolboxApi")',
    name: /^get/,
    link: /^\(/,
    value: /^[a-z]{2,}(?:[A-Z][a-z]+)+$/,
  },
  'a variable that is named for what it holds': {
    example: 'login({ password: db12Password, user })',
    value: /^(?:[a-z][a-z\d]{0,11}(?:[A-Z][a-z]+){0,4}(?:Password|Key|Token|Secret)|pwd)\d?$/,
    after: /^[,;)]/,
    when: (_name, _value, binding) => binding !== 'setting',
  },
  'such a variable as the last keyword argument': {
    example: 'connect(\n  api_key=search_index_api_key\n)',
    strength: 'secret',
    name: /^[a-z_]+$/,
    link: /^=$/,
    value: /^(?:[a-z]+_)+(?:key|token|secret)$/,
    after: new RegExp(String.raw`^${NEWLINE}[^A-Za-z]{0,40}?(?:\\t[^A-Za-z]*)?\)`),
  },
  'the other branch of a condition': {
    example: "ok ? 'pass' : 'warn'",
    before: /\? \\*["'][^"']{0,30}$/,
    link: /^\\*["'] : /,
  },
  'a qualified name': {
    example: '"AWS::IAM::AccessKey": "62d91b17309e76c8"',
    before: /[A-Z]\w+::\w+::$/,
    link: /^\\*": /,
  },
  'the argument after an option whose value is the word': {
    example: 'ssh -o PreferredAuthentications=password build42',
    before: /=(?:[a-z-]+,)*$/,
    name: /^password$/,
    link: /^ (?!["'\\])/,
    binding: 'adjacent',
  },
  "the name of an option's argument in a help text": {
    example: '  --db-password=LOSUNG   setzt das Passwort',
    name: /^--/,
    value: /^[\p{Lu}_-]+$/u,
    after: new RegExp(String.raw`^(?: {2}|${NEWLINE} {16}) *[^\s\\#-]`),
  },
  'the name of a secret that a cloud keeps': {
    example: 'gcloud secrets versions access latest --secret=billing-service-token',
    before: /gcloud /,
    name: /^--secret$/,
    value: /^[a-z]+(?:[-/][a-z]+)+$/,
  },
  "the sources of a system's accounts": {
    example: 'passwd: compat',
    name: /^passwd$/,
    value: /^(?:compat|files|systemd|sss)$/,
  },
  'a compound of a protocol and a word': {
    example: 'das Passwort NTLMv2-geschützt senden',
    binding: 'adjacent',
    value: /^[A-Z]{2,8}v?\d{1,3}-\p{Ll}{4,}$/u,
  },
  'the next word of a sentence in another language': {
    example: 'Das Kennwort zurückzusetzen ist möglich',
    link: /^.$/,
    value: /^\p{L}\p{Ll}+$/u,
    when: (name, value) => isPasswordInOtherLanguage(name) || /\P{ASCII}/u.test(value),
  },
  'a function or a field that a sentence names': {
    example: 'hand the password to `openVault()`',
    link: / (?:to|as) `$/,
    value: /^[A-Za-z.]+\(\)$|^[a-z]+(?:Id|Name|Key|Secret|Token)$/,
    when: (_, value) => isWords(value),
  },
  'the next item in a list of names': {
    example: '["password2", "password3"]',
    link: /^\\*["'],/,
    value: either(/^password\d$/, PATH_OF_MEMBER, CONSTANT),
    when: (_, value) => oddness(value) < 0.4,
  },
  'the next in a list of constants': {
    example: 'P4PORT P4PASSWD P4USER P4CONFIG',
    binding: 'adjacent',
    before: /[A-Z]{2}\d*(?: |\\*["'], ?\\*["'])$/,
    name: /^(?!PASS(?:WORD|WD)?$|PWD?$)\w*[A-Z]{3}$/,
    value: /^[A-Z]+\d{1,3}[A-Z]*$/,
    after: /^(?: |\\*["'], ?\\*["'])[A-Z]/,
  },
  'the id that makes a request safe to repeat': {
    example: '"ClientToken": "5236cffc-ee13-4a32-bb5b-388d9da09d96"',
    // Vault's `client_token` is its credential.
    name: /^ClientToken$|^--client-token$|(?:Request|Action)Token$|-request-token$/,
    value: /^[\da-f]{8}(?:-[\da-f]{4}){3}-/,
  },
  'the rest of a union of types, or of alternatives': {
    example: '{DeriveKey|HkdfOptions|Pbkdf2Options}',
    link: /^\|/,
    value: /^(?:[A-Z][a-z]{2,}\d{0,3}){2,}(?:\|[A-Z]\w+)+$|^[a-z_]+\??(?:\|[a-z_]+\??)+$/,
  },
  'an account on a host': {
    example: 'login by password deploy@10.1.2.34',
    binding: 'adjacent',
    value: new RegExp(String.raw`^[a-z][\w.-]*@${anyOf(HOST)}(?::\S*)?$`),
  },
  'the style of a node in a diagram': {
    example: 'style Auth fill:#3b4c5d,stroke:#111',
    value: /^(?:fill|stroke(?:-[a-z]+)?|(?:background-)?color|background):(?:#[\da-f]{3}|\d+px)/i,
  },
  'the rest of a regular expression': {
    example: "grep -E '^DB_PASSWORD=|^MAIL_HOST=' .env",
    value: either(ALTERNATIVE, CLASS_OR_GROUP),
  },
};

const REACH = 80;

export function isLookAlike(text: string, name: Name, { start, end, value }: Value, binding: Binding): boolean {
  const before = text.slice(Math.max(0, name.start - REACH), name.start);
  const [link, after] = [text.slice(name.end, start), text.slice(end, end + REACH)];
  return Object.values(LOOK_ALIKES).some(
    (entry) =>
      (entry.binding ?? binding) === binding &&
      (entry.strength ?? name.credential.strength) === name.credential.strength &&
      [entry.name?.test(name.text), entry.value?.test(value), entry.link?.test(link), entry.after?.test(after)].every(
        (meets) => meets !== false,
      ) &&
      entry.before?.test(before) !== false &&
      entry.near?.test(before + after) !== false &&
      entry.when?.(name.text, value, binding, after) !== false,
  );
}

const ELLIPSIS = /\.\.\.|\xe2\x80\xa6/y;
/** A vendor's prefix with a few characters, or the header with which all JSON Web Tokens start. */
const START_OF_KEY = /^(?:[A-Za-z\d]{1,10}[-_:])+[A-Za-z\d]{0,8}$|^eyJ[\w-]{0,48}$/;
const IN_DIGEST = /(?<=\bsha(?:1|256|384|512)[=-][\w+/-]{0,86})/y;

/** Whether what any rule has found is only the start of a key, as a manual shows it, or lies in a file's digest. */
export function isHarmlessPart(text: string, { kind, start, end, context }: Sighting): boolean {
  if (matchEnd(IN_DIGEST, text, start) >= 0) return true;
  const isCutShort = context !== undefined && kind !== 'password' && matchEnd(ELLIPSIS, text, end) > 0;
  return isCutShort && START_OF_KEY.test(text.slice(start, end));
}
