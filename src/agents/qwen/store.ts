import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import type { Host } from '../../base/host.ts';
import { isAlive } from '../../base/processes.ts';
import { readSettings } from '../../base/settings/documents.ts';
import type { Change } from '../../journal/changes.ts';
import type { Json } from '../../jsonl/json.ts';
import { firstRecord } from '../../jsonl/records.ts';
import { movePath } from '../../rewrite/index.ts';
import {
  type ChangeContext,
  type Problem,
  type ProjectMove,
  type SessionFile,
  UNKNOWN_PROJECT,
} from '../../session/adapter.ts';
import { readHead } from '../../session/files.ts';
import { words } from '../../session/filtering.ts';
import { type LogAgent, type LogPlace, LogStore, straysIn } from '../../session/stores/log-store.ts';
import { firstInNewest, type LogSession, lastInTail, sessionAt, sessionsIn } from '../../session/stores/logs.ts';
import { editLog, moveFields, refile } from '../../session/stores/moving.ts';
import { Scan } from '../../session/stores/scan.ts';
import { moveSettingKeys } from '../../session/stores/settings.ts';
import { knownByMarkers } from '../../session/stores/working-folders.ts';
import { textOf } from '../gemini/parts.ts';
import { isTitle, TITLE_FILE } from './filter.ts';
import { dataDir, folded, folderAbove, folderName, isId, projectFolder, projectsDir, runtimeDir } from './layout.ts';

/** These lie beside a log, after its id and a dot. The first hold what a person chose, which no record repeats. */
const TRAVELLING = [TITLE_FILE, 'bookmarks.json', 'pr.json', 'branch.json'];
/** These Qwen Code rebuilds from the log, or they describe this machine. */
const STAYING = words(`artifacts.json attribution.json cwd.json followup.json goal.json prompt-time.json recency.json
  runtime.json telemetry.json ledger.jsonl worktree.json worktree-snapshot.json worktree-snapshot.tar.gz`);

const beside = ({ id, path }: LogPlace, name: string): string => join(dirname(path), `${id}.${name}`);

export const logs = new LogStore({
  folders: (host, scan) => scan.folders(projectsDir(host)),
  logs: ['chats/*.jsonl', 'chats/archive/*.jsonl'],
  describer: (_host, wanted) => (path, id) => (isId(id) && wanted(id) ? describe(path, id) : undefined),
  describedBy: (session) => [beside(session, TITLE_FILE)],
  sideFiles: (host, { id, path }) => ({
    'subagents/': join(folderAbove(path), 'subagents', id),
    'checkpoints/': join(dataDir(host), 'file-history', id),
    'plan.md': join(dataDir(host), 'plans', `${id}.md`),
    ...Object.fromEntries(TRAVELLING.map((name) => [name, beside({ id, path }, name)])),
  }),
  localFiles: (session) => [...STAYING].map((name) => beside(session, name)),
  known: /^(?!(chats|subagents)(\/|$))/,
  opensLog: (record) => record.get('sessionId') !== undefined,
  projectFolder,
  locations: ['cwd'],
});

/** Returns undefined for a file that holds no message. */
export function describe(path: string, id: string): LogSession | undefined {
  let cwd: string | undefined;
  let named: string | undefined;
  const prompt = firstRecord(readHead(path), (record) => {
    cwd ||= record.text('cwd');
    named = titleIn(record) ?? named;
    const parts = record.get('message')?.get('parts');
    return parts && (record.get('systemPayload')?.text('displayText') ?? textOf(parts));
  });
  if (prompt === undefined) return undefined;
  const title = lastInTail(path, '"custom_title"', titleIn) || titleBeside({ id, path }) || named || prompt;
  return sessionAt(path, { id, agent: 'qwen', project: cwd ? projectOf(cwd, path) : UNKNOWN_PROJECT, title });
}

/** Until a session has a title, this file holds the start of its first prompt, perhaps cut inside a secret. */
function titleBeside(session: LogPlace): string | undefined {
  const path = beside(session, TITLE_FILE);
  const { source, displayName } = new Scan().readFile(path, () => readSettings(path)) ?? {};
  return source !== 'prompt' && typeof displayName === 'string' ? displayName : undefined;
}

export function files(host: Host, session: LogSession, scan?: Scan): SessionFile[] {
  return logs.files(host, session, scan).filter(({ name }) => name !== TITLE_FILE || titleBeside(session));
}

/** Early versions kept chats here, in Gemini CLI's old form, which Qwen Code no longer reads. */
export function strays(host: Host, listed?: LogSession[]): string[] {
  const oldFolders = new Scan().folders(join(runtimeDir(host), 'tmp')).map((folder) => join(folder, 'chats'));
  return [...logs.strays(host, listed), ...oldFolders.flatMap((folder) => straysIn(folder, () => false))];
}

function titleIn(record: Json): string | undefined {
  return isTitle(record) ? record.get('systemPayload')?.text('customTitle') : undefined;
}

/** A session in one of Qwen Code's own worktrees may be filed under the repository. */
function projectOf(cwd: string, path: string): string {
  const repository = /^(.+)[\\/]\.qwen[\\/]worktrees[\\/]/.exec(cwd)?.[1];
  return repository && folderName(repository) === basename(folderAbove(path)) ? repository : cwd;
}

const markers = knownByMarkers(dataDir);

export const upkeep: LogAgent<LogSession>['upkeep'] = {
  isOpen(host, session) {
    const lock = readSettings(join(runtimeDir(host), 'tmp', 'session-writer-locks', `${session.id}.lock`));
    return (isAlive(lock?.pid) && lock?.state !== 'sealed') || markers.isOpen(host, session);
  },
  isRunningIn: markers.isRunningIn,
  move,
  diagnose(host) {
    const sessions = logs.list(host);
    const problems = sessions.flatMap((each) => [...logs.misfiled(host, each, 'Qwen Code'), ...misnamed(each)]);
    return { version: firstInNewest(sessions, (record) => record.text('version')), problems };
  },
};

function move(project: ProjectMove, context: ChangeContext): Change[] {
  const { host, stage, scan } = context;
  const sessions = logs.list(host, undefined, scan);
  const moving = sessionsIn(sessions, project.from);
  const directories = new Set([project.from, ...moving.map((session) => session.project)]);
  return [
    ...moving.flatMap((each) => editLog(beside(each, 'cwd.json'), (note) => moveFields(note, ['cwd'], project), stage)),
    ...logs.move(project, context, { sessions }),
    ...[...directories].flatMap((from) => {
      const to = scratchFolder(host, movePath(from, project.from, project.to) ?? from);
      return existsSync(to) ? [] : refile(scratchFolder(host, from), to);
    }),
    ...moveSettingKeys(join(dataDir(host), 'trustedFolders.json'), [], project, stage),
  ];
}

/** Holds a project's prompt history and saved chats. */
function scratchFolder(host: Host, project: string): string {
  return join(runtimeDir(host), 'tmp', createHash('sha256').update(folded(project)).digest('hex'));
}

export function idInside(log: string): string | undefined {
  const id = firstRecord(readHead(log), (record) => record.text('sessionId'));
  return id && isId(id) ? id : undefined;
}

function misnamed({ id, path }: LogSession): Problem[] {
  const inside = idInside(path) ?? id;
  if (inside === id) return [];
  const message = `Its records belong to session ${inside}, so Qwen Code starts a new session instead of continuing it.`;
  const proper = join(dirname(path), `${inside}.jsonl`);
  return [{ session: id, message, repair: existsSync(proper) ? undefined : () => refile(path, proper) }];
}
