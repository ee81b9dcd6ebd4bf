import { formatBytes, oneLine } from '../base/text.ts';
import { type Adapter, type SessionFile, TRANSCRIPT } from '../session/adapter.ts';
import type { Image, Item, Picture, ToolCall, ToolResult } from '../session/conversation.ts';
import { numberedItems } from '../session/turns.ts';
import type { Setting } from './diffs.ts';

/** A tool call with what came of it. Agents log these apart, and either half may be missing. */
export interface ToolUse {
  kind: 'tool';
  call?: ToolCall;
  result?: ToolResult;
  images: Image[];
}

export type Entry = Exclude<Item, ToolCall | ToolResult> | ToolUse;

/** A call that was never answered holds back no more than this many entries. */
const MOST_WAITING = 200;

export function* entriesOf(items: Iterable<Item>): Generator<Entry> {
  const waiting: Entry[] = [];
  const unanswered = new Map<string, ToolUse>();
  let answered: ToolUse | undefined;
  for (const item of items) {
    const use = item.kind === 'result' ? unanswered.get(item.id) : undefined;
    if (item.kind === 'result' && use) {
      unanswered.delete(item.id);
      use.result = item;
      answered = use;
      continue;
    }
    if (item.kind === 'image' && item.role === 'tool' && answered) {
      answered.images.push(item);
      continue;
    }
    if (waiting.length >= MOST_WAITING) unanswered.clear();
    if (unanswered.size === 0) yield* waiting.splice(0);
    answered = item.kind === 'result' ? { kind: 'tool', result: item, images: [] } : undefined;
    if (item.kind === 'call') {
      const started: ToolUse = { kind: 'tool', call: item, images: [] };
      unanswered.set(item.id, started);
      waiting.push(started);
    } else if (item.kind === 'result') {
      waiting.push(answered as ToolUse);
    } else if (!('text' in item) || item.kind === 'note' || item.text.trim() !== '') {
      waiting.push(item);
    }
  }
  yield* waiting;
}

/** Hands out each of a session's files once, so that a subagent is shown where it ran and cannot include itself. */
export class SessionReader {
  readonly #adapter: Adapter;
  readonly #unread: Map<string, SessionFile>;

  constructor({ adapter, files }: { adapter: Adapter; files: SessionFile[] }) {
    this.#adapter = adapter;
    this.#unread = new Map(files.map((file) => [file.name, file]));
  }

  conversation(name = TRANSCRIPT): Iterable<Entry> | undefined {
    const log = this.#unread.get(name);
    this.#unread.delete(name);
    if (!log) return undefined;
    const adapter = this.#adapter;
    return entriesOf(name === TRANSCRIPT ? numberedItems(adapter, log) : adapter.format.readConversation(log));
  }

  /** The conversation of the subagent that this call ran, if it travelled. */
  subagentOf({ result }: ToolUse): Iterable<Entry> | undefined {
    return result?.subagent ? this.conversation(result.subagent) : undefined;
  }

  /** The files that have not been handed out by the time that each is reached. */
  rest(): Iterable<SessionFile> {
    return this.#unread.values();
  }
}

export function settingOf({ summary, adapter }: { summary: { project: string }; adapter: Adapter }): Setting {
  return { project: summary.project, dialect: adapter.format.dialect };
}

export function describeImage({ mediaType, base64 }: Picture): string {
  const kind = mediaType.startsWith('image/') ? 'Image' : 'Attachment';
  return oneLine(`${kind} (${mediaType}, ${formatBytes(Buffer.byteLength(base64, 'base64'))})`);
}

/** A call's arguments as named texts. */
export function fieldsOf(input: unknown): [name: string, text: string][] {
  const asText = (value: unknown): string => (typeof value === 'string' ? value : JSON.stringify(value, null, 2));
  if (input === undefined || input === null) return [];
  if (typeof input !== 'object' || Array.isArray(input)) return [['input', asText(input)]];
  return Object.entries(input).map(([name, value]) => [name, asText(value) ?? '']);
}

const TELLING_FIELDS = [/^(command|cmd)$/i, /^(pattern|query|url)$/i, /path|^file/i, /description|title/i, /^/];
const GIST_LENGTH = 200;

/** The argument that best says what a call did, on one line. */
export function gistOf(fields: [name: string, text: string][]): string {
  const [[, text] = ['', '']] = TELLING_FIELDS.flatMap((telling) => fields.filter(([name]) => telling.test(name)));
  return oneLine(text.slice(0, GIST_LENGTH));
}

/** The number that `--turns` takes, on the entry that starts a turn. */
export function turnOf(entry: Entry): string {
  return 'turn' in entry && entry.turn ? ` (turn ${entry.turn})` : '';
}

/** Such as `2027-01-31 14:05`, in local time. */
export function clockOf(time: number | undefined): string {
  const date = new Date(time ?? Number.NaN);
  const local = new Date(date.getTime() - date.getTimezoneOffset() * 60_000);
  return local.toJSON()?.slice(0, 16).replace('T', ' ') ?? '';
}
