import { forEachRecord } from '../../jsonl/records.ts';
import { type SessionFile, TRANSCRIPT } from '../../session/adapter.ts';
import type { Conversation, FinishedCall } from '../../session/conversation.ts';
import { shownOutput } from '../../session/digest.ts';
import { logOf } from '../../session/files.ts';
import { type Dialect, eachOf } from '../../session/tools.ts';
import { operationOf, rearrange } from './log.ts';
import { answerParts, toPart } from './parts.ts';
import { projectHash } from './projects.ts';

const firstLine = ({ start_line }: Record<string, unknown>): number => Number(start_line) || 1;

export const dialect: Dialect = {
  window: 1_048_576,
  continues: true,
  tools: [
    { tool: 'shell', name: 'run_shell_command', args: { directory: 'dir_path' } },
    {
      tool: 'read',
      name: 'read_file',
      args: { path: 'file_path', offset: 'start_line' },
      read: ({ end_line, ...input }) =>
        end_line ? { ...input, limit: Number(end_line) - firstLine(input) + 1 } : input,
      write: ({ limit, ...input }) => (limit ? { ...input, end_line: firstLine(input) + Number(limit) - 1 } : input),
    },
    { tool: 'write', name: 'write_file', args: { path: 'file_path' } },
    {
      tool: 'edit',
      name: 'replace',
      args: { path: 'file_path', old: 'old_string', new: 'new_string', all: 'allow_multiple' },
      write: (input) => ({ ...input, instruction: 'Replace the old text with the new.' }),
    },
    { tool: 'search', name: 'grep_search', args: { path: 'dir_path', include: 'include_pattern' } },
    { tool: 'search', name: 'search_file_content', args: { path: 'dir_path' } },
    { tool: 'find', name: 'glob', args: { path: 'dir_path' } },
    {
      tool: 'todo',
      name: 'write_todos',
      read: ({ todos }) => ({ todos: eachOf(todos, ({ description, status }) => ({ content: description, status })) }),
      write: ({ todos }) => ({ todos: eachOf(todos, ({ content, status }) => ({ description: content, status })) }),
    },
    { tool: 'plan', name: 'exit_plan_mode' },
    { tool: 'question', name: 'ask_user' },
    { tool: 'subagent', name: 'invoke_agent' },
  ],
};

export function writeConversation({ id, title, project, items, after }: Conversation): SessionFile[] {
  function* records(): Generator<object> {
    let hasHeader = after !== undefined;
    let live = after ? liveIds(after) : [];
    for (const item of items) {
      const timestamp = new Date(item.time).toISOString();
      if (!hasHeader) {
        const times = { startTime: timestamp, lastUpdated: timestamp };
        yield { sessionId: id, projectHash: projectHash(project), ...times, kind: 'main', summary: title };
        hasHeader = true;
      }
      const message = { id: item.id, timestamp };
      if (item.kind === 'compaction') {
        yield { ...message, type: 'user', content: [{ text: `<state_snapshot>\n${item.summary}\n</state_snapshot>` }] };
        yield { $patch: { removeIds: live } };
        live = [];
      } else if (item.role === 'user') {
        // Quoted, or it would be taken for Gemini CLI's own context and dropped.
        const isTagged = item.kind === 'message' && /^\s*<(session|hook)_context>/.test(item.text);
        yield { ...message, type: 'user', content: [toPart(isTagged ? { text: `> ${item.text}` } : item)] };
      } else {
        const toolCalls = item.calls.map((call) => callOf(call, timestamp));
        yield { ...message, type: 'gemini', content: item.text, ...(toolCalls.length > 0 && { toolCalls }) };
      }
      live.push(message.id);
    }
  }
  return [logOf(TRANSCRIPT, records)];
}

function callOf(call: FinishedCall, timestamp: string): object {
  const { id, name, input, output, failed } = call;
  const status = failed ? 'error' : 'success';
  return { id, name, args: input, result: answerParts(call), status, timestamp, resultDisplay: shownOutput(output) };
}

function liveIds(log: SessionFile): string[] {
  const live = new Map<string, true>();
  forEachRecord(log.read(), (record) => {
    const operation = operationOf(record);
    if (operation === 'message') live.set(record.text('id') as string, true);
    if (operation === 'patch') rearrange(live, record.get('$patch'));
  });
  return [...live.keys()];
}
