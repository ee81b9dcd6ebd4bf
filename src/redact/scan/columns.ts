import { matchAt, matchEnd } from '../escapes.ts';
import { type Value, valueBetween } from './read-value.ts';
import { ESCAPE, NEWLINE, QUOTE, sticky } from './rule.ts';

const HEADING = '[A-Za-z_ *]{0,40}';
const LINE_NUMBER = String.raw`(?: {0,8}\d{1,6}(?:\t|${ESCAPE}t|\xe2\x86\x92))?`;
/** Tried at the end of a heading. The group is the headings before it. */
const HEADER = sticky(
  String.raw`(?=[ *]{0,80}(?:[,|]|${NEWLINE}))(?<=(?:^|\n|\\n|")${LINE_NUMBER}((?:${HEADING}[,|]){1,24})${HEADING})[ *]{0,80}(?:[,|]${HEADING}){0,24}(?=${NEWLINE})(?:${NEWLINE}${LINE_NUMBER}[-+|: ]{3,400}(?=${NEWLINE}))?`,
);
const ROW = sticky(String.raw`${NEWLINE}${LINE_NUMBER}([^\r\n"\\]{1,1000})`);
const CELL = /^([ `]*)([^ `]+)[ `]*$/;

const SQL_NAME = String.raw`(?:${QUOTE})?\w{1,40}(?:${QUOTE})?`;
const SQL_GAP = `(?: |${NEWLINE}){0,40}`;
const INSERT = sticky(
  String.raw`(?=(?:${QUOTE})?(?:,${SQL_GAP}${SQL_NAME}){0,24}${SQL_GAP}\)${SQL_GAP}values)(?<=\(${SQL_GAP}((?:${SQL_NAME},${SQL_GAP}){0,24})${SQL_NAME})[^)]{0,2000}\)${SQL_GAP}values`,
  'i',
);
const TUPLE = sticky(String.raw`,?${SQL_GAP}\(((?:'[^'\n"]{0,256}'|\(\)|[^'()\n"]){1,400})\)`);

function* tableCells(text: string, nameEnd: number): Generator<Value> {
  const header = matchAt(HEADER, text, nameEnd);
  if (!header) return;
  const delimiter = header[1].slice(-1);
  const column = header[1].split(delimiter).length - 1;
  for (let row = matchAt(ROW, text, HEADER.lastIndex); row; row = matchAt(ROW, text, row.index + row[0].length)) {
    const cells = row[1].split(delimiter);
    const [, padding, value] = CELL.exec(cells[column] ?? '') ?? [];
    if (!value) return;
    const start = row.index + row[0].length - cells.slice(column).join(delimiter).length + padding.length;
    yield valueBetween(text, start, start + value.length);
  }
}

function* insertedValues(text: string, nameEnd: number): Generator<Value> {
  const insert = matchAt(INSERT, text, nameEnd);
  if (!insert) return;
  const column = insert[1].split(',').length - 1;
  for (let at = INSERT.lastIndex, row = matchAt(TUPLE, text, at); row; row = matchAt(TUPLE, text, at)) {
    at += row[0].length;
    const cell = [...row[1].matchAll(/(?:'[^']*'|[^',])+/g)][column];
    if (!cell?.[0].trimEnd().endsWith("'")) return;
    const start = at - 1 - row[1].length + cell.index;
    yield valueBetween(text, start + cell[0].indexOf("'") + 1, start + cell[0].lastIndexOf("'"), true);
  }
}

const AFTER_COLUMN_NAME = sticky(`(?:${QUOTE}|[ *]{0,80})(?:[,|)]|${NEWLINE})`);

/** The values under a column's name in CSV, a Markdown table, a database's output or an `INSERT`, while they pass. */
export function columnValues(text: string, nameEnd: number, passes: (cell: Value) => boolean): Value[] {
  const values: Value[] = [];
  if (matchEnd(AFTER_COLUMN_NAME, text, nameEnd) < 0) return values;
  for (const cells of [tableCells, insertedValues]) {
    for (const cell of cells(text, nameEnd)) {
      if (!passes(cell)) break;
      values.push(cell);
    }
  }
  return values;
}
