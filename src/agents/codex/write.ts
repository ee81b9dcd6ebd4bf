import { toFileUrl } from '../../rewrite/index.ts';
import { type SessionFile, TRANSCRIPT } from '../../session/adapter.ts';
import { toDataUrl } from '../../session/content.ts';
import type { Conversation, FinishedCall, PortableItem } from '../../session/conversation.ts';
import { shownOutput } from '../../session/digest.ts';
import { logOf } from '../../session/files.ts';
import { filesIn } from '../../session/patches.ts';
import { asLine, type Dialect, eachOf, plainTodos } from '../../session/tools.ts';
import { THREAD_FILE } from './layout.ts';
import { LABELS } from './records.ts';

export const dialect: Dialect = {
  window: 258_400,
  continues: true,
  tools: [
    {
      tool: 'shell',
      name: 'exec_command',
      args: { command: 'cmd', directory: 'workdir' },
      lacks: ['description'],
    },
    { tool: 'shell', name: 'shell_command', args: { directory: 'workdir' } },
    { tool: 'shell', name: 'shell', args: { directory: 'workdir' }, read: asLine },
    { tool: 'shell', name: 'local_shell', args: { directory: 'working_directory' }, read: asLine },
    { tool: 'patch', name: 'apply_patch', args: { patch: 'input' } },
    {
      tool: 'todo',
      name: 'update_plan',
      args: { todos: 'plan' },
      read: ({ plan }) => ({ plan: eachOf(plan, ({ step, status }) => ({ content: step, status })) }),
      write: ({ plan }) => ({ plan: plainTodos(plan).map(({ content, status }) => ({ step: content, status })) }),
    },
    { tool: 'question', name: 'request_user_input' },
    { tool: 'subagent', name: 'wait_agent' },
  ],
};

type Role = 'user' | 'assistant';
type Part = { text: string } | { image_url: string };
type Body = [type: string, payload: object];

/** A message as the person sees it, in a paginated rollout. */
export function shownEvent(ids: { thread: string; turn: string; item: string }, role: Role, parts: Part[]): object {
  const textType = role === 'user' ? 'text' : 'Text';
  const content = parts.map((part) => ({ type: 'text' in part ? textType : 'image', ...part }));
  const item = { type: role === 'user' ? 'UserMessage' : 'AgentMessage', id: ids.item, content };
  return { type: 'item_completed', thread_id: ids.thread, turn_id: ids.turn, item };
}

/** A message as the model sees it. The labels keep a prompt that looks like injected context from being taken for it. */
export function message(role: Role, parts: Part[], label?: string): object {
  if (role === 'assistant')
    return { type: 'message', role, content: parts.map((part) => ({ type: 'output_text', ...part })) };
  const kinds = parts.map((part) => ('text' in part ? 'text' : 'image'));
  const content = parts.map((part, index) => ({ type: `input_${kinds[index]}`, ...part }));
  return {
    type: 'message',
    role,
    content,
    [LABELS]: { content_item_kinds: kinds.map((kind) => label ?? `user.${kind}`) },
  };
}

/** Replies carry no model, usage or item id, since none came from Codex. Landing fills in the provider. */
export function writeConversation({ id, title, project, items, after }: Conversation): SessionFile[] {
  const cwd = toFileUrl(project);
  function* records(): Generator<object> {
    let ordinal = 0;
    let turn: string | undefined;
    let timestamp = '';
    const record = ([type, payload]: Body): object => ({ timestamp, ordinal: ordinal++, type, payload });
    const turnEvent = (type: string): object => record(['event_msg', { type, turn_id: turn }]);
    for (const group of grouped(items)) {
      const [first] = group;
      const startsTurn = turn === undefined || (first.kind !== 'compaction' && first.role === 'user');
      if (startsTurn && turn) yield turnEvent('task_complete');
      timestamp = new Date(first.time).toISOString();
      if (ordinal === 0 && !after) {
        const origin = { originator: 'baton', cli_version: '0.0.0', source: 'cli', history_mode: 'paginated' };
        yield record(['session_meta', { id, session_id: id, timestamp, cwd: project, ...origin }]);
      }
      if (startsTurn || !turn) {
        turn = first.id;
        yield turnEvent('task_started');
      }
      yield* bodiesOf(group, { thread: id, turn, item: first.id }, cwd).map(record);
    }
    if (turn) yield turnEvent('task_complete');
  }
  return [logOf(TRANSCRIPT, records), ...(title && !after ? [logOf(THREAD_FILE, () => [{ name: title }])] : [])];
}

