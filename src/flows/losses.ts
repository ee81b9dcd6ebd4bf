import type { LeftOut } from '../session/counts.ts';

/** What would take effect on resume. It is dropped on purpose, and only `trust` keeps it. */
const STATE: LeftOut[] = [
  'permission and mode settings',
  'permission records',
  'workspace directories',
  'model settings',
  'schedules, goals and queued work',
  'checkpoint records',
  'checkpoint files',
  'state files',
];

/** What an agent keeps for itself or makes again, and the files of turns that are counted themselves. */
const BOOKKEEPING: (LeftOut | 'agent notices')[] = [
  'reasoning blocks',
  'system prompts',
  'system prompts and tool lists',
  'system prompt and memory copies',
  'tool lists',
  'injected messages',
  'agent notices',
  'request copies',
  'whole-file copies',
  'context records',
  'bookkeeping records',
  'context and bookkeeping records',
  'other records',
  'files of rewound turns',
  'files of other turns',
];

const UNMISSED = new Set<string>([...STATE, ...BOOKKEEPING]);

/** Of all that was left out, what a person would miss. A kind that is not listed above counts as a loss. */
export function realLosses(leftOut: Record<string, number>): Record<string, number> {
  return Object.fromEntries(Object.entries(leftOut).filter(([kind]) => !UNMISSED.has(kind)));
}

export function hasState(leftOut: Record<string, number>): boolean {
  return STATE.some((kind) => kind in leftOut);
}
