import { matchEnd } from '../escapes.ts';
import type { CredentialName } from '../names.ts';
import { isWords } from '../values.ts';
import { type Binding, couldBeId } from './judge.ts';
import type { Value } from './read-value.ts';
import { NEWLINE, type Span, sticky } from './rule.ts';

export interface Name extends Span {
  text: string;
  credential: CredentialName;
}

/** A value beside a credential's name, in the text of their page. */
export interface Candidate {
  text: string;
  name: Name;
  found: Value;
  binding: Binding;
}

interface LookAlike {
  what: string;
  /** A text that would be masked without this entry. A test checks that. */
  example: string;
  matches(candidate: Candidate): boolean;
}

/** Tried at the end of a quoted value. */
export const IS_JSON_KEY = sticky(String.raw`\\{0,63}": ?`);
const LOOKUP_KEY = /^(?:[\da-f]{24}|[\da-f]{40}|\d+|(?:[a-z\d]+[:_-]){2,}[\da-f]{12,})$/i;
const NAMED_FOR_A_SECRET = /^(?:[a-z][a-z\d]{0,11}(?:[A-Z][a-z]+){0,4}(?:Password|Key|Token|Secret)|pwd)\d?$/;

const TRANSLATED_NAME = /^(?:[a-z]*wort|wachtwoord|senha|haslo|heslo|passord|adgangskode|salasana)$/i;
const NAME_IN_CODE = /^[A-Za-z.]+\(\)$|^[a-z]+(?:Id|Name|Key|Secret|Token)$/;
const OPTION_DESCRIPTION = sticky(String.raw` {2,64}[^\s\\#-]|${NEWLINE} {16,64}[^\s\\#-]`);

const charBefore = ({ text, name }: Candidate): string => text.charAt(name.start - 1);

