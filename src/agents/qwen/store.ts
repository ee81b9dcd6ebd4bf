import { basename, dirname, join } from 'node:path';
import type { Host } from '../../base/host.ts';
import { readSettings } from '../../base/settings/documents.ts';
import type { Json } from '../../jsonl/json.ts';
import { firstRecord } from '../../jsonl/records.ts';
import { type SessionFile, UNKNOWN_PROJECT } from '../../session/adapter.ts';
import { readHead } from '../../session/files.ts';
import { words } from '../../session/filtering.ts';
import { type LogPlace, LogStore } from '../../session/stores/log-store.ts';
import { type LogSession, lastInTail, sessionAt } from '../../session/stores/logs.ts';
import { Scan } from '../../session/stores/scan.ts';
import { textOf } from '../gemini/parts.ts';
import { isTitle, TITLE_FILE } from './filter.ts';
import { dataDir, folderAbove, folderName, isId, projectFolder, projectsDir } from './layout.ts';

/** These lie beside a log, after its id and a dot. The first hold what a person chose, which no record repeats. */
const TRAVELLING = [TITLE_FILE, 'bookmarks.json', 'pr.json', 'branch.json'];
/** These Qwen Code rebuilds from the log, or they describe this machine. */
const STAYING = words(`artifacts.json attribution.json cwd.json followup.json goal.json prompt-time.json recency.json
  runtime.json telemetry.json ledger.jsonl worktree.json worktree-snapshot.json worktree-snapshot.tar.gz`);

export const beside = ({ id, path }: LogPlace, name: string): string => join(dirname(path), `${id}.${name}`);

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

function titleIn(record: Json): string | undefined {
  return isTitle(record) ? record.get('systemPayload')?.text('customTitle') : undefined;
}

/** A session in one of Qwen Code's own worktrees may be filed under the repository. */
function projectOf(cwd: string, path: string): string {
  const repository = /^(.+)[\\/]\.qwen[\\/]worktrees[\\/]/.exec(cwd)?.[1];
  return repository && folderName(repository) === basename(folderAbove(path)) ? repository : cwd;
}

export function idInside(log: string): string | undefined {
  const id = firstRecord(readHead(log), (record) => record.text('sessionId'));
  return id && isId(id) ? id : undefined;
}
