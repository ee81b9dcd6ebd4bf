import { forEachRecord } from '../../jsonl/records.ts';
import { type SessionFile, TRANSCRIPT } from '../../session/adapter.ts';
import type { Conversation, FinishedCall } from '../../session/conversation.ts';
import { shownOutput } from '../../session/digest.ts';
import { logOf } from '../../session/files.ts';
import { operationOf, rearrange } from './log.ts';
import { answerParts, toPart } from './parts.ts';
import { projectHash } from './projects.ts';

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
