import type { Outline } from './staging.ts';

// A step has one id in every agent that it has been in, so two agents' sessions can be laid side by side.

/** How a source stands to a session of the target that shares steps with it. */
export interface Continuation {
  /** The positions of the source's steps that the session lacks. Its summaries are not among them. */
  added: Set<number>;
  /** The session has steps of its own after the last that they share. */
  wentOn: boolean;
}

/** Returns undefined if they share no step. */
export function continuationOf(source: Outline[], session: Outline[]): Continuation | undefined {
  const held = new Set(session.map(({ id }) => id));
  const shared = source.findLastIndex((step) => isOwn(step) && held.has(step.id));
  if (shared < 0) return undefined;
  const added = new Set(stepsAfter(source, shared));
  const there = session.findIndex(({ id }) => id === source[shared].id);
  return { added, wentOn: stepsAfter(session, there).length > 0 };
}

/** Each agent keeps its own summaries, and the copies that follow them. */
const isOwn = ({ kind, isRepeat }: Outline): boolean => kind !== 'summary' && !isRepeat;

/** Converted replies that end the shared turn only spell it in more steps, as when a patch has become several edits. */
function stepsAfter(outline: Outline[], shared: number): number[] {
  const positions: number[] = [];
  for (let at = shared + 1; at < outline.length; at++) {
    const step = outline[at];
    const isRespelled = positions.length === 0 && step.kind === 'reply' && step.isConverted;
    if (isOwn(step) && !isRespelled) positions.push(at);
  }
  return positions;
}

/**
 * Whether a converted session holds no prompt that its origin lacks. Where records did not take their sources' ids,
 * in the first release and in agents whose prompts have none, they took their times.
 */
export function addsNothing(copy: Outline[], origin: Outline[]): boolean {
  const promptsOf = (outline: Outline[]): Outline[] => outline.filter(({ kind }) => kind === 'prompt');
  const theirs = promptsOf(origin);
  const ids = new Set(origin.map(({ id }) => id));
  return promptsOf(copy).every(({ id, time }, index) => ids.has(id) || time === theirs[index]?.time);
}
