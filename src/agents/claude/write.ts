import type { FinishedCall, Picture, PortableItem } from '../../session/conversation.ts';
import { shownOutput } from '../../session/digest.ts';
import { patchForEdits } from '../../session/patches.ts';
import { type Dialect, eachOf, FILE_ARGS, plainTodos } from '../../session/tools.ts';
import { linkedWriter } from '../../session/writing.ts';
import { leafOf } from './read.ts';

const sharedEdit = (edit: Record<string, unknown>) => ({ old: edit.old_string, new: edit.new_string });

export const dialect: Dialect = {
  window: 200_000,
  callPrefix: 'toolu_',
  limitsManyImages: true,
  continues: true,
  tools: [
    { tool: 'shell', name: 'Bash', lacks: ['directory'] },
    { tool: 'read', name: 'Read', args: FILE_ARGS },
    { tool: 'write', name: 'Write', args: FILE_ARGS },
    { tool: 'edit', name: 'Edit', args: FILE_ARGS },
    {
      tool: 'patch',
      name: 'MultiEdit',
      isOnlyRead: true,
      read: ({ file_path, edits }) => ({ patch: patchForEdits(file_path, eachOf(edits, sharedEdit)) }),
    },
    { tool: 'search', name: 'Grep', args: { include: 'glob' } },
    { tool: 'find', name: 'Glob' },
    {
      tool: 'todo',
      name: 'TodoWrite',
      write: ({ todos }) => ({ todos: plainTodos(todos).map((todo) => ({ ...todo, activeForm: todo.content })) }),
    },
    { tool: 'addTodo', name: 'TaskCreate', args: { content: 'subject' } },
    { tool: 'updateTodo', name: 'TaskUpdate', args: { id: 'taskId', content: 'subject' } },
    { tool: 'plan', name: 'ExitPlanMode' },
    { tool: 'question', name: 'AskUserQuestion' },
    { tool: 'subagent', name: 'Agent' },
    { tool: 'subagent', name: 'Task' },
  ],
};

export const writeConversation = linkedWriter({
  bodiesOf,
  recordOf({ body, id: uuid, parent, timestamp }, { id, project }) {
    return { parentUuid: parent, isSidechain: false, ...body, uuid, timestamp, cwd: project, sessionId: id };
  },
  leafOf: (log) => leafOf(log),
  closing: (_last, { id, title }) => [{ type: 'custom-title', customTitle: title, sessionId: id }],
});

function bodiesOf(item: PortableItem, previous: string | null): object[] {
  if (item.kind === 'compaction') {
    const boundary = {
      type: 'system',
      subtype: 'compact_boundary',
      content: 'Conversation compacted',
      parentUuid: null,
      logicalParentUuid: previous,
      compactMetadata: { trigger: 'manual', preTokens: 0 },
    };
    return [boundary, { ...fromUser(item.summary), isCompactSummary: true }];
  }
  if (item.role === 'user') return [fromUser([item.kind === 'image' ? imageBlock(item) : textBlock(item.text)])];
  const calls = item.calls.map(({ id, name, input }) => ({ type: 'tool_use', id, name, input }));
  const content = item.text ? [textBlock(item.text), ...calls] : calls;
  // Claude Code merges the replies of a turn that have one id, or none. No model or usage is named, since none was Claude's.
  const message = { id: `msg_${item.id.replaceAll('-', '')}`, role: 'assistant', content };
  return [{ type: 'assistant', message }, ...item.calls.map(resultOf)];
}

function resultOf({ id, output, failed, images, shared }: FinishedCall): object {
  const content = images.length > 0 ? [textBlock(output), ...images.map(imageBlock)] : output;
  const shown =
    shared?.tool === 'shell' && !failed ? { stdout: shownOutput(output), stderr: '', interrupted: false } : undefined;
  return { ...fromUser([{ type: 'tool_result', tool_use_id: id, content, is_error: failed }]), toolUseResult: shown };
}

const fromUser = (content: string | object[]): object => ({ type: 'user', message: { role: 'user', content } });
const textBlock = (text: string): object => ({ type: 'text', text });
const imageBlock = ({ mediaType, base64 }: Picture): object => ({
  type: 'image',
  source: { type: 'base64', media_type: mediaType, data: base64 },
});
