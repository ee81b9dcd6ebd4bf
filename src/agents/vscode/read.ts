import { readText } from '../../base/disk.ts';
import { UnreadableDataError } from '../../base/errors.ts';
import { at, listAt, parsed, textAt, timeAt } from '../../base/loose-json.ts';
import { readBatches } from '../../jsonl/lines.ts';
import { mapRecords } from '../../jsonl/records.ts';
import { imageEnding, inputOf } from '../../session/content.ts';
import type { Item } from '../../session/conversation.ts';
import { DAMAGED, type Entry } from '../../session/item-log.ts';
import { pathOf } from '../../session/stores/editor.ts';

// A `.jsonl` chat is a list of edits to one object. Earlier lines still hold replaced text and unsent drafts.

const [WHOLE, SET, PUSH, REMOVE] = [0, 1, 2, 3];

/** The chat as its last edit leaves it, and how many lines could not be applied. */
export function replay(path: string): { chat: unknown; damaged: number } {
  if (!path.endsWith('.jsonl')) {
    const text = readText(path);
    const chat = parsed(text);
    if (chat === undefined && text?.trim()) throw new UnreadableDataError('It is not valid JSON.');
    return { chat, damaged: 0 };
  }
  let chat: unknown;
  let damaged = 0;
  const countDamage = (): void => void damaged++;
  for (const edit of mapRecords(readBatches(path), (record) => record.parse(), countDamage)) {
    if (at(edit, 'kind') === WHOLE) chat = at(edit, 'v');
    else if (!applied(edit, chat)) countDamage();
  }
  return { chat, damaged };
}

function applied(edit: unknown, chat: unknown): boolean {
  const keys = listAt(edit, 'k') as (string | number)[];
  const [parent, key] = [at(chat, ...keys.slice(0, -1)), keys.at(-1)];
  if (typeof parent !== 'object' || parent === null || key === undefined || String(key) === '__proto__') return false;
  if (Array.isArray(parent) && !(Number.isInteger(key) && Number(key) <= parent.length)) return false;
  switch (at(edit, 'kind')) {
    case SET:
      return Reflect.set(parent, key, at(edit, 'v'));
    case REMOVE:
      return Reflect.deleteProperty(parent, key);
    case PUSH: {
      const [list, length] = [listAt(parent, key), at(edit, 'i')];
      if (typeof length === 'number') list.splice(length);
      for (const item of listAt(edit, 'v')) list.push(item);
      return Reflect.set(parent, key, list);
    }
    default:
      return false;
  }
}

/** The turns that were not undone. */
export function requestsOf(chat: unknown): unknown[] {
  return listAt(chat, 'requests').filter(
    (request) => promptOf(request) && !at(request, 'shouldBeRemovedOnSend') && at(request, 'isHidden') !== true,
  );
}

export const promptOf = (request: unknown): string | undefined =>
  textAt(request, 'message', 'text') ?? textAt(request, 'message');

export function* entriesIn(path: string): Generator<Entry> {
  const { chat, damaged } = replay(path);
  const requests = requestsOf(chat);
  for (const [index, request] of requests.entries()) {
    const time = timeAt(request, 'timestamp');
    const record = textAt(request, 'requestId') ?? `${timeAt(chat, 'creationDate') ?? 0}-${index}`;
    yield { kind: 'message', role: 'user', text: promptOf(request) ?? '', record, time };
    for (const image of imagesOf(request)) yield { ...image, record, time };
    // The extension's own record takes the place of what was displayed once the turn is over.
    const isUnfinished = (index === requests.length - 1 && !at(request, 'result')) || undefined;
    const rounds = listAt(request, 'result', 'metadata', 'toolCallRounds');
    const items = rounds.length > 0 ? recorded(rounds, request) : displayed(listAt(request, 'response'));
    for (const item of items) yield { ...item, record: `${record}-reply`, time, isUnfinished };
    const error = textAt(request, 'result', 'errorDetails', 'message');
    if (error) yield { kind: 'note', label: 'error', text: error, record, time };
  }
  for (let line = 0; line < damaged; line++) yield DAMAGED;
}

function imagesOf(request: unknown): Item[] {
  return listAt(request, 'variableData', 'variables').flatMap((variable): Item[] => {
    const [mediaType = 'image/png', value] = [textAt(variable, 'mimeType'), at(variable, 'value')];
    if (at(variable, 'kind') !== 'image' || !imageEnding(mediaType) || typeof value !== 'object' || !value) return [];
    // Earlier versions store the bytes as an object with a member for each.
    const base64 =
      textAt(value, '$base64') ?? (0 in value && Buffer.from(Object.values(value) as number[]).toString('base64'));
    return base64 ? [{ kind: 'image', role: 'user', mediaType, base64 }] : [];
  });
}

