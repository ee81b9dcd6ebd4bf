import { basename, join } from 'node:path';
import { firstRecord } from '../../jsonl/records.ts';
import type { Arrival, ArrivalChanges, LandContext } from '../../session/adapter.ts';
import { wholeCopyOf } from '../../session/extras/folders.ts';
import { type ExtraSource, extrasIn } from '../../session/extras/source.ts';
import { readHead } from '../../session/files.ts';
import { isUuid, uuidFrom } from '../../session/ids.ts';
import { logAdapter } from '../../session/stores/log-store.ts';
import type { LogSession } from '../../session/stores/logs.ts';
import { changeRows } from '../../session/stores/tables.ts';
import { accountFor, addSession, readCatalogue, touchSession } from './catalogue.ts';
import { format } from './format.ts';
import { databasePath, dataDir, folderName, projectFolder } from './layout.ts';
import { describe, logs, logsWithDeleted, requireClosed, sessionFiles, upkeep } from './store.ts';

const MAX_NAME_BYTES = 255;
const TOO_LONG = 'WorkBuddy cannot name a folder after so long a path. Choose a shorter one with --dir or --map.';

const isTooLong = (project: string): boolean => Buffer.byteLength(folderName(project)) > MAX_NAME_BYTES;

function land(arrivals: Arrival<LogSession>[], context: LandContext): ArrivalChanges {
  const { host, stage, settings } = context;
  const catalogue = readCatalogue(host);
  if (!catalogue) {
    const pending = `${databasePath(host)} is not there yet. Start WorkBuddy once and quit it first.`;
    return { sessions: arrivals.map(() => ({ changes: [], pending })) };
  }

  const fitting = arrivals.filter(({ local, project }) => local || !isTooLong(project));
  const landed = logs.land(fitting, context).sessions;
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

const extras: ExtraSource[] = [
  { kind: 'memory', name: 'memory/', path: (host, project) => join(projectFolder(host, project), 'memory') },
  ...extrasIn(dataDir, {
    settings: 'settings.json mcp.json',
    instructions: 'CODEBUDDY.md rules/',
    commands: 'commands/ agents/',
    skills: 'skills/',
    // Each custom model is listed with its key.
    login: 'models.json',
  }),
  wholeCopyOf(dataDir, {
    sessions: 'projects blobs file-history app/sessions.json',
    caches: 'sessions app binaries traces shell-snapshots',
    inProject: 'CODEBUDDY.md CODEBUDDY.local.md .codebuddy',
  }),
];

const OPENER = process.platform === 'darwin' ? 'open' : process.platform === 'win32' ? 'explorer' : 'xdg-open';

export const adapter = logAdapter(logs, {
  name: 'workbuddy',
  label: 'WorkBuddy',
  support: {
    version: '5.7.6',
    realAgent: false,
    limits: [
      'Not tested against the real desktop app: its session list is written as others have documented it.',
      'Transcripts are tested against its engine, CodeBuddy Code 2.117.0.',
    ],
  },
  store: {
    dataDir,
    folderName,
    extras,
    // What the app has deleted is not listed, but it is understood.
    strays: logsWithDeleted.strays,
    files: sessionFiles,
    openTranscript(path) {
      const isOurs = firstRecord(readHead(path), (record) =>
        record.text('type') === 'message' ? Boolean(record.get('role') && record.get('sessionId')) : undefined,
      );
      const name = basename(path, '.jsonl');
      return isOurs ? describe(path, isUuid(name) ? name : uuidFrom(path)) : undefined;
    },
  },
  format,
  landing: { resumeCommand: (id) => [OPENER, `workbuddy://chat/${id}`], land },
  upkeep,
});
