import { setImmediate } from 'node:timers/promises';
import { errorMessage } from '../base/errors.ts';
import type { Host } from '../base/host.ts';
import { formatOf } from '../jsonl/formats.ts';
import type { Item } from '../session/conversation.ts';
import type { Stored } from './select.ts';

export interface SearchOptions {
  signal?: AbortSignal;
  /** Is told of each session that could not be read. */
  onProblem?(problem: string): void;
}

/** The sessions whose title or conversation holds `text`, ignoring case, as they are found. */
export async function* sessionsMentioning<T extends Stored>(
  host: Host,
  stored: T[],
  text: string,
  { signal, onProblem }: SearchOptions = {},
): AsyncGenerator<T> {
  const wanted = text.trim().normalize();
  const pattern = new RegExp(wanted.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'), 'iu');
  const holds = (said: string): boolean => pattern.test(said.normalize());
  const clue = clueFor(wanted);

  async function anyOf<Part>(parts: Iterable<Part>, test: (part: Part) => boolean): Promise<boolean> {
    for (const part of parts) {
      if (test(part)) return true;
      if (performance.now() < pauseAt) continue;
      await setImmediate();
      signal?.throwIfAborted();
      pauseAt = performance.now() + SLICE_MS;
    }
    return false;
  }

  async function mentions({ adapter, session }: Stored): Promise<boolean> {
    for (const log of adapter.store.files(host, session)) {
      if (formatOf(log.name) !== 'log') continue;
      if (!(await anyOf(log.read(), (batch) => clue.test(batch.toString('latin1'))))) continue;
      if (await anyOf(adapter.format.readConversation(log), (item) => textsOf(item).some(holds))) return true;
    }
    return false;
  }

  let pauseAt = 0;
  for (const item of stored) {
    try {
      if (holds(item.session.title) || (await mentions(item))) yield item;
    } catch (error) {
      signal?.throwIfAborted();
      onProblem?.(`Session ${item.session.id} could not be searched: ${errorMessage(error)}`);
    }
  }
}

/** The search gives way this often, so that keys and Ctrl-C are heard. */
const SLICE_MS = 10;
/** The most bytes that one UTF-16 unit takes in JSON that is nested in JSON. */
const LONGEST_ESCAPE = 12;

/** Matches the raw bytes, read as Latin-1, of any log that holds the text. Only those logs need to be parsed. */
function clueFor(text: string): RegExp {
  const core = text.replace(/^[^\p{L}\p{N}]+|[^\p{L}\p{N}]+$/gu, '');
  const source = core.replace(/([^\p{L}\p{N}]+)|[^a-zA-Z0-9]/gu, (match, gap) =>
    gap ? `.{1,${gap.length * LONGEST_ESCAPE}}` : spellingsOf(match),
  );
  return new RegExp(source, 'i');
}

/** A letter outside ASCII may be stored in either case, composed or not, and as UTF-8 or as an escape. */
function spellingsOf(letter: string): string {
  const upper = letter.toUpperCase();
  const atEndOfWord = `a${upper}`.toLowerCase().slice(1);
  const cases = [letter, letter.toLowerCase(), upper, upper.toLowerCase(), atEndOfWord];
  const forms = cases.flatMap((form) => [form, form.normalize('NFD')]);
  const escaped = (unit: string): string => `\\\\{1,4}u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  const spellings = forms.flatMap((form) => [Buffer.from(form).toString('latin1'), form.replace(/[^ -~]/g, escaped)]);
  return `(?:${[...new Set(spellings)].join('|')})`;
}

/** Context that an agent injects is the same in most sessions, so it is not searched. */
function textsOf(item: Item): string[] {
  if (item.kind === 'note' || item.kind === 'image') return [];
  if (item.kind === 'call') return stringsIn(item.input);
  if (item.kind === 'result') return [item.text, item.diff ?? ''];
  return [item.kind === 'compaction' ? item.summary : item.text];
}

function stringsIn(value: unknown): string[] {
  if (typeof value === 'string') return [value];
  return typeof value === 'object' && value !== null ? Object.values(value).flatMap(stringsIn) : [];
}
