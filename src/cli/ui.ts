import { openSync } from 'node:fs';
import { addAbortSignal } from 'node:stream';
import { ReadStream } from 'node:tty';
import type { Option } from '@clack/prompts';
import { BatonError } from '../base/errors.ts';
import { currentHost, type Host, typedPath } from '../base/host.ts';
import type { Controls, Progress } from '../base/progress.ts';
import { formatBytes, oneLine, printable } from '../base/text.ts';

export class DeclinedError extends BatonError {}

type Prompts = typeof import('@clack/prompts');
/** Returns what is wrong with the answer. */
type Validate = (typed?: string) => string | undefined;
interface PromptIo {
  input?: ReadStream;
  output: NodeJS.WriteStream;
  signal: AbortSignal;
}

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
const PHASES: Record<Progress['phase'], string> = {
  scanning: 'Reading',
  packing: 'Packing',
  sending: 'Sending',
  receiving: 'Receiving',
  unpacking: 'Verifying',
  writing: 'Writing',
};
/** Quick work shows no progress. */
const PROGRESS_MS = { first: 400, next: 100 };

/** All printing and asking. Results go to stdout and progress to stderr, and no text can steer the terminal. */
export class Ui {
  readonly host: Host = currentHost();
  readonly json: boolean;
  readonly quiet: boolean;
  readonly yes: boolean;
  hasTerminal = process.stdin.isTTY === true && process.stderr.isTTY === true;
  #keyboard: ReadStream | undefined;
  #results: NodeJS.WriteStream = process.stdout;
  readonly #interruption = new AbortController();
  #nextProgress = performance.now() + PROGRESS_MS.first;
  #showsProgress = false;

  constructor(flags: { json?: unknown; quiet?: unknown; yes?: unknown; [other: string]: unknown }) {
    [this.json, this.quiet, this.yes] = [flags.json === true, flags.quiet === true, flags.yes === true];
    const stateDb = flags.sourceStateDb ?? flags.targetStateDb;
    if (typeof stateDb === 'string') this.host.store = { stateDb: typedPath(this.host, stateDb.trim()) };
    // Only the first: a second Ctrl-C ends the process at once.
    for (const name of SIGNALS) process.once(name, this.#interrupt);
  }

  /** Whether there is a person to ask, who has not said `--yes`. */
  get asks(): boolean {
    return this.hasTerminal && !this.yes;
  }

  /** Standard output, for data. From here on results go to standard error. */
  takeStdout(): NodeJS.WriteStream {
    this.#results = process.stderr;
    return process.stdout;
  }

  /** Standard input, for data. From here on questions are put on the terminal itself, if there is one. */
  takeStdin(): NodeJS.ReadStream {
    try {
      if (process.stderr.isTTY)
        this.#keyboard = new ReadStream(openSync(this.host.os === 'windows' ? '\\\\.\\CONIN$' : '/dev/tty', 'r+'));
    } catch {
      // The process has no terminal of its own, so there is nobody to ask.
    }
    this.hasTerminal = this.#keyboard !== undefined;
    return addAbortSignal(this.signal, process.stdin);
  }

  /** Aborted by Ctrl-C. */
  get signal(): AbortSignal {
    return this.#interruption.signal;
  }

  /** What every flow takes. */
  get controls(): Controls & { host: Host; signal: AbortSignal } {
    const onProgress = ({ phase, done, total }: Progress): void =>
      this.progress(PHASES[phase], done, total, phase === 'writing' ? String : formatBytes);
    return { host: this.host, signal: this.signal, onProgress };
  }

  /** The command's result: `value` under `--json`, and otherwise `lines`. */
  result(value: unknown, lines: string[]): void {
    if (this.json) this.#write(this.#results, [toJson(value, this.#results.isTTY ? 2 : 0)]);
    else this.#write(this.#results, lines);
  }

  /** The result of a command that takes `--dry-run`. */
  outcome(value: object, dryRun: boolean, lines: () => string[]): void {
    this.result({ ...value, dryRun }, dryRun ? ['Dry run: nothing was changed.'] : lines());
  }

  /** One line of a stream of results, under `--json` only. */
  event(value: { event: string; [detail: string]: unknown }): void {
    if (this.json) this.#write(this.#results, [toJson(value, 0)]);
  }

  /** A preview or a plan. Whoever is asked sees it, whatever the flags. */
  show(lines: string[]): void {
    if (!this.json && !this.quiet) this.#write(this.#results, lines);
    else if (this.asks) this.#write(process.stderr, lines);
  }

  /** News of what is going on. */
  status(...lines: string[]): void {
    if (!this.quiet) this.#write(process.stderr, lines);
  }

  warn(...lines: string[]): void {
    this.#write(
      process.stderr,
      lines.map((line) => `warning: ${line}`),
    );
  }

