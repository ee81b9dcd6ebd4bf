// What can stand between a credential's name and its value. Most patterns are tried at the end of the name.
import { anyOf, BAR, COLOUR, ESCAPE, LINE_END, LINE_START, NEWLINE, QUOTE, SPACE, sticky } from '../patterns.ts';
import type { Binding } from './judge.ts';

const GAP = `(?:${SPACE}|${COLOUR}){0,48}`;
const BREAK = `${GAP}(?:${NEWLINE}(?:${SPACE}|[\\d+\\xe2\\x86\\x92](?![A-Za-z])){0,64}?${GAP}(?![ \\t]))?`;
const CLOSE = `(?:${QUOTE}|\\xe2\\x80[\\x99\\x9d])?[\\])]?(?:\\*\\*)?${GAP}`;
const TYPE = String.raw`(?:\??: ?[&\w][\w'<>[\]|.? ]{0,30}?|(?:As S|s)tring|\[\d{0,4}\]) ?(?==)`;
const YAML_MARK = String.raw`(?:(?<=: )(?:!!str|&[\w-]{1,40}) (?![=,]))?`;

const SENTENCE_WORD = String.raw`[\w(][\w()'@.-]{0,23}`;
const QUOTED_ACCOUNT = String.raw`${QUOTE}[\w@.-]{1,24}${QUOTE}`;
const INTRODUCES_VALUE = '(?: is now| are| is| was| to| as|:|(?: is| was):) ';
const POINTER = '(?: is| was| to| as)?(?:[:=]| -)?';
const LONG_VALUE_AHEAD = String.raw`(?=(?:${QUOTE})?[\w+/=.~-]{20})`;
const SAME_STRING = String.raw`(?:[^\n"\\]|${ESCAPE}["t]|"(?![,:}\]]))`;
const MIXED_CASE_AHEAD = String.raw`(?=[\w+/-]{0,24}[a-z])(?=[\w+/-]{0,24}[A-Z])`;
const SIGN_OF_ASSIGNMENT = /:{0,3}=(?![=~] |==)>?|[?+.|]{1,2}=|:- |:(?!:)|<-|\xef\xbc\x9a/;
const COMPARISON_OR_SEPARATOR = anyOf(/[!=]==?|[,(]|-{1,8}>?(?= )|(?<=')s(?= )/, `${BAR}(?!\\|)`);
const NEXT_STRING_BELOW = `(?<=["']),${NEWLINE}(?=${GAP}${QUOTE})`;
const ENDS_OPENING_TAG = String.raw`(?<=<[\w:.-]{1,64})(?: [^<>\n]{1,80})?|(?<=(?:[Nn]ame|[Kk]ey)=${QUOTE}[\w.:/ -]{1,100})${QUOTE}`;
const CLOSING_TAG_AHEAD = String.raw`(?=[^<>]{1,4096}(?:<\\*/|\]\]>))`;
const VALUE_FIELD = '(?:(?:android:|parameter)?value|default|content)';
/** `getByRole('textbox', { name: 'Password', exact: true })` */
const REST_OF_LOCATOR = String.raw`(?:(?: \*${QUOTE})?(?:, (?:\{ )?exact: true)? \})?\)`;
const TYPES = '(?:fill|type|pressSequentially|send_?[kK]eys)';
const member = (name: string): string => `, ?(?:${QUOTE})?${name}(?:${QUOTE})?: ?`;
const SHORT_STRING = String.raw`${QUOTE}[\w-]{1,16}${QUOTE}`;
/** An agent's browser tool names the field, refers to it, and gives the text to type. */
const BROWSER_TOOL = `(?: [a-z]{3,8}){0,2}${QUOTE}(?:${member('(?:type|ref)')}${SHORT_STRING}){1,2}${member('(?:text|value)')}`;
/** `${PASSWORD:-…}` */
export const DEFAULT_OF_VARIABLE = sticky(String.raw`(?<=\$\{[\w.]{1,64})(?<!\{PWD):[-=]?`);

/** The ways from a name to its value, surest first. */
export const DIRECT: [binding: Binding, pattern: RegExp][] = [
  // `name: API_KEY` and `value: …`, in YAML, JSON, XML attributes and property lists
  ['assigned', sticky(`(?:${QUOTE})?,?${BREAK}(?:${QUOTE})?${VALUE_FIELD}(?:${QUOTE})?${GAP}[:=]${GAP}`, 'i')],
  ['setting', sticky(`(?:<\\\\*/(?:key|name)|${QUOTE} [^<>\\n]{1,80})>${BREAK}<(?:string|value)>`)],
  // `<password>…</password>`
  ['setting', sticky(`(?:${ENDS_OPENING_TAG})>${BREAK}(?:<value>|<!\\[CDATA\\[)?${CLOSING_TAG_AHEAD}`)],
  // `user, password = "alex", "…"`
  ['assigned', sticky(String.raw`(?= = )(?<=${LINE_START}\w{1,32}, \w{1,32}) = ${QUOTE}[\w.@-]{1,64}${QUOTE}, `)],
  ['setting', DEFAULT_OF_VARIABLE],
  // Any assignment
  ['assigned', sticky(`${CLOSE}(?:${TYPE})?${anyOf(SIGN_OF_ASSIGNMENT)}(?:\\*\\*)?${GAP}${YAML_MARK}`)],
  // A browser test
  ['adjacent', sticky(String.raw`(?:${QUOTE})?\]?(?:${QUOTE})?${REST_OF_LOCATOR}\.${TYPES}\((?=${QUOTE})`)],
  ['adjacent', sticky(BROWSER_TOOL)],
  ['adjacent', sticky(String.raw`(?:${QUOTE})?\]${QUOTE}, ?(?=${QUOTE})`)],
  // C's preprocessor
  ['assigned', sticky(String.raw`(?<=#define \w{1,64})${SPACE}{1,48}(?=${QUOTE})`)],
  // Gradle, and the default of a Terraform variable
  ['assigned', sticky(`(?<=${LINE_START}password) (?=${QUOTE})(?!\\x60)|${QUOTE} \\{[^{}]{1,200}?default += `)],
  // A heading
  [
    'assigned',
    sticky(
      `(?<![A-Za-z\\d+/]{40})(?: (?:for|of)(?: [\\w.-]{1,24}){1,3})?(?=${NEWLINE}{1,2}(?![\\da-f-]{16})[\\w+/-]{24})`,
    ),
  ],
  // A fallback
  ['assigned', sticky(`${CLOSE}(?<!["'] ?)(?:\\|\\||\\?\\?|(?<=[\\])] )or )${GAP}(?=${QUOTE})(?!\x60)`)],
  ['assigned', sticky(String.raw`${QUOTE}\)(?: \{ |\.(?:unwrap_or|orElse|getOrElse)\()(?=${QUOTE})`)],
  // `define('DB_PASSWORD', '…')`, and the default of a variable
  [
    'assigned',
    sticky(
      String.raw`(?=${QUOTE},)(?<=(?:define|[Ee]nv|environ\.get)\( ?${QUOTE}[A-Z\d_]{1,64})${QUOTE}, {0,16}(?=${QUOTE})`,
    ),
  ],
  // Whatever comes next
  ['adjacent', sticky(`${CLOSE}(?:${NEXT_STRING_BELOW}|${COMPARISON_OR_SEPARATOR})${GAP}`)],
  ['adjacent', sticky(`(?:${QUOTE})?(?=${SPACE})${GAP}`)],
];

/** After an assignment with nothing on its line: a YAML block, a wrapped string or a fenced block. */
export const NEXT_LINE = sticky(
  `(?:[|>][+-]?|[([]|(?:${QUOTE}){3}|\\\\{1,2})?${GAP}(?:${NEWLINE}(?:\x60{3}[a-z]{0,8})?){1,3}(?:\\d{1,6}(?=${SPACE}))?${GAP}`,
);
/** `key for staging …`. The pointer is empty if only a space comes before the value. */
const BEFORE_LONG_VALUE = String.raw`(?<beforeLong>(?: ${SENTENCE_WORD}){0,6}?)(?<pointer>${POINTER})(?:\*\*)? ${LONG_VALUE_AHEAD}`;
/** `password for "admin" is …` */
const BEFORE_ANY_VALUE = `(?<words>(?: (?:${SENTENCE_WORD}|${QUOTED_ACCOUNT})){0,5}?)${INTRODUCES_VALUE}`;
export const SENTENCE = sticky(`(?:${QUOTE})?${anyOf(BEFORE_LONG_VALUE, BEFORE_ANY_VALUE)}`);
/** `PASSWORD=…` or `password: …` up to the end of the line, if the value has a sign. The groups are a quote and the value. */
export const REST_OF_LINE = sticky(
  String.raw`(?:(?<=[A-Z])=|: )(\\{0,63}["'])?(?=[\w+/=-]{0,63}[^\w+/=\s"'\\-])([!#-&(-[\]-_a-~]{12,64})\1(?=$|[\r\n]|${ESCAPE}[rn])`,
);
/** A prompt or a log line that says whose password follows. */
export const FOR_ACCOUNT = sticky(
  String.raw`(?: is \w{1,12})? (?:for|FOR) [^\n"\\]{1,80}?(?::| =) | [([][\w@. -]{1,40}[)\]]: | for [a-z][\w.-]{1,31}:(?![:/])`,
);
/** `{ "value": …, "name": "API_TOKEN" }` */
export const VALUE_FIRST = sticky(
  String.raw`(?=${QUOTE})(?<=value${QUOTE}: ?${QUOTE}([^\s"'\\]{4,512})${QUOTE},${BREAK}${QUOTE}(?:name|key)${QUOTE}: ?${QUOTE}[\w/.-]{1,128})`,
  'di',
);
/** `ACME-TOKEN-…`. In lower case, such names label hashes and ids too. */
export const JOINED = sticky(
  String.raw`(?:KEY|TOKEN|SECRET(?:key)?|(?<=[A-Z])key|(?:key|token|secret)(?![-_][\da-f-]{24}))[-_]([A-Za-z\d-]{24,512})(?![\w.])`,
);
/** Any short span of the same string, and then a quoted or assigned value that is plainly generated. */
export const NEARBY = sticky(String.raw`(${SAME_STRING}{1,48}?(?:["']|[=:>] ))${MIXED_CASE_AHEAD}(?=[\w+/-]{28})`);
/** The rest of a sentence that announces a value, which stands alone on a line below. */
export const ANNOUNCED = sticky(String.raw`( [^\n"\\]{1,60}):${NEWLINE}{1,2}${GAP}(?=[\w+/=-]{16,256}${LINE_END})`);
/** The new value in a plan of changes. */
export const REPLACED = sticky(`${QUOTE} [-=]> (?=${QUOTE})`);
const NO_JSON_KEY = String.raw`(?!(?:${QUOTE})?[^\s"\\,]{16,256}\\{0,63}":)`;
export const FURTHER_VALUE = sticky(`(?:${QUOTE})?, ?(?=(?:${QUOTE})?[\\w+/=.-]{16})${NO_JSON_KEY}`);
export const CONCATENATED = sticky(`${QUOTE}${BREAK}\\+${BREAK}(?=${QUOTE}[\\w+/=.-]{16})`);
