import type { Adapter } from '../../session/adapter.ts';
import { itemFormat } from '../../session/item-log.ts';
import type { LogSession } from '../../session/stores/logs.ts';
import type { Dialect, ToolForm } from '../../session/tools.ts';
import { dataDir, loginFile } from './layout.ts';
import { files, list, openTranscript } from './store.ts';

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
