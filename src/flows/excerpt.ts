import type { Tally } from '../base/collections.ts';
import { UsageError } from '../base/errors.ts';
import { plural } from '../base/text.ts';
import { type Adapter, INERT, type Session, type SessionFile, TRANSCRIPT } from '../session/adapter.ts';
import { filterContext, type LeftOut } from '../session/counts.ts';
import { titleFrom } from '../session/files.ts';
import { filtered, sieveFor, sift } from '../session/filtering.ts';
import { uuidFrom, withIds } from '../session/ids.ts';
import { liveSession, unreachedFiles } from '../session/pruning.ts';
import { cutLog, promptsIn, turnsIn } from '../session/turns.ts';

export interface TurnOptions {
  /** Only these turns of one session, such as `3-7,9-`, numbered as `inspect` shows them. */
  turns?: string;
  /** Only this many turns from its end. */
  lastTurns?: number;
}

/** Which turns an excerpt holds, of how many. */
export interface Excerpt {
  turns: string;
  of: number;
}

/** A session with its files read. */
export interface SessionWithFiles {
  session: Session;
  files: SessionFile[];
  excerpt?: Excerpt;
}

/** `last` is infinite for a range that is open at its end. */
type TurnRange = { first: number; last: number };

/** Whether only some turns are wanted. Throws if they are asked for wrongly. */
export function choosesTurns({ turns, lastTurns }: TurnOptions, sessions = 1): boolean {
  if (turns === undefined && lastTurns === undefined) return false;
  if (turns !== undefined && lastTurns !== undefined) throw new UsageError('Give either --turns or --last-turns.');
  if (turns !== undefined) parseRanges(turns);
  else if (!Number.isInteger(lastTurns) || Number(lastTurns) < 1)
    throw new UsageError('--last-turns takes a whole number, from 1 up.');
  if (sessions > 1) throw new UsageError(`Turns are chosen from one session, and these are ${sessions}. Give its id.`);
  return true;
}

function parseRanges(typed: string): TurnRange[] {
  const parts = typed
    .normalize('NFKC')
    .replace(/\s*(?:[-–—]|\.\.)\s*/g, '-')
    .match(/[^\s,]+/g) ?? [''];
  return parts.map((part) => {
    const [, from, dash, to] = /^(\d*)(-?)(\d*)$/.exec(part) ?? [];
    const range = { first: Number(from || 1), last: dash ? Number(to || Infinity) : Number(from) };
    if ((from || to) && range.first >= 1 && range.last >= range.first) return range;
    throw new UsageError(`--turns takes numbers from 1 and rising ranges, such as 3-7,9-; "${part}" is neither.`);
  });
}

/** Such as `3-7,9`. The numbers rise. */
export function spellTurns(numbers: number[]): string {
  const runs: TurnRange[] = [];
  for (const number of numbers) {
    const run = runs.at(-1);
    if (run?.last === number - 1) run.last = number;
    else runs.push({ first: number, last: number });
  }
  return runs.map(({ first, last }) => (first === last ? first : `${first}-${last}`)).join(',');
}

/** A session as it would go to someone else, with the transcript filtered, so that its turns can be told. */
export function liveAndInert(
  adapter: Adapter,
  { session, files }: SessionWithFiles,
  leftOut: Tally<LeftOut>,
): SessionWithFiles {
  const live = liveSession(adapter.format, { title: session.title, files }, leftOut);
  const [log, ...others] = live.files;
  const keep = adapter.format.filter({ ...filterContext(INERT), leftOut })(TRANSCRIPT);
  // It is read many times from here on, so what the filter drops is counted in a pass of its own.
  if (keep) for (const _ of sift(log.read(), sieveFor(TRANSCRIPT, keep, leftOut)));
  return { session: { ...session, title: live.title }, files: [filtered(adapter, log), ...others] };
}

/**
 * The chosen turns of a live, inert session, as a session of its own with the files that those turns made.
 * If all turns are chosen, it is the session itself.
 */
export function excerptOf(
  adapter: Adapter,
  whole: SessionWithFiles,
  choice: TurnOptions,
  leftOut: Tally<LeftOut>,
): SessionWithFiles {
  const { format, landing } = adapter;
  const [log, ...others] = whole.files;
  const turns = turnsIn(adapter, log);
  const ranges =
    choice.turns === undefined
      ? [{ first: Math.max(1, turns.length + 1 - Number(choice.lastTurns)), last: Infinity }]
      : parseRanges(choice.turns);
  const beyond = ranges.flatMap(({ first, last }) => [first, last]).find((n) => n > turns.length && n < Infinity);
  if (beyond) {
    const has = `The session has ${plural(turns.length, 'turn')}, so there is no turn ${beyond}.`;
    throw new UsageError(`${has} "baton inspect ${whole.session.id} --transcript" numbers them.`);
  }
  const numbers = turns.map((_, at) => at + 1).filter((n) => ranges.some(({ first, last }) => n >= first && n <= last));
  if (numbers.length === turns.length) return whole;
  leftOut.add('turns that were not chosen', turns.length - numbers.length);

  const chosen = new Set(numbers);
  const cut = filtered(adapter, cutLog(adapter, log, { turns, keeps: (turn) => chosen.has(turn), isExcerpt: true }));
  const unreached = unreachedFiles(format, [cut, ...others]);
  // A file of the whole session, such as its title, may tell of any turn.
  const made = others.filter((file) => !unreached.has(file) && format.referencesTo?.(file, whole.files));
  leftOut.add('files of other turns', others.length - made.length);

  const spelled = spellTurns(numbers);
  // With an open end the id stays as the session grows, so that a later excerpt continues this one.
  const seed = ranges.some(({ last }) => last === Infinity) ? spelled.replace(/(\d+)(-\d+)?$/, '$1-') : spelled;
  const { id: source, project, updatedAt } = whole.session;
  const id = (landing?.deriveId ?? uuidFrom)(`${source} turns ${seed}`);
  const title = titleFrom(`[excerpt ${spelled}] ${promptsIn(adapter, cut)[0] ?? ''}`);
  const addition = {
    text: title,
    id: uuidFrom(`${id} title`),
    sessionId: source,
    project,
    time: Math.round(updatedAt),
  };
  const files = [cut, ...made];
  const titled = new Map([...files, ...(format.writeTitle?.(files, addition) ?? [])].map((file) => [file.name, file]));
  // A short id is a word that someone chose, and may stand in the text as that.
  const ids = new Map(source.length >= 16 ? [[source, id]] : []);
  return {
    session: { ...whole.session, id, title },
    files: [...titled.values()].map((file) => withIds(file, ids)),
    excerpt: { turns: spelled, of: turns.length },
  };
}
