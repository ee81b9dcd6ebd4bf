// What can stand between a credential's name and its value. Most patterns are tried at the end of the name.
import { COLOUR, ESCAPE, LINE_END, LINE_START, NEWLINE, QUOTE, SPACE, sticky } from '../patterns.ts';
import type { Binding } from './judge.ts';

const GAP = `(?:${SPACE}|${COLOUR}){0,48}`;
const BREAK = `${GAP}(?:${NEWLINE}(?:${SPACE}|[\\d+\\xe2\\x86\\x92](?![A-Za-z])){0,64}?${GAP}(?![ \\t]))?`;
const CLOSE = `(?:${QUOTE}|\\xe2\\x80[\\x99\\x9d])?[\\])]?(?:\\*\\*)?${GAP}`;
const TYPE = String.raw`(?:\??: ?[&\w][\w'<>[\]|.? ]{0,30}?|(?:As S|s)tring|\[\d{0,4}\]) ?(?==)`;
const YAML_MARK = String.raw`(?:(?<=: )(?:!!str|&[\w-]{1,40}) (?![=,]))?`;

const SENTENCE_WORD = String.raw`[\w(][\w()'@.-]{0,23}`;
const QUOTED_ACCOUNT = String.raw`${QUOTE}[\w@.-]{1,24}${QUOTE}`;
const INTRODUCES_VALUE = '(?: is now| are| is| was| to| as|:|(?: is| was):) ';
const LONG_VALUE_AHEAD = String.raw`(?=(?:${QUOTE})?[\w+/=.~-]{20})`;
const SAME_STRING = String.raw`(?:[^\n"\\]|${ESCAPE}["t]|"(?![,:}\]]))`;
const MIXED_CASE_AHEAD = String.raw`(?=[\w+/-]{0,24}[a-z])(?=[\w+/-]{0,24}[A-Z])`;
const VALUE_FIELD = '(?:(?:android:|parameter)?value|default|content)';

/** The ways from a name to its value, surest first. */
export const LINKS: [binding: Binding, pattern: RegExp][] = [
  // `name: API_KEY` and `value: …`, in YAML, JSON, XML attributes and property lists
  ['assigned', sticky(`(?:${QUOTE})?,?${BREAK}(?:${QUOTE})?${VALUE_FIELD}(?:${QUOTE})?${GAP}[:=]${GAP}`, 'i')],
  ['setting', sticky(`(?:<\\\\*/(?:key|name)|${QUOTE} [^<>\\n]{1,80})>${BREAK}<(?:string|value)>`)],
  [
    'setting',
    sticky(
      `(?:(?<=<[\\w:.-]{1,64})(?: [^<>\\n]{1,80})?|(?<=(?:[Nn]ame|[Kk]ey)=${QUOTE}[\\w.:/ -]{1,100})${QUOTE})>${BREAK}(?:<value>|<!\\[CDATA\\[)?(?=[^<>]{1,4096}(?:<\\\\*/|\\]\\]>))`,
    ),
  ],
  // `user, password = "alex", "…"`
  ['assigned', sticky(String.raw`(?= = )(?<=${LINE_START}\w{1,32}, \w{1,32}) = ${QUOTE}[\w.@-]{1,64}${QUOTE}, `)],
  ['setting', sticky(String.raw`(?<=\$\{[\w.]{1,64})(?<!\{PWD):[-=]?`)],
  [
    'assigned',
    sticky(
      `${CLOSE}(?:${TYPE})?(?::{0,3}=(?![=~] |==)>?|[?+.|]{1,2}=|:(?!:)|<-|\\xef\\xbc\\x9a)(?:\\*\\*)?${GAP}${YAML_MARK}`,
    ),
  ],
  // A browser test
  ['adjacent', sticky(String.raw`(?:${QUOTE})?\]?(?:${QUOTE})?\)\.(?:fill|type|send_?[kK]eys)\((?=${QUOTE})`)],
  // Gradle, and the default of a Terraform variable
  ['assigned', sticky(`(?<=${LINE_START}password) (?=${QUOTE})(?!\\x60)|${QUOTE} \\{[^{}]{1,200}?default += `)],
  // A heading
  ['assigned', sticky(`(?: (?:for|of)(?: [\\w.-]{1,24}){1,3})?(?=${NEWLINE}{1,2}(?![\\da-f-]{16})[\\w+/-]{24})`)],
  // A fallback
  ['assigned', sticky(`${CLOSE}(?<!["'] ?)(?:\\|\\||\\?\\?|(?<=[\\])] )or )${GAP}(?=${QUOTE})(?!\x60)`)],
  [
    'adjacent',
    sticky(
      `${CLOSE}(?:[!=]==?|(?<=["']),${NEWLINE}(?=${GAP}${QUOTE})|,|\\(|\\|(?!\\|)|\\xe2\\x94[\\x82\\x83]|-{1,8}>?(?= )|(?<=')s(?= ))${GAP}|(?:${QUOTE})?(?=${SPACE})${GAP}`,
    ),
  ],
];

/** After an assignment with nothing on its line: a YAML block, a wrapped string or a fenced block. */
export const NEXT_LINE = sticky(
  `(?:[|>][+-]?|[([]|(?:${QUOTE}){3}|\\\\{1,2})?${GAP}(?:${NEWLINE}(?:\x60{3}[a-z]{0,8})?){1,3}(?:\\d{1,6}(?=${SPACE}))?${GAP}`,
);
/** A few words of a sentence: `key for staging is …`, `password for admin: …`. */
export const SENTENCE = sticky(
  String.raw`(?:${QUOTE})?((?: ${SENTENCE_WORD}){0,6}?)( is| was| to| as|)([:=]| -|)(?:\*\*)? ${LONG_VALUE_AHEAD}|(?:${QUOTE})?((?: (?:${SENTENCE_WORD}|${QUOTED_ACCOUNT})){0,5}?)${INTRODUCES_VALUE}`,
);
/** A prompt or a log line that says whose password follows. */
export const OWNER = sticky(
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
/** Any short stretch of the same string, and then a quoted or assigned value that is plainly generated. */
export const NEARBY = sticky(String.raw`(${SAME_STRING}{1,48}?(?:["']|[=:>] ))${MIXED_CASE_AHEAD}(?=[\w+/-]{28})`);
/** The rest of a sentence that announces a value, which stands alone on a line below. */
export const ANNOUNCED = sticky(String.raw`( [^\n"\\]{1,60}):${NEWLINE}{1,2}${GAP}(?=[\w+/=-]{16,256}${LINE_END})`);
/** The new value in a plan of changes. */
export const REPLACED = sticky(`${QUOTE} [-=]> (?=${QUOTE})`);
export const FURTHER_VALUE = sticky(`(?:${QUOTE})?, ?(?=(?:${QUOTE})?[\\w+/=.-]{16})`);
export const CONCATENATED = sticky(`${QUOTE}${BREAK}\\+${BREAK}(?=${QUOTE}[\\w+/=.-]{16})`);
