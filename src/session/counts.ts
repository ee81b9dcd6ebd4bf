import { Tally } from '../base/collections.ts';

// What a filter may keep, and its count of what it kept and left out.

/** What a filter keeps besides the conversation. */
export interface Policy {
  /** Stored state that takes effect on resume, and checkpoints. */
  state: boolean;
  /** Reasoning that the vendor signs or encrypts. */
  reasoning: boolean;
  /** Leaves out dead branches. That takes a look ahead, so `filtered` does it, and a filter alone does not. */
  liveOnly?: boolean;
}

/** `turns` are the typed prompts in `TRANSCRIPT`, and `plan NAME` its records that name that plan. */
export type Kept = 'turns' | 'images' | 'reasoning' | 'account records' | `plan ${string}`;

/** People read these, and they are keys in JSON reports, so a released one keeps its spelling. */
export type LeftOut =
  // Conversation
  | 'rewound turns'
  | 'files of rewound turns'
  | 'turns that were not chosen'
  | 'files of other turns'
  | 'turns that hand the session over'
  | 'undone messages'
  | 'subagent logs'
  | 'commands hidden from the model'
  | 'reasoning blocks'
  | 'encrypted summaries'
  // State
  | 'permission and mode settings'
  | 'permission records'
  | 'workspace directories'
  | 'model settings'
  | 'schedules, goals and queued work'
  | 'checkpoint records'
  | 'checkpoint files'
  | 'state files'
  // Context
  | 'system prompts'
  | 'system prompts and tool lists'
  | 'system prompt and memory copies'
  | 'tool lists'
  | 'injected messages'
  | 'request copies'
  | 'whole-file copies'
  | 'context records'
  | 'bookkeeping records'
  | 'context and bookkeeping records'
  // Files
  | 'attachments'
  | 'links to attachments'
  | 'artifacts'
  | 'other files'
  // What is missing or cannot be read
  | 'missing images'
  | 'missing parent rollouts'
  | 'damaged lines'
  | 'undecodable steps'
  | 'undecodable fields'
  | 'unknown records'
  | 'other records'
  | "records of opencode's newer session model";

/** No mask reaches into signed reasoning, so packing must learn of any that stays. Filters therefore ask below. */
const REASONING = Symbol('reasoning');

export interface FilterContext {
  readonly state: boolean;
  readonly [REASONING]: boolean;
  kept: Tally<Kept>;
  leftOut: Tally<LeftOut>;
}

export function filterContext({ state, reasoning }: Policy): FilterContext {
  return { state, [REASONING]: reasoning, kept: new Tally(), leftOut: new Tally() };
}

/** The same policy, with counts of its own. */
export function countedApart(context: FilterContext): FilterContext {
  return { ...context, kept: new Tally(), leftOut: new Tally() };
}

/** Whether blocks of reasoning stay. They are counted either way. */
export function keepsReasoning(context: FilterContext, blocks = 1): boolean {
  if (context[REASONING]) context.kept.add('reasoning', blocks);
  else context.leftOut.add('reasoning blocks', blocks);
  return context[REASONING];
}

/** Whether reasoning stays that is sealed inside another block. It is counted if it does. */
export function keepsSignature(context: FilterContext): boolean {
  return context[REASONING] && keepsReasoning(context);
}

/** Whether what only refers to reasoning, or repeats what is counted elsewhere, has to go because the reasoning does. */
export function dropsReasoning(context: FilterContext): boolean {
  return !context[REASONING];
}

/** Counts one record or file, and returns the verdict on it. */
export function leaveOut({ leftOut }: FilterContext, kind: LeftOut): false {
  leftOut.add(kind);
  return false;
}

/** How an agent's kinds of record are counted. The first pattern that matches decides. */
export function reasons(fallback: LeftOut, ...table: [RegExp, LeftOut][]): (kind: string) => LeftOut {
  return (kind) => table.find(([pattern]) => pattern.test(kind))?.[1] ?? fallback;
}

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

/** An export is meant to keep state and reasoning too. */
export function isMissedByOwner(kind: string): boolean {
  return kind === 'reasoning blocks' || !BOOKKEEPING.some((each) => each === kind);
}

export function hasState(leftOut: Record<string, number>): boolean {
  return STATE.some((kind) => kind in leftOut);
}
