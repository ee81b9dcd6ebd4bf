import { type SessionFile, TRANSCRIPT } from '../../session/adapter.ts';
import type { Conversation, FinishedCall, Picture, PortableItem } from '../../session/conversation.ts';
import { logOf } from '../../session/files.ts';
import { linked } from '../../session/ids.ts';
import { lastIn } from '../../session/note.ts';
import { patchForEdits } from '../../session/patches.ts';
import { type Dialect, eachOf } from '../../session/tools.ts';
import { identify, NO_MODEL } from './filter.ts';

const sharedEdit = (edit: Record<string, unknown>) => ({ old: edit.oldText, new: edit.newText });

export const dialect: Dialect = {
  continues: true,
  tools: [
    { tool: 'shell', name: 'bash', lacks: ['directory', 'description'] },
    { tool: 'read', name: 'read' },
    { tool: 'write', name: 'write' },
    {
      tool: 'edit',
      name: 'edit',
      args: { old: 'oldText', new: 'newText' },
      lacks: ['all'],
      read: ({ edits, ...input }) => (Array.isArray(edits) && edits.length === 1 ? { ...input, ...edits[0] } : input),
      write: ({ path, oldText, newText }) => ({ path, edits: [{ oldText, newText }] }),
    },
    {
      tool: 'patch',
      name: 'edit',
      isOnlyRead: true,
      read: ({ path, edits }) => ({ patch: patchForEdits(path, eachOf(edits, sharedEdit)) }),
    },
    { tool: 'search', name: 'grep', args: { include: 'glob' } },
    { tool: 'find', name: 'find' },
  ],
};

const NO_TOKENS = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
const REPLY = {
  api: 'openai-completions',
  ...NO_MODEL,
  usage: { ...NO_TOKENS, totalTokens: 0, cost: { ...NO_TOKENS, total: 0 } },
};

export function writeConversation({ id, title, project, items, after }: Conversation): SessionFile[] {
  function* records(): Generator<object> {
    for (const { body, id: own, parent, time } of linked(items, after && lastIn(after, identify()), bodiesOf)) {
      const timestamp = new Date(time).toISOString();
      if (parent === null && !after) {
        yield { type: 'session', version: 3, id, timestamp, cwd: project };
        yield { type: 'session_info', id: '00000000', parentId: null, timestamp, name: title };
      }
      yield { ...body, id: own, parentId: parent, timestamp };
    }
  }
  return [logOf(TRANSCRIPT, records)];
}

function bodiesOf(item: PortableItem): object[] {
  if (item.kind === 'compaction') {
    return [{ type: 'compaction', summary: item.summary, firstKeptEntryId: item.id, tokensBefore: 0 }];
  }
  const entry = (message: object): object => ({ type: 'message', message: { ...message, timestamp: item.time } });
  if (item.role === 'user')
    return [entry({ role: 'user', content: [item.kind === 'image' ? imageBlock(item) : textBlock(item.text)] })];
  const calls = item.calls.map(({ id, name, input }) => ({ type: 'toolCall', id, name, arguments: input }));
  const content = item.text ? [textBlock(item.text), ...calls] : calls;
  const reply = { role: 'assistant', content, ...REPLY, stopReason: calls.length > 0 ? 'toolUse' : 'stop' };
  return [reply, ...item.calls.map(resultOf)].map(entry);
}

function resultOf({ id, name, output, failed, images }: FinishedCall): object {
  const content = [textBlock(output), ...images.map(imageBlock)];
  return { role: 'toolResult', toolCallId: id, toolName: name, content, isError: failed };
}

const textBlock = (text: string): object => ({ type: 'text', text });
const imageBlock = ({ mediaType, base64 }: Picture): object => ({ type: 'image', data: base64, mimeType: mediaType });
