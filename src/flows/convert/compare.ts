import { createHash } from 'node:crypto';
import { Tally } from '../../base/tally.ts';
import { type Adapter, type SessionFile, TRANSCRIPT } from '../../session/adapter.ts';
import type { Item, PortableItem } from '../../session/conversation.ts';
import { portable } from './portable.ts';

// A converted session's records are named by position, so only their content tells two conversions apart.

export function conversationIn(adapter: Adapter, files: SessionFile[], leftOut?: Tally): Iterable<Item> {
  const transcript = files.find(({ name }) => name === TRANSCRIPT);
  return transcript ? adapter.format.readConversation(transcript, leftOut) : [];
}

/** For each message, image and compaction, its role or kind and then a hash of its content. */
export function fingerprints(items: Iterable<Item | PortableItem>): string[] {
  const prints: string[] = [];
  for (const item of items) {
    if (item.kind !== 'message' && item.kind !== 'image' && item.kind !== 'compaction') continue;
    const content = item.kind === 'image' ? item.base64 : textOf(item);
    prints.push(`${'role' in item ? item.role : item.kind} ${createHash('sha256').update(content).digest('base64')}`);
  }
  return prints;
}

/** How many items, from the start, two conversations have in common. */
export function sharedStart(ours: string[], theirs: string[]): number {
  const differing = ours.findIndex((print, index) => print !== theirs[index]);
  return differing < 0 ? ours.length : differing;
}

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

function textOf(item: Item | PortableItem): string {
  return 'text' in item ? item.text : 'summary' in item ? item.summary : '';
}

/** Whether a converted conversation holds no prompt that its origin lacks. */
export function addsNothing(copy: Iterable<Item>, origin: Iterable<Item>): boolean {
  const carried = portable(origin, { label: '', id: '', updatedAt: 0 }, { withTools: false, leftOut: new Tally() });
  const [ours, theirs] = [copy, carried].map((items) =>
    fingerprints(items)
      .filter((print) => print.startsWith('user'))
      .slice(1),
  );
  return sharedStart(ours, theirs) === ours.length;
}
