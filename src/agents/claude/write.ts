import { type SessionFile, TRANSCRIPT } from '../../session/adapter.ts';
import type { Conversation, PortableItem } from '../../session/conversation.ts';
import { logOf } from '../../session/files.ts';
import { uuidFrom } from '../../session/ids.ts';

/** Replies carry no model, usage or message id: none came from Claude, and a reused id would merge turns. */
export function writeConversation({ id, title, project, items }: Conversation): SessionFile[] {
  function* records(): Generator<object> {
    let count = 0;
    let parentUuid: string | null = null;
    for (const item of items) {
      for (const body of bodiesOf(item, parentUuid)) {
        const uuid = uuidFrom(`${id}/${count++}`);
        const timestamp = new Date(item.time).toISOString();
        yield { parentUuid, isSidechain: false, ...body, uuid, timestamp, cwd: project, sessionId: id };
        parentUuid = uuid;
      }
    }
    yield { type: 'custom-title', customTitle: title, sessionId: id };
  }
  return [logOf(TRANSCRIPT, records)];
}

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
    return [boundary, { type: 'user', isCompactSummary: true, message: { role: 'user', content: item.summary } }];
  }
  const block =
    item.kind === 'image'
      ? { type: 'image', source: { type: 'base64', media_type: item.mediaType, data: item.base64 } }
      : { type: 'text', text: item.text };
  return [{ type: item.role, message: { role: item.role, content: [block] } }];
}
