import { isSettings } from '../base/settings/documents.ts';
import { editsIn, patchFor } from './patches.ts';

export interface Todo {
  content: string;
  /** `pending`, `in_progress`, `completed` or `cancelled`. */
  status: string;
}

/** The shared vocabulary: the tools that most agents have, and their arguments. */
interface Vocabulary {
  shell: { command: string; directory?: string; description?: string };
  /** `offset` is the first line, from 1. */
  read: { path: string; offset?: number; limit?: number };
  write: { path: string; content: string };
  edit: { path: string; old: string; new: string; all?: boolean };
  /** In the format of OpenAI's `apply_patch`. */
  patch: { patch: string };
  /** In the files' contents. `include` is a glob. */
  search: { pattern: string; path?: string; include?: string };
  /** By the files' names. */
  find: { pattern: string; path?: string };
  /** Replaces the whole list. */
  todo: { todos: Todo[] };
  // The rest are only recognised, for the digest and `--text-only`, and keep their own names.
  addTodo: { content: string };
  /** `id` counts the added ones from 1. */
  updateTodo: { id: string; status?: string; content?: string };
  /** Puts a plan to the user. The result is their decision. */
  plan: { plan?: string };
  /** The result is the user's answer. */
  question: object;
  /** The result is the subagent's report. */
  subagent: object;
}

export type SharedTool = keyof Vocabulary;
export type SharedCall = { [Tool in SharedTool]: { tool: Tool; args: Vocabulary[Tool] } }[SharedTool];

type Input = Record<string, unknown>;

/** One of an agent's tools. */
export interface ToolForm {
  tool: SharedTool;
  name: string;
  /** The agent's name for each shared argument that it spells differently. */
  args?: Record<string, string>;
  /** The shared arguments that it does not take. A directory then goes into the command. */
  lacks?: string[];
  /** Calls are never written in this form. */
  isOnlyRead?: boolean;
  /** For what renaming cannot do. `read` runs before the renaming, and `write` after it. */
  read?(input: Input): Input;
  write?(input: Input): Input;
}

/** How an agent's models are spoken to. */
export interface Dialect {
  /** Calls are written in the first form of their tool. Later ones are other versions' or other models'. */
  tools: ToolForm[];
  /** The tokens that its usual model takes. */
  window?: number;
  /** What its vendor's call ids start with. By default `call_`. */
  callPrefix?: string;
  /** The types of image that its vendor does not take, though others do. */
  refusedImages?: string[];
  /** Its vendor also limits the images of one request together, as Anthropic does. */
  limitsManyImages?: boolean;
  /** No model reads it, so no vendor's limits hold. */
  takesAnyImage?: boolean;
  /** Arguments outside the vocabulary stay. A model would imitate them, and its tools would refuse or misread them. */
  takesAnyArgument?: boolean;
  /** Whether its writer heeds `Conversation.after`. */
  continues?: boolean;
}

/** Claude Code's names for the arguments of its file tools, which other agents took over. */
export const FILE_ARGS = { path: 'file_path', old: 'old_string', new: 'new_string', all: 'replace_all' };

/**
 * For each tool that takes the target's names: the arguments that must be text for a call to be understood, since a
 * model can get them wrong, and the others.
 */
const TRANSLATED: Partial<Record<SharedTool, [required: string[], others: string[]]>> = {
  shell: [['command'], ['directory', 'description']],
  read: [['path'], ['offset', 'limit']],
  write: [['path', 'content'], []],
  edit: [['path', 'old', 'new'], ['all']],
  patch: [['patch'], []],
  search: [['pattern'], ['path', 'include']],
  find: [['pattern'], ['path']],
  todo: [[], ['todos']],
};

/** A call's input as an object, which every vendor's API wants. */
export const asInput = (input: unknown): Input => (isSettings(input) ? input : input == null ? {} : { input });

/** Returns undefined for a tool outside the vocabulary, or arguments that it does not take. */
export function toShared(dialect: Dialect | undefined, name: string, input: Input): SharedCall | undefined {
  for (const form of dialect?.tools ?? []) {
    if (form.name !== name) continue;
    const names = Object.entries(form.args ?? {}).map(([shared, own]): [string, string] => [own, shared]);
    const args = renamed(form.read?.(input) ?? input, names);
    if (isWhole(form.tool, args)) return { tool: form.tool, args } as SharedCall;
  }
  return undefined;
}

