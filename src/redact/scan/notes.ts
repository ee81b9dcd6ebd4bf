// Accounts and passwords as people jot them down.

import { toBytes } from '../../base/byte-strings.ts';
import { PASSWORD_IN_OTHER_LANGUAGES } from '../names.ts';
import { LINE_END, LINE_START, NEWLINE, QUOTE, WORD_START } from '../patterns.ts';
import { isCommonChoice, isEverydayText, isHarmless, isRandom, oddness } from '../values.ts';
import { isGenerated } from './judge.ts';
import { generated, phrases, type Test, unusual } from './phrases.ts';

const ACCOUNT = String.raw`[\w.@+-]{2,64}`;
const ACCOUNT_LABEL = '(?:[Ii][Dd]|[Uu]ser(?:name)?|[Ll]ogin|[Aa]ccount|[Ee]mail)';
const LABEL = '(?:[Pp]/?[Ww][Dd]?|[Pp]ass(?:word|wd)?|PASS(?:WORD|WD)?)';
const PASSWORD = String.raw`([^\s"'\x60\\/()]{6,64})(?![^\s"'\x60\\)])`;
const ASCII_WORD = String.raw`(?!\*\*)([!#-&(-[\]-_a-~]{6,64})(?<![.,]|\*\*)(?<!\*(?=\*))`;
const LOGIN_WITH = String.raw`(?:[Ll]og ?in with|[Cc]red(?:ential)?s(?: are|:))(?:\*\*)?`;
const AFTER_ADDRESS_OR_LABEL = String.raw`(?<=(?:\d\.\d{1,3}(?::\d{2,5})?|[Ll]ogin:?|[Aa]ccount:?) \(?)`;
const AFTER_ACCOUNT = String.raw`(?<=(?:\w@[\w.-]{1,40}\.[a-z]{2,8}|[ (\x60]admin)\x60?)`;
const BRACKET_AFTER_ADDRESS = String.raw`\d \((?<=(?<![\w/.])(?:\d{1,3}\.){3}\d{1,3} \()`;
/** The end of an address with its bracket. Triggers for the form without a space slow the scan by a tenth. */
const ADDRESS_ENDS = Array.from({ length: 10 }, (_, digit) => `${digit} (`).join('|');
const BUILT_IN_ACCOUNTS = 'admin/|root/|master/|guest/|administrator/';

const inEachCase = (word: string): string[] => [word, word[0].toUpperCase() + word.slice(1), word.toUpperCase()];
/** The labels that cannot be read as names in code. A trigger that starts with `con` would slow the scan. */
const LABELS = PASSWORD_IN_OTHER_LANGUAGES.filter((word) => /[^a-z]|kennwort/.test(word));
const TRANSLATED = [...new Set(LABELS.map((word) => word.replace(/^con/, '')).flatMap(inEachCase))].join('|');
/** The commonest of the labels that other words follow before the password does. */
const SPACED_LABELS = 'senha|Senha|traseña|mot de passe|Mot de passe|Passwort|пароль|Пароль';
const TRANSLATED_KEY = '密钥|秘钥|令牌|トークン|APIキー|토큰|токен|ключ';
const BOLD = String.raw`(?:\*\*)?`;
const IS = toBytes(`${BOLD} ?(?:[:=]|：|是|为|は|은|는|es |est |ist |é |è |lautet )${BOLD} ?(?:「)?`);
/** These scripts set a Latin word off by a mere space or bracket. */
const ASIAN = '密码|密碼|パスワード|비밀번호|비번|패스워드';

