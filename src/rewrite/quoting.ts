// Reads a line from its start to learn which string literals are open at an offset. It never looks past the line,
// so the answer does not depend on how the input was cut.
import { backslashesBefore } from '../base/byte-strings.ts';
import { anyOf } from '../base/text.ts';
import { execAt, LINE_FEED, matchesAt, QUOTE } from './escapes.ts';

/** How far a path runs: to the end of its field, to its closing quote, or to the first break. */
export type Enclosure = 'field' | 'quoted' | 'free';

/** A line of text, or a quoted string in one. */
interface Scope {
  quote: string;
  /** Offset of the first byte inside the quotes. */
  start: number;
  /** Whether a backslash is written twice in here. */
  escaping: boolean;
  /** The JSON key that this string, or its array, is the value of. */
  key: string | undefined;
  /** Where the current line of the content starts. */
  line: number;
  /** Brackets open on that line: whether each is code, and the key before it. */
  brackets: { code: boolean; key: string | undefined }[];
}

const PLACE_NAME = 'pwd|home|project|workspace|worktree|sandboxes|location|target|destination|dest|src|parentSession';
const PATH_ENDING = 'path|dir|director(?:y|ie)|folder|file|file_?name|root|cwd|uri';
const PATH_KEY = new RegExp(`^(?:${PLACE_NAME}|.*(?:${PATH_ENDING})s?)$`, 'i');
const TEXT_KEY = /^(?:.*(?:text|content|output|message|command|prompt|result|string)|cmd|stdout|stderr|error|script)$/i;

