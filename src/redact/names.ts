import { anyOf, anyWord, either, wordsOf } from './patterns.ts';
import { oddness, segmentsOf } from './values.ts';

/**
 * What a name says about its value.
 * `password`: a secret whatever it looks like. `secret`: one that a machine usually generates.
 * `hint`: a secret only if it is long and random.
 */
export type Strength = 'password' | 'secret' | 'hint';

export interface CredentialName {
  strength: Strength;
  kind: string;
}

/** The word for a password. Where it has letters beyond ASCII, code often spells it without. */
export const PASSWORD_IN_OTHER_LANGUAGES = wordsOf(`
  passwort kennwort wachtwoord wagwoord adgangskode kodeord passord lösenord losenord lykilorð salasana salasõna parool
  contraseña contrasena contrasenya contrasinal senha pasahitza motdepasse parolă parol hasło haslo heslo geslo lozinka
  zaporka jelszó jelszo slaptažodis fjalëkalimi şifre şifrə sifre пароль парола лозинка κωδικός סיסמה पासवर्ड รหัสผ่าน
  密码 密碼 口令 パスワード 비밀번호 비번 암호 패스워드
`).concat('mot de passe', 'mật khẩu', 'kata sandi', 'كلمة المرور');
const IN_ASCII = PASSWORD_IN_OTHER_LANGUAGES.filter((word) => /^[a-z]+$/.test(word));
const IS_TRANSLATION = new RegExp(`^${anyOf(...PASSWORD_IN_OTHER_LANGUAGES)}[a-z]?$`, 'i');

export const isPasswordInOtherLanguage = (text: string): boolean => IS_TRANSLATION.test(text);

const PASSWORD = anyWord(`
  [a-z]*pass_?(?:word|wd|wort|phrase|code) (?:db|user|admin|root|smtp|ftp|ssh|mail|store|key|require|[a-z]*sql)?pass
  [a-z]*pwd (?:bind|root|db|admin|user)?pw psw [a-z]*pswd pword pssword passw pasword passowrd psk
  ${IN_ASCII.join(' ')}
`);
const KEY_PURPOSE = anyWord(`
  api access secret private priv signing sign encryption encrypt crypto master license licence auth client app
  application account subscription service consumer shared preshared admin deploy hmac jwt aes write ingest
  integration security server role developer webhook functions authentication activation
`);
const SECRET = `(?:[a-z]*secret|[a-z]*token|[a-z]*${KEY_PURPOSE}_?key|secret_key_base|credentials?|creds|authorization|auth|bearer)`;
/** Services whose name alone often labels their key: `DATADOG=…`, `mailgun: …`. */
const SERVICES = `
  adafruit airtable algolia anthropic asana assemblyai bitly browserstack buildkite clarifai cloudflare codecov
  cohere confluent coveralls datadog deepgram deepseek dropbox elevenlabs etherscan facebook fastly finnhub heroku
  hubspot infura intercom ipinfo jenkins launchdarkly linode mailchimp mailgun mapbox mistral mixpanel netlify ngrok
  okta openai openweather opsgenie pagerduty pinecone postmark rapidapi rollbar sendbird sendgrid serpapi shodan snyk
  sonarqube splunk sumologic trello twilio twitch twitter vercel virustotal wandb zendesk
`;
const HINT = anyWord(`
  [a-z]*keys? [a-z]*tokens? [a-z]*secrets? passwords ${PASSWORD} ${SECRET} o?auth\\d? authentication cred pat jwt
  [a-z]*sessid pepper crumb
`);

/** Endings that leave the meaning as it was: `DB_PASSWORD_2`, `secretValue`, `API_KEY_PROD`. */
const VARIANT = anyWord(`
  \\d+ v_\\d+ value val string str text plain plaintext raw b_64 base_64 hex prod production dev staging test live old
  new confirm confirmation
`);

/** Words after the credential word that make the value a fact about the secret: `token_url`, `keyId`. */
const ABOUT = anyWord(`
  ids? uuid names? paths? files? filename dir url uri endpoint host type kind mode method source provider length len
  size count limit usage ttl expiry expires expiration timeout at time field label prompt prefix suffix pattern regex
  format algorithm alg version hash hashed digest fingerprint thumbprint checksum sha md arn ref env var policy error
  message address addr mint contract program index code user username email domain scopes? stdin command cmd helper
  function func fn callback handler class chars charset alphabet
  serial_number key_certificate(?:_chain)? button title usec nonce
`);