  /** Only on a terminal: a pipe or a log has no use for it. */
  progress(label: string, done: number, total: number, format: (amount: number) => string = formatBytes): void {
    if (performance.now() < this.#nextProgress) return;
    this.#nextProgress = performance.now() + PROGRESS_MS.next;
    // A total is an estimate, and a session may grow while it is read.
    const all = Math.max(1, done, total);
    this.busy(`${oneLine(label)} ${Math.floor((100 * done) / all)}% (${format(done)} of ${format(all)})`);
  }

  /** On a terminal, a line that stands until the next output. For work that cannot report its progress. */
  busy(line: string): void {
    if (this.quiet || !process.stderr.isTTY) return;
    process.stderr.write(`\r\x1b[K${line.slice(0, process.stderr.columns - 1)}`);
    this.#showsProgress = true;
  }

  endProgress(): void {
    if (this.#showsProgress) process.stderr.write('\r\x1b[K');
    this.#showsProgress = false;
  }

  /** Puts one of the prompt library's questions. Escape or Ctrl-C declines the whole command. */
  async prompt<T>(ask: (prompts: Prompts, io: PromptIo) => Promise<T | symbol>): Promise<T> {
    this.endProgress();
    const answer = await ask(await import('@clack/prompts'), {
      input: this.#keyboard,
      output: process.stderr,
      signal: this.signal,
    });
    if (typeof answer === 'symbol') throw new DeclinedError('Cancelled. Nothing was changed.');
    return answer;
  }

  ask(question: string, initialValue = false): Promise<boolean> {
    return this.prompt<boolean>(({ confirm }, io) => confirm({ message: oneLine(question), initialValue, ...io }));
  }

  select<T>(question: string, options: Option<T>[], initialValue?: T): Promise<T> {
    return this.prompt<T>(({ select }, io) => select({ message: oneLine(question), options, initialValue, ...io }));
  }

  /** A checklist. */
  tick<T>(message: string, options: Option<T>[], more: { initialValues?: T[]; required?: boolean } = {}): Promise<T[]> {
    return this.prompt<T[]>(({ multiselect }, io) => multiselect({ message, options, ...more, ...io }));
  }

  text(message: string, more: { initialValue?: string; validate?: Validate }): Promise<string> {
    return this.prompt<string>(({ text }, io) => text({ message, ...more, ...io }));
  }

  /** What is typed is not shown. */
  secret(message: string, validate?: Validate): Promise<string> {
    return this.prompt<string>(({ password }, io) => password({ message, validate, ...io }));
  }

  /** Returns only if the user agrees, or has given `--yes`. Enter agrees, unless something would be lost for good. */
  async confirm(question: string, { isFinal = false } = {}): Promise<void> {
    this.signal.throwIfAborted();
    if (this.yes) return;
    if (!this.hasTerminal)
      throw new DeclinedError('There is no terminal to ask on, so nothing was done. Add --yes to go ahead.');
    if (!(await this.ask(question, !isFinal))) throw new DeclinedError('Declined. Nothing was changed.');
  }

  close(): void {
    this.#keyboard?.destroy();
    this.endProgress();
    for (const name of SIGNALS) process.off(name, this.#interrupt);
  }

  readonly #interrupt = (): void => this.#interruption.abort();

  #write(stream: NodeJS.WriteStream, lines: string[]): void {
    this.endProgress();
    if (lines.length > 0) stream.write(`${printable(lines.join('\n'))}\n`);
  }
}

/** JSON leaves some control characters as they are, which `printable` would then take out of the data. */
function toJson(value: unknown, indent: number): string {
  const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return JSON.stringify(value, null, indent).replace(/[\u007f-\u009f\u202a-\u202e\u2066-\u2069]/g, escaped);
}