const MARKS = /["'()[\]{}]|\\+[n"']?/g;
const KEY_BEFORE = /(?<=["']([^"'\\\n]{1,80})\\*["'] {0,8}: {0,8})/y;
const TAG_BEFORE = /(?<=<([\w:-]{1,80})>)/y;
const KEY_AFTER = /[^"\n]{0,4096}" {0,8}:/y;
const WORD = /[\w\x80-\xff]/;
const MAX_BRACKETS = 1000;

const RAW_PREFIX = /(?:\b(?:[bf]?r[bf]?#*|R)|@\$?)$/;
const STRING_PREFIX = /\b(?:[bfuL]|u8)$/;
const BEFORE_LITERAL = anyOf(
  /["'] *:/, // "key":
  /[\w>\]!]\(|\[/, // open( or [
  /(?<!\$\w+) (?:[:=!+]?=|=>|<-|\+|\?\??|\|\|)/, // name =, but not PowerShell's $name =
  /\b(?:return|import|require)/,
  /^\s*(?:import|export|\}).* from/,
  /\[Errno \d+\].*:/, // Python quotes the path in its errors
);
const STARTS_LITERAL = new RegExp(`(?:${BEFORE_LITERAL.source}) *$`);
/** A table's heading, a value with no spaces around its sign, or a key. */
const STARTS_TOML_STRING = /^(?:\s*\[[^\]]*\.|[a-z_][\w.-]*=)$/;
const TOML_KEY = /[^"\n]{0,4096}" *=/y;
const STARTS_ITEM = /[,:=({] *$/;
const STARTS_LINE_ITEM = /^(?:\s*(?:\d+(?:\t|\xe2\x86\x92))?\s*(?:- )?[a-z_][\w.-]*: +|\s+)$/;
const ENDS_LINE_ITEM = { '"': /[^"\n]{0,4096}"(?:[,:]|\r?\n|\\+[rn]|"|$)/y, "'": /[^'\n]{0,4096}',/y };

function newScope(quote: string, start: number, escaping: boolean, key?: string): Scope {
  return { quote, start, escaping, key, line: start, brackets: [] };
}

class Reader {
  scopes: Scope[] = [];
  #at = -1;
  readonly #text: string;
  readonly #json: boolean;

  constructor(text: string, json: boolean) {
    this.#text = text;
    this.#json = json;
  }

  /** With `skim`, it starts at the last line break in the JSON string, which is enough for all but that string's key. */
  advance(to: number, skim: boolean): void {
    if (to < this.#at) this.#at = -1;
    this.#restart(to, skim && this.#json);
    const text = this.#text;
    const part = text.slice(this.#at, to);
    for (let mark = execAt(MARKS, part, 0); mark; mark = MARKS.exec(part)) {
      const last = mark[0][mark[0].length - 1];
      if (last !== '\\') this.#read(last, this.#at + mark.index + mark[0].length - 1, mark[0].length - 1);
    }
    this.#at = to;
  }

  #restart(to: number, skim: boolean): void {
    const text = this.#text;
    for (let at = to; at > this.#at; at--) {
      const code = at > 0 ? text.charCodeAt(at - 1) : LINE_FEED;
      const inString =
        skim && (code === QUOTE || code === 0x6e) && backslashesBefore(text, at - 1) % 2 === +(code !== QUOTE);
      if (code !== LINE_FEED && !inString) continue;
      this.scopes = [newScope('', at, false)];
      if (inString) this.scopes.push(newScope('"', at, true));
      this.#at = at;
      return;
    }
  }

  /** Peels one layer of backslashes for each open string, to find the one in which the mark has its meaning. */
  #read(mark: string, at: number, backslashes: number): void {
    const scopes = this.scopes;
    const text = this.#text;
    let run = backslashes;
    for (let level = 1; level < scopes.length; level++) {
      const scope = scopes[level];
      if (run % 2 === 0 && mark === scope.quote) {
        if (mark === '"' || !WORD.test(text.charAt(at + 1))) scopes.length = level;
        return;
      }
      if (run % 2 === 1 && scope.quote === '"') scope.escaping = true;
      if (run % 2 === 1 && mark === 'n' && scope.escaping) {
        scopes.length = level + 1;
        scope.line = at + 1;
        scope.brackets = [];
        return;
      }
      if (scope.escaping) run >>= 1;
    }
    if (mark === '"' || mark === "'") this.#open(mark, at - backslashes, at + 1, run);
    else if (mark !== 'n') this.#bracket(mark, at);
  }

  #open(quote: '"' | "'", at: number, start: number, spare: number): void {
    const scopes = this.scopes;
    const text = this.#text;
    const outer = scopes[scopes.length - 1];
    const key = execAt(KEY_BEFORE, text, at)?.[1] ?? outer.brackets.at(-1)?.key;
    if (this.#json && scopes.length === 1) {
      if (quote === '"') scopes.push(newScope(quote, start, true, key));
      return;
    }
    // An escaped quote outside any string: the text was cut from the middle of one.
    for (let run = spare; run % 2 === 1 && quote === '"'; run >>= 1) scopes.push(newScope(quote, outer.line, true));
    const line = text
      .slice(Math.max(outer.line, at - 100), at)
      .replace(/\\+t/g, '\t')
      .replaceAll('\\', '');
    const before = line.replace(STRING_PREFIX, '');
    if (RAW_PREFIX.test(line)) scopes.push(newScope(quote, start, false));
    else if (!/\w$/.test(before)) {
      const escaping =
        STARTS_LITERAL.test(before) ||
        (quote === '"' && (before === '' ? matchesAt(TOML_KEY, text, start) : STARTS_TOML_STRING.test(before))) ||
        (outer.brackets.at(-1)?.code === true && STARTS_ITEM.test(before)) ||
        (STARTS_LINE_ITEM.test(before) && matchesAt(ENDS_LINE_ITEM[quote], text, start));
      scopes.push(newScope(quote, start, escaping, key));
    }
  }

  #bracket(mark: string, at: number): void {
    const { brackets } = this.scopes[this.scopes.length - 1];
    const before = this.#text.slice(Math.max(0, at - 4), at);
    if (')]}'.includes(mark)) brackets.pop();
    else if (brackets.length < MAX_BRACKETS && !before.endsWith('\x1b') && before !== '001b') {
      const key = mark === '[' ? execAt(KEY_BEFORE, this.#text, at)?.[1] : undefined;
      brackets.push({ code: mark !== '(' || /[\w>!]$/.test(before) || brackets.at(-1)?.code === true, key });
    }
  }
}

/** Answers questions about one piece of text. Asked in the order of their offsets, they take linear time in all. */
export class Quoting {
  readonly #text: string;
  readonly #json: boolean;
  readonly #skimmer: Reader;
  readonly #reader: Reader;

  constructor(text: string, json: boolean) {
    this.#text = text;
    this.#json = json;
    this.#skimmer = new Reader(text, json);
    this.#reader = new Reader(text, json);
  }

  /** The quotes of the escaping strings that enclose an offset, outermost first. */
  layersAt(at: number): string {
    if (this.startsRecordString(at)) return '"';
    this.#skimmer.advance(at, true);
    let layers = '';
    for (const scope of this.#skimmer.scopes) if (scope.escaping) layers += scope.quote;
    return layers || (this.#json ? '"' : '');
  }

  /** The enclosure of a path that starts at an offset. */
  enclosureAt(at: number): Enclosure {
    const quote = this.#text[at - 1];
    if (quote === '`') return 'quoted';
    if (quote === '>') return PATH_KEY.test(execAt(TAG_BEFORE, this.#text, at)?.[1] ?? '') ? 'quoted' : 'free';
    if (quote !== '"' && quote !== "'") return 'free';
    const outermost = this.startsRecordString(at);
    const reader = outermost ? this.#reader : this.#skimmer;
    reader.advance(at, !outermost);
    const { start, key } = reader.scopes[reader.scopes.length - 1];
    if (start !== at) return 'free';
    if (key !== undefined && PATH_KEY.test(key)) return 'field';
    if (!outermost) return key !== undefined && TEXT_KEY.test(key) ? 'free' : 'quoted';
    // An indented document has an array's key on an earlier line.
    const alone = key === undefined && reader.scopes[0].brackets.length === 0 && /\s/.test(this.#text.charAt(at - 2));
    return alone || matchesAt(KEY_AFTER, this.#text, at) ? 'field' : 'free';
  }

  /** Whether an offset is the first in one of a record's own strings. */
  startsRecordString(at: number): boolean {
    return this.#json && this.#text.charCodeAt(at - 1) === QUOTE && backslashesBefore(this.#text, at - 1) % 2 === 0;
  }
}
