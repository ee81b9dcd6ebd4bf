import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Host } from '../../base/host.ts';
import type { Adapter, Arrival, ArrivalChanges, LandContext } from '../../session/adapter.ts';
import { TRANSCRIPT } from '../../session/adapter.ts';
import { fileAt } from '../../session/files.ts';
import { compareLogs } from '../../session/lineage.ts';
import { landLogs } from '../../session/stores/landing.ts';
import type { LogSession } from '../../session/stores/logs.ts';
import { changeRows } from '../../session/stores/tables.ts';
import { accountFor, addSession, readCatalogue, touchSession } from './catalogue.ts';
import { databasePath, folderName, pathsBeside, projectFolder } from './layout.ts';
import { requireClosed } from './running.ts';

const MAX_NAME_BYTES = 255;

export function land(adapter: Adapter, arrivals: Arrival<LogSession>[], context: LandContext): ArrivalChanges {
  const { host, stage, settings } = context;
  const catalogue = readCatalogue(host);
  if (!catalogue) {
    const pending = `${databasePath(host)} is not there yet. Start WorkBuddy once and quit it first.`;
    return { sessions: arrivals.map(() => ({ changes: [], pending })) };
  }

  const obstacles = new Map(arrivals.map((arrival) => [arrival, obstacleTo(adapter, host, arrival)]));
  const landed = landLogs(arrivals, {
    adapter,
    stage,
    place: (arrival, { name }) => (obstacles.get(arrival) ? undefined : pathOf(transcriptOf(host, arrival), name)),
  });
  const notes = new Set<string>();
  const sessions = arrivals.map((arrival, index) => {
    const [{ changes }, pending] = [landed[index], obstacles.get(arrival)];
    const row = catalogue.rows.get(arrival.id);
    if (pending || (row && !row.deleted_at && changes.length === 0)) return { changes, pending };
    const account = row ? undefined : accountFor(catalogue, settings);
    if (account !== undefined && !catalogue.accounts.includes(account)) notes.add(unknownAccount(account));
    const rows = account === undefined ? [touchSession(catalogue, arrival)] : addSession(catalogue, arrival, account);
    return { changes: [...changes, ...changeRows(databasePath(host), rows, stage)] };
  });
  if (sessions.some(({ changes }) => changes.length > 0)) requireClosed(host);
  const ids = new Set(arrivals.map(({ id }) => id));
  function readBack(): string[] {
    const rows = readCatalogue(host)?.rows;
    return adapter.store.list(host, (id) => ids.has(id) && rows?.has(id) === true).map(({ id }) => id);
  }
  return { sessions, notes: [...notes], readBack };
}

function unknownAccount(account: string): string {
  const reason = account ? `WorkBuddy has no session of the account "${account}"` : 'WorkBuddy names no account yet';
  return `${reason}, so it may not list what lands. Check --workbuddy-user-id.`;
}

function transcriptOf(host: Host, { id, project, local }: Arrival<LogSession>): string {
  return local?.path ?? join(projectFolder(host, project), `${id}.jsonl`);
}

function pathOf(transcript: string, name: string): string {
  const beside = pathsBeside(transcript);
  if (name === TRANSCRIPT) return transcript;
  return name === 'meta.json' || name === 'rollback.jsonl' ? beside[name] : join(beside.folder, name);
}

function obstacleTo(adapter: Adapter, host: Host, arrival: Arrival<LogSession>): string | undefined {
  if (arrival.local) return undefined;
  if (Buffer.byteLength(folderName(arrival.project)) > MAX_NAME_BYTES) {
    return 'WorkBuddy cannot name a folder after so long a path. Choose a shorter one with --dir or --map.';
  }
  const path = transcriptOf(host, arrival);
  if (!existsSync(path)) return undefined;
  const { localWentOn, nextIncoming } = compareLogs(adapter, fileAt(TRANSCRIPT, path), arrival.files[0]);
  if (!localWentOn || nextIncoming === undefined) return undefined;
  return `A deleted session with this id went on differently. Move ${path} away first.`;
}
