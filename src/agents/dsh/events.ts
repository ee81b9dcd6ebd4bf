import type { Json } from '../../jsonl/json.ts';

/** Events that make up the conversation, whatever they hold. */
export const CONVERSATION = new Set([
  ...['turn/start', 'turn/end', 'step/start', 'step/end'],
  ...['user/message', 'assistant/message', 'tool/call', 'tool/result'],
  ...['compaction/start', 'compaction/summary', 'compaction/end', 'compaction/prune'],
]);

/** The end of the id of a result that DSH makes up when it forks a session is the event's own number. */
export const FORK_RESULT = /^(forked-tool-result-.*-)\d+$/;

export function isConversation(type: string): boolean {
  return CONVERSATION.has(type);
}

export function messageOf(event: Json): Json | undefined {
  return event.text('type') === 'user/message' ? event.get('data') : event.get('data')?.get('message');
}

export function blocksOf(message: Json | undefined): Json[] {
  return message?.get('content')?.items() ?? [];
}

export function textOf(message: Json | undefined): string {
  return blocksOf(message)
    .flatMap((block) => (block.text('type') === 'text' && block.text('text')) || [])
    .join('\n');
}

export function sourceOf(event: Json): string | undefined {
  return messageOf(event)?.get('source')?.text('kind');
}

export function isPrompt(event: Json): boolean {
  return event.text('type') === 'user/message' && sourceOf(event) === 'user';
}

export function seqOf(event: Json): number {
  return Number(event.value('seq'));
}

/** Numbers change when events are left out, so an event is known by its time and its message. */
export function nameOf(event: Json): string | undefined {
  const type = event.text('type') ?? '';
  const endsSeed = type === 'session/end-seed' && event.get('data')?.value('inherited') === true;
  if (!isConversation(type) && !endsSeed) return undefined;
  return `${type} ${event.value('time')} ${messageOf(event)?.text('id')?.replace(FORK_RESULT, '$1') ?? ''}`;
}
