import { existsSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { entriesOf } from '../../base/disk.ts';
import type { Host } from '../../base/host.ts';
import { readSettings } from '../../base/settings/documents.ts';
import { firstRecord } from '../../jsonl/records.ts';
import { type SessionFile, TRANSCRIPT, UNKNOWN_PROJECT } from '../../session/adapter.ts';
import { textOf } from '../../session/content.ts';
import { logOf, readHead } from '../../session/files.ts';
import { LogStore } from '../../session/stores/log-store.ts';
import { type LogSession, sessionAt, titleAmong } from '../../session/stores/logs.ts';
import type { Scan } from '../../session/stores/scan.ts';
import { folderAbove, isId, projectFolder, STATE, sessionsDir, subagentOf, wireIn } from './layout.ts';
import { withMedia } from './media.ts';
import { isPrompt } from './records.ts';

export const logs = new LogStore({
  folders: (host, scan) => scan.folders(sessionsDir(host)).filter((folder) => !basename(folder).startsWith('.')),
  logs: ['*/agents/main/wire.jsonl'],
  describer: (_host, wanted) => (path, id) => (isId(id) && wanted(id) ? describe(path, id) : undefined),
  sideFiles: (_host, { path }) => ({
    [STATE]: stateBeside(path),
    'tool-output/': join(dirname(path), 'tasks'),
    'plans/': join(dirname(path), 'plans'),
    'checkpoints/': join(dirname(path), 'file-history'),
  }),
  localFiles: ({ path }) => [folderAbove(path)],
  known: /^[^/]+\/(?!agents(\/main(\/wire\.jsonl)?)?$)/,
  opensLog: (record) => record.text('type') === 'metadata',
  projectFolder,
  locations: ['cwd'],
});

export const stateBeside = (wire: string): string => join(folderAbove(wire), STATE);

export function files(host: Host, session: LogSession, scan?: Scan): SessionFile[] {
  const folder = folderAbove(session.path);
  const subagents = entriesOf(join(folder, 'agents')).flatMap(({ name: agent }) => {
    const [name, wire] = [`subagents/${agent}.jsonl`, wireIn(folder, agent)];
    return subagentOf(name) && existsSync(wire) ? withMedia(name, wire) : [];
  });
  const beside = logs.files(host, session, scan).filter(({ name }) => name !== TRANSCRIPT && name !== STATE);
  // These two repeat prompts, which may have been undone. The title travels in the manifest.
  const { title, lastPrompt, ...state } = readSettings(stateBeside(session.path)) ?? {};
  return [withMedia(TRANSCRIPT, session.path), ...subagents, logOf(STATE, () => [state]), ...beside];
}

/** Returns undefined for a log that holds no prompt. */
export function describe(path: string, id: string): LogSession | undefined {
  const prompt = firstRecord(readHead(path), (record) =>
    isPrompt(record) ? textOf(record.get('message')?.get('content')) : undefined,
  );
  if (prompt === undefined) return undefined;
  const state = readSettings(stateBeside(path)) ?? {};
  const [cwd, workDir, name] = [state.cwd, state.workDir, state.title].map(
    (value) => (typeof value === 'string' && value) || undefined,
  );
  return sessionAt(path, {
    id,
    agent: 'kimi',
    project: cwd ?? workDir ?? UNKNOWN_PROJECT,
    title: titleAmong(name, prompt),
  });
}
