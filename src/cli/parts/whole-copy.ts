import { oneLine } from '../../base/text.ts';
import type { PackSummary } from '../../flows/pack/summary.ts';

// What `export` and `send --all` have in common.

/** It has no default, since that depends on whether there is a terminal. */
export const MACHINE_REDACT = {
  redact: { type: 'boolean', describe: 'Mask secrets. That is the default, except for a whole machine on a terminal' },
} as const;

/** Never abridged: someone wipes a machine on the strength of this. */
export function stayingLines({ staysBehind, notes }: PackSummary): string[] {
  if (!staysBehind) return [];
  const leftOut = notes.filter((note) => /^Left out|(could not|cannot) be read/.test(note));
  const lines = [...staysBehind, ...leftOut, "Your projects' own files, and all else outside the agents' folders"];
  return ['Stays behind:', ...lines.map((line) => `  ${oneLine(line)}`)];
}
