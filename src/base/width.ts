let measure: ((text: string) => number) | undefined;

/** How many terminal columns a text takes. The Unicode tables are slow to load, and most text is ASCII. */
export default function widthOf(text: string): number {
  if (/^[ -~]*$/.test(text)) return text.length;
  measure ??= (require('fast-string-width') as { default: typeof widthOf }).default;
  return measure(text);
}
