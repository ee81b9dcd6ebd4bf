// Accounts and passwords as people jot them down.
import { toBytes } from '../../base/byte-strings.ts';
import { type Phrase, phraseRule, unusual } from './phrases.ts';
import { QUOTE, type Rule } from './rule.ts';

const ACCOUNT = String.raw`[\w.@+-]{2,64}`;
const ACCOUNT_LABEL = '(?:[Ii][Dd]|[Uu]ser(?:name)?|[Ll]ogin|[Aa]ccount|[Ee]mail)';
const PASSWORD_LABEL = '(?:[Pp][Ww][Dd]?|[Pp]ass(?:word|wd)?)';
const PASSWORD = String.raw`([^\s"'\x60\\/()]{6,64})(?![^\s"'\x60\\)])`;
const AFTER_ADDRESS_OR_LABEL = String.raw`(?<=(?:\d\.\d{1,3}(?::\d{2,5})?|[Ll]ogin:?|[Aa]ccount:?) \(?)`;
const BRACKET_AFTER_ADDRESS = String.raw`\d \((?<=(?<![\w/.])(?:\d{1,3}\.){3}\d{1,3} \()`;
/** The end of an address with its bracket. Triggers for the form without a space slow the scan by a tenth. */
const ADDRESS_ENDS = Array.from({ length: 10 }, (_, digit) => `${digit} (`);
/** What a network tool prints in such brackets has no capital after a small letter: `(eth0/vlan100)`, `(tcp/8080)`. */
const LOOKS_CHOSEN = /[a-z].*[A-Z]|[A-Z][a-z].*\d|[!@#$%^&*]/;

const TRANSLATED_PASSWORD =
  '密码|密碼|口令|パスワード|비밀번호|비번|암호|패스워드|пароль|Пароль|ПАРОЛЬ|hasło|lösenord|jelszó|şifre|Şifre|mật khẩu|kata sandi|סיסמה|كلمة المرور|รหัสผ่าน';
const TRANSLATED_LABEL = toBytes(`(?:${TRANSLATED_PASSWORD}|(?<=[Cc]on)traseña|[Mm]ot de passe|[Kk]ennwort)`);
const TRANSLATED_IS = toBytes('(?:[:=]|：|是|为|は|은|는|es |est |ist )');
const ASCII_WORD = String.raw`([!#-&(-[\]-~]{6,64})(?<![.,])`;
const ASIAN_PASSWORD = '密码|密碼|パスワード|비밀번호|비번|패스워드';

const NOTES: Phrase[] = [
  // `ID/PW: alex/…`, `(ID & PW) alex/…`
  [
    'password',
    '/pw|/pass|/ pw|/ pass|&pw|& pw',
    `(?<=${ACCOUNT_LABEL} ?)[/&] ?${PASSWORD_LABEL}\\)?(?: ?[:=]| is)? ?(?<=[ :=])${ACCOUNT} ?/ ?`,
    unusual,
  ],
  // `login: admin/…`
  ['password', 'admin/|root/|admin /|root /', `${AFTER_ADDRESS_OR_LABEL}(?:admin|root) ?/ ?${PASSWORD}`, unusual],
  // `10.0.0.2 (alex/…)`
  [
    'password',
    ADDRESS_ENDS.join('|'),
    `${BRACKET_AFTER_ADDRESS}[a-z][\\w.-]{1,31} ?/ ?${PASSWORD}`,
    (found) => unusual(found) && LOOKS_CHOSEN.test(found.value),
  ],
  // `(PW) …`, `P/W: …`
  ['password', '(pw)|(pwd)|p/w:|p/w ', String.raw`(?<![\w/])(?:\(PWD?\):?|[Pp]/[Ww] ?:) ?${PASSWORD}`, unusual],
  [
    'password',
    `${TRANSLATED_PASSWORD}|traseña|mot de passe|kennwort`,
    `${TRANSLATED_LABEL} ?${TRANSLATED_IS} ?(?:${QUOTE})?${ASCII_WORD}`,
    unusual,
  ],
  // These scripts set a Latin word off by a mere space or bracket.
  [
    'password',
    ASIAN_PASSWORD,
    `(?:${toBytes(ASIAN_PASSWORD)})[ (](?=[!-~]{6,65}(?![^\\s"\\\\]))${PASSWORD}`,
    (found) => unusual(found) && /^[!-~]+$/.test(found.value) && LOOKS_CHOSEN.test(found.value),
  ],
];

export function noteRules(): Rule[] {
  return NOTES.map(phraseRule);
}
