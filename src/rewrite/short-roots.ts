// A root of one name, such as a container's /app or /src, also starts routes, addresses and regular expressions.
// In free text it counts as a folder only on evidence, all of which lies on the same line.
import { execAt, matchesAt } from './escapes.ts';
import type { Place } from './places.ts';

const { raw } = String;

const anyOf = (words: string): string => `(?:${words.trim().split(/\s+/).join('|')})`;
const after = (sources: string[]): RegExp => new RegExp(`(?<=${sources.join('|')})`, 'iy');

const WORD_START = raw`(?:^|\W|\\[nrt])`;
const QUOTE = raw`(?:\\*["'\x60])`;
/** Many commands are verbs too, so words that only prose has end one. */
const REST_OF_COMMAND = raw`(?:(?!(?<= )(?:an?|the|to|on|for|at) )[^\n;&|\\"]|\\+[^n\\]){0,200}`;

const METHOD = anyOf('get post put patch delete head options');
const ROUTING_CALL = anyOf(raw`${METHOD} all use route router fetch axios redirect navigate goto visit url \w+Mapping
  re_path revalidatePath`);
const ADDRESS_KEY = anyOf(
  'href src srcset action to url route endpoint pathname prefix base basePath baseUrl scope start_url',
);

const AFTER_ADDRESS_SIGN = after([
  raw`${WORD_START}${METHOD} {1,8}${QUOTE}?`,
  raw`${WORD_START}${ROUTING_CALL}\( ?${QUOTE}?`,
  raw`(?:router|history)\.(?:push|replace)\(${QUOTE}`,
  raw`${WORD_START}${ADDRESS_KEY}${QUOTE}? ?[=:] ?\{?${QUOTE}`,
  raw`${WORD_START}(?:location(?: [=~^*]{1,2})?|route|endpoint|url):? ${QUOTE}?`,
]);
/** `/root/` and its flags, where code goes on. */
const CLOSES_EXPRESSION =
  /\/[dgimsuy]{0,4}(?:\.(?:test|exec|source)\b|[),;]| ?\{| (?:&&|\|\||and|or|then)\s|\\n|\r?\n|"|$)/y;
const OPENS_EXPRESSION = /(?<=[(=~] ?|\b(?:awk|sed)(?: -\w+)? ['"])/y;

const COMMAND = anyOf(`
  cd pushd ls ll cat head tail find tree du cp mv rm ln mkdir rmdir touch chmod chown stat source tar rsync grep rg git
  make python3? node pytest workdir copy add volume bash sh vim? nano diff wc sed unzip sqlite3 go.(?:build|run|test) gcc cargo npm pip3?`);
const PLACE_WORD = anyOf('in into inside under within folder directory dir file project repo repository workspace');
const PLACE_NAME = anyOf('cwd pwd dir directory folder root home _path pythonpath file');

const AFTER_FOLDER_SIGN = after([
  raw`${WORD_START}${COMMAND} (?:${REST_OF_COMMAND}[ =])?${QUOTE}?`,
  raw`${WORD_START}${PLACE_WORD}(?: is| at)?:? ${QUOTE}?`,
  raw`${PLACE_NAME}${QUOTE}?(?: ?[=:] ?|>)${QUOTE}?`,
  raw`(?:open|path|dir|file|join|resolve|stat|exists|sync|walk|glob)\( ?${QUOTE}`,
  raw`sys\.path\.(?:append\(|insert\(\d, ?)${QUOTE}`,
  // Node's file errors, and a shell's redirection.
  raw`, (?:open|stat|lstat|scandir|mkdir|unlink) '| >>? ?`,
  // A search path, a volume, a shell's prompt, a compiler's flag, and the place of a line in a stack trace.
  raw`[\w.}]:| -[A-Z] ?|PATH=|  at `,
]);
/** As `pwd`, `find` and `grep` print a path. In JSON a line ends with an escape. */
const LINE_START = /(?<=^|\n|\\[nr])/y;

const TAIL = /(?:\\*\/[^\s"'`\\/<>|,;:()?#]{0,255}){0,64}/y;
const FOLDER = anyOf(
  'node_modules src lib bin dist build out tests? scripts packages vendor venv target logs? tmp data',
);
const BARE_FILE = anyOf('Dockerfile Makefile Gemfile Procfile Justfile README');
/** A file's ending, a hidden file, or a name that projects have. */
const NAMES_FILE = new RegExp(raw`[^/]\.[a-z]\w{0,9}\.?$|/\.\w|/(?:${FOLDER}|${BARE_FILE})(?:[\\/.]|$)`, 'i');

export function isShort({ volume, body }: Place): boolean {
  return volume === 'posix' && body.lastIndexOf('/') === 0;
}

/** Whether the short root from `start` to `end`, in no field that holds a path, names the folder. */
export function namesFolder(text: string, start: number, end: number, { body }: Place, opensString: boolean): boolean {
  // It has a head, such as file://.
  if (!/[/\\]/.test(text[start])) return true;
  if (matchesAt(AFTER_ADDRESS_SIGN, text, start)) return false;
  if (matchesAt(CLOSES_EXPRESSION, text, end) && matchesAt(OPENS_EXPRESSION, text, start)) return false;
  const tail = execAt(TAIL, text, end)?.[0] ?? '';
  const isQuotedInCode = /["']/.test(text.charAt(start - 1));
  return (
    body === '/root' ||
    NAMES_FILE.test(tail) ||
    (/^\/?\.?$/.test(tail) && !isQuotedInCode) ||
    opensString ||
    matchesAt(LINE_START, text, start) ||
    matchesAt(AFTER_FOLDER_SIGN, text, start)
  );
}
