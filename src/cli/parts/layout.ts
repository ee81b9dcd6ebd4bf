import type { Os } from '../../host.ts';
import { oneLine } from '../../text.ts';
import widthOf from '../../width.ts';

export { widthOf };

/** Columns that line up, whatever the width of their characters. */
export function table(rows: string[][], indent = ''): string[] {
  const cells = rows.map((row) => row.map((cell) => oneLine(cell)));
  const widths: number[] = [];
  for (const row of cells)
    for (const [column, cell] of row.entries()) widths[column] = Math.max(widths[column] ?? 0, widthOf(cell));
  const pad = (cell: string, column: number): string => cell + ' '.repeat(widths[column] - widthOf(cell));
  return cells.map((row) => `${indent}${row.map(pad).join('  ')}`.trimEnd());
}

/** `3 images, 1 binary file`, from counts by plural phrase. */
export function counted(counts: Record<string, number>): string {
  const singular = (phrase: string): string =>
    /,| and /.test(phrase) ? `of the ${phrase}` : phrase.replace(/ies$/, 'y').replace(/s$/, '');
  return Object.entries(counts)
    .map(([phrase, count]) => `${count} ${count === 1 ? singular(phrase) : phrase}`)
    .join('; ');
}

/** The first rows, and how many more there are. */
export function abridged(lines: string[], most = 12): string[] {
  return lines.length <= most + 1
    ? lines
    : [...lines.slice(0, most), `  and ${lines.length - most} more (--json lists all)`];
}

export function labelled(label: string, text: string): string[] {
  return text === '' ? [] : [`${`${label}:`.padEnd(13)}${oneLine(text)}`];
}

/** A command that can be pasted into a POSIX shell or PowerShell, whatever its words hold. */
export function commandLine(argv: string[], os: Os): string {
  const isPlain = (word: string): boolean => (os === 'windows' ? /^[\w./:\\-]+$/ : /^[\w./:@=+-]+$/).test(word);
  const quote = (word: string): string =>
    os === 'windows' ? word.replace(/['‘’‚‛]/g, '$&$&') : word.replaceAll("'", "'\\''");
  return argv.map((word) => (isPlain(word) ? word : `'${quote(word)}'`)).join(' ');
}
