import type { Host, Os } from '../../base/host.ts';
import { oneLine } from '../../base/text.ts';
import widthOf from '../../base/width.ts';

export { counted } from '../../base/text.ts';
export { charactersOf, clip } from '../../base/width.ts';
export { widthOf };

/** Columns that line up, whatever the width of their characters. */
export function table(rows: string[][], indent = ''): string[] {
  const cells = rows.map((row) => row.map((cell) => oneLine(cell)));
  const widths: number[] = [];
  for (const row of cells)
    for (const [column, cell] of row.entries()) widths[column] = Math.max(widths[column] ?? 0, widthOf(cell));
  return cells.map((row) => `${indent}${row.map((cell, column) => pad(cell, widths[column])).join('  ')}`.trimEnd());
}

export function pad(text: string, width: number): string {
  return text + ' '.repeat(Math.max(0, width - widthOf(text)));
}

/** A path with `~` for the home. */
export function homeRelative(path: string, { home }: Host): string {
  const rest = path.slice(home.length);
  return path.startsWith(home) && /^([\\/]|$)/.test(rest) ? `~${rest}` : path;
}

/** The first rows, and how many more there are. */
export function abridged(lines: string[], most = 12, lister = '--json'): string[] {
  return lines.length <= most + 1
    ? lines
    : [...lines.slice(0, most), `  and ${lines.length - most} more (${lister} lists all)`];
}

export function labelled(label: string, text: string): string[] {
  return text === '' ? [] : [`${`${label}:`.padEnd(13)}${oneLine(text)}`];
}

export function section(title: string, lines: string[]): string[] {
  return lines.length > 0 ? [`${title}:`, ...lines] : [];
}

/** As in a sentence: "a, b and c". */
export function listed(items: string[]): string {
  return items.length > 1 ? `${items.slice(0, -1).join(', ')} and ${items.at(-1)}` : items.join('');
}

/** A command that can be pasted into sh, fish or PowerShell, and runs nothing else whatever its words hold. */
export function commandLine(argv: string[], os: Os): string {
  // A line break would let half of a command be copied, and printing drops escape sequences with any quote in them.
  const words = argv.map((word) => word.replace(/[\p{Cc}\p{Zl}\p{Zp}\u202a-\u202e\u2066-\u2069]/gu, '\uFFFD'));
  return words.map(os === 'windows' ? quoteOnWindows : quote).join(' ');
}

/** PowerShell also ends a string at a typographic quote, and fish reads a backslash even in single quotes. */
function quote(word: string): string {
  if (/^[\w./:+-][\w./:@=+-]*$/.test(word)) return word;
  if (!/['‘-‛\\]/.test(word)) return `'${word}'`;
  if (!/["“-„$`\\!]/.test(word)) return `"${word}"`;
  const spelled = word.replace(/(['‘-‛\\]+)|[^'‘-‛\\]+/g, (run, isSpecial) =>
    isSpecial ? `"${run.replaceAll('\\', '\\\\')}"` : `'${run}'`,
  );
  // PowerShell joins such runs into one word only if the word starts unquoted.
  return spelled.replace(/^'([\w/])/, "$1'").replace(/^(.)''/, '$1');
}

/** Windows takes either slash, so no backslash has to stand where sh or fish would read it as an escape. */
function quoteOnWindows(word: string): string {
  const safe = word.replace(/\\+/g, (run, at) =>
    /^'?$/.test(word.charAt(at + run.length)) ? '/'.repeat(run.length) : run,
  );
  return /^[\w./:\\-]+$/.test(safe) ? safe : `'${safe.replace(/['‘-‛]/g, '$&$&')}'`;
}

/** Swedish dates are written as ISO's, here in the local time zone. */
export function localTime(at: string): string {
  return new Date(at).toLocaleString('sv', { dateStyle: 'short', timeStyle: 'short' });
}
