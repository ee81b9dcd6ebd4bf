import { at, listAt, textAt } from '../../base/loose-json.ts';
import { fromDataUrl, inputOf } from '../../session/content.ts';
import type { Item } from '../../session/conversation.ts';
import { withoutOpeningNotes } from '../../session/files.ts';
import { DAMAGED, type Entry } from '../../session/item-log.ts';

// The CLI's store and the transcripts hold messages as a model's API takes them, in the spellings of several vendors.

/** A message that could not be read is `undefined`. */
export function* entriesOf(id: string, messages: Iterable<unknown>): Generator<Entry> {
  let position = 0;
  for (const message of messages) {
    if (message === undefined) yield DAMAGED;
    const name = `${id.slice(0, 8)}-${position++}`;
    const items = [...itemsOf(message, name)];
    // Messages have no ids. A hash would tell a rewritten one apart too, but would let a masked password be guessed.
    const words = items.reduce((sum, item) => sum + ('text' in item ? item.text.split(/\s+/).length : 1), 0);
    for (const item of items) yield { ...item, record: `${name}-${words}` };
  }
}

export function firstPrompt(messages: Iterable<unknown>): string | undefined {
  for (const entry of entriesOf('', messages))
    if (entry !== DAMAGED && entry.kind === 'message' && entry.role === 'user') return entry.text;
  return undefined;
}

function* itemsOf(message: unknown, name: string): Generator<Item> {
  const role = at(message, 'role');
  if (role !== 'user' && role !== 'assistant' && role !== 'tool') return;
  const content = at(message, 'message', 'content') ?? at(message, 'content');
  const blocks = typeof content === 'string' ? [{ type: 'text', text: content }] : listAt(content);
  const ofType = (type: RegExp): unknown[] => blocks.filter((block) => type.test(textAt(block, 'type') ?? ''));
  const text = textOf(ofType(/^text$/));
  for (const block of ofType(/^(reasoning|thinking)$/))
    yield { kind: 'reasoning', text: textAt(block, 'text') ?? textAt(block, 'thinking') ?? '' };
  if (role === 'user') yield* typed(text, at(message, 'providerOptions', 'cursor', 'isSummary') === true);
  else if (role === 'assistant' && text.trim()) yield { kind: 'message', role, text };
  else if (role === 'tool' && text) yield { kind: 'result', id: callIdOf(message) ?? '', text, failed: false };
  for (const block of role === 'user' ? ofType(/^image/) : []) {
    const picture = fromDataUrl(at(block, 'image') ?? at(block, 'image_url', 'url'));
    if (picture) yield { kind: 'image', role: 'user', ...picture };
  }
  for (const [index, block] of [...ofType(/^tool[-_](call|use)$/), ...listAt(message, 'tool_calls')].entries()) {
    const call = at(block, 'function') ?? block;
    const given = at(call, 'args') ?? at(call, 'input') ?? at(call, 'arguments');
    yield {
      kind: 'call',
      id: callIdOf(block) ?? `${name}-${index}`,
      name: textAt(call, 'toolName') ?? textAt(call, 'name') ?? 'tool',
      input: typeof given === 'string' ? inputOf(given) : given,
    };
  }
  for (const block of ofType(/^tool[-_]result$/)) {
    const output = at(block, 'result') ?? at(block, 'output', 'value') ?? at(block, 'content') ?? '';
    const failed = at(block, 'isError') === true || at(block, 'is_error') === true;
    const shown = typeof output === 'string' ? output : textOf(listAt(output)) || JSON.stringify(output);
    yield { kind: 'result', id: callIdOf(block) ?? '', text: shown, failed };
  }
}

const textOf = (blocks: unknown[]): string => blocks.flatMap((block) => textAt(block, 'text') ?? []).join('\n');

const callIdOf = (value: unknown): string | undefined =>
  ['toolCallId', 'tool_call_id', 'tool_use_id', 'id'].map((key) => textAt(value, key)).find(Boolean);

const [OPEN, CLOSE] = ['<user_query>', '</user_query>'];

/** Cursor puts rules, attached files and facts about the machine around what was typed. They stay behind. */
function typed(text: string, isSummary: boolean): Item[] {
  if (isSummary) return [{ kind: 'compaction', summary: text, kept: [] }];
  const [start, end] = [text.indexOf(OPEN), text.lastIndexOf(CLOSE)];
  const isContext = text.trimStart().startsWith('<user_info>');
  const bare = isContext ? '' : withoutOpeningNotes(text);
  const prompt = (start >= 0 && end > start ? text.slice(start + OPEN.length, end) : bare).trim();
  return prompt ? [{ kind: 'message', role: 'user', text: prompt }] : [];
}
