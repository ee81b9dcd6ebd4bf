import { createHash } from 'node:crypto';
import { Tally } from '../../base/tally.ts';
import { MASK_PATTERN } from '../../redact/masks.ts';
import { type Adapter, type SessionFile, TRANSCRIPT } from '../../session/adapter.ts';
import type { Compaction, Image, Item, Message, PortableItem } from '../../session/conversation.ts';
import { isSameUnmasked } from '../../session/extras/merge.ts';
import { portable } from './portable.ts';

// A converted session's records are named by position, so only their items tell two conversions apart.

type Carried = Message | Image | Omit<Compaction, 'kept'>;

const MASKS = new RegExp(MASK_PATTERN, 'g');

export function conversationIn(adapter: Adapter, files: SessionFile[], leftOut?: Tally): Iterable<Item> {
  const transcript = files.find(({ name }) => name === TRANSCRIPT);
  return transcript ? adapter.format.readConversation(transcript, leftOut) : [];
}

/** Where a conversation leaves an earlier one. */
export interface Departure {
  /** How many items, from the start, both have. */
  shared: number;
  /** Its first item past those. */
  next: Carried;
  earlierWentOn: boolean;
}

/** Returns undefined if `earlier` holds all of `later`. */
export function departure(
  later: Iterable<Item | PortableItem>,
  earlier: Iterable<Item | PortableItem>,
): Departure | undefined {
  const held = carriedIn(earlier);
  try {
    let shared = 0;
    for (const next of carriedIn(later)) {
      const { value } = held.next();
      if (!value || !isSame(next, value)) return { shared, next, earlierWentOn: value !== undefined };
      shared++;
    }
    return undefined;
  } finally {
    held.return();
  }
}

/** What a fork's id may derive from: the item with its masks' numbers, as in the first release, or else without. */
export function forkSeeds({ shared, next }: Departure): [numbered: string, lasting: string] {
  const seed = (text: string): string =>
    `${shared} ${speakerOf(next)} ${createHash('sha256').update(text).digest('base64')}`;
  return [seed(contentOf(next)), seed(unnumbered(contentOf(next)))];
}

function* carriedIn(items: Iterable<Item | PortableItem>): Generator<Carried, void> {
  for (const item of items)
    if (item.kind === 'message' || item.kind === 'image' || item.kind === 'compaction') yield item;
}

/** Each packing masks and numbers anew, so masks make no difference. */
function isSame(a: Carried, b: Carried): boolean {
  const [ours, theirs] = [contentOf(a), contentOf(b)];
  if (speakerOf(a) !== speakerOf(b)) return false;
  if (ours === theirs) return true;
  if (!MASK_PATTERN.test(ours) && !MASK_PATTERN.test(theirs)) return false;
  if (unnumbered(ours) === unnumbered(theirs)) return true;
  // Masks of another length also move the cut in a long tool text. The source record's time tells that it is the same.
  if (a.time !== b.time) return false;
  const parts = (text: string): number => text.split('\n\n').length;
  return (
    isSameUnmasked(ours, theirs) || isSameUnmasked(theirs, ours) || (CUT.test(ours) && parts(ours) === parts(theirs))
  );
}

const CUT = /^\[\d+ more characters\]$/m;

const unnumbered = (text: string): string => text.replace(MASKS, '[REDACTED]');
const speakerOf = (item: Carried): string => ('role' in item ? item.role : item.kind);
const contentOf = (item: Carried): string => (item.kind === 'image' ? item.base64 : textOf(item));

/** Whether every text is there, in order. An agent may join messages or put words of its own around them. */
export function holdsEveryText(stored: Iterable<Item>, wanted: Iterable<PortableItem>): boolean {
  const texts = (function* () {
    for (const item of wanted) if (item.kind !== 'image') yield textOf(item).trim();
  })();
  try {
    let next = texts.next();
    for (const item of stored) {
      const text = textOf(item);
      for (let from = 0; !next.done; next = texts.next()) {
        const at = text.indexOf(next.value, from);
        if (at < 0) break;
        from = at + next.value.length;
      }
    }
    return next.done === true;
  } finally {
    texts.return();
  }
}

function textOf(item: Item | Carried): string {
  return 'text' in item ? item.text : 'summary' in item ? item.summary : '';
}

/** Whether a converted conversation holds no prompt that its origin lacks. */
export function addsNothing(copy: Iterable<Item>, origin: Iterable<Item>): boolean {
  const carried = portable(origin, { label: '', id: '', updatedAt: 0 }, { withTools: false, leftOut: new Tally() });
  return departure(promptsIn(copy), promptsIn(carried)) === undefined;
}

/** Without the first, which is the conversion's notice. */
function* promptsIn(items: Iterable<Item | PortableItem>): Generator<Item | PortableItem> {
  let count = 0;
  for (const item of items) if ('role' in item && item.role === 'user' && count++ > 0) yield item;
}
