import { type SessionFile, TRANSCRIPT } from '../../session/adapter.ts';
import type { Conversation } from '../../session/conversation.ts';
import { logOf } from '../../session/files.ts';
import { uuidFrom } from '../../session/ids.ts';
import { toPart } from './parts.ts';
import { projectHash } from './projects.ts';

export function writeConversation({ id, title, project, items }: Conversation): SessionFile[] {
  function* records(): Generator<object> {
    let count = 0;
    let live: string[] = [];
    for (const item of items) {
      const timestamp = new Date(item.time).toISOString();
      if (count === 0) {
        const times = { startTime: timestamp, lastUpdated: timestamp };
        yield { sessionId: id, projectHash: projectHash(project), ...times, kind: 'main', summary: title };
      }
      const message = { id: uuidFrom(`${id}/${count++}`), timestamp };
      if (item.kind === 'compaction') {
        yield { ...message, type: 'user', content: [{ text: `<state_snapshot>\n${item.summary}\n</state_snapshot>` }] };
        yield { $patch: { removeIds: live } };
        live = [];
      } else {
        // Quoted, or it would be taken for Gemini CLI's own context and dropped.
        const isTagged = item.kind === 'message' && /^\s*<(session|hook)_context>/.test(item.text);
        const part = toPart(isTagged ? { ...item, text: `> ${item.text}` } : item);
        yield { ...message, type: item.role === 'user' ? 'user' : 'gemini', content: [part] };
      }
      live.push(message.id);
    }
  }
  return [logOf(TRANSCRIPT, records)];
}
