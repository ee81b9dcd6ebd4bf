import { statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { UnreadableDataError } from '../../base/errors.ts';
import type { Host } from '../../base/host.ts';
import { at, textAt } from '../../base/loose-json.ts';
import { type Adapter, TRANSCRIPT, UNKNOWN_PROJECT } from '../../session/adapter.ts';
import { readHead } from '../../session/files.ts';
import { itemFormat, itemLog } from '../../session/item-log.ts';
import { projectOfWorkspace, storedItem } from '../../session/stores/editor.ts';
import { type LogSession, sessionAt, titleAmong } from '../../session/stores/logs.ts';
import { Scan } from '../../session/stores/scan.ts';
import { type Dialect, eachOf } from '../../session/tools.ts';
import { dataDir, folderlessChatsIn, userFolders, workspacesIn } from './layout.ts';
import { entriesIn, promptOf, replay, requestsOf } from './read.ts';

const CHAT_FILE = /^([\w-]+)\.jsonl?$/;
/** Past this size a title comes from the window's index, if that has one, and not from a replay. */
const REPLAYED_BYTES = 256 * 1024;
/** The index cuts a prompt here, perhaps inside a secret. */
const INDEXED_LENGTH = 200;

function list(host: Host, wanted: (id: string) => boolean, scan = new Scan()): LogSession[] {
  const folders = userFolders(host).flatMap((user) => [
    ...scan.folders(workspacesIn(user)).map((workspace) => join(workspace, 'chatSessions')),
    folderlessChatsIn(user),
  ]);
  const sessions = new Map<string, LogSession>();
  for (const session of folders.flatMap((folder) => sessionsIn(folder, wanted, scan))) {
    // A chat that moved to another window leaves its earlier file behind.
    if (session.updatedAt >= (sessions.get(session.id)?.updatedAt ?? 0)) sessions.set(session.id, session);
  }
  return [...sessions.values()];
}

function sessionsIn(folder: string, wanted: (id: string) => boolean, scan: Scan): LogSession[] {
  // In order of name, so a log takes the place of the older document with its id.
  const paths = new Map<string, string>();
  for (const { name } of scan.entries(folder)) {
    const id = CHAT_FILE.exec(name)?.[1];
    if (id && wanted(id)) paths.set(id, join(folder, name));
  }
  if (paths.size === 0) return [];
  const project = scan.read(folder, () => projectOfWorkspace(dirname(folder))) ?? UNKNOWN_PROJECT;
  let index: unknown;
  function indexedTitle(id: string): string | undefined {
    index ??= indexBeside(folder);
    const title = at(index, 'entries', id, 'isEmpty') ? undefined : textAt(index, 'entries', id, 'title');
    return title && title.length >= INDEXED_LENGTH ? title.replace(/\S+$/, '').trim() : title;
  }
  return [...paths].flatMap(([id, path]) => {
    const describe = (): LogSession | undefined => {
      const title = (statSync(path).size > REPLAYED_BYTES && indexedTitle(id)) || titleOf(replay(path).chat);
      return title ? sessionAt(path, { id, agent: 'vscode', project, title }) : undefined;
    };
    return scan.readFile(path, describe) ?? [];
  });
}

/** The index only saves time, so one that cannot be read is as good as an empty one. */
function indexBeside(folder: string): unknown {
  try {
    return storedItem(join(dirname(folder), 'state.vscdb'), 'chat.ChatSessionStore.index') ?? {};
  } catch {
    return {};
  }
}

/** Returns undefined for a chat that holds no prompt. */
function titleOf(chat: unknown): string | undefined {
  const version = at(chat, 'version');
  if (Number(version) > 3) throw new UnreadableDataError(`It has data version ${version}, and baton reads up to 3.`);
  const prompt = promptOf(requestsOf(chat)[0]);
  return prompt && titleAmong(textAt(chat, 'customTitle') ?? textAt(chat, 'computedTitle'), prompt);
}

/** A chat's own file, or what "Chat: Export Chat" saves. */
function openTranscript(path: string): LogSession | undefined {
  const [head] = /\.jsonl?$/.test(path) ? readHead(path) : [];
  if (!head || !/"(responderUsername|requesterUsername|creationDate)"\s*:/.test(head.toString('latin1', 0, 4096)))
    return undefined;
  const { chat } = replay(path);
  const title = titleOf(chat);
  const id = textAt(chat, 'sessionId') ?? textAt(chat, 'requests', 0, 'requestId') ?? basename(path);
  const project = projectOfWorkspace(dirname(dirname(path))) ?? UNKNOWN_PROJECT;
  return title ? sessionAt(path, { id, agent: 'vscode', project, title }) : undefined;
}

const STATUSES: Record<string, string> = { 'not-started': 'pending', 'in-progress': 'in_progress' };

const dialect: Dialect = {
  tools: [
    {
      tool: 'shell',
      name: 'run_in_terminal',
      read: ({ command, explanation }) => ({ command, description: explanation }),
    },
    {
      tool: 'read',
      name: 'read_file',
      read: ({ filePath, startLine, endLine, offset = startLine, limit }) => ({
        path: filePath,
        offset,
        limit: limit ?? (Number(endLine) - Number(offset) + 1 || undefined),
      }),
    },
    { tool: 'write', name: 'create_file', args: { path: 'filePath' } },
    {
      tool: 'edit',
      name: 'replace_string_in_file',
      read: ({ filePath, oldString, newString }) => ({ path: filePath, old: oldString, new: newString }),
    },
    { tool: 'patch', name: 'apply_patch', read: ({ input }) => ({ patch: input }) },
    {
      tool: 'search',
      name: 'grep_search',
      read: ({ query, includePattern }) => ({ pattern: query, include: includePattern }),
    },
    { tool: 'find', name: 'file_search', read: ({ query }) => ({ pattern: query }) },
    {
      tool: 'todo',
      name: 'manage_todo_list',
      read: ({ todoList }) => ({
        todos: eachOf(todoList, ({ title, status }) => ({ content: title, status: STATUSES[`${status}`] ?? status })),
      }),
    },
    { tool: 'subagent', name: 'runSubagent' },
  ],
};

export const adapter: Adapter<LogSession> = {
  name: 'vscode',
  label: 'VS Code Copilot Chat',
  support: {
    version: 'data version 3',
    realAgent: false,
    limits: [
      'Only read: a session is continued in another agent, with --to.',
      'VS Code was not run. The format follows its source code and public readers.',
    ],
  },
  store: {
    dataDir,
    extras: [],
    list,
    files: (_host, { path }) => [itemLog(TRANSCRIPT, () => entriesIn(path))],
    openTranscript,
  },
  format: itemFormat(dialect),
};
