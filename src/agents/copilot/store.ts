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
import { isPrompt, withoutAdditions } from './filter.ts';
import { EVENTS, oldChatsDir, PLAN, sessionsDir } from './layout.ts';
import { firstPromptIn, isOldChat } from './old-chats.ts';

/** Early versions gave a session no folder. Copilot 1.0.102 no longer resumes such a log where it lies. */
export const isFlat = (log: string): boolean => !log.endsWith(EVENTS);

const folderOf = (log: string): string => (isFlat(log) ? log.replace(/\.jsonl?$/, '') : dirname(log));

/** Early versions name the directory only in a notice, or in the system prompt that follows the first prompt. */
const MENTIONS = new Map([
  ['session.info', { key: 'message', directory: /(?<=^Folder ).+(?= has been added to trusted folders\.$)/ }],
  ['system.message', { key: 'content', directory: /(?<=^\* Current working directory: ).+/m }],
]);

function mentionedIn(event: Json): string | undefined {
  const mention = MENTIONS.get(event.text('type') ?? '');
  return mention?.directory.exec(event.get('data')?.text(mention.key) ?? '')?.[0];
}

export const logs = new LogStore({
  folders: (host: Host) => [sessionsDir(host), oldChatsDir(host)],
  logs: [`*/${EVENTS}`, '*.jsonl', 'session_*.json'],
  describer: (host, wanted) => (path, stem) => {
    const id = isOldChat(path) ? stem.replace(/_\d+$/, '') : stem;
    const exists = (name: string): boolean => existsSync(join(sessionsDir(host), name));
    const isSuperseded = isFlat(path) && (exists(join(id, EVENTS)) || (isOldChat(path) && exists(`${id}.jsonl`)));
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
  const mention = MENTIONS.get(type ?? '');
  const moved = movePath(mentionedIn(event) ?? '', move.from, move.to);
  if (mention && moved)
    data?.set(
      mention.key,
      data.text(mention.key)?.replace(mention.directory, () => moved),
    );
}

/** A member of the event that starts the log. */
export const startOf = (path: string, key: string): string | undefined =>
  firstRecord(
    readHead(path),
    (event) => (event.text('type') === 'session.start' && event.get('data')?.text(key)) || '',
  ) || undefined;

/** Returns undefined for a log that holds no prompt. */
export function describe(path: string, id: string, workspace = ''): LogSession | undefined {
  const { prompt, cwd } = isOldChat(path) ? { prompt: firstPromptIn(path), cwd: undefined } : openingOf(path);
  if (prompt === undefined) return undefined;
  const project = fieldOf(workspace, 'cwd') ?? cwd ?? UNKNOWN_PROJECT;
  const name = fieldOf(workspace, 'name') ?? fieldOf(workspace, 'summary');
  return sessionAt(path, { id, agent: 'copilot', project, title: titleAmong(name, prompt) });
}

/** Reads until it has both, or the first reply. */
function openingOf(path: string): { prompt?: string; cwd?: string } {
  let prompt: string | undefined;
  let cwd: string | undefined;
  firstRecord(readHead(path), (event) => {
    cwd ??= event.get('data')?.get('context')?.text('cwd') ?? mentionedIn(event);
    if (isPrompt(event)) prompt ??= withoutAdditions(event.get('data')?.text('content') ?? '');
    return (prompt !== undefined && (cwd !== undefined || event.text('type') === 'assistant.message')) || undefined;
  });
  return { prompt, cwd };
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
