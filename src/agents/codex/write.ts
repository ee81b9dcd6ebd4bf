import { type SessionFile, TRANSCRIPT } from '../../session/adapter.ts';
import { toDataUrl } from '../../session/content.ts';
import type { Conversation, PortableItem } from '../../session/conversation.ts';
import { logOf } from '../../session/files.ts';
import { uuidFrom } from '../../session/ids.ts';
import { ABOUT } from './layout.ts';
import { LABELS } from './records.ts';

type Role = 'user' | 'assistant';
type Part = { text: string } | { image_url: string };
type Body = [type: string, payload: object];

/** A message as the person sees it, in a paginated rollout. */
export function shownEvent(ids: { thread: string; turn: string; item: string }, role: Role, parts: Part[]): object {
  const textType = role === 'user' ? 'text' : 'Text';
  const content = parts.map((part) => ({ type: 'text' in part ? textType : 'image', ...part }));
  const item = { type: role === 'user' ? 'UserMessage' : 'AgentMessage', id: ids.item, content };
  return { type: 'item_completed', thread_id: ids.thread, turn_id: ids.turn, item };
}

/** A message as the model sees it. The labels keep a prompt that looks like injected context from being taken for it. */
function message(role: Role, parts: Part[], label?: string): object {
  if (role === 'assistant')
    return { type: 'message', role, content: parts.map((part) => ({ type: 'output_text', ...part })) };
  const kinds = parts.map((part) => ('text' in part ? 'text' : 'image'));
  const content = parts.map((part, index) => ({ type: `input_${kinds[index]}`, ...part }));
  return {
    type: 'message',
    role,
    content,
    [LABELS]: { content_item_kinds: kinds.map((kind) => label ?? `user.${kind}`) },
  };
}

/** Replies carry no model, usage or item id, since none came from Codex. Landing fills in the provider. */
export function writeConversation({ id, title, project, items }: Conversation): SessionFile[] {
  function* records(): Generator<object> {
    let ordinal = 0;
    let turn: string | undefined;
    let timestamp = '';
    const record = ([type, payload]: Body): object => ({ timestamp, ordinal: ordinal++, type, payload });
    const turnEvent = (type: string): object => record(['event_msg', { type, turn_id: turn }]);
    for (const group of grouped(items)) {
      const [first] = group;
      const startsTurn = turn === undefined || (first.kind !== 'compaction' && first.role === 'user');
      if (startsTurn && turn) yield turnEvent('task_complete');
      timestamp = new Date(first.time).toISOString();
      if (ordinal === 0) {
        const origin = { originator: 'baton', cli_version: '0.0.0', source: 'cli', history_mode: 'paginated' };
        yield record(['session_meta', { id, session_id: id, timestamp, cwd: project, ...origin }]);
      }
      if (startsTurn || !turn) {
        turn = uuidFrom(`${id}/turn/${ordinal}`);
        yield turnEvent('task_started');
      }
      yield* bodiesOf(group, { thread: id, turn, item: uuidFrom(`${id}/item/${ordinal}`) }).map(record);
    }
    if (turn) yield turnEvent('task_complete');
  }
  return [logOf(TRANSCRIPT, records), ...(title ? [logOf(ABOUT, () => [{ name: title }])] : [])];
}

/** A prompt and its images make one message. */
function* grouped(items: Iterable<PortableItem>): Generator<PortableItem[]> {
  let group: PortableItem[] = [];
  const isPrompt = (item: PortableItem): boolean => item.kind !== 'compaction' && item.role === 'user';
  for (const item of items) {
    const hasRoom = item.kind === 'image' || group.every(({ kind }) => kind === 'image');
    if (group.length > 0 && !(isPrompt(item) && isPrompt(group[0]) && hasRoom)) {
      yield group;
      group = [];
    }
    group.push(item);
  }
  if (group.length > 0) yield group;
}

function bodiesOf(group: PortableItem[], ids: Parameters<typeof shownEvent>[0]): Body[] {
  const [first] = group;
  if (first.kind === 'compaction') {
    const summary = message('user', [{ text: first.summary }], 'compaction.summary');
    const item = { type: 'ContextCompaction', id: ids.item };
    return [
      ['compacted', { message: first.summary, replacement_history: [summary] }],
      ['event_msg', { type: 'item_completed', thread_id: ids.thread, turn_id: ids.turn, item }],
    ];
  }
  const parts = group.flatMap((item): Part[] => {
    if (item.kind === 'compaction') return [];
    return [item.kind === 'image' ? { image_url: toDataUrl(item.mediaType, item.base64) } : { text: item.text }];
  });
  return [
    ['response_item', message(first.role, parts)],
    ['event_msg', shownEvent(ids, first.role, parts)],
  ];
}