/** A prompt and its images make one message. */
function* grouped(items: Iterable<PortableItem>): Generator<PortableItem[]> {
  let group: PortableItem[] = [];
  const isPrompt = (item: PortableItem): boolean => item.kind !== 'compaction' && item.role === 'user';
  for (const item of items) {
    const hasRoom = item.kind === 'image' || group.every(({ kind }) => kind === 'image');
    if (group.length > 0 && !(isPrompt(item) && isPrompt(group[0]) && hasRoom)) {
      yield group;
      group = [];
    }
    group.push(item);
  }
  if (group.length > 0) yield group;
}

function bodiesOf(group: PortableItem[], ids: Parameters<typeof shownEvent>[0], cwd: string): Body[] {
  const [first] = group;
  const shown = (item: object): Body => [
    'event_msg',
    { type: 'item_completed', thread_id: ids.thread, turn_id: ids.turn, item },
  ];
  if (first.kind === 'compaction') {
    const summary = message('user', [{ text: first.summary }], 'compaction.summary');
    return [
      ['compacted', { message: first.summary, replacement_history: [summary] }],
      shown({ type: 'ContextCompaction', id: ids.item }),
    ];
  }
  if (first.role === 'assistant') {
    const parts = [{ text: first.text }];
    // The event comes first, since it alone has the id by which the message is known.
    const said: Body[] = [
      ['event_msg', shownEvent(ids, 'assistant', parts)],
      ['response_item', message('assistant', parts)],
    ];
    const calls = first.calls.flatMap((call): Body[] => {
      const [made, answer] = callItems(call);
      return [['response_item', made], shown(shownCall(call, cwd)), ['response_item', answer]];
    });
    return first.text ? [...said, ...calls] : calls;
  }
  const parts = group.flatMap((item): Part[] => {
    if (item.kind === 'compaction') return [];
    return [item.kind === 'image' ? { image_url: toDataUrl(item.mediaType, item.base64) } : { text: item.text }];
  });
  return [
    ['response_item', message(first.role, parts)],
    ['event_msg', shownEvent(ids, first.role, parts)],
  ];
}

function callItems({ id, name, input, output: text, images, shared }: FinishedCall): [call: object, output: object] {
  const pictures = images.map(({ mediaType, base64 }) => ({
    type: 'input_image',
    image_url: toDataUrl(mediaType, base64),
  }));
  const output = pictures.length > 0 ? [{ type: 'input_text', text }, ...pictures] : text;
  const [type, own] =
    shared?.tool === 'patch'
      ? ['custom_tool_call', { input: shared.args.patch }]
      : ['function_call', { arguments: JSON.stringify(input) }];
  return [
    { type, name, ...own, call_id: id },
    { type: `${type}_output`, call_id: id, output },
  ];
}

/** A call as the person sees it. */
function shownCall({ id, name, input, output, failed, shared }: FinishedCall, cwd: string): object {
  const common = { id, status: failed ? 'failed' : 'completed' };
  const text = shownOutput(output);
  if (shared?.tool === 'shell') {
    const run = { command: ['bash', '-lc', shared.args.command], cwd, parsed_cmd: [], source: 'agent' };
    return { type: 'CommandExecution', ...common, ...run, aggregated_output: text, exit_code: Number(failed) };
  }
  if (shared?.tool === 'patch') return { type: 'FileChange', ...common, changes: changesIn(shared.args.patch) };
  const result = { content: [{ type: 'text', text }], isError: failed };
  return { type: 'McpToolCall', ...common, server: 'earlier', tool: name, arguments: input, result };
}

/** A patch has no line numbers, so each hunk is drawn from line 1. */
function changesIn(patch: string): object {
  const numbered = (hunk: string[]): string => {
    const count = (without: string): number => hunk.filter((line) => !line.startsWith(without)).length;
    return `@@ -1,${count('+')} +1,${count('-')} @@\n${hunk.join('\n')}\n`;
  };
  const changes = filesIn(patch).map(({ action, path, movedTo = null, hunks }) => [
    path,
    action === 'Update'
      ? { type: 'update', unified_diff: hunks.map(numbered).join(''), move_path: movedTo }
      : {
          type: action.toLowerCase(),
          content: hunks
            .flat()
            .map((line) => `${line.slice(1)}\n`)
            .join(''),
        },
  ]);
  return Object.fromEntries(changes);
}
