import type { Tally } from '../base/collections.ts';
import { BatonError } from '../base/errors.ts';
import { MAX_RECORD_BYTES, MIB } from '../base/limits.ts';
import type { Scratch } from '../base/scratch.ts';
import { formatOf } from '../jsonl/formats.ts';
import { filterDocument, filterRecords, type RecordFilter, respell } from '../jsonl/records.ts';
import { type Adapter, type Format, INERT, type Policy, type SessionFile } from './adapter.ts';
import { type FilterContext, filterContext, type LeftOut, leaveOut } from './counts.ts';
import { deadBranchesOf, pruned } from './pruning.ts';

export { filterContext };

/** Takes a file batch by batch and gives back what may pass. */
export interface Sieve {
  add(batch: Buffer): Buffer;
  finish(): Buffer;
}

const NOTHING = Buffer.alloc(0);

/** Lets every byte through. */
export const OPEN_SIEVE: Sieve = { add: (batch) => batch, finish: () => NOTHING };

/** For one file of a session. With `scratch`, what it gives back is valid only until the next batch. */
export function sieveFor(name: string, keep: true | RecordFilter, leftOut: Tally<LeftOut>, scratch?: Scratch): Sieve {
  const format = formatOf(name);
  if (keep === true && format !== 'json')
    return format === 'log' ? { ...OPEN_SIEVE, add: (batch) => respell(batch, format) } : OPEN_SIEVE;
  const onDamage = (lines: number): void => leftOut.add('damaged lines', lines);
  if (keep !== true && format === 'log')
    return { add: (batch) => filterRecords(batch, keep, onDamage, scratch), finish: () => NOTHING };
  const held: Buffer[] = [];
  let heldBytes = 0;
  return {
    add(batch) {
      // A copy, since the reader may use its memory again.
      held.push(Buffer.from(batch));
      heldBytes += batch.length;
      if (heldBytes <= MAX_RECORD_BYTES) return NOTHING;
      throw new BatonError(`${name} is a document over ${MAX_RECORD_BYTES / MIB} MiB, which is past baton's limit.`);
    },
    finish: () =>
      keep === true ? respell(Buffer.concat(held), 'json') : filterDocument(Buffer.concat(held), keep, onDamage),
  };
}

export function* sift(batches: Iterable<Buffer>, sieve: Sieve): Generator<Buffer> {
  for (const batch of batches) yield sieve.add(batch);
  yield sieve.finish();
}

/** One file as the adapter's filter leaves it. A rejected file is empty. With `LIVE`, a log is its live branch. */
export function filtered(adapter: Adapter, file: SessionFile, policy: Policy = INERT): SessionFile {
  let source: SessionFile | undefined;
  function read(): Iterable<Buffer> {
    const context = filterContext(policy);
    const keep = adapter.format.filter(context)(file.name);
    if (!keep) return [];
    source ??= policy.liveOnly ? pruned(file, deadBranchesOf(adapter.format, file)) : file;
    return sift(source.read(), sieveFor(file.name, keep, context.leftOut));
  }
  return { name: file.name, read };
}

/** The file with `edit` made to each batch. */
export function withBatches(file: SessionFile, edit: (batch: Buffer) => Buffer): SessionFile {
  function* read(): Generator<Buffer> {
    for (const batch of file.read()) yield edit(batch);
  }
  return { name: file.name, read };
}

/** An allow-list, written as words with white space between them. */
export function words(list: string): ReadonlySet<string> {
  return new Set(list.trim().split(/\s+/));
}

/** An allow-list of members for each kind of record. `common` are those of every kind. */
export function keysByKind(common: string, own: Record<string, string>): ReadonlyMap<string, ReadonlySet<string>> {
  return new Map(Object.entries(own).map(([kind, keys]) => [kind, words(`${common} ${keys}`)]));
}

/** `true` takes a file whole. A function gives what a `FileFilter` would. */
type FileRule = true | ((context: FilterContext, name: string) => boolean | RecordFilter);

/** A format's `filter`, from the rules for a session's files by name. The first that fits decides; no other file goes. */
export function allowFiles(...rules: [name: string | RegExp, rule: FileRule][]): Format['filter'] {
  return (context) => (name) => {
    const rule = rules.find(([wanted]) => (typeof wanted === 'string' ? wanted === name : wanted.test(name)))?.[1];
    return rule ? rule === true || rule(context, name) : leaveOut(context, 'other files');
  };
}

/** The rule for a file that travels only with stored state, and is otherwise counted as `kind`. */
export function asState(kind: LeftOut): FileRule {
  return (context) => context.state || leaveOut(context, kind);
}
