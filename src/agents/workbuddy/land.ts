import { join } from 'node:path';
import type { Host } from '../../base/host.ts';
import type { Address, Arrival, ArrivalChanges, LandContext } from '../../session/adapter.ts';
import { landLogs, logInPlace } from '../../session/stores/landing.ts';
import type { LogSession } from '../../session/stores/logs.ts';
import { changeRows } from '../../session/stores/tables.ts';
import { accountFor, addSession, readCatalogue, touchSession } from './catalogue.ts';
import { databasePath, folderName, projectFolder } from './layout.ts';
import { requireClosed } from './running.ts';
import { logs } from './store.ts';

const MAX_NAME_BYTES = 255;
const TOO_LONG = 'WorkBuddy cannot name a folder after so long a path. Choose a shorter one with --dir or --map.';

const isTooLong = (project: string): boolean => Buffer.byteLength(folderName(project)) > MAX_NAME_BYTES;

export function land(arrivals: Arrival<LogSession>[], context: LandContext): ArrivalChanges {
  const { host, stage, settings } = context;
  const catalogue = readCatalogue(host);
  if (!catalogue) {
    const pending = `${databasePath(host)} is not there yet. Start WorkBuddy once and quit it first.`;
    return { sessions: arrivals.map(() => ({ changes: [], pending })) };
  }

  const fitting = arrivals.filter(({ local, project }) => local || !isTooLong(project));
  const landed = landLogs(fitting, context, { pathOf }).sessions;
  const files = new Map(fitting.map((arrival, index) => [arrival, landed[index].changes]));
  const notes = new Set<string>();
  const sessions = arrivals.map((arrival) => {
    const changes = files.get(arrival);
    if (!changes) return { changes: [], pending: TOO_LONG };
    const row = catalogue.rows.get(arrival.id);
    if (row && !row.deleted_at && changes.length === 0) return { changes };
    const account = row ? undefined : accountFor(catalogue, settings);
    if (account !== undefined && !catalogue.accounts.includes(account)) notes.add(unknownAccount(account));
    const rows = account === undefined ? [touchSession(catalogue, arrival)] : addSession(catalogue, arrival, account);
    return { changes: [...changes, ...changeRows(databasePath(host), rows, stage)] };
  });
  const ids = new Set(arrivals.map(({ id }) => id));
  function readBack(): string[] {
    const rows = readCatalogue(host)?.rows;
    return logs.list(host, (id) => ids.has(id) && rows?.has(id) === true).map(({ id }) => id);
  }
  return { sessions, notes: [...notes], readBack, requireClosed: () => requireClosed(host) };
}

function unknownAccount(account: string): string {
  const reason = account ? `WorkBuddy has no session of the account "${account}"` : 'WorkBuddy names no account yet';
  return `${reason}, so it may not list what lands. Check --workbuddy-user-id.`;
}

function pathOf(host: Host, { id, project, local }: Address<LogSession>, name: string): string {
  return logs.pathOf(host, { id, path: local?.path ?? join(projectFolder(host, project), `${id}.jsonl`) }, name);
}

export const storedLog = logInPlace(pathOf);