/** What the model sent and was sent. */
function* recorded(rounds: unknown[], request: unknown): Generator<Item> {
  const metadata = at(request, 'result', 'metadata');
  const summaries = [at(metadata, 'summary'), ...listAt(metadata, 'summaries')];
  const shown = new Map(listAt(request, 'response').map((part) => [at(part, 'toolCallId'), part]));
  for (const round of rounds) {
    const thinking = [at(round, 'thinking', 'text')].flat().join('');
    if (thinking) yield { kind: 'reasoning', text: thinking };
    yield* said(textAt(round, 'response'));
    const calls = listAt(round, 'toolCalls').map((call) => ({ call, id: textAt(call, 'id') ?? '' }));
    for (const { call, id } of calls)
      yield { kind: 'call', id, name: textAt(call, 'name') ?? 'tool', input: inputOf(textAt(call, 'arguments')) };
    for (const { id } of calls) {
      const [result, part] = [at(metadata, 'toolCallResults', id), shown.get(id.replace(/__vscode-\d+$/, ''))];
      const text = result ? resultText(result) : outputOf(part);
      if (text !== undefined) yield { kind: 'result', id, text, failed: hasFailed(part) };
    }
    const ending = summaries.find((each) => each && at(each, 'toolCallRoundId') === at(round, 'id'));
    const summary = textAt(round, 'summary') ?? textAt(ending, 'text');
    if (summary) yield { kind: 'compaction', summary, kept: [] };
  }
}

function resultText(result: unknown): string {
  const parts = listAt(result, 'content').map((part) => textAt(part, 'value') ?? nodeText(at(part, 'value', 'node')));
  return textAt(result, 'content') ?? parts.join('\n');
}

/** A result may be a tree of the nodes that prompts are built from. */
function nodeText(root: unknown): string {
  let text = '';
  for (const waiting = [root]; waiting.length > 0; ) {
    const node = waiting.pop();
    if (at(node, 'lineBreakBefore') === true && text !== '') text += '\n';
    text += textAt(node, 'text') ?? '';
    for (const child of listAt(node, 'children').toReversed()) waiting.push(child);
  }
  return text;
}

/** What the window showed, for a turn that has no other record. */
function* displayed(parts: unknown[]): Generator<Item> {
  let text = '';
  for (const [index, part] of parts.entries()) {
    const kind = at(part, 'kind');
    if (kind === undefined) text += textAt(part, 'value') ?? '';
    else if (kind === 'markdownContent' || kind === 'markdownVuln') text += textAt(part, 'content', 'value') ?? '';
    else if (kind === 'inlineReference') text += referenceText(part);
    else if (kind === 'thinking' || kind === 'toolInvocationSerialized') {
      yield* said(text);
      text = '';
      if (kind === 'thinking') yield { kind: 'reasoning', text: [at(part, 'value')].flat().join('') };
      else yield* displayedCall(part, textAt(part, 'toolCallId') ?? `call-${index}`);
    }
  }
  yield* said(text);
}

/** An edit leaves an empty code block in the text. */
function said(text = ''): Item[] {
  return /[^\s`]/.test(text) ? [{ kind: 'message', role: 'assistant', text: text.trim() }] : [];
}

function referenceText(part: unknown): string {
  const target = at(part, 'inlineReference');
  const name = textAt(part, 'name') ?? textAt(target, 'name') ?? pathOf(at(target, 'uri') ?? target);
  return name ? `\`${name}\`` : '';
}

const messageAt = (part: unknown, key: string): string | undefined => textAt(part, key) ?? textAt(part, key, 'value');

function* displayedCall(part: unknown, id: string): Generator<Item> {
  const terminal = at(part, 'toolSpecificData');
  const spellings = ['userEdited', 'toolEdited', 'original'].map((key) => textAt(terminal, 'commandLine', key));
  const command = spellings.find(Boolean) ?? textAt(terminal, 'command');
  const json = textAt(part, 'resultDetails', 'input');
  const input = command ? { command } : json ? inputOf(json) : { description: messageAt(part, 'invocationMessage') };
  yield { kind: 'call', id, name: textAt(part, 'toolId') ?? 'tool', input };
  const text = outputOf(part);
  if (text !== undefined) yield { kind: 'result', id, text, failed: hasFailed(part) };
}

function outputOf(part: unknown): string | undefined {
  const texts = listAt(part, 'resultDetails', 'output').flatMap(
    (output) => (at(output, 'isText') !== false && textAt(output, 'value')) || [],
  );
  const terminal = textAt(part, 'toolSpecificData', 'terminalCommandOutput', 'text');
  return terminal ?? (texts.join('\n') || messageAt(part, 'pastTenseMessage'));
}

function hasFailed(part: unknown): boolean {
  return Boolean(
    at(part, 'resultDetails', 'isError') || at(part, 'toolSpecificData', 'terminalCommandState', 'exitCode'),
  );
}