/** Words before `key` or `token` that make it something public or structural: `cacheKey`, `nextPageToken`. */
const NOT_SECRET = anyWord(`
  public pub publishable site host cache idempotency partition sort row foreign object s_3 storage page next prev
  continuation pagination sync cursor cancel cancellation lookup map hash dedupe dedup group query translation
  message item resource node react unique routing project issue bucket file gpg pgp recv web_?socket restore resume
  mon tur hot don input output total max cached reasoning thinking read creation prompt completion starting lock
  per next_forward next_backward sequence change tag in_ch_i
`);

const IS_PASSWORD = new RegExp(`_${PASSWORD}(?:_${VARIANT})*$`);
const IS_SECRET = new RegExp(`_${SECRET}(?:_${VARIANT})*$`);
const HAS_PASSWORD = /_passw(?:or)?d(?:_[a-z\d]+){1,2}$/;
const IS_HINT = new RegExp(`_${HINT}(?:_[a-z\\d]+){0,3}$|_(?:api|access|salt|${anyWord(SERVICES)})$`);
const IS_ABOUT = new RegExp(
  `_${ABOUT}(?:_\\d+)?$|_${NOT_SECRET}_?(?:key|token)s?(?:_${VARIANT})*$|_public_key|^_(?:oldpwd|token_bytes)$`,
);
/** Ids that are themselves the credential. */
const SECRET_ID = /_(?:secret_id|auth_code|access_code|api_hash)$/;
/** In code these are mostly the keys of data, but services also give such names to their credentials. */
const AMBIGUOUS_SETTING =
  /(?:^|_)(?<!NEXT_|PREV_|PUBLIC_)(?:S3|STORAGE|PAGE|SYNC|MAP|HASH|GROUP|QUERY|TRANSLATION|RESOURCE|NODE|ROUTING|PROJECT|READ|CHANGE|TAG)_(?:KEY|TOKEN)$/;
const AMBIGUOUS = /_(?:(?:project|read|node)_token|azure_storage_key|pagerduty_routing_key)$/;
/** Charts and manifests take the name of a Kubernetes Secret under these. */
const NAMES_A_SECRET = /_(?:existing|pull|tls)_secret$/;
/** The names of labels, switches and errors. */
const ON_SCREEN = /_(?:show|hide|toggle|forgot|invalid|incorrect|missing)_password$/;
/** `pass` is also a verb, and ends the names of compiler passes and test results. */
const KIND_OF_PASS = anyWord(`
  on first second last next single multi one two render by low high should must will did tests? all compute depth
  forward backward optimi[sz]ation function visit shadow boarding season day
`);
const OTHER_PASS = either(`_${KIND_OF_PASS}_pass$`, /_[a-z]_\d+_pw$/, /^_pass_(?!word|phrase|code|key)[a-z]+$/);

/** Every credential name holds one of these. Those that start as common words do are cut short. */
export const NAME_TRIGGERS = [
  ...wordsOf(
    `key token secret pass pwd psw psk _pw _api api_hash auth cred bearer jwt sessid pepper crumb access salt`,
  ),
  ...wordsOf(`pword pssword pasword _pat_ pw> ${SERVICES}`),
  ...IN_ASCII.filter((word) => !word.includes('pass')).map((word) => word.replace(/^con/, '')),
  ...[...` :="'\\`].flatMap((next) => [`pw${next}`, `_pat${next}`]),
];

function kindOf(name: string): string {
  if (/aws_?secret|secret_?access_?key/.test(name)) return 'aws-secret-key';
  if (/token|bearer|jwt/.test(name)) return 'token';
  return /key/.test(name) && !/secret/.test(name) ? 'api-key' : 'secret';
}

/** Reads a name in any of the usual cases, such as `DB_PASSWORD`, `x-api-key` or `clientSecret`. */
export function classifyName(name: string): CredentialName | undefined {
  // An id can end in `Pw` by chance.
  if (/[A-Za-z\d]{12}pw$/i.test(name) && oddness(name) > 0.4) return undefined;
  const snake = `_${segmentsOf(name).join('_').toLowerCase()}`;
  if (SECRET_ID.test(snake)) return { strength: 'secret', kind: 'secret' };
  if (AMBIGUOUS_SETTING.test(name) || AMBIGUOUS.test(snake) || NAMES_A_SECRET.test(snake))
    return { strength: 'hint', kind: kindOf(snake) };
  if (ON_SCREEN.test(snake)) return { strength: 'hint', kind: 'password' };
  if (IS_ABOUT.test(snake) || OTHER_PASS.test(snake)) return undefined;
  if (IS_PASSWORD.test(snake)) return { strength: 'password', kind: 'password' };
  if (HAS_PASSWORD.test(snake)) return { strength: 'secret', kind: 'password' };
  if (IS_SECRET.test(snake)) return { strength: 'secret', kind: kindOf(snake) };
  return IS_HINT.test(snake) ? { strength: 'hint', kind: kindOf(snake) } : undefined;
}
