import type { Tally } from '../../base/tally.ts';
import type { Item, PortableItem } from '../../session/conversation.ts';
import { titleFrom } from '../../session/files.ts';
import { uuidFrom } from '../../session/ids.ts';

/** Where a conversation comes from. */
export interface Origin {
  /** The agent's name as people write it. */
  label: string;
  id: string;
  updatedAt: number;
}

export interface Carrying {
  /** Keeps tool activity, as short labelled text. */
  withTools: boolean;
  leftOut: Tally;
}

/** What every model provider takes. Any other type would fail each later request. */
const IMAGE_TYPES = /^image\/(png|jpeg|gif|webp)$/;

/** The session that a first message names, if it is the notice of a conversion. */
export function originIn(text: string): Pick<Origin, 'label' | 'id'> | undefined {
  const [, label, id] = /^\[Converted by baton from (.{1,80}?) session (\S+)\. /.exec(text) ?? [];
  return id ? { label, id } : undefined;
}

/**
 * What another agent can take of a conversation, after a first message that says where it comes from.
 * The parts of a reply are joined, since the tool calls between them are gone.
 */
export function* portable(items: Iterable<Item>, origin: Origin, carrying: Carrying): Generator<PortableItem> {
  const tools = carrying.withTools ? 'Its tool activity is shown as shortened text' : 'Its tool activity is left out';
  const notice = `[Converted by baton from ${origin.label} session ${origin.id}. The earlier replies were written there, not by you. ${tools}, so look at the files before relying on them.]`;
  const latest = Date.now();
  let time: number | undefined;
  let count = 0;
  let held: PortableItem | undefined;
  for (const item of carried(items, notice, carrying)) {
    const recorded = Number.isFinite(item.time) ? item.time : undefined;
    time = Math.round(Math.min(latest, Math.max(time ?? 0, recorded ?? time ?? origin.updatedAt)));
    held ??= { kind: 'message', role: 'user', text: notice, time, id: uuidFrom(origin.id) };
    if (held.kind === 'message' && held.role === 'assistant' && item.kind === 'message' && item.role === 'assistant') {
      held.text += `\n\n${item.text}`;
    } else {
      yield held;
      held = { calls: [], ...item, time, id: uuidFrom(`${origin.id}/${count++}`) } as PortableItem;
    }
  }
  if (held) yield held;
}

type Untimed<T> = T extends unknown ? Omit<T, 'time' | 'id' | 'calls'> & { time?: number } : never;

/** `leftOut` is absent for the items that a compaction repeats, which have been counted. */
function* carried(
  items: Iterable<Item>,
  notice: string,
  { withTools, leftOut }: { withTools: boolean; leftOut?: Tally },
): Generator<Untimed<PortableItem>> {
  const tools = new Map<string, string>();
  for (const item of items) {
    const { time } = item;
    if (item.kind === 'message') {
      if (item.text.trim()) yield item;
    } else if (item.kind === 'image') {
      if (item.role === 'user' && IMAGE_TYPES.test(item.mediaType)) yield { ...item, role: 'user' };
      else leftOut?.add(item.role === 'user' ? 'other attachments' : 'tool images');
    } else if (item.kind === 'compaction') {
      if (!item.summary.trim()) leftOut?.add('unreadable summaries');
      // The model sees nothing before a compaction, so the notice is given again.
      const summary = item.summary.trim()
        ? item.summary
        : '[The earlier part was compacted into a summary that cannot be read here.]';
      yield { kind: 'compaction', summary: `${notice}\n\n${summary}`, time };
      yield* carried(item.kept, notice, { withTools });
    } else if (item.kind === 'reasoning') {
      leftOut?.add('reasoning blocks');
    } else if (item.kind === 'note') {
      leftOut?.add('agent notices');
    } else if (item.kind === 'call') {
      tools.set(item.id, item.name);
      if (withTools)
        yield {
          kind: 'message',
          role: 'assistant',
          text: labelled(`Tool call: ${item.name}`, inputText(item.input)),
          time,
        };
      else leftOut?.add('tool calls');
    } else {
      // A tool's output is nobody's instruction, so it never takes the user's role.
      const label = `Tool ${item.failed ? 'error' : 'result'}: ${tools.get(item.id) ?? 'unknown'}`;
      if (withTools) yield { kind: 'message', role: 'assistant', text: labelled(label, item.text), time };
      else leftOut?.add('tool results');
    }
  }

  function labelled(label: string, text: string): string {
    const start = titleFrom(text);
    const more = text.trim().length - start.length;
    if (more > 0) leftOut?.add('ends of long tool texts');
    return [`[${label}]`, start, more > 0 && `[${more} more characters]`].filter(Boolean).join('\n');
  }
}

function inputText(input: unknown): string {
  if (typeof input !== 'object' || input === null) return String(input ?? '');
  const lines = Object.entries(input).map(
    ([key, value]) => `${key}: ${typeof value === 'string' ? value : JSON.stringify(value)}`,
  );
  // Short ones first, so that a file's content does not crowd out its path.
  return lines.sort((a, b) => a.length - b.length).join('\n');
}
