// What a terminal, a pager or an editor puts between the pieces of a token that is too long for its line.

const ESCAPE = String.raw`\\{1,64}`;
const BORDER = String.raw`(?:\||\xe2\x94[\x82\x83])`;
const TAB = String.raw`(?:\t|${ESCAPE}t)`;
const LINE_BREAK = String.raw`(?:\r?\n|(?:${ESCAPE}r)?${ESCAPE}n)`;
const RIGHT_MARGIN = String.raw`(?: {0,8}${BORDER}| {1,8}|\\)?`;
const LINE_NUMBER = String.raw`\d{1,6}(?:${TAB}|\xe2\x86\x92)`;
const LEFT_MARGIN = `(?: {0,8}(?:${LINE_NUMBER}|${BORDER}|[>#] ))?(?: |${TAB}){0,40}`;

/** A pattern for the gap between two pieces, under any number of JSON escapes. */
export const WRAP = RIGHT_MARGIN + LINE_BREAK + LEFT_MARGIN;

/** The same in a diff, whose lines start with a mark, and which agents also store as a list of strings. */
export const WRAP_IN_DIFF = String.raw`(?:${LINE_BREAK}|\\{0,63}", ?\\{0,63}")[ +-] {0,40}`;
