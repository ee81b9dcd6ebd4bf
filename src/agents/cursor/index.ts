import { basename, dirname, join } from 'node:path';
import type { Host } from '../../base/host.ts';
import { type Adapter, type SessionFile, UNKNOWN_PROJECT } from '../../session/adapter.ts';
import { itemFormat } from '../../session/item-log.ts';
import type { LogSession } from '../../session/stores/logs.ts';
import { Scan } from '../../session/stores/scan.ts';
import type { Dialect, ToolForm } from '../../session/tools.ts';
import { cliFiles, cliSession, STORE } from './cli.ts';
import { editorFiles, editorSessions } from './editor.ts';
import { acpDir, chatsDirs, databaseIn, dataDir, isId, loginFile, projectsDir, userFolders } from './layout.ts';
import { isTranscript, projectOf, transcriptFiles, transcriptSession, transcriptsIn } from './transcripts.ts';

/** One chat may be in several places, of which the fullest counts: the editor, the CLI, then a transcript. */
function list(host: Host, wanted: (id: string) => boolean, scan = new Scan()): LogSession[] {
  const sessions = new Map<string, LogSession>();
  const hidden = new Set<string>();
  const isNew = (id: string): boolean => isId(id) && wanted(id) && !sessions.has(id) && !hidden.has(id);
  const add = (found: LogSession[] | LogSession = []): void => {
    for (const session of [found].flat()) sessions.set(session.id, session);
  };
  for (const path of userFolders(host).map(databaseIn))
    add(scan.readFile(path, () => editorSessions(path, isNew, scan, hidden)));
  const parents = [...chatsDirs(host).flatMap((chats) => scan.folders(chats)), acpDir(host)];
  for (const path of parents.flatMap((parent) => scan.folders(parent)).map((folder) => join(folder, STORE)))
    if (isNew(basename(dirname(path)))) add(scan.readFile(path, () => cliSession(path)));

  const known = [...new Set([...sessions.values()].map(({ project }) => project))];
  for (const folder of scan.folders(projectsDir(host))) {
    let project: string | undefined;
    for (const [id, path] of transcriptsIn(folder, scan)) {
      const fuller = sessions.get(id);
      if (!isNew(id) && fuller?.project !== UNKNOWN_PROJECT) continue;
      project ??= projectOf(host, folder, known) ?? UNKNOWN_PROJECT;
      add(fuller ? { ...fuller, project } : scan.readFile(path, () => transcriptSession(path, project)));
    }
  }
  return [...sessions.values()];
}

function files(_host: Host, session: LogSession, scan?: Scan): SessionFile[] {
  if (session.path.endsWith('.vscdb')) return editorFiles(session);
  return basename(session.path) === STORE ? cliFiles(session) : transcriptFiles(session, scan);
}

function openTranscript(path: string): LogSession | undefined {
  if (basename(path) === STORE) return cliSession(path);
  return isTranscript(path) ? transcriptSession(path) : undefined;
}

type Input = Record<string, unknown>;

/** Each version, and the editor and the CLI, name the same tools and arguments differently. */
function forms(tool: ToolForm['tool'], names: string, read?: ToolForm['read']): ToolForm[] {
  return names.split(' ').map((name) => ({ tool, name, read }));
}

const fileOf = (input: Input): unknown =>
  input.path ?? input.file_path ?? input.target_file ?? input.targetFile ?? input.relativeWorkspacePath;

const dialect: Dialect = {
  tools: [
    ...forms('shell', 'Shell run_terminal_cmd run_terminal_command_v2', (input) => ({
      command: input.command,
      directory: input.working_directory || input.cwd || undefined,
      description: input.description ?? input.explanation,
    })),
    ...forms('read', 'Read ReadFile read_file read_file_v2', (input) => ({
      path: fileOf(input),
      offset: input.offset,
      limit: input.limit,
    })),
    ...forms('write', 'Write write', (input) => ({ path: fileOf(input), content: input.contents ?? input.content })),
    ...forms('edit', 'StrReplace search_replace', (input) => ({
      path: fileOf(input),
      old: input.old_string,
      new: input.new_string,
      all: input.replace_all,
    })),
    ...forms('patch', 'ApplyPatch apply_patch', ({ patch, input }) => ({ patch: patch ?? input })),
    ...forms('search', 'Grep grep grep_search ripgrep_raw_search', (input) => ({
      pattern: input.pattern ?? input.query,
      path: input.path,
      include: input.glob ?? input.include_pattern,
    })),
    ...forms('find', 'Glob glob_file_search', (input) => ({
      pattern: input.glob_pattern ?? input.globPattern,
      path: input.target_directory ?? input.targetDirectory,
    })),
    // A call that merges holds only part of the list.
    ...forms('todo', 'TodoWrite todo_write', ({ merge, todos }) => (merge ? {} : { todos })),
    ...forms('plan', 'CreatePlan create_plan'),
    ...forms('question', 'AskQuestion ask_question'),
    ...forms('subagent', 'Task task_v2'),
  ],
};

export const adapter: Adapter<LogSession> = {
  name: 'cursor',
  label: 'Cursor',
  support: {
    version: '3',
    realAgent: false,
    limits: [
      'Only read: a session is continued in another agent, with --to.',
      'Neither the editor nor its CLI was run. Their formats follow public readers.',
    ],
  },
  store: { dataDir, extras: [{ kind: 'login', path: loginFile }], list, files, openTranscript },
  format: itemFormat(dialect),
};