function isWhole(tool: SharedTool, args: Input): boolean {
  if (tool === 'todo')
    return Array.isArray(args.todos) && args.todos.every((todo) => isWhole('addTodo', asInput(todo)));
  const [required = []] = tool === 'addTodo' ? [['content']] : (TRANSLATED[tool] ?? []);
  return required.every((key) => typeof args[key] === 'string');
}

export interface OwnCall {
  name: string;
  input: Input;
  shared: SharedCall;
}

/** The calls by which an agent would have done the same. Returns undefined if it has no such tool. */
export function fromShared(dialect: Dialect | undefined, call: SharedCall): OwnCall[] | undefined {
  if (!dialect || !TRANSLATED[call.tool]) return undefined;
  const spell = (given: SharedCall): OwnCall | undefined => {
    const form = dialect.tools.find(({ tool, isOnlyRead }) => tool === given.tool && !isOnlyRead);
    if (!form) return undefined;
    const args = dialect.takesAnyArgument ? given.args : argumentsFor(form, given.args as Input);
    const input = renamed(args as Input, Object.entries(form.args ?? {}));
    return { name: form.name, input: form.write?.(input) ?? input, shared: { ...given, args } as SharedCall };
  };
  const direct = spell(call);
  const calls = direct ? [direct] : substitutesFor(call).map(spell);
  return calls.length > 0 && calls.every((each) => each !== undefined) ? calls : undefined;
}

function argumentsFor({ tool, lacks = [] }: ToolForm, given: Input): Input {
  const args: Input = {};
  for (const key of TRANSLATED[tool]?.flat() ?? [])
    if (given[key] != null && !lacks.includes(key)) args[key] = given[key];
  if (typeof given.directory === 'string' && lacks.includes('directory'))
    args.command = `cd ${quoted(given.directory)} && ${given.command}`;
  return args;
}

function renamed(input: Input, names: [from: string, to: string][]): Input {
  const to = new Map(names);
  return Object.fromEntries(Object.entries(input).map(([key, value]) => [to.get(key) ?? key, value]));
}

/** The same deed with other tools. */
function substitutesFor(call: SharedCall): SharedCall[] {
  const shell = (...words: unknown[]): SharedCall[] => [
    { tool: 'shell', args: { command: words.flatMap((word) => (word ? quoted(String(word)) : [])).join(' ') } },
  ];
  switch (call.tool) {
    case 'read': {
      const { path, offset, limit } = call.args;
      const first = Number(offset) || 1;
      if (first < 0) return shell('tail', '-n', -first, path);
      return offset || limit
        ? shell('sed', '-n', `${first},${limit ? first + Number(limit) - 1 : '$'}p`, path)
        : shell('cat', path);
    }
    case 'search': {
      const { pattern, path, include } = call.args;
      return shell('rg', '-n', include && `--glob=${include}`, '-e', pattern, path);
    }
    case 'find':
      return shell('rg', '--files', `--glob=${call.args.pattern}`, call.args.path);
    case 'write':
    case 'edit':
      return [{ tool: 'patch', args: { patch: patchFor(call) } }];
    case 'patch':
      return editsIn(call.args.patch, (...words) => shell(...words)[0]);
    default:
      return [];
  }
}

const quoted = (word: string): string => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`);

/** For `ToolForm.write`, where a command must have a description. */
export const described = (input: Input): Input => ({ ...input, description: input.description ?? 'Run a command' });

const PLAIN_STATUSES: Record<string, string> = {
  in_progress: 'in_progress',
  completed: 'completed',
  cancelled: 'completed',
};

/** For `ToolForm.write`, where a to-do has only its text and one of three states. */
export function plainTodos(todos: unknown): Todo[] {
  return (todos as Todo[]).map(({ content, status }) => ({ content, status: PLAIN_STATUSES[status] ?? 'pending' }));
}

/** For `ToolForm.read`: a command that is given as a list of words, as one line. */
export function asLine({ command, ...input }: Input): Input {
  if (!Array.isArray(command)) return { command, ...input };
  const isScript = command.length === 3 && /^-l?c$/.test(command[1]);
  return { command: isScript ? command[2] : command.map((word) => quoted(String(word))).join(' '), ...input };
}

/** For `ToolForm.read` and `write`: each object of a list, reshaped. Anything else stays. */
export function eachOf(list: unknown, reshape: (entry: Input, index: number) => Input): unknown {
  return Array.isArray(list) ? list.map((entry, index) => reshape(asInput(entry), index)) : list;
}
