export const MASK_START = '[REDACTED:';
/** What to search bytes for: Node finds up to seven of them six times faster than more. */
export const MASK_CLUE = MASK_START.slice(0, 7);

/** Matches one mask. The groups are its kind and its number. It has no flags, so it keeps no state. */
export const MASK_PATTERN = /\[REDACTED:(?<kind>[a-z0-9][a-z0-9-]{0,63})#(?<n>\d{1,15})\]/;

/** Starts the kind of a mask that only a view has: the bundle holds the secret itself. */
export const EXPOSED = 'exposed-';

const LONGEST_MASK = 91;

export function formatMask(kind: string, n: number): string {
  return `${MASK_START}${kind}#${n}]`;
}

export function* findMasks(bytes: Buffer): Generator<{ kind: string; start: number; end: number }> {
  for (let start = bytes.indexOf(MASK_CLUE); start >= 0; start = bytes.indexOf(MASK_CLUE, start + 1)) {
    const match = MASK_PATTERN.exec(bytes.toString('latin1', start, start + LONGEST_MASK));
    if (match?.index === 0) yield { kind: match[1], start, end: start + match[0].length };
  }
}
