let measure: ((text: string) => number) | undefined;

/** How many terminal columns a text takes. The Unicode tables are slow to load, and most text is ASCII. */
export default function widthOf(text: string): number {
  if (/^[ -~]*$/.test(text)) return text.length;
  measure ??= (require('fast-string-width') as { default: typeof widthOf }).default;
  return measure(text);
}

let segmenter: Intl.Segmenter | undefined;

/** What a reader takes for single characters, such as a letter with its accent. */
export function charactersOf(text: string): string[] {
  if (/^[ -~…]*$/.test(text)) return [...text];
  segmenter ??= new Intl.Segmenter();
  return Array.from(segmenter.segment(text), ({ segment }) => segment);
}

/** One line in at most `width` columns, with an ellipsis in place of its start or its end. */
export function clip(text: string, width: number, cut: 'start' | 'end' = 'end'): string {
  if (widthOf(text) <= width) return text;
  if (width < 1) return '';
  const characters = charactersOf(text);
  if (cut === 'start') characters.reverse();
  let room = width - 1;
  const overflow = characters.findIndex((character) => {
    room -= widthOf(character);
    return room < 0;
  });
  const kept = [...characters.slice(0, overflow), '…'];
  return (cut === 'start' ? kept.reverse() : kept).join('');
}
