import { type SessionFile, TRANSCRIPT } from '../../session/adapter.ts';
import type { Conversation, Picture, PortableItem } from '../../session/conversation.ts';
import { logOf } from '../../session/files.ts';
import { uuidFrom } from '../../session/ids.ts';
import { type Dialect, described } from '../../session/tools.ts';
import { VERSION } from './layout.ts';

const SEARCH_PATH = { path: 'paths' };

export const dialect: Dialect = {
  window: 128_000,
  continues: true,
  tools: [
    { tool: 'shell', name: 'bash', lacks: ['directory'], write: described },
    { tool: 'shell', name: 'powershell' },
    {
      tool: 'read',
      name: 'view',
      read({ view_range, ...rest }) {
        const [first, last] = Array.isArray(view_range) ? view_range : [];
        return { ...rest, ...(first && { offset: first }), ...(last >= first && { limit: last - first + 1 }) };
      },
      write({ offset, limit, ...rest }) {
        const first = Number(offset) || 1;
        return offset || limit ? { ...rest, view_range: [first, limit ? first + Number(limit) - 1 : -1] } : rest;
      },
    },
    { tool: 'write', name: 'create', args: { content: 'file_text' } },
    { tool: 'edit', name: 'edit', args: { old: 'old_str', new: 'new_str' }, lacks: ['all'] },
    { tool: 'search', name: 'grep', args: { ...SEARCH_PATH, include: 'glob' } },
    { tool: 'find', name: 'glob', args: SEARCH_PATH },
    { tool: 'question', name: 'ask_user' },
    { tool: 'plan', name: 'exit_plan_mode', args: { plan: 'summary' } },
    { tool: 'subagent', name: 'task' },
  ],
};

export function writeConversation({ id: sessionId, project, items, after }: Conversation): SessionFile[] {
  function* events(): Generator<object> {
    let parentId: string | null = null;
    for (const item of items) {
      const timestamp = new Date(item.time).toISOString();
      if (!parentId && !after) {
        parentId = uuidFrom(`${item.id}/start`);
        const about = { sessionId, version: 1, producer: 'baton', copilotVersion: VERSION, startTime: timestamp };
        const data = { ...about, context: { cwd: project } };
        yield { type: 'session.start', data, id: parentId, timestamp, parentId: null };
      }
      for (const [index, [type, data]] of eventsOf(item).entries()) {
        const id = index === 0 ? item.id : uuidFrom(`${item.id}/${index}`);
        yield { type, data, id, timestamp, parentId };
        parentId = id;
      }
    }
  }
  return [logOf(TRANSCRIPT, events)];
}

type Event = [type: string, data: object];

const binary = (type: string, { mediaType, base64 }: Picture): object => ({ type, mimeType: mediaType, data: base64 });

function eventsOf(item: PortableItem): Event[] {
  if (item.kind === 'compaction')
    return [['session.compaction_complete', { success: true, summaryContent: item.summary }]];
  if (item.kind === 'image') return [['user.message', { content: '', attachments: [binary('blob', item)] }]];
  if (item.role === 'user') return [['user.message', { content: item.text }]];

  const toolRequests = item.calls.map(({ id, name, input }) => ({
    toolCallId: id,
    name,
    arguments: input,
    type: 'function',
  }));
  const runs = item.calls.flatMap(({ id: toolCallId, name, input, output, failed, images }): Event[] => {
    const binaryResultsForLlm = images.length > 0 ? images.map((image) => binary('image', image)) : undefined;
    const outcome = failed ? { error: { message: output } } : { result: { content: output, binaryResultsForLlm } };
    return [
      ['tool.execution_start', { toolCallId, toolName: name, arguments: input }],
      ['tool.execution_complete', { toolCallId, success: !failed, ...outcome }],
    ];
  });
  return [['assistant.message', { messageId: item.id, content: item.text, toolRequests }], ...runs];
}
