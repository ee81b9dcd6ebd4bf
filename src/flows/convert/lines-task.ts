import type { Task } from '../../bundle/workers/pool.ts';
import { toJsonLines } from '../../jsonl/lines.ts';
import { createScanner, type Scan, type ScannerOptions } from '../../redact/index.ts';

export interface Values {
  values: object[];
  /** About as many as their lines will have. */
  bytes: number;
}

/** Spells values as JSON Lines, and looks through those for secrets if there are rules. */
export const LINES: Task<{ rules?: ScannerOptions; source: string }, Values, { batch: Uint8Array; found?: Scan }[]> = {
  name: 'lines',
  bytesOf: ({ bytes }) => bytes,
  start({ rules, source }) {
    const scan = rules && createScanner(rules);
    return ({ values }) =>
      Array.from(toJsonLines(values, source, lineOf), (batch) => ({ batch, found: scan?.(batch, 'json') }));
  },
};

/** `JSON.stringify` escapes only the surrogates that lack their pair. The other branch passes over escaped backslashes. */
const HALF_CHARACTER = /\\(?:\\|ud[89a-f][0-9a-f]{2})/g;

/** Half a character becomes U+FFFD. Codex would drop its whole record, and vendors' APIs refuse the request. */
function lineOf(value: unknown): string {
  const line = JSON.stringify(value);
  return line.includes('\\ud') ? line.replace(HALF_CHARACTER, (found) => (found === '\\\\' ? found : '\ufffd')) : line;
}
