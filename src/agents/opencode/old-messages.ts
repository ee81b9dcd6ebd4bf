import { at, listAt, textAt } from '../../base/loose-json.ts';
import type { Message } from './exported.ts';
import { CONVERTED, type MessageData, type Model } from './records.ts';

// The forms that messages had in earlier versions. opencode moved them into its database as they were, and its
// terminal cannot open a session that holds one.

/** opencode requires a model on every message, and none of its own wrote these. */
export const NO_MODEL: Model = { providerID: CONVERTED, modelID: 'converted' };
export const NO_TOKENS = { input: 0, output: 0, reasoning: 0, cache: { read: 0, write: 0 } };

/** Adds the members that 1.19.5 requires. `prompt` is the id of the last prompt before the message. */
export function completeMessage(message: MessageData, prompt: string): void {
  message.agent ??= message.mode ?? 'build';
  if (message.role === 'user') {
    message.model ??= NO_MODEL;
    return;
  }
  message.mode ??= message.agent;
  message.parentID ||= prompt;
  message.tokens ??= NO_TOKENS;
  const { error } = message;
  if (textAt(error, 'name') === 'MessageAbortedError' && at(error, 'data', 'message') === undefined) {
    message.error = { name: 'MessageAbortedError', data: { message: 'Aborted' } };
  }
}

/** A message's file in today's form. Until 0.3 it held its parts, and until 0.2 all else was in `metadata`. */
export function fromOldFile(file: { id: string }): Message {
  const { parts: _, metadata, ...own } = file as Record<string, unknown> & { id: string };
  const [time, error, reply] = ['time', 'error', 'assistant'].map((key) => at(metadata, key));
  const info = { time, error, ...(reply as object), ...own } as unknown as Message['info'];
  const parts = listAt(file, 'parts').map((part, index) => ({
    ...presentPart(part, info, metadata),
    id: `prt${file.id.slice('msg'.length)}${String(index).padStart(4, '0')}`,
  }));
  return { info, parts };
}

function presentPart(part: unknown, { time: sent }: MessageData, metadata: unknown): object {
  const type = textAt(part, 'type');
  const time = { start: sent?.created, end: sent?.created };
  if (type === 'tool') return { callID: at(part, 'id'), ...(part as object) };
  if (type === 'file') return { mime: at(part, 'mediaType'), ...(part as object) };
  if (type === 'reasoning') return { type, text: textAt(part, 'text') ?? '', time };
  if (type !== 'tool-invocation') return part as object;

  const call = at(part, 'toolInvocation');
  const callID = textAt(call, 'toolCallId') ?? '';
  const { title = '', time: ran = time, ...details } = (at(metadata, 'tool', callID) ?? {}) as Record<string, unknown>;
  const output = textAt(call, 'result');
  const outcome =
    output === undefined
      ? { status: 'error', error: 'Tool execution aborted' }
      : { status: 'completed', output, title, metadata: details };
  const state = { input: at(call, 'args') ?? {}, ...outcome, time: ran };
  return { type: 'tool', tool: textAt(call, 'toolName'), callID, state };
}
