import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { readText } from '../../base/disk.ts';
import type { Host } from '../../base/host.ts';
import type { Json } from '../../jsonl/json.ts';
import { firstRecord } from '../../jsonl/records.ts';
import { movePath } from '../../rewrite/index.ts';
import { type ProjectMove, UNKNOWN_PROJECT } from '../../session/adapter.ts';
import { readHead } from '../../session/files.ts';
import { isUuid } from '../../session/ids.ts';
import { LogStore } from '../../session/stores/log-store.ts';
import { type LogSession, sessionAt, titleAmong } from '../../session/stores/logs.ts';
import { moveFields } from '../../session/stores/moving.ts';
import { isPrompt } from './filter.ts';
import { EVENTS, PLAN, sessionsDir } from './layout.ts';

/** Early versions gave a session no folder. Copilot 1.0.102 no longer resumes such a log where it lies. */
export const isFlat = (log: string): boolean => !log.endsWith(EVENTS);

const folderOf = (log: string): string => (isFlat(log) ? log.replace(/\.jsonl$/, '') : dirname(log));

/** Early versions name the directory only in this notice. */
const TRUSTED = /^Folder (.+) has been added to trusted folders\.$/;

const trustedIn = (event: Json): string | undefined =>
  event.text('type') === 'session.info' ? TRUSTED.exec(event.get('data')?.text('message') ?? '')?.[1] : undefined;

export const logs = new LogStore({
  folders: (host: Host) => [sessionsDir(host)],
  logs: [`*/${EVENTS}`, '*.jsonl'],
  describer: (_host, wanted) => (path, id) => {
    const isSuperseded = isFlat(path) && existsSync(join(folderOf(path), EVENTS));
    return isUuid(id) && wanted(id) && !isSuperseded ? describe(path, id, readText(workspaceBeside(path))) : undefined;
  },
  sideFiles(_host, { path }): Record<string, string> {
    // Such a log, like one outside the store, has only strangers beside it.
    if (isFlat(path)) return {};
    const beside = (name: string): string => join(dirname(path), name);
    return {
      [PLAN]: beside(PLAN),
      'summaries/': beside('checkpoints'),
      'files/': beside('files'),
      'research/': beside('research'),
    };
  },
  localFiles: ({ path }) => [isFlat(path) ? workspaceBeside(path) : dirname(path)],
  known: /^[^/]+\/(?!events\.jsonl$)/,
  opensLog: (event) => event.text('type') === 'session.start',
  locations: moveEvent,
});

function moveEvent(event: Json, move: ProjectMove): void {
  const data = event.get('data');
  const type = event.text('type');
  if (type === 'session.start' || type === 'session.resume') moveFields(data?.get('context'), ['cwd', 'gitRoot'], move);
  if (type === 'session.context_changed') moveFields(data, ['cwd', 'gitRoot'], move);
  const trusted = movePath(trustedIn(event) ?? '', move.from, move.to);
  if (trusted) data?.set('message', `Folder ${trusted} has been added to trusted folders.`);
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
    cwd ??= event.get('data')?.get('context')?.text('cwd') ?? trustedIn(event);
    return isPrompt(event) ? (event.get('data')?.text('content') ?? '') : undefined;
  });
  if (prompt === undefined) return undefined;
  const name = fieldOf(workspace, 'name') ?? fieldOf(workspace, 'summary');
  return sessionAt(path, { id, agent: 'copilot', project: cwd ?? UNKNOWN_PROJECT, title: titleAmong(name, prompt) });
}

// `workspace.yaml` is a flat mapping that names a session and its directory. Copilot resumes in that directory,
// whatever the events say, so the file is always written here and never taken from a bundle.

export const workspaceBeside = (log: string): string => join(folderOf(log), 'workspace.yaml');

/** A member's line, and the indented or blank ones that continue it. */
const member = (key: string): RegExp => new RegExp(String.raw`^${key}:[ \t]*(.*(?:(?:\r?\n)+[ \t].*)*)`, 'm');

export function fieldOf(yaml: string, key: string): string | undefined {
  const value = member(key).exec(yaml)?.[1].trim();
  if (!value || value === 'null') return undefined;
  const folded = value
    .replace(/^[|>][-+\d]*\s*\n/, '')
    .replace(/\s*\n\s*/g, ' ')
    .trim();
  if (value.startsWith("'")) return folded.slice(1, -1).replaceAll("''", "'");
  if (!value.startsWith('"')) return folded;
  try {
    return JSON.parse(folded);
  } catch {
    // YAML has a few escapes that JSON lacks.
    return folded.slice(1, -1);
  }
}

/** Quoted unless it is plainly a path, a UUID or a time, which Copilot leaves bare. */
function scalar(value: string): string {
  const isBare = /^(\/|[A-Za-z]:\\|[\da-f]{4,8}-)([\w./\\ -]|:(?=\d))*$/.test(value) && !value.endsWith(' ');
  return isBare ? value : JSON.stringify(value).replace(/[\x7f-\x9f\u2028\u2029]/g, ' ');
}

export function withFields(yaml: string, fields: Record<string, string | boolean | undefined>): string {
  let text = yaml === '' || yaml.endsWith('\n') ? yaml : `${yaml}\n`;
  for (const [key, value] of Object.entries(fields)) {
    if (value === undefined) continue;
    const line = `${key}: ${typeof value === 'string' ? scalar(value) : value}`;
    text = member(key).test(text) ? text.replace(member(key), () => line) : `${text}${line}\n`;
  }
  return text;
}
