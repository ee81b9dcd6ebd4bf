import { EXPOSED, MASK_PATTERN } from '../redact/masks.ts';

const ENTITIES: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;', '"': '&quot;' };
const MASKS = new RegExp(MASK_PATTERN.source, 'g');

const COLOURS = /\p{Cc}(?<![\n\t])\[[\d;]*[mK]/gu;
const INVISIBLE = /[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069\u{e0000}-\u{e007f}]/gu;
/** Far quicker than the above. U+DB40 starts each tag character. */
const MAYBE_INVISIBLE = /[^\t\n -~\xa0-\u2029\u202f-\u2065\u206a-\udb3f\udb41-\uffff]/;

/** Names the characters that the model reads and a person would not see. Only terminal colours are dropped. */
export function visible(text: string): string {
  if (!MAYBE_INVISIBLE.test(text)) return text;
  const name = (character: string): string =>
    `‹U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, '0')}›`;
  return text.replace(/\r\n?/g, '\n').replace(COLOURS, '').replace(INVISIBLE, name);
}

/** Safe between tags, and in an attribute with double quotes. */
export function escaped(text: string): string {
  return visible(text).replace(/[&<>"]/g, (character) => ENTITIES[character]);
}

/** Safe between tags, with the masks highlighted. */
export function marked(text: string): string {
  const safe = escaped(text);
  if (!safe.includes('[')) return safe;
  return safe.replace(
    MASKS,
    (mask, kind: string) => `<mark${kind.startsWith(EXPOSED) ? ' class="exposed"' : ''}>${mask}</mark>`,
  );
}

/** A browser lays out only the pieces that are in sight, which is what lets it unfold a huge text. */
const PIECE = /[\s\S]{1,32000}(?:\n|$)|[\s\S]{1,32000}[ \t,]|[\s\S]{1,32000}/gu;

export function preformatted(text: string): string {
  const pieces = text.trimEnd().match(PIECE) ?? [];
  return pieces.map((piece) => `<pre class="text">\n${marked(piece)}</pre>`).join('');
}

export function looksLikeDiff(text: string): boolean {
  return /^(diff --git |--- .+\n\+\+\+ |@@ -\d|\*\*\* Begin Patch)/.test(text);
}

type LineKind = 'added' | 'removed' | 'hunk' | 'context';

function* linesOf(diff: string): Generator<[kind: LineKind, line: string]> {
  let isInHunk = false;
  for (const line of diff.trimEnd().split('\n')) {
    const isHeading = /^(@@|diff |\*\*\* |Index: )/.test(line);
    if (isHeading) isInHunk = /^[@*]/.test(line);
    // Inside a hunk, these are a removed `-- ` or an added `++ `.
    if (isHeading || (!isInHunk && /^(--- |\+\+\+ )/.test(line))) yield ['hunk', line];
    else yield [line[0] === '+' ? 'added' : line[0] === '-' ? 'removed' : 'context', line];
  }
}

export interface Diff {
  html: string;
  lines: number;
  added: number;
  removed: number;
}

export function diffOf(diff: string): Diff {
  const runs: { kind: LineKind; lines: string[] }[] = [];
  const counts = { added: 0, removed: 0, hunk: 0, context: 0 };
  for (const [kind, line] of linesOf(diff)) {
    counts[kind]++;
    if (runs.at(-1)?.kind !== kind) runs.push({ kind, lines: [] });
    runs.at(-1)?.lines.push(line);
  }
  const html = runs.map(({ kind, lines }) => `<span class="${kind}">${marked(lines.join('\n'))}\n</span>`).join('');
  const { added, removed, hunk, context } = counts;
  return { html: `<pre class="text diff">${html}</pre>`, added, removed, lines: added + removed + hunk + context };
}
