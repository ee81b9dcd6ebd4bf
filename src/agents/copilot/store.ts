import { dirname, join } from 'node:path';
import { readText } from '../../base/disk.ts';
import type { Host } from '../../base/host.ts';
import type { Json } from '../../jsonl/json.ts';
import { firstRecord } from '../../jsonl/records.ts';
import { type ProjectMove, UNKNOWN_PROJECT } from '../../session/adapter.ts';
import { readHead } from '../../session/files.ts';
import { isUuid } from '../../session/ids.ts';
import { LogStore } from '../../session/stores/log-store.ts';
import { type LogSession, sessionAt, titleAmong } from '../../session/stores/logs.ts';
import { moveFields } from '../../session/stores/moving.ts';
import { isPrompt } from './filter.ts';
import { EVENTS, PLAN, sessionsDir } from './layout.ts';
import { fieldOf, workspaceBeside } from './workspace.ts';

export const logs = new LogStore({
  folders: (host: Host) => [sessionsDir(host)],
  logs: [`*/${EVENTS}`],
  describer: (_host, wanted) => (path, id) =>
    isUuid(id) && wanted(id) ? describe(path, id, readText(workspaceBeside(path))) : undefined,
  sideFiles(_host, { path }): Record<string, string> {
    // A log outside the store has only strangers beside it.
    if (!path.endsWith(EVENTS)) return {};
    const beside = (name: string): string => join(dirname(path), name);
    return {
      [PLAN]: beside(PLAN),
      'summaries/': beside('checkpoints'),
      'files/': beside('files'),
      'research/': beside('research'),
    };
  },
  localFiles: ({ path }) => [dirname(path)],
  known: /^[^/]+\/(?!events\.jsonl$)/,
  opensLog: (event) => event.text('type') === 'session.start',
  locations: moveEvent,
});

function moveEvent(event: Json, move: ProjectMove): void {
  const data = event.get('data');
  const type = event.text('type');
  if (type === 'session.start' || type === 'session.resume') moveFields(data?.get('context'), ['cwd', 'gitRoot'], move);
  if (type === 'session.context_changed') moveFields(data, ['cwd', 'gitRoot'], move);
}

/** A member of the event that starts the log. */
export const startOf = (path: string, key: string): string | undefined =>
  firstRecord(
    readHead(path),
    (event) => (event.text('type') === 'session.start' && event.get('data')?.text(key)) || '',
  ) || undefined;

/** Returns undefined for a log that holds no prompt. */
export function describe(path: string, id: string, workspace = ''): LogSession | undefined {
  let cwd = fieldOf(workspace, 'cwd');
  const prompt = firstRecord(readHead(path), (event) => {
    cwd ??= event.get('data')?.get('context')?.text('cwd');
    return isPrompt(event) ? (event.get('data')?.text('content') ?? '') : undefined;
  });
  if (prompt === undefined) return undefined;
  const name = fieldOf(workspace, 'name') ?? fieldOf(workspace, 'summary');
  return sessionAt(path, { id, agent: 'copilot', project: cwd ?? UNKNOWN_PROJECT, title: titleAmong(name, prompt) });
}
