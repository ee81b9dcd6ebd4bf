import { formatBytes, plural } from '../../base/text.ts';
import { shortIds } from '../../flows/list.ts';
import type { SyncSetup } from '../../flows/sync/init.ts';
import type { SyncEntry } from '../../flows/sync/log.ts';
import type { SyncPushResult } from '../../flows/sync/push.ts';
import type { SyncDifference, SyncStatus } from '../../flows/sync/status.ts';
import { section } from './landing-report.ts';
import { abridged, clip, labelled, localTime, table } from './printing.ts';

const NO_REMOTE = 'none; "baton sync init REMOTE" names one';
const TITLE_WIDTH = 60;

export function setupLines({ history, identity, remote, encrypted, sessions }: SyncSetup): string[] {
  const outcome = {
    started: 'Started a history. "baton sync push" stores your sessions in it.',
    joined: `Joined a history of ${plural(sessions, 'session')}. "baton sync restore --all" lands them.`,
    kept: `Sync is set up, with ${plural(sessions, 'session')}. "baton sync status" shows what differs.`,
  };
  return [
    ...labelled('Project', identity),
    ...labelled('Remote', remote ?? NO_REMOTE),
    ...labelled('Encrypted', encrypted ? 'yes; without the passphrase no other machine can read it' : 'no'),
    outcome[history],
  ];
}

export function statusLines({ identity, remote, local, store, stored, unsent }: SyncStatus): string[] {
  const rows = (differences: SyncDifference[]): string[] =>
    abridged(
      table(
        differences.map(({ status, agent, id, title }) => [status, agent, id, clip(title, TITLE_WIDTH)]),
        '  ',
      ),
    );
  return [
    ...labelled('Project', identity),
    ...labelled('Remote', remote ?? NO_REMOTE),
    ...section('Only here ("baton sync push" stores it)', rows(local)),
    ...section('Only in the store ("baton sync restore --all" lands it)', rows(store)),
    ...(unsent ? ['The remote lacks some of what is stored here. "baton sync push" sends it.'] : []),
    ...(local.length + store.length === 0 ? [`Nothing differs: ${plural(stored, 'session')} stored.`] : []),
  ];
}

export function pushLines({ sessions, bytes, remote, sent }: SyncPushResult): string[] {
  if (sessions.length === 0)
    return [sent ? `Nothing is new. Sent the earlier pushes to ${remote}.` : 'Nothing is new.'];
  const where = remote ? `to ${remote}` : 'to the store on this machine, which has no remote';
  return [`Pushed ${plural(sessions.length, 'session')} (${formatBytes(bytes)}) ${where}.`];
}

function codeOf({ branch, commit, dirty }: SyncEntry): string {
  return [branch, commit?.slice(0, 10), dirty && '(dirty)'].filter(Boolean).join(' ');
}

export function logLines(entries: SyncEntry[]): string[] {
  if (entries.length === 0) return ['No stored session fits.'];
  const short = shortIds([...new Set(entries.map(({ id }) => id))]);
  const times = new Map([...new Set(entries.map(({ pushedAt }) => pushedAt))].map((at) => [at, localTime(at)]));
  const rows = entries.map((entry) => {
    const { index, pushedAt, agent, id, turns, title, message = '' } = entry;
    const [time, name] = [times.get(pushedAt) ?? '', short.get(id) ?? id];
    return [`${index}`, time, agent, name, `${turns}`, codeOf(entry), clip(title, TITLE_WIDTH), message];
  });
  return table([['#', 'PUSHED', 'AGENT', 'ID', 'TURNS', 'CODE', 'TITLE', 'MESSAGE'], ...rows]);
}

export function entryLines(entry: SyncEntry): string[] {
  const { index, pushedAt, author, message = '' } = entry;
  return [
    ...labelled('Index', `${index}`),
    ...labelled('Pushed', `${localTime(pushedAt)}${author ? ` by ${author}` : ''}`),
    ...labelled('Code', codeOf(entry)),
    ...labelled('Message', message),
  ];
}
