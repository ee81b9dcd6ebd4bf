import type { Host } from '../../base/host.ts';
import { type Adapter, landingOf, type Session, type SessionFile } from '../../session/adapter.ts';
import { finderIn } from '../select.ts';
import { type Outline, outlineIn, type Staged } from './staging.ts';

// A step has one id in every agent that it has been in, so two agents' sessions can be laid side by side.

export type Lookup = (id: string) => { session: Session; files: SessionFile[] } | undefined;

/** Looks sessions up in the target's store. */
export function lookupIn(host: Host, target: Adapter): Lookup {
  const find = finderIn(host, target);
  return (id) => {
    const session = find(id);
    return session && { session, files: target.store.files(host, session) };
  };
}

/** A session of the target's that shares steps with the source. */
export interface RelatedSession extends NonNullable<ReturnType<Lookup>> {
  outline: Outline[];
  /** The positions of the source's steps that it lacks. Summaries are not among them. */
  added: Set<number>;
  /** Both have steps of their own after the last that they share. */
  hasParted: boolean;
}

/**
 * Looks for the session that takes the source's new steps: the one that it came from, or else its earlier conversion,
 * whose id is `firstId`. Where that has gone on as well, a fork takes its id from the first step that it lacks.
 */
export function findPlace(
  { origins, outline }: Staged,
  target: Adapter,
  find: Lookup,
  firstId: string,
): { id: string; relative?: RelatedSession; forkedFrom?: string } {
  if (!target.format.dialect?.continues) return { id: firstId };
  const relativeAt = (id: string): RelatedSession | undefined => relate(outline, target, find(id));
  let forkedFrom: string | undefined;
  for (const { label, id } of origins) {
    const relative = label === target.label ? relativeAt(id) : undefined;
    if (relative?.hasParted) forkedFrom ??= id;
    else if (relative) return { id, relative };
  }
  for (let id = firstId; ; forkedFrom = firstId) {
    const relative = relativeAt(id);
    if (!relative?.hasParted) return { id, relative, forkedFrom };
    const [next] = relative.added;
    id = landingOf(target).deriveId(`${id} from ${outline[next].id}`);
  }
}

/** Returns undefined if they share no step. */
function relate(source: Outline[], target: Adapter, stored: ReturnType<Lookup>): RelatedSession | undefined {
  if (!stored) return undefined;
  const outline = outlineIn(target, stored.files);
  const held = new Set(outline.map(({ id }) => id));
  const shared = source.findLastIndex((step) => isOwn(step) && held.has(step.id));
  const there = outline.findIndex(({ id }) => id === source[shared]?.id);
  const [ours, theirs] = [stepsAfter(source, shared), stepsAfter(outline, there)];
  let alike = 0;
  while (isSamePrompt(source[ours[alike]], outline[theirs[alike]])) alike++;
  if (shared < 0 && alike === 0) return undefined;
  const hasParted = ours.length > alike && theirs.length > alike;
  return { ...stored, outline, added: new Set(ours.slice(alike)), hasParted };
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
