import { type SessionFile, TRANSCRIPT } from '../../session/adapter.ts';
import type { Conversation, PortableItem } from '../../session/conversation.ts';
import { logOf } from '../../session/files.ts';
import { NO_MODEL } from './filter.ts';

const NO_TOKENS = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
const REPLY = {
  api: 'openai-completions',
  ...NO_MODEL,
  usage: { ...NO_TOKENS, totalTokens: 0, cost: { ...NO_TOKENS, total: 0 } },
  stopReason: 'stop',
};

export function writeConversation({ id, title, project, items }: Conversation): SessionFile[] {
  function* records(): Generator<object> {
    let count = 0;
    let parentId: string | null = null;
    for (const item of items) {
      const timestamp = new Date(item.time).toISOString();
      if (count === 0) {
        yield { type: 'session', version: 3, id, timestamp, cwd: project };
        yield { type: 'session_info', id: entryId(count++), parentId, timestamp, name: title };
      }
      const own = entryId(count++);
      yield { ...bodyOf(item, own), id: own, parentId, timestamp };
      parentId = own;
    }
  }
  return [logOf(TRANSCRIPT, records)];
}

/** Ids are local to the file. */
const entryId = (position: number): string => position.toString(16).padStart(8, '0');

function bodyOf(item: PortableItem, id: string): object {
  if (item.kind === 'compaction') {
    return { type: 'compaction', summary: item.summary, firstKeptEntryId: id, tokensBefore: 0 };
  }
  const block =
    item.kind === 'image'
      ? { type: 'image', data: item.base64, mimeType: item.mediaType }
      : { type: 'text', text: item.text };
  const message = { role: item.role, content: [block], timestamp: item.time };
  return { type: 'message', message: item.role === 'assistant' ? { ...message, ...REPLY } : message };
}
