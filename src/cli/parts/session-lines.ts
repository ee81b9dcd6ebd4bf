import { groupBy } from '../../base/collections.ts';
import { plural, revealed } from '../../base/text.ts';
import type { LandedSession } from '../../flows/land/sessions.ts';
import { abridged, clip, labelled, section, table } from './printing.ts';

// How previews, plans and results speak of sessions.

type Shown = Pick<LandedSession, 'agent' | 'id' | 'project' | 'title' | 'turns'>;
export type Status = LandedSession['status'] | 'failed' | 'skipped';

/** For a column, and for a sentence with a count. */
const STATUS_WORDS: Record<Status, [string, (count: number) => string]> = {
  new: ['new', (count) => plural(count, 'new session')],
  updated: ['added to', (count) => `additions to ${plural(count, 'session')}`],
  forked: ['second copy', (count) => `a second copy of ${plural(count, 'session')} that went on in both places`],
  unchanged: ['already here', (count) => `${plural(count, 'session')} ${count === 1 ? 'was' : 'were'} already here`],
  pending: ['not yet', (count) => `${plural(count, 'session')} cannot land yet`],
  failed: ['failed', (count) => `${plural(count, 'session')} failed`],
  skipped: ['skipped', (count) => `${plural(count, 'session')} ${count === 1 ? 'was' : 'were'} skipped`],
};
const WRITTEN: Status[] = ['new', 'updated', 'forked'];
const TITLE_WIDTH = 50;
/** More than these are counted by project. */
const LISTED_SESSIONS = 30;

export function statusWord(status: Status): string {
  return STATUS_WORDS[status][0];
}

/** Phrases for the sessions that were written, and sentences for the others. */
export function statusCounts(sessions: { status: Status }[]): { written: string[]; others: string[] } {
  const groups = groupBy(sessions, ({ status }) => status);
  const say = (status: Status): string[] =>
    groups.has(status) ? [STATUS_WORDS[status][1](groups.get(status)?.length ?? 0)] : [];
  const others = (Object.keys(STATUS_WORDS) as Status[]).filter((status) => !WRITTEN.includes(status));
  return { written: WRITTEN.flatMap(say), others: others.flatMap(say).map((text) => `${text}.`) };
}

export function oneSessionLines({ title, agent, id, turns }: Shown, more = ''): string[] {
  return labelled('Session', `${title} (${agent} ${id}, ${plural(turns, 'turn')}${more})`);
}

export function sessionRow({ agent, id, turns, title }: Shown): string[] {
  return [agent, id, plural(turns, 'turn'), clip(title, TITLE_WIDTH)];
}

/** Every session is accounted for: in a row of its own, or in its project's count if there are many. */
export function sessionRows<Each extends Shown>(
  sessions: Each[],
  rowOf: (session: Each) => string[],
  statusOf: (session: Each) => string[] = () => [],
): string[] {
  if (sessions.length <= LISTED_SESSIONS)
    return table(
      sessions.map((session) => [...statusOf(session), ...rowOf(session)]),
      '  ',
    );
  const groups = groupBy(sessions, (each) => [...statusOf(each), each.agent, each.project].join('\n'));
  const rows = [...groups.values()].map((group) => {
    const [first] = group;
    return [...statusOf(first), first.agent, plural(group.length, 'session'), `in ${first.project}`];
  });
  return abridged(table(rows, '  '), 2 * LISTED_SESSIONS);
}

/** The sender's words, set off by a bar so that none can pass for a line of baton's. */
export function messageLines(title: string, message: string | undefined): string[] {
  return section(title, message ? revealed(message).replace(/^/gm, '  | ').split('\n') : []);
}
