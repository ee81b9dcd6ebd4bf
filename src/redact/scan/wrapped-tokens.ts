import { matchAt, matchEnd } from '../escapes.ts';
import { WRAP } from '../line-wraps.ts';
import { isHarmless, isWords } from '../values.ts';
import { ESCAPE, LONGEST, NEWLINE, type Sighting, type Span, sticky } from './rule.ts';

const NARROWEST_TERMINAL = 40;
const WIDEST_TERMINAL = 400;
const SHORTEST_ALONE = 16;
const CONTEXT = 8;
/** A name before `=` or `:` starts a setting of its own. */
const NEXT_PIECE = sticky(
  String.raw`${WRAP}(?<piece>[\w+/-](?:[\w+/.-]{0,${WIDEST_TERMINAL}}[\w+/-])?={0,2})(?=$|[\s"'\x60,;)}&]|\.\s|${ESCAPE}[nr"])(?! ?[=:])`,
);
const LINE_BEFORE = sticky(`(?<=(?:^|${NEWLINE})(?<line>(?:(?!${NEWLINE})[^]){0,${WIDEST_TERMINAL}}))`);
const CLOSING_QUOTE = sticky(`(?:${ESCAPE})?["']`);

/** The width of the line up to an offset, which its escapes make a little too large. */
function widthAt(text: string, at: number): number {
  return matchAt(LINE_BEFORE, text, at)?.groups?.line.length ?? WIDEST_TERMINAL;
}

/** Whether a piece is written as the token so far is. A commit hash below a key is the next command's output. */
function continues(token: string, piece: string): boolean {
  const isHex = (text: string): boolean => /^[\da-f-]+$/i.test(text);
  if (isHex(token.slice(-12)) || (isHex(piece) && piece.length > 6)) return isHex(token.slice(-12)) && isHex(piece);
  return !/^[A-Z]?[a-z]+$|^[A-Z_]+$|^[\d.-]+$/.test(piece) && !isWords(piece) && !isHarmless(piece);
}

/** The pieces that a terminal put on the lines below the start of a token. */
export function laterPieces(text: string, first: Span, limit = text.length): Span[] {
  const pieces: Span[] = [];
  let match = matchAt(NEXT_PIECE, text, first.end);
  const width = match ? widthAt(text, first.end) : 0;
  const token = text.slice(first.start, first.end);
  if (width < NARROWEST_TERMINAL || token.endsWith('=')) return pieces;
  for (
    let last = first;
    match?.groups && last.end - first.start < LONGEST;
    match = matchAt(NEXT_PIECE, text, last.end)
  ) {
    const { piece } = match.groups;
    const end = last.end + match[0].length;
    // In a list of keys, each line starts as the one before.
    const isNextKey = piece.length >= token.length - 2 && piece.startsWith(token.slice(0, 3));
    const endsString = /["']/.test(text[first.start - 1] ?? '') && matchEnd(CLOSING_QUOTE, text, end) > 0;
    if (
      end > limit ||
      piece.length > width ||
      isNextKey ||
      !(endsString || (piece.length > 3 && continues(token, piece)))
    )
      break;
    const context = piece.length < SHORTEST_ALONE ? last.end - Math.min(CONTEXT, last.end - last.start) : undefined;
    last = { start: end - piece.length, end, context };
    pieces.push(last);
    if (piece.endsWith('=')) break;
  }
  return pieces;
}

/** Extends the sighting of a generated token that stops at the end of a line over the pieces below, up to the next one. */
export function withLaterPieces(text: string, sighting: Sighting, next: Sighting | undefined): Sighting {
  const { start, end } = sighting;
  if (sighting.lines || end - start < 12) return sighting;
  const later = laterPieces(text, sighting, next?.start);
  const first = text.slice(start, end);
  if (later.length === 0 || !/^[\w+/.-]+$/.test(first) || isWords(first.slice(-24))) return sighting;
  const lines = [{ start, end }, ...later];
  const value = lines.map((line) => text.slice(line.start, line.end)).join('');
  return { ...sighting, end: lines[lines.length - 1].end, value, lines };
}
