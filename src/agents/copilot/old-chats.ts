import { readText } from '../../base/disk.ts';
import { at, listAt, parsed, textAt, timeAt } from '../../base/loose-json.ts';
import { type SessionFile, TRANSCRIPT } from '../../session/adapter.ts';
import { logOf } from '../../session/files.ts';
import { uuidFrom } from '../../session/ids.ts';
import type { LogSession } from '../../session/stores/logs.ts';
import { withoutAdditions } from './filter.ts';

// The first versions kept a chat as one document, `session_ID_TIME.json`, with its messages in OpenAI's form and no
// directory. It travels as a log of today's form, and is never edited.

export const isOldChat = (path: string): boolean => path.endsWith('.json');

const readChat = (path: string): unknown => parsed(readText(path));

export function firstPromptIn(path: string): string | undefined {
  const prompt = listAt(readChat(path), 'chatMessages').find((message) => at(message, 'role') === 'user');
  return prompt === undefined ? undefined : withoutAdditions(contentOf(prompt));
}

/** The chat as Copilot would have logged it today. An event's id follows from its place, so copies can be compared. */
export function transcriptOf({ id: sessionId, path, updatedAt }: LogSession): SessionFile {
  function* events(): Generator<object> {
    const chat = readChat(path);
    const timestamp = new Date(timeAt(chat, 'startTime') ?? updatedAt).toISOString();
    const idAt = (place: number): string => uuidFrom(`${sessionId}/${place}`);
    const about = { sessionId, version: 1, producer: 'copilot-agent', copilotVersion: 'unknown', startTime: timestamp };
    const bodies = [
      { type: 'session.start', data: about },
      ...listAt(chat, 'chatMessages').flatMap((message, place) => bodiesOf(message, idAt(place))),
    ];
    for (const [place, body] of bodies.entries())
      yield { ...body, id: idAt(place), timestamp, parentId: place === 0 ? null : idAt(place - 1) };
  }
  return logOf(TRANSCRIPT, events);
}

/** Content is a text or a list of parts. */
const contentOf = (message: unknown): string =>
  textAt(message, 'content') ??
  listAt(message, 'content')
    .flatMap((part) => textAt(part, 'text') ?? [])
    .join('\n');

function bodiesOf(message: unknown, messageId: string): object[] {
  const content = contentOf(message);
  switch (at(message, 'role')) {
    case 'user':
      return [{ type: 'user.message', data: { content: withoutAdditions(content) } }];
    case 'assistant': {
      const toolRequests = listAt(message, 'tool_calls').map((call) => ({
        toolCallId: at(call, 'id'),
        name: at(call, 'function', 'name'),
        arguments: parsed(textAt(call, 'function', 'arguments')) ?? {},
        type: 'function',
      }));
      return [{ type: 'assistant.message', data: { messageId, content, toolRequests } }];
    }
    case 'tool': {
      const data = { toolCallId: at(message, 'tool_call_id'), success: true, result: { content } };
      return [{ type: 'tool.execution_complete', data }];
    }
    default:
      return [];
  }
}
