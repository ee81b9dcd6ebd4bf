import { type SessionFile, TRANSCRIPT } from '../../session/adapter.ts';
import type { Conversation, PortableItem } from '../../session/conversation.ts';
import { logOf } from '../../session/files.ts';
import { uuidFrom } from '../../session/ids.ts';
import { toPart } from '../gemini/parts.ts';

export function writeConversation({ id, title, project, items }: Conversation): SessionFile[] {
  function* records(): Generator<object> {
    let count = 0;
    let parentUuid: string | null = null;
    let timestamp: string | undefined;
    const common = (uuid: string): object => ({ uuid, parentUuid, sessionId: id, timestamp, cwd: project });
    for (const item of items) {
      const uuid = uuidFrom(`${id}/${count++}`);
      timestamp = new Date(item.time).toISOString();
      yield { ...common(uuid), ...bodyOf(item) };
      parentUuid = uuid;
    }
    // Qwen Code looks for a title only near the end. It merges records that share a uuid, so a title that ends
    // appended turns needs its own, or those turns would be off the branch.
    yield {
      ...common(uuidFrom(`${id}/title after ${count}`)),
      ...system('custom_title', { customTitle: title, titleSource: 'manual' }),
    };
  }
  return [logOf(TRANSCRIPT, records)];
}

function system(subtype: string, systemPayload: object): object {
  return { type: 'system', provenance: 'system', subtype, systemPayload };
}

function bodyOf(item: PortableItem): object {
  if (item.kind === 'compaction') {
    return system('chat_compression', { compressedHistory: [{ role: 'user', parts: [{ text: item.summary }] }] });
  }
  const parts = [toPart(item)];
  return item.role === 'user'
    ? { type: 'user', provenance: 'real_user', message: { role: 'user', parts } }
    : { type: 'assistant', provenance: 'assistant_output', message: { role: 'model', parts } };
}
