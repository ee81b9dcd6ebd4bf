import { statSync } from 'node:fs';
import { readText } from '../../../base/disk.ts';
import { errorMessage, UnreadableDataError } from '../../../base/errors.ts';
import { MIB } from '../../../base/limits.ts';
import { isSettings } from '../../../base/settings/documents.ts';
import { isAbsolutePath } from '../../../rewrite/index.ts';
import { imageEnding } from '../../../session/content.ts';
import type { Item } from '../../../session/conversation.ts';

// The conversation format of docs/reference/formats.md. People write it by hand, so every fault is named with its place.

export const FORMAT = 'baton-conversation';
export const VERSION = 1;
/** It is parsed as one string, and Node has none over 512 MiB. */
const MAX_BYTES = 500 * MIB;

export interface ConversationDocument {
  id?: string;
  title?: string;
  project?: string;
  items: Item[];
}

interface Rule {
  /** Ends "must be". */
  wants: string;
  holds(value: unknown): boolean;
  isOptional?: boolean;
}

const text = (wants: string, holds: (value: string) => boolean = () => true): Rule => ({
  wants,
  holds: (value) => typeof value === 'string' && holds(value),
});
const oneOf = (...words: string[]): Rule =>
  text(words.map((word) => `"${word}"`).join(' or '), (value) => words.includes(value));
const optional = (rule: Rule): Rule => ({ ...rule, isOptional: true });

const TEXT = text('text');
const FILLED = text('text that is not blank', (value) => value.trim() !== '');
const TIME = optional(
  text('a time such as "2026-03-01T09:30:00Z"', (value) => /^\d{4}-\d\d-\d\d/.test(value) && Date.parse(value) >= 0),
);

const DOCUMENT: Record<string, Rule> = {
  format: oneOf(FORMAT),
  version: { wants: `${VERSION}, the only one that this baton reads`, holds: (value) => value === VERSION },
  id: optional(text('up to 128 letters, digits, hyphens and underscores', (value) => /^[\w-]{1,128}$/.test(value))),
  title: optional(TEXT),
  project: optional(text('an absolute path', (value) => isAbsolutePath(value.trim()))),
  items: { wants: 'a list', holds: Array.isArray },
};

const ITEMS: Record<string, Record<string, Rule>> = {
  message: { role: oneOf('user', 'assistant'), text: TEXT },
  call: { id: FILLED, name: FILLED, input: optional({ wants: 'an object', holds: isSettings }) },
  result: {
    id: FILLED,
    text: TEXT,
    failed: optional({ wants: 'true or false', holds: (value) => typeof value === 'boolean' }),
  },
  image: {
    role: oneOf('user', 'tool'),
    mediaType: text('image/png, image/jpeg, image/gif or image/webp', (value) => imageEnding(value) !== undefined),
    base64: text('base64 on one line', (value) => value !== '' && !/[^A-Za-z\d+/=]/.test(value)),
  },
  compaction: { summary: FILLED },
};
const KIND = oneOf(...Object.keys(ITEMS));

/** No message shows a value, which may be a secret. */
export function readDocument(path: string): ConversationDocument {
  function refuse(fault: string): never {
    throw new UnreadableDataError(`${path} is not a conversation that baton can read: ${fault}.`);
  }
  function check(value: unknown, place: string, rules: Record<string, Rule>): Record<string, unknown> {
    if (!isSettings(value)) refuse(`${place || 'it'} must be an object`);
    const prefix = place && `${place}.`;
    for (const [key, { wants, holds, isOptional }] of Object.entries(rules))
      if (value[key] == null ? !isOptional : !holds(value[key])) refuse(`${prefix}${key} must be ${wants}`);
    // A misspelt member would otherwise be lost without a word.
    const stray = Object.keys(value).find((key) => !Object.hasOwn(rules, key));
    if (stray !== undefined)
      refuse(`${prefix}${stray.slice(0, 20)} is not known. The members are ${Object.keys(rules).join(', ')}`);
    return Object.fromEntries(Object.entries(value).filter(([, member]) => member !== null));
  }

  if (statSync(path).size > MAX_BYTES) refuse(`it is over ${MAX_BYTES / MIB} MiB`);
  const json = readText(path) ?? '';
  if (json.trim() === '') refuse('it is empty');
  if (json.includes('\0')) refuse('it is not UTF-8 text. Save it as that');
  let value: unknown;
  try {
    value = JSON.parse(json);
  } catch (error) {
    const position = /at position (\d+)/.exec(errorMessage(error))?.[1];
    refuse(`it is not valid JSON${position ? `, at line ${json.slice(0, Number(position)).split('\n').length}` : ''}`);
  }
  const document = check(value, '', DOCUMENT);
  const awaited = new Set<string>();
  const items = (document.items as unknown[]).map((given, index) => {
    const place = `items[${index}]`;
    const own = isSettings(given) && KIND.holds(given.kind) ? ITEMS[given.kind as string] : {};
    const { time, ...rest } = check(given, place, { kind: KIND, ...own, time: TIME });
    const item = { ...rest, time: time && Date.parse(time as string) } as Item;
    if (item.kind === 'call') awaited.add(item.id);
    if (item.kind === 'result' && !awaited.delete(item.id)) refuse(`${place}.id names no call that awaits a result`);
    return item;
  });
  if (!items.some((item) => item.kind === 'message' && item.text.trim())) refuse('it holds no message');
  return { ...document, items };
}

/** One item to a line. */
export function* spellDocument(about: Omit<ConversationDocument, 'items'>, items: Iterable<Item>): Generator<string> {
  yield `${JSON.stringify({ format: FORMAT, version: VERSION, ...about }, null, 2).slice(0, -2)},\n  "items": [`;
  let separator = '';
  for (const item of items) {
    const time = item.time === undefined ? undefined : new Date(item.time).toISOString();
    yield `${separator}\n    ${JSON.stringify({ ...membersOf(item), time })}`;
    separator = ',';
  }
  yield '\n  ]\n}\n';
}

/** What the format says of an item, without its time. */
export function membersOf(item: Item): object {
  return Object.fromEntries(['kind', ...Object.keys(ITEMS[item.kind])].map((key) => [key, Reflect.get(item, key)]));
}