/** Alone, `pass` is a verb, `pwd` a command and `PASS` a test's result. */
const SURE_LABEL = `(?:${WORD_START}(?!pass |pwd |${LINE_START}PASS:? )${LABEL}(?![A-Za-z\\d_])|${toBytes(ASIAN)})`;
/** Accounts, addresses and a few words, but no code and no path. */
const A_FEW_WORDS = String.raw`(?:[\w,:@/()>\x80-\xff-]|\.(?! )| (?![/~]\w)){0,48}?`;
const CHOSEN_CHAR = String.raw`[\w!@#$%^&*]`;
const WORD_WITH_DIGIT = String.raw`(?<=[ /:,()>\x80-\xff-])(?=${CHOSEN_CHAR}{0,23}\d)(${CHOSEN_CHAR}{8,24})(?=\.?(?:$|[\s"),\\]))`;
const WORD_BEFORE = String.raw`(?<=(?:^|[ "'\x60(]|\\n)([^\s"'\x60\\(]{8,256})(?:${QUOTE})? )`;

/** A note could as well go on with a host or a file. */
const looksJotted: Test = (found) =>
  /^123\d{3,6}$/.test(found.value) || (unusual(found) && (isEverydayText(found.value) ? 'doubtful' : true));
/** What a network tool prints in brackets has no capital after a small letter: `(eth0/vlan100)`, `(tcp/8080)`. */
const looksChosen: Test = (found) =>
  unusual(found) && /^[!-~]+$/.test(found.value) && /[a-z].*[A-Z]|[A-Z][a-z].*\d|[!@#$%^&*]/.test(found.value);
/** With little context, a password must have both cases, and be no name. */
const looksMadeUp: Test = (found) =>
  looksChosen(found) && /[a-z]/.test(found.value) && /[A-Z]/.test(found.value) && oddness(found.value) > 0.4;
const COMMON_WORD = String.raw`([\w@#!$]{5,32})(?![\w@(/-]|\.\w)`;
const WORD_WITH_PASS = String.raw`(?<=(?:^|[\s"'\x60]|\\[nt])(?=[A-Za-z]{0,16}[Pp]ass(?:word)?[@#!]?123)(?=${COMMON_WORD})[A-Za-z@#!]{4,25})`;
const USER_MESSAGE = String.raw`(?<="role": ?)"user", ?"content": ?(?:\[\{"type": ?"(?:input_)?text", ?"text": ?)?"`;
/** Hashes and ids seldom mix both cases and digits. In `NAME=value`, the secret to look for elsewhere is the value. */
const ONE_TOKEN = /^(?=.*[a-z])(?=.*[A-Z])(?=.*\d)[\w+/.-]+={0,2}$/;
const isPasted: Test = ({ value }) =>
  isCommonChoice(value) || (ONE_TOKEN.test(value) && oddness(value) > 0.4 && isGenerated(value, 16));
const PROSE = /\b(?:must|with|that|this|used|when|from|pass\w+|string)\b/;

export const noteRules = [
  phrases(
    'password',
    looksJotted,
    [
      'ID/PW: kim/…',
      '/pw|/pass|/ pw|/ pass|&pw|& pw',
      `(?<=${ACCOUNT_LABEL} ?)[/&] ?${LABEL}\\)?(?: ?[:=]| is| are)? ?(?<=[ :=])${ACCOUNT} ?/ ?`,
    ],
    ['login: admin/…', 'admin/|root/|admin /|root /', `${AFTER_ADDRESS_OR_LABEL}(?:admin|root) ?/ ?${PASSWORD}`],
    [
      'creds: kim / …',
      'login with |log in with |credentials|creds',
      String.raw`${LOGIN_WITH} \x60?${ACCOUNT}\x60?(?: ?/ ?|:)(?![/\\])`,
    ],
    ['kim@acme.io / …', ' / ', String.raw`${AFTER_ACCOUNT} / (?![\w.+-]{1,64}@[\w-]{1,40}\.[a-z]|\x60?\w{1,64}[/=(])`],
    ['(PW) …', '(pw)|(pwd)|p/w:|p/w ', String.raw`(?<![\w/])(?:\(PWD?\):?|[Pp]/[Ww] ?:) ?${PASSWORD}`],
    ['пароль: …', TRANSLATED, `(?:${toBytes(TRANSLATED)})${IS}(?:${QUOTE})?${ASCII_WORD}`],
  ),
  phrases(
    'password',
    looksChosen,
    ['10.0.0.2 (kim/…)', ADDRESS_ENDS, `${BRACKET_AFTER_ADDRESS}[a-z][\\w.-]{1,31} ?/ ?${PASSWORD}`],
    [
      'senha do banco: …',
      SPACED_LABELS,
      String.raw`(?:${toBytes(SPACED_LABELS)})(?: [A-Za-z\x80-\xff]{1,24}){1,3}:? ${WORD_WITH_DIGIT}`,
    ],
    ['密码 …', ASIAN, `(?:${toBytes(ASIAN)})[ (](?=[!-~]{6,65}(?![^\\s"\\\\]))${PASSWORD}`],
  ),
  phrases(
    'password',
    looksMadeUp,
    ['ID PW kim …', `pass|pwd|p/w|pw |pw/|pw(|pw)|pw-|pw:|${ASIAN}`, SURE_LABEL + A_FEW_WORDS + WORD_WITH_DIGIT],
    ['db2 root/…', BUILT_IN_ACCOUNTS, String.raw`(?<![\w/.@-])(?:${BUILT_IN_ACCOUNTS})${WORD_WITH_DIGIT}`],
  ),
  phrases(
    'password',
    ({ value }) => isCommonChoice(value),
    [
      'the password for kim is:\n`…`',
      'password ',
      String.raw`[Pp]assword [^\n"\\]{0,80}:${NEWLINE}{1,2}${BOLD}\x60${COMMON_WORD}`,
    ],
    ['`kim` / `…`', '` / `', String.raw`(?<=\x60${ACCOUNT})\x60 / \x60${COMMON_WORD}`],
    ['密码统一 `…`', ASIAN, String.raw`(?:${toBytes(ASIAN)})[\x80-\xff]{3,18}[: ]{0,2}\x60?${COMMON_WORD}`],
  ),
  phrases('password', ({ value }) => isCommonChoice(value) && !/hash|crypt/i.test(value), [
    'try … again',
    '123',
    `${WORD_WITH_PASS}123`,
  ]),
  phrases('secret', isPasted, [
    '{"role":"user","content":"…"}',
    '"user",',
    String.raw`${USER_MESSAGE}([^\s"\\]{6,256})(?:\\n| )?"`,
  ]),
  phrases('secret', (found) => unusual(found) && (isRandom(found.value, 8) || /[a-z]\d{3}/.test(found.value)), [
    'use … as the API key',
    'as the |is the |as my |is my |as your |is your |is sudo |is root |as password|is password',
    String.raw`${WORD_BEFORE}[ai]s (?:(?:the|my|your) )?(?:\w{2,12} )?(?:password|secret|token|(?:API|api) key)\b`,
  ]),
  phrases('secret', generated, [
    '密钥：…',
    TRANSLATED_KEY,
    `(?:${toBytes(TRANSLATED_KEY)})${IS}(?:${QUOTE})?([\\w%+/=.~-]{16,2048})`,
  ]),
  phrases('password', ({ value }) => !isHarmless(value) && !PROSE.test(value), [
    'passphrase: …',
    'passphrase|app_password|app password',
    `[A-Za-z_ ]{10,12}(?:=|: )((?:[a-z]{4,12} ){3,11}[a-z]{4,12})${LINE_END}`,
  ]),
  // Wallets' lists of words have `must`, `that` and `this`.
  phrases('seed-phrase', ({ value }) => !isHarmless(value) && !/\b(?:the|and|for|with)\b/.test(value), [
    'mnemonic: …',
    'mnemonic|seed phrase|seed_phrase|recovery phrase',
    String.raw`[A-Za-z_ ]{8,20}?(?:${QUOTE})? ?(?:[:=]|is:?) ?(?:${QUOTE})?((?:[a-z]{3,8} ){11,23}[a-z]{3,8})\b`,
  ]),
].flat();
