import { statSync } from 'node:fs';
import { setImmediate } from 'node:timers/promises';
import { loadAdapter } from '../agents/index.ts';
import { errorMessage } from '../base/errors.ts';
import { Scratch } from '../base/scratch.ts';
import type { Task } from '../bundle/workers/pool.ts';
import { readBatches } from '../jsonl/lines.ts';
import { agentOf } from '../session/accounts.ts';
import type { Format, SessionFile } from '../session/adapter.ts';
import type { Item } from '../session/conversation.ts';
import { fileAt } from '../session/files.ts';

/** A log that lies on the disk as it is read, so that any thread can search it. */
export interface PlainLog {
  name: string;
  path: string;
  /** Whether it has rewound turns, if that is known. */
  isBranched?: boolean;
}

export interface SearchJob {
  agent: string;
  bytes: number;
  logs: PlainLog[];
}

export interface SearchResult {
  isFound: boolean;
  /** With what the search has learned of them. */
  logs?: PlainLog[];
  problem?: string;
}

export const SEARCH: Task<string, SearchJob, SearchResult> = {
  name: 'search',
  bytesOf: ({ bytes }) => bytes,
  start(text) {
    const search = new Search(text);
    return async ({ agent, logs }) => {
      try {
        const { format } = await loadAdapter(agentOf(agent));
        for (const log of logs) if (await search.isInPlainLog(format, log)) return { isFound: true, logs };
        return { isFound: false, logs };
      } catch (error) {
        return { isFound: false, problem: errorMessage(error) };
      }
    };
  },
};

/** A search gives way this often, so that keys and Ctrl-C are heard. */
const PAUSE_AFTER_MS = 10;
/** Small enough to stay in the processor's cache, and for a common phrase to cost little. */
const BATCH_BYTES = 32 * 1024;
/** Further into a log, reading up to a match saves too little. */
const START_SHARE = 0.25;

/** Finds one text in titles and conversations, ignoring case. */
export class Search {
  readonly #pattern: RegExp;
  readonly #clue: RegExp;
  readonly #signal?: AbortSignal;
  readonly #scratch = new Scratch();
  #pauseAt = 0;

  constructor(text: string, signal?: AbortSignal) {
    const wanted = text.trim().normalize();
    this.#pattern = new RegExp(wanted.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'), 'iu');
    this.#clue = clueFor(wanted);
    this.#signal = signal;
  }

  readonly isIn = (said: string): boolean => this.#pattern.test(said.normalize());

  async isInLog(format: Format, log: SessionFile): Promise<boolean> {
    return (await this.#endOfClue(log.read())) !== undefined && this.#isInConversation(format, log);
  }

  /**
   * A reader goes through a whole log to find its live branch. If there is no other branch, what the log's start says
   * is still part of the conversation, and the rest need not be read. Notes in `log` whether that is so.
   */
  async isInPlainLog(format: Format, log: PlainLog): Promise<boolean> {
    const { name, path } = log;
    const end = await this.#endOfClue(readBatches(path, { batchBytes: BATCH_BYTES, scratch: this.#scratch }));
    if (end === undefined) return false;
    const whole = fileAt(name, path);
    if (format.findDeadBranches && end < statSync(path).size * START_SHARE) {
      log.isBranched ??= format.findDeadBranches(whole) !== undefined;
      const start: SessionFile = { name, read: (scratch) => readBatches(path, { end, scratch }) };
      if (!log.isBranched && (await this.#isInConversation(format, start))) return true;
    }
    return this.#isInConversation(format, whole);
  }

  /** The offset at which the first batch with a clue ends. Returns undefined if none has one. */
  async #endOfClue(batches: Iterable<Buffer>): Promise<number | undefined> {
    let end = 0;
    const hasClue = await this.#some(batches, (batch) => {
      end += batch.length;
      return this.#clue.test(batch.toString('latin1'));
    });
    return hasClue ? end : undefined;
  }

  #isInConversation(format: Format, log: SessionFile): Promise<boolean> {
    return this.#some(format.readConversation(log), (item) => textsOf(item).some(this.isIn));
  }

  async #some<Part>(parts: Iterable<Part>, test: (part: Part) => boolean): Promise<boolean> {
    for (const part of parts) {
      if (test(part)) return true;
      if (performance.now() < this.#pauseAt) continue;
      await setImmediate();
      this.#signal?.throwIfAborted();
      this.#pauseAt = performance.now() + PAUSE_AFTER_MS;
    }
    return false;
  }
}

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
