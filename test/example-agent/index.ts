import { dirname, join } from 'node:path';
import { firstRecord } from '../../src/jsonl/records.ts';
import { TRANSCRIPT, UNKNOWN_PROJECT } from '../../src/session/adapter.ts';
import { extrasIn } from '../../src/session/extras/source.ts';
import { readHead } from '../../src/session/files.ts';
import { isUuid } from '../../src/session/ids.ts';
import { LogStore, logAdapter } from '../../src/session/stores/log-store.ts';
import { type LogSession, lastInTail, sessionAt } from '../../src/session/stores/logs.ts';
import { knownByProcess } from '../../src/session/stores/working-folders.ts';
import { format, isHeader, isTitle, VERSION } from './format.ts';
import { dataDir, folderName, projectsDir } from './layout.ts';

const logs = new LogStore({
  folders: (host, scan) => scan.folders(projectsDir(host)),
  logs: ['*.jsonl'],
  describer: (_host, wanted) => (path, id) => (isUuid(id) && wanted(id) ? describe(path, id) : undefined),
  describedBy: () => [],
  sideFiles: (_host, { id, path }) => ({ 'subagents/': join(dirname(path), id) }),
  opensLog: isHeader,
  projectFolder: (host, project) => join(projectsDir(host), folderName(project)),
  locations: ['cwd'],
});

const inHeader = (path: string, key: string): string | undefined =>
  firstRecord(readHead(path), (record) => (isHeader(record) && record.text(key)) || '');

/** Returns undefined for a log that holds no prompt. */
function describe(path: string, id: string): LogSession | undefined {
  const prompt = firstRecord(readHead(path), (record) =>
    record.text('type') === 'prompt' ? (record.text('text') ?? '') : undefined,
  );
  if (prompt === undefined) return undefined;
  const title = lastInTail(path, '"title"', (record) => (isTitle(record) ? record.text('text') : undefined)) ?? prompt;
  return sessionAt(path, { id, agent: 'acme', project: inHeader(path, 'cwd') || UNKNOWN_PROJECT, title });
}

export const adapter = logAdapter(logs, {
  name: 'acme',
  label: 'Acme',
  support: { version: VERSION, realAgent: false, limits: ['There is no such agent.'] },
  store: {
    dataDir,
    folderName,
    extras: extrasIn(dataDir, { settings: 'settings.json', instructions: 'AGENTS.md', login: 'auth.json' }),
    openTranscript(path) {
      const id = inHeader(path, 'sessionId');
      return id && isUuid(id) ? describe(path, id) : undefined;
    },
  },
  format,
  landing: {
    resumeCommand: (id) => ['acme', '--resume', id],
    land: (arrivals, context) =>
      logs.land(arrivals, context, (name, { project }) => (name === TRANSCRIPT ? { header: { cwd: project } } : {})),
  },
  upkeep: knownByProcess(/^(\S*\/)?acme( |$)/),
});