/** What stands beside a credential's name and could pass for a secret, but is none. */
export const LOOK_ALIKES: LookAlike[] = [
  {
    what: 'the next key of a JSON object',
    example: '{"type":"password","x509v3Cert":1}',
    matches: ({ text, found, binding }) =>
      found.quoted && binding === 'adjacent' && matchEnd(IS_JSON_KEY, text, found.end) > 0,
  },
  {
    what: 'the key of a cache, a list or a database',
    example: 'key: 5f3a9c0e7b21d84e6a0c9b17',
    matches: (candidate) => {
      const { text, name, found } = candidate;
      const isParameter = /[.?&#]/.test(charBefore(candidate));
      const isInSettings = found.value.length === 40 && text.startsWith(' = ', name.end);
      const isBareKey = name.credential.strength === 'hint' && /^keys?$/i.test(name.text);
      return isBareKey && !isParameter && !isInSettings && LOOKUP_KEY.test(found.value);
    },
  },
  {
    what: 'the id of a GPG key',
    example: 'signingkey = 3AA5C34371567BD2',
    matches: ({ name, found }) =>
      /signingkey/i.test(name.text) && /^(?:0x)?(?:[\dA-F]{16}|[\dA-F]{40})$/.test(found.value),
  },
  {
    what: 'the commit after the name of a branch',
    example: 'fix/reset-password 4be1c9a',
    matches: (candidate) =>
      candidate.binding === 'adjacent' &&
      charBefore(candidate) === '/' &&
      /^[\da-f]{7,12}$/.test(candidate.found.value),
  },
  {
    what: 'the commit after the words of its subject',
    example: 'Add auth 4be1c9a07d3f5e2b8c6a',
    matches: ({ name, found, binding }) =>
      binding === 'adjacent' && /auth0?$/i.test(name.text) && couldBeId(found.value),
  },
  {
    what: 'the address of a token on a blockchain',
    example: 'token = "0x4be1c9a07d3f5e2b8c6a4be1c9a07d3f5e2b8c6a"',
    matches: ({ name, found }) =>
      /^0x[\da-fA-F]{40}$/.test(found.value) && /token/i.test(name.text) && !/api|auth|access/i.test(name.text),
  },
  {
    what: 'what follows the verb "pass", or the name of a test that passed',
    example: 'then pass utf16le to it',
    matches: ({ text, name, binding }) =>
      /^pass$/i.test(name.text) && (binding === 'adjacent' || text.startsWith('PASS: ', name.start)),
  },
  {
    what: 'a constant that holds its own name',
    example: 'dbpass = "dbpass"',
    matches: ({ name, found, binding }) =>
      found.value === name.text && (binding === 'adjacent' || !/^[A-Z]/.test(name.text)),
  },
  {
    what: 'a variable that is named for what it holds',
    example: 'login({ password: db12Password, user })',
    matches: ({ text, found, binding }) =>
      binding !== 'setting' && /[,;)]/.test(text.charAt(found.end)) && NAMED_FOR_A_SECRET.test(found.value),
  },
  {
    what: 'the argument after an option whose value is the word',
    example: 'ssh -o PreferredAuthentications=password build42',
    matches: (candidate) =>
      candidate.binding === 'adjacent' &&
      /=(?:[a-z-]+,)*$/.test(candidate.text.slice(Math.max(0, candidate.name.start - 48), candidate.name.start)) &&
      /^password [^"'\\]/.test(candidate.text.slice(candidate.name.start, candidate.name.end + 2)),
  },
  {
    what: "the name of an option's argument in a help text",
    example: '  --db-password=LOSUNG   setzt das Passwort',
    matches: ({ text, name, found }) =>
      name.text.startsWith('--') &&
      /^[\p{Lu}_-]+$/u.test(found.value) &&
      matchEnd(OPTION_DESCRIPTION, text, found.end) > 0,
  },
  {
    what: 'a compound of a protocol and a word',
    example: 'das Passwort NTLMv2-geschützt senden',
    matches: ({ found, binding }) => binding === 'adjacent' && /^[A-Z]{2,8}v?\d{1,3}-\p{Ll}{4,}$/u.test(found.value),
  },
  {
    what: 'the next word of a sentence in another language',
    example: 'Das Kennwort zurückzusetzen ist möglich',
    matches: ({ name, found }) =>
      found.start === name.end + 1 && TRANSLATED_NAME.test(name.text) && /^\p{L}\p{Ll}+$/u.test(found.value),
  },
  {
    what: 'a function or a field that a sentence names',
    example: 'hand the password to `openVault()`',
    matches: ({ text, name, found }) =>
      / (?:to|as) `$/.test(text.slice(name.end, found.start)) && NAME_IN_CODE.test(found.value) && isWords(found.value),
  },
  {
    what: 'the rest of a union of types',
    example: '{DeriveKey|HkdfOptions|Pbkdf2Options}',
    matches: ({ text, name, found }) =>
      text[name.end] === '|' && /^(?:[A-Z][a-z]{2,}\d{0,3}){2,}(?:\|[A-Z]\w+)+$/.test(found.value),
  },
  {
    what: 'an account on a host',
    example: 'login by password deploy@10.1.2.34',
    matches: ({ found, binding }) =>
      binding === 'adjacent' &&
      /^[a-z][\w.-]*@(?:\d{1,3}(?:\.\d{1,3}){3}|[a-z][a-z\d-]*(?:\.[a-z][a-z\d-]*)*\.[a-z]{2,})(?::\S*)?$/.test(
        found.value,
      ),
  },
  {
    what: 'the style of a node in a diagram',
    example: 'style Auth fill:#3b4c5d,stroke:#111',
    matches: ({ found }) =>
      /^(?:fill|stroke(?:-[a-z]+)?|(?:background-)?color|background):(?:#[\da-f]{3}|\d+px)/i.test(found.value),
  },
  {
    what: 'the rest of a regular expression',
    example: "grep -E '^DB_PASSWORD=|^MAIL_HOST=' .env",
    matches: (candidate) =>
      /^\|\^?[A-Za-z_]{3,}(?:[=|)]|$)|^\(?(?:\.[*+]|\[\^|\[[aA0]-[zZ9f]|\(\?[:=!<P]|\\[sSwd][*+{])/.test(
        candidate.found.value,
      ),
  },
];
