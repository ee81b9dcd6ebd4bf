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
  const there = session.findIndex(({ id }) => id === source[shared]?.id);
  const [ours, theirs] = [stepsAfter(source, shared), stepsAfter(session, there)];
  let alike = 0;
  while (isSamePrompt(source[ours[alike]], session[theirs[alike]])) alike++;
  if (shared < 0 && alike === 0) return undefined;
  return { added: new Set(ours.slice(alike)), wentOn: theirs.length > alike };
}

/** Some agents have no id for a prompt, or one for a prompt and its images. A converted step also keeps its time. */
function isSamePrompt(one?: Outline, other?: Outline): boolean {
  return one?.kind === 'prompt' && other?.kind === 'prompt' && one.time === other.time;
}

/** Each agent keeps its own summaries, and the copies that follow them. */
const isOwn = ({ kind, isRepeat }: Outline): boolean => kind !== 'summary' && !isRepeat;

/** Leaves out the further parts of the shared step itself. */
function stepsAfter(outline: Outline[], shared: number): number[] {
  const positions: number[] = [];
  for (let at = shared + 1; at < outline.length; at++) {
    const step = outline[at];
    const isShared = positions.length === 0 && step.kind === 'reply' && step.isRespelled;
    if (isOwn(step) && !isShared) positions.push(at);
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
