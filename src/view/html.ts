import { EXPOSED, MASK_PATTERN } from '../redact/masks.ts';
import type { DiffLine, LineKind } from './diffs.ts';

const ENTITIES: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;', '"': '&quot;' };
const MASKS = new RegExp(MASK_PATTERN.source, 'g');

const COLOURS = /\p{Cc}(?<![\n\t])\[[\d;]*[mK]/gu;
const UNSEEN = String.raw`(?![\n\t])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]`;
const JOINING = String.raw`[\p{scx=Arabic}\u0900-\u0dff]`;
/** An emoji is drawn from its selectors and joiners, and Persian and Indic words are spelled with single joiners. */
const SEEN = String.raw`(?=\p{Emoji})\p{RGI_Emoji}|${JOINING}[\u200c\u200d](?=${JOINING})`;
const INVISIBLE = new RegExp(`(${SEEN})|${UNSEEN}`, 'gv');
const ANY_UNSEEN = new RegExp(UNSEEN, 'u');
/** Far quicker than the above. */
const BEYOND_ASCII = /[^\t\n -~]/;

/** Names the characters that the model reads and a person would not see. Only terminal colours are dropped. */
export function visible(text: string): string {
  if (!BEYOND_ASCII.test(text) || !ANY_UNSEEN.test(text)) return text;
  const name = (character: string, seen?: string): string =>
    seen ?? `‹U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, '0')}›`;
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

export function diffHtml(lines: DiffLine[]): string {
  const runs: { kind: LineKind; texts: string[] }[] = [];
  for (const { kind, text } of lines) {
    if (runs.at(-1)?.kind !== kind) runs.push({ kind, texts: [] });
    runs.at(-1)?.texts.push(text);
  }
  const html = runs.map(({ kind, texts }) => `<span class="${kind}">${marked(texts.join('\n'))}\n</span>`);
  return `<pre class="text diff">${html.join('')}</pre>`;
}
