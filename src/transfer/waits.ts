import { setMaxListeners } from 'node:events';
import { BatonError } from '../base/errors.ts';

export interface Scope {
  signal: AbortSignal;
  abort(reason?: unknown): void;
}

/** A signal that follows its parent and can also be aborted alone. */
export function scope(parent?: AbortSignal): Scope {
  const own = new AbortController();
  const signal = parent ? AbortSignal.any([parent, own.signal]) : own.signal;
  setMaxListeners(0, signal);
  return { signal, abort: (reason) => own.abort(reason) };
}

/** Settles as `work` does, unless the signal aborts first. */
export function until<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const stop = (): void => reject(signal.reason);
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', stop));
    if (signal.aborted) stop();
    else signal.addEventListener('abort', stop, { once: true });
  });
}

/** Runs `work` under a time limit. Its signal aborts when the time is up, and also once it has finished. */
export async function within<T>(
  ms: number,
  parent: AbortSignal | undefined,
  late: () => Error,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const { signal, abort } = scope(parent);
  const timer = setTimeout(() => abort(late()), ms);
  try {
    return await until(work(signal), signal);
  } finally {
    clearTimeout(timer);
    abort();
  }
}

/** Waits for a goodbye to go out, but never for long, and whatever else has been cancelled. */
export async function briefly(goodbye: Promise<unknown>): Promise<void> {
  await within(1000, undefined, Error, () => goodbye).catch(() => {});
}

/**
 * The first task to succeed. The others are aborted, and a result that comes too late is discarded.
 * When all fail, the error tells what happened to each.
 */
export async function firstOf<T>(
  tasks: ((signal: AbortSignal) => Promise<T>)[],
  parent: AbortSignal,
  discard: (late: T) => unknown,
): Promise<T> {
  const { signal, abort } = scope(parent);
  try {
    return await Promise.any(
      tasks.map(async (task) => {
        const result = await task(signal);
        if (signal.aborted) {
          await discard(result);
          throw signal.reason;
        }
        abort();
        return result;
      }),
    );
  } catch (failure) {
    parent.throwIfAborted();
    const errors: Error[] = (failure as AggregateError).errors;
    if (errors.length === 1) throw errors[0];
    throw new BatonError([...new Set(errors.map((error) => error.message))].join('\n'));
  }
}

/** Values that arrive once each, by name, before or after somebody asks for them. */
export class Slots<Values> {
  readonly #slots = new Map<keyof Values, { value: Promise<unknown>; fill(value: unknown): void }>();
  readonly #failure = scope();

  /** A second value under one name is ignored. */
  put<Name extends keyof Values>(name: Name, value: Values[Name]): void {
    this.#slot(name).fill(value);
  }

  /** What has arrived can still be had after a failure. */
  get<Name extends keyof Values>(name: Name): Promise<Values[Name]> {
    const value = this.#slot(name).value as Promise<Values[Name]>;
    return until(value, this.#failure.signal).catch((error) => Promise.race([value, Promise.reject(error)]));
  }

  fail(error: unknown): void {
    this.#failure.abort(error);
  }

  #slot(name: keyof Values): { value: Promise<unknown>; fill(value: unknown): void } {
    let slot = this.#slots.get(name);
    if (!slot) {
      let fill!: (value: unknown) => void;
      slot = { value: new Promise((resolve) => (fill = resolve)), fill };
      this.#slots.set(name, slot);
    }
    return slot;
  }
}

export function spellDuration(ms: number): string {
  return ms >= 120_000 ? `${Math.round(ms / 60_000)} minutes` : `${ms / 1000} s`;
}
