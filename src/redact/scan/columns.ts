// The values under a credential's name in a table: CSV, TSV, Markdown, a database client's output or an `INSERT`.

import { backslashesBefore } from '../../base/byte-strings.ts';
import type { Strength } from '../names.ts';
import { BAR, ESCAPE, LINE_NUMBER, matchAt, matchEnd, NEWLINE, QUOTE, sticky, TAB } from '../patterns.ts';
import type { Span } from '../types.ts';
import { isSecret } from './judge.ts';
import { type Value, valueBetween } from './read-value.ts';
import { LONGEST, type Page } from './rule.ts';

const MOST_COLUMNS = 100;
const LONGEST_HEADER = 2000;
/** A cell with line breaks, a wrapped row or a note can interrupt a table. */
const MOST_STRAY_LINES = 8;

const NUMBERED = sticky(` {0,8}${LINE_NUMBER}`);
const HEADING_END = String.raw`(?: ?\([\w ]{1,20}\))?(?:${QUOTE}|\*\*)?`;
const HEADING_CHAR = String.raw`[\w ,;|*#.\x60'\t\x80-\xff/-]|\([\w $%]{1,20}\)|${ESCAPE}t|\\{0,63}"(?!:)`;
/** Tried at the end of a name: the rest of its line could be headings. The group is the line break. */
const REST_OF_HEADER = sticky(
  `${HEADING_END}(?= {0,200}(?:[,;]|${TAB}|${BAR}|${NEWLINE})|  | [A-Za-z_ ]{1,400}${NEWLINE}-)(?:${HEADING_CHAR}){0,${LONGEST_HEADER}}?(${NEWLINE})`,
);
const HEADER = new RegExp(`^(?:${HEADING_CHAR})+$`);
/** Up to four words, and perhaps a unit. */
const HEADING = /^(?:#|[\p{L}\d_][\p{L}\d_./-]*(?: [\p{L}\d_./#-]+){0,3}(?: ?\([\w $%]+\))?)?$/u;
/** Arguments and names in code are indented and spaced, or go on below. */
const LIST_IN_CODE = /^(?:[ \t]|\\+t)[^|\xe2]*, |[,;]$/;
const RULE_LINE = /^(?=.*(?:--|==|\xe2[\x94\x95]))(?:[-+=|: ]|\xe2[\x94\x95][\x80-\xbf])+$/;
const AFTER_ROW = sticky(`(?<=${BAR} {0,8}${NEWLINE})`);
const DELIMITERS = [BAR, TAB, ',', ';'].map((source) => new RegExp(`${source}|\\\\*"`, 'g'));
const PADDING = /^(?:[ `*']|\\*")*/;
const END_PADDING = /[ `"]/;

interface Line extends Span {
  /** Where the next line starts. Undefined if the text ends here. */
  next?: number;
}

/** A table as it stands under some layers of JSON, in which a line break has `escapes` backslashes. */
interface TableText {
  page: Page;
  escapes: number;
  numbered: boolean;
}

/** A quote of the table's own has more backslashes than the quotes of the strings that it lies in. */
function boundsText({ page, escapes }: TableText, at: number): boolean {
  return page.text[at] === '"' && backslashesBefore(page.text, at) < 2 * escapes - 1;
}

function breaksLine({ page: { text }, escapes }: TableText, at: number): boolean {
  return (
    text[at] === '\n' || (escapes > 0 && text[at] === 'n' && backslashesBefore(text, at) % (2 * escapes) === escapes)
  );
}

function lineAt(table: TableText, from: number): Line {
  const { page, escapes, numbered } = table;
  const { text } = page;
  const start = numbered ? Math.max(from, matchEnd(NUMBERED, text, from)) : from;
  const limit = Math.min(text.length, start + LONGEST);
  for (let at = start; at < limit; at++) {
    if (boundsText(table, at)) return { start, end: at - backslashesBefore(text, at) };
    if (!breaksLine(table, at)) continue;
    const end = text[at] === 'n' ? at - escapes : at;
    const carriageReturn = text[at] === 'n' ? `${'\\'.repeat(escapes)}r` : '\r';
    return { start, end: text.endsWith(carriageReturn, end) ? end - carriageReturn.length : end, next: at + 1 };
  }
  return { start, end: limit };
}

/** Splits at a delimiter, except within a cell that starts with a quote. */
function splitCells(text: string, line: Span, delimiter: RegExp): Span[] {
  const cells = [{ start: line.start, end: line.end }];
  let quotes = 0;
  for (const { 0: found, index } of text.slice(line.start, line.end).matchAll(delimiter)) {
    const cell = cells[cells.length - 1];
    const at = line.start + index;
    if (found.endsWith('"')) quotes += Number(quotes > 0 || at === cell.start);
    else if (quotes % 2 === 0) {
      quotes = 0;
      cell.end = at;
      cells.push({ start: at + found.length, end: line.end });
    }
  }
  return cells;
}

function cellValue(text: string, cell: Span): Value {
  const raw = text.slice(cell.start, cell.end);
  const opening = PADDING.exec(raw)?.[0].replace(/(?<!\*)\*$/, '') ?? '';
  let end = raw.length;
  const closes = (char: string): boolean => END_PADDING.test(char) || opening.includes(char);
  while (end > opening.length && closes(raw[end - 1])) end--;
  return valueBetween(text, cell.start + opening.length, cell.start + end, true);
}

/** How a table's rows are cut. `cellOf` returns undefined for a line that is no row. */
interface Column {
  id: string;
  cellOf(row: Span): Span | undefined;
}

/** A row of data can name a password too, but it has a fraction, or cells that come again in the next row. */
function isData(cells: string[], below: string[]): boolean {
  if (cells.some((cell) => /^\d+\.\d+$/.test(cell))) return true;
  return cells.filter((cell, index) => cell && cell === below[index]).length > 1;
}

function delimitedColumn(text: string, header: Span, below: Span, nameEnd: number): Column | undefined {
  for (const delimiter of DELIMITERS) {
    const headings = splitCells(text, header, delimiter);
    if (headings.length < 2) continue;
    const index = headings.findIndex(({ end }) => end >= nameEnd);
    if (headings.length > MOST_COLUMNS || LIST_IN_CODE.test(text.slice(header.start, header.end))) return undefined;
    const valuesOf = (cells: Span[]): string[] => cells.map((cell) => cellValue(text, cell).value);
    const names = valuesOf(headings);
    if (!names.every((name) => HEADING.test(name))) return undefined;
    if (isData(names, valuesOf(splitCells(text, below, delimiter)))) return undefined;
    const cellOf = (row: Span): Span | undefined => {
      const cells = splitCells(text, row, delimiter);
      // Some writers leave out empty cells at the end, and a bar in a cell adds one.
      return cells.length > 1 && Math.abs(cells.length - headings.length) <= 2 ? cells[index] : undefined;
    };
    return { id: `${delimiter.source} ${index} ${headings.length}`, cellOf };
  }
  return undefined;
}

/** In a table that is laid out with spaces, the cell is the word below the heading's last letter or its first. */
function alignedColumn(text: string, header: Span, name: Span): Column {
  const [first, last] = [name.start - header.start, name.end - header.start];
  const cellOf = (row: Span): Span => {
    for (const { 0: word, index } of text.slice(row.start, row.end).matchAll(/[^ ]+/g)) {
      if (index < last && index + word.length > first)
        return { start: row.start + index, end: row.start + index + word.length };
    }
    return { start: row.end, end: row.end };
  };
  return { id: `aligned ${first}`, cellOf };
}

function* cellsBelow(table: TableText, header: Line, column: Column): Generator<Value> {
  const { text } = table.page;
  for (let line = header, strays = 0; line.next !== undefined && strays <= MOST_STRAY_LINES; ) {
    line = lineAt(table, line.next);
    if (RULE_LINE.test(text.slice(line.start, line.end))) continue;
    const isBlank = line.start === line.end;
    // Python's CSV writer leaves a blank line after each row on Windows. Other tables end at one.
    if (isBlank && !column.id.startsWith(',')) return;
    const cell = isBlank ? undefined : column.cellOf(line);
    strays = cell ? 0 : strays + 1;
    if (cell) yield cellValue(text, cell);
  }
}

/** How far each column of a page has been read. A row can look like a header, and must not start the reading again. */
const readTo = new WeakMap<Page, Map<string, number>>();

function tableCells(page: Page, name: Span, strength: Strength): Value[] {
  const { text } = page;
  const lineBreak = matchAt(REST_OF_HEADER, text, name.end)?.[1];
  if (lineBreak === undefined) return [];
  const escapes = lineBreak.endsWith('n') ? backslashesBefore(lineBreak, lineBreak.length - 1) : 0;
  const table = { page, escapes, numbered: false };
  let start = name.start;
  for (; start > 0 && !breaksLine(table, start - 1) && !boundsText(table, start - 1); start--) {
    if (name.start - start > LONGEST_HEADER) return [];
  }
  table.numbered = matchEnd(NUMBERED, text, start) > 0;
  const header = lineAt(table, start);
  const headings = text.slice(header.start, header.end);
  if (header.next === undefined || !HEADER.test(headings)) return [];
  const below = lineAt(table, header.next);
  const isUnderlined = RULE_LINE.test(text.slice(below.start, below.end));
  // A row in the middle of a table can name a password too.
  if (!isUnderlined && matchEnd(AFTER_ROW, text, start) >= 0) return [];
  const isAligned = isUnderlined || /^[A-Z_ -]+ {2}[A-Z_ -]+$/.test(headings);
  const column =
    delimitedColumn(text, header, below, name.end) ?? (isAligned ? alignedColumn(text, header, name) : undefined);
  const read = readTo.get(page) ?? new Map<string, number>();
  for (const [id, end] of read) if (end <= name.start) read.delete(id);
  if (!column || read.has(strength + column.id) || read.size > MOST_COLUMNS) return [];
  const cells = [...cellsBelow(table, header, column)];
  readTo.set(page, read.set(strength + column.id, cells.at(-1)?.start ?? 0));
  return cells;
}

const SQL_NAME = String.raw`(?:${QUOTE}|\[)?\w{1,64}(?:${QUOTE}|\])?`;
const SQL_GAP = String.raw`(?: |${TAB}|${NEWLINE}(?: {0,8}\d{1,6}(?=${TAB}|\xe2))?|\xe2\x86\x92){0,80}`;
const LATER_NAMES = String.raw`(?:${QUOTE}|\])?(?:${SQL_GAP},${SQL_GAP}${SQL_NAME}){0,${MOST_COLUMNS}}${SQL_GAP}\)`;
const EARLIER_NAMES = String.raw`\(${SQL_GAP}(?<earlier>(?:${SQL_NAME}${SQL_GAP},${SQL_GAP}){0,${MOST_COLUMNS}})(?:${QUOTE}|\[)?\w{1,64}`;
const ROWS_FOLLOW = `${SQL_GAP}(?:values|(?<copy>from stdin;))`;
/** Tried at the end of a column's name in `INSERT INTO t (a, b) VALUES` or `COPY t (a, b) FROM stdin;`. */
const COLUMN_LIST = sticky(`(?=(?<rest>${LATER_NAMES}${ROWS_FOLLOW}))(?<=${EARLIER_NAMES})\\k<rest>`, 'i');
const TUPLE_START = sticky(String.raw`${SQL_GAP},?${SQL_GAP}(?:--[^\n\\]{0,200}${SQL_GAP})?\(`);
const IN_SINGLE_QUOTES = String.raw`'(?<single>(?:[^'\\\n]|''|\\{1,64}(?:'(?![,)])|[^'\\]|(?='[,)]))){0,${LONGEST}})'`;
const IN_DOUBLE_QUOTES = String.raw`\\{0,63}"(?<double>[^"\n]{0,1024}?)\\{0,63}"(?= ?[,)])`;
const SQL_TOKEN = sticky(
  String.raw`${IN_SINGLE_QUOTES}|${IN_DOUBLE_QUOTES}|[(),]|[^(),'";\\]{1,256}|${ESCAPE}[nrt]`,
  'd',
);

/** The first string in one place of each tuple, which may be a function's argument: `crypt('…', gen_salt('bf'))`. */
function* tupleCells(text: string, from: number, index: number): Generator<Value> {
  for (let at = matchEnd(TUPLE_START, text, from); at > 0; at = matchEnd(TUPLE_START, text, at)) {
    let isTaken = false;
    for (let depth = 1, place = 0; depth > 0; ) {
      const token = matchAt(SQL_TOKEN, text, at);
      // A tuple that is never closed would otherwise be read again for every statement inside it.
      if (!token || depth > 8) return;
      at += token[0].length;
      depth += Number(token[0] === '(') - Number(token[0] === ')');
      if (token[0] === ',' && depth === 1) place++;
      const { single, double } = token.indices?.groups ?? {};
      const string = single ?? double;
      if (!string || place !== index || isTaken) continue;
      isTaken = true;
      yield valueBetween(text, ...string, true);
    }
  }
}

function sqlCells(page: Page, nameEnd: number): Value[] {
  const { text } = page;
  const list = matchAt(COLUMN_LIST, text, nameEnd);
  if (!list?.groups) return [];
  const end = nameEnd + list[0].length;
  const index = list.groups.earlier.split(',').length - 1;
  if (!list.groups.copy) return [...tupleCells(text, end, index)];
  const table = { page, escapes: /^\\*/.exec(text.slice(end, end + 64))?.[0].length ?? 0, numbered: false };
  const cells: Value[] = [];
  for (let line = lineAt(table, end); line.next !== undefined; ) {
    line = lineAt(table, line.next);
    const row = splitCells(text, line, DELIMITERS[1]);
    if (row.length < 2 || /^\\+\.$|FROM stdin/i.test(text.slice(line.start, line.end))) break;
    if (row[index]) cells.push(cellValue(text, row[index]));
  }
  return cells;
}

/** Each cell is judged alone. If many are plainly secrets, the column is known to hold them, and plain words count too. */
export function columnValues(page: Page, name: Span, strength: Strength): Value[] {
  const inSql = sqlCells(page, name.end);
  const cells = inSql.length > 0 ? inSql : tableCells(page, name, strength);
  const isPlainly = (cell: Value): boolean => isSecret({ ...cell, quoted: inSql.length > 0 }, strength, 'adjacent');
  const plain = cells.filter(isPlainly);
  if (plain.length === 0) return [];
  const possible = cells.filter((cell) => isPlainly(cell) || isSecret(cell, 'password', 'assigned'));
  return plain.length * 8 >= possible.length ? possible : plain;
}
