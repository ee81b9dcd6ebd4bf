import { basename, dirname } from 'node:path';
import { readText } from '../../base/disk.ts';
import type { Host } from '../../base/host.ts';
import { at, listAt, parsed, textAt, timeAt } from '../../base/loose-json.ts';
import { readSettings } from '../../base/settings/documents.ts';
import type { Change } from '../../journal/changes.ts';
import type { Stage } from '../../journal/stage.ts';
import {
  type Arrival,
  type ArrivingFile,
  type ChangeContext,
  type SessionFile,
  TRANSCRIPT,
  UNKNOWN_PROJECT,
} from '../../session/adapter.ts';
import { fileAt, logOf } from '../../session/files.ts';
import { uuidFrom } from '../../session/ids.ts';
import { chain } from '../../session/stores/landing.ts';
import { LogStore } from '../../session/stores/log-store.ts';
import { type LogSession, sessionAt } from '../../session/stores/logs.ts';
import { Scan } from '../../session/stores/scan.ts';
import { hashesNear, pathInTexts, textsIn } from '../gemini/hashes.ts';
import { scratchDir, trustFile } from './layout.ts';
import { logs } from './store.ts';

// Early versions (checked on 0.1.4) kept a chat as one document, which Qwen Code no longer reads. It travels as a log of
// today's form. The document is never edited: once there is a log of its id, that stands for it.

const ATTACHED = '\n--- Content from referenced files ---';

export const isOldChat = ({ path }: LogSession): boolean => path.endsWith('.json');

export const oldChats = new LogStore({
  folders: (host, scan) => scan.folders(scratchDir(host)),
  logs: ['chats/session-*.json'],
  describer(host, wanted) {
    const projectOf = projectFinder(host);
    return (path) => {
      // A compaction or `/clear` began another file under the same `sessionId`, so the id comes from the file's name.
      const id = uuidFrom(basename(path));
      const prompt = wanted(id) ? messagesIn(path).find(isPrompt) : undefined;
      if (!prompt) return undefined;
      const [title] = (textAt(partsOf(at(prompt, 'content')), 0, 'text') ?? '').split(ATTACHED);
      return sessionAt(path, { id, agent: 'qwen', project: projectOf(dirname(dirname(path))), title });
    };
  },
  known: /^(?!chats(\/|$))/,
  locations: [],
});

/** Those that no log stands for. `current` are the wanted sessions that have one. */
export function listOldChats(
  host: Host,
  current: LogSession[],
  wanted?: (id: string) => boolean,
  scan?: Scan,
): LogSession[] {
  const ids = new Set(current.map(({ id }) => id));
  return oldChats.list(host, (id) => !ids.has(id) && wanted?.(id) !== false, scan);
}

/** A folder is named by the hash of its project's path, which nothing records. So paths are tried. */
function projectFinder(host: Host): (folder: string) => string {
  const found = new Map<string, string>();
  let known: string[] | undefined;
  let near: Map<string, string> | undefined;
  function find(folder: string, hash: string): string | undefined {
    known ??= knownProjects(host);
    const named = pathInTexts(hash, known) ?? pathInTexts(hash, textsIn(folder));
    if (named) return named;
    near ??= hashesNear(host.home);
    return near.get(hash);
  }
  return (folder) => {
    const hash = basename(folder);
    const project = found.get(hash) ?? find(folder, hash) ?? `${UNKNOWN_PROJECT}/${hash}`;
    found.set(hash, project);
    return project;
  };
}

function knownProjects(host: Host): string[] {
  const trusted = new Scan().readFile(trustFile(host), () => readSettings(trustFile(host))) ?? {};
  return [...new Set([host.cwd, ...Object.keys(trusted), ...logs.list(host).map(({ project }) => project)])];
}

const messagesIn = (path: string): unknown[] => listAt(parsed(readText(path)), 'messages');
const isPrompt = (message: unknown): boolean => at(message, 'type') === 'user';

/** Content is a text, a part or a list of either. */
const partsOf = (content: unknown): unknown[] =>
  [content].flat().flatMap((part) => (part ? (typeof part === 'string' ? { text: part } : part) : []));

/** The chat as Qwen Code would have recorded it today. Each message keeps its id, so copies can be compared. */
export function transcriptOf({ id: sessionId, project: cwd, path, updatedAt }: LogSession): SessionFile {
  function* records(): Generator<object> {
    let parentUuid: string | null = null;
    for (const [index, message] of messagesIn(path).entries()) {
      const id = textAt(message, 'id') ?? uuidFrom(`${sessionId}/${index}`);
      const timestamp = new Date(timeAt(message, 'timestamp') ?? updatedAt).toISOString();
      for (const [place, body] of bodiesOf(message).entries()) {
        const uuid = place === 0 ? id : uuidFrom(`${id}/${place}`);
        yield { uuid, parentUuid, sessionId, timestamp, cwd, ...body };
        parentUuid = uuid;
      }
    }
  }
  return logOf(TRANSCRIPT, records);
}

/** The form has room for a reply's calls and their results, though 0.1.4 records none. */
function bodiesOf(message: unknown): object[] {
  const body = (type: string, role: string, parts: unknown[]): object[] =>
    parts.length > 0 ? [{ type, message: { role, parts } }] : [];
  const said = partsOf(at(message, 'content'));
  if (isPrompt(message)) return body('user', 'user', said);
  const thoughts = listAt(message, 'thoughts').map((thought) => ({
    text: ['subject', 'description'].flatMap((key) => textAt(thought, key) ?? []).join('\n'),
    thought: true,
  }));
  const calls = listAt(message, 'toolCalls');
  const asked = calls.map((call) => ({
    functionCall: { id: at(call, 'id'), name: at(call, 'name'), args: at(call, 'args') },
  }));
  return [
    ...body('assistant', 'model', [...thoughts, ...said, ...asked]),
    ...calls.flatMap((call) => body('tool_result', 'user', partsOf(at(call, 'result')))),
  ];
}

/** Writes the log that Qwen Code resumes. The chat keeps its date. */
export function upgrade(chat: LogSession, { host, stage }: ChangeContext): Change[] {
  const path = logs.placeOf(host, chat, TRANSCRIPT);
  return [{ kind: 'create', path, staged: stage.write(transcriptOf(chat).read()), mtimeMs: chat.updatedAt }];
}

/** Nothing can be added to an old chat, so one that comes back lands as a new log: its own text, then the new turns. */
export function replacingOldChat(arrival: Arrival<LogSession>, stage: Stage): Arrival<LogSession> {
  const { local, files } = arrival;
  if (!local || !isOldChat(local)) return arrival;
  const { lineage } = files[0];
  const whole = chain(transcriptOf(local).read(), lineage.action === 'append' ? lineage.added.read() : []);
  const staged = fileAt(TRANSCRIPT, stage.write(whole));
  const transcript: ArrivingFile = { ...staged, inert: staged, lineage: { action: 'create' } };
  return { ...arrival, local: undefined, files: [transcript, ...files.slice(1)] };
}
