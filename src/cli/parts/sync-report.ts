import { groupBy } from '../../base/collections.ts';
import type { Host } from '../../base/host.ts';
import { formatBytes, oneLine, plural } from '../../base/text.ts';
import { shortIds } from '../../flows/list.ts';
import type { AutoStatus } from '../../flows/sync/auto.ts';
import { failureText } from '../../flows/sync/failure.ts';
import type { SyncSetup } from '../../flows/sync/init.ts';
import type { SyncEntry } from '../../flows/sync/log.ts';
import type { SyncPushResult } from '../../flows/sync/push.ts';
import type { SyncResult, SyncWait } from '../../flows/sync/run.ts';
import type { SyncDifference, SyncStatus } from '../../flows/sync/status.ts';
import { abridged, clip, homeRelative, labelled, listed, localTime, section, table } from './printing.ts';

const NO_REMOTE = 'none; "baton sync init REMOTE" names one';
const TITLE_WIDTH = 60;
/** More than these are only counted. */
const NAMED_ARRIVALS = 5;

export function setupLines({ history, identity, remote, encrypted, sessions, form }: SyncSetup): string[] {
  const stored = plural(sessions, 'session');
  const done = {
    started: 'Started a history.',
    joined: `Joined a history of ${stored}.`,
    kept: `Sync is set up, with ${stored}.`,
  };
  return [
    ...labelled('Project', form === 'machine' ? 'all on this machine, whole and unmasked' : identity),
    ...labelled('Remote', remote ?? NO_REMOTE),
    ...labelled('Encrypted', encrypted ? 'yes; without the passphrase no other machine can read it' : 'no'),
    `${done[history]} ${NEXT_STEP[form === 'machine' ? 'machine' : 'project'][history]}`,
  ];
}

const SHOWS_STATUS = '"baton sync status" shows what differs.';
const NEXT_STEP = {
  machine: {
    started: '"baton sync" stores this machine in it, and "baton sync auto on" keeps doing so.',
    joined: '"baton sync" lands them, and "baton sync restore --trust" your settings.',
    kept: SHOWS_STATUS,
  },
  project: {
    started: '"baton sync push" stores your sessions in it.',
    joined: '"baton sync restore --all" lands them.',
    kept: SHOWS_STATUS,
  },
};

const DIFFERENCES: Record<SyncDifference['status'], string> = {
  new: 'new',
  grown: 'new turns',
  diverged: 'went on in both',
  revised: 'changed',
};

function differenceRows(differences: SyncDifference[], host: Host): string[] {
  const rows = differences.map(({ status, agent, id, title, path }) => {
    const what = path ? homeRelative(path, host) : `${id === title ? '' : `${id}: `}${clip(title, TITLE_WIDTH)}`;
    return [DIFFERENCES[status], agent, what];
  });
  return abridged(table(rows, '  '));
}

export function statusLines(status: SyncStatus, host: Host): string[] {
  const { identity, remote, local, store, stored, unsent, waiting } = status;
  const [pushing, landing] = waiting ? ['baton sync', 'baton sync'] : ['baton sync push', 'baton sync restore --all'];
  const isSame = local.length + store.length + (waiting?.length ?? 0) === 0;
  return [
    ...labelled('Project', waiting ? 'all on this machine' : identity),
    ...labelled('Remote', remote ?? NO_REMOTE),
    ...section(`Only here ("${pushing}" stores it)`, differenceRows(local, host)),
    ...section(`Only in the store ("${landing}" lands it)`, differenceRows(store, host)),
    ...waitLines(waiting ?? [], host),
    ...(unsent ? [`The remote lacks some of what is stored here. "${pushing}" sends it.`] : []),
    ...(isSame ? [`Nothing differs: ${plural(stored, 'session')} stored.`] : []),
  ];
}

export function pushLines({ sessions, bytes, remote, sent }: SyncPushResult, isMachine = false): string[] {
  if (sessions.length === 0)
    return [sent ? `Nothing is new. Sent the earlier pushes to ${remote}.` : 'Nothing is new.'];
  const where = remote ? `to ${remote}` : 'to the store on this machine, which has no remote';
  return [
    `Pushed ${isMachine ? summed(sessions) : plural(sessions.length, 'session')} (${formatBytes(bytes)}) ${where}.`,
  ];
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
  return table([['#', 'PUSHED', 'AGENT', 'ID', 'TURNS', 'COMMIT', 'TITLE', 'MESSAGE'], ...rows]);
}

export function entryLines(entry: SyncEntry): string[] {
  const { index, pushedAt, author, message = '' } = entry;
  return [
    ...labelled('Index', `${index}`),
    ...labelled('Pushed', `${localTime(pushedAt)}${author ? ` by ${author}` : ''}`),
    ...labelled('Commit', codeOf(entry)),
    ...labelled('Message', message),
  ];
}

const SUMS: [SyncDifference['status'], (count: number) => string][] = [
  ['new', (count) => plural(count, 'new session')],
  ['grown', (count) => `new turns of ${plural(count, 'session')}`],
  ['diverged', (count) => `${plural(count, 'session')} that went on in two places`],
  ['revised', (count) => plural(count, 'changed file')],
];

function summed(differences: SyncDifference[]): string {
  const groups = groupBy(differences, ({ status }) => status);
  return listed(SUMS.flatMap(([status, say]) => (groups.has(status) ? say(groups.get(status)?.length ?? 0) : [])));
}

function waitLines(waiting: SyncWait[], host: Host): string[] {
  const lines = waiting.map(({ project, reason, sessions }) => {
    const what = sessions.length > 0 ? plural(sessions.length, 'session') : project ? 'memory' : 'sessions';
    if (!project) return `Waiting: ${what}. ${oneLine(reason ?? '')}`;
    return `Waiting: ${what} of ${oneLine(homeRelative(project, host))}, until that project is on this machine.`;
  });
  return abridged(lines, 4);
}

export function roundLines(result: SyncResult, dryRun: boolean, host: Host): string[] {
  const { received, sent, waiting, deleted, bytes, remote, unsent, offline } = result;
  const sending = `${summed(sent)} (${formatBytes(bytes)})`;
  const done = unsent || !remote ? `Stored ${sending} on this machine.` : `Sent ${sending}.`;
  const lines = [
    ...(received.length > 0 ? [`${dryRun ? 'Would receive' : 'Received'} ${summed(received)}.`] : []),
    ...(received.length <= NAMED_ARRIVALS ? differenceRows(received, host) : []),
    ...(sent.length > 0 ? [dryRun ? `Would send ${summed(sent)}.` : done] : []),
    ...waitLines(waiting, host),
    ...abridged(
      deleted.map(({ id }) => `A session that was deleted here has gone on elsewhere: "baton sync restore ${id}".`),
      3,
    ),
    ...(unsent && !dryRun ? ['The remote lacks some of what is stored here. The next sync sends it.'] : []),
  ];
  return lines.length > 0 ? lines : [offline ? 'Nothing is new here.' : 'Up to date.'];
}

export function forgetLines(forgotten: SyncEntry[]): string[] {
  return [
    `Forgot ${plural(forgotten.length, 'session')}. The other machines drop it from their sync stores when they next sync.`,
    "The agents' own copies stay until you delete them, and are not stored again.",
  ];
}

export function autoLines({ on, scheduler, everyMinutes, failure }: AutoStatus): string[] {
  const state = on ? `on: ${scheduler} runs it every ${everyMinutes} minutes` : 'off';
  return [`Automatic sync is ${state}.`, ...(failure ? [oneLine(failureText(failure))] : [])];
}
