import { Tally } from '../base/collections.ts';
import { Scratch } from '../base/scratch.ts';
import { isSettings } from '../base/settings/documents.ts';
import { formatBytes } from '../base/text.ts';
import { formatOf } from '../jsonl/formats.ts';
import type { Json } from '../jsonl/json.ts';
import { forEachRecord, type RecordFilter } from '../jsonl/records.ts';
import type { FileFilter, Format, SessionFile } from './adapter.ts';
import { fileGrant, type Grant, hasMembers, spell } from './extras/grants.ts';
import { filterContext, sieveFor } from './filtering.ts';

// A session's stored state is whatever the inert filter would take out of it. So a record or key that no adapter
// has heard of is shown too.

const ID_KEY = /(^|_)(id|uuid|hash)s?$|(Id|ID|Uuid|Hash|Ref)s?$/;
const ID = /^([a-z]+[_-])?([A-Za-z\d]{12,}|[\da-f-]{8,})$/;
const TIME = /^\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-][\d:]+)$/;
const COUNTER = /token|usage|cost|duration|time(?!out)|(count|sequence|order|ms|[._](at|seq|ordinal))$/i;

/** A record with more values to show is shown as its text, which takes far less time and memory. */
const MAX_VALUES_APART = 10_000;

export interface SessionState {
  agent: string;
  /** As in the bundle. */
  id: string;
  grants: Grant[];
}

/** `files` have been through the filter that keeps state. */
export function stateIn(format: Format, files: SessionFile[]): Grant[] {
  const reader = new StateReader(format);
  for (const file of files) {
    const sink = reader.sinkFor(file.name);
    if (!sink) continue;
    for (const batch of file.read(batches)) sink.add(batch);
    sink.finish();
  }
  return reader.grants;
}

/** For a report, which lists only the sessions that have some. */
export function statesOf(sessions: { entry: { agent: string; id: string }; grants?: Grant[] }[]): SessionState[] {
  return sessions.flatMap(({ entry: { agent, id }, grants }) => (grants?.length ? { agent, id, grants } : []));
}

const batches = new Scratch();

/** Takes a file batch by batch, and keeps none of their memory. */
export interface FileSink {
  add(batch: Buffer): void;
  finish(): void;
}

/** Gathers what a trusted session's files hold besides the conversation. Each value is listed once. */
export class StateReader {
  readonly #format: Format;
  readonly #decide: FileFilter;
  #trusting?: FileFilter;
  readonly #grants = new Map<string, Grant>();
  /** In the record at hand. */
  #found: Grant[] = [];

  constructor(format: Format) {
    this.#format = format;
    this.#decide = format.filter(filterContext({ state: false, reasoning: true }));
  }

  get grants(): Grant[] {
    return [...this.#grants.values()];
  }

  /** For a file of a bundle that the inert filter rejects. Returns undefined if trust would not land it either. */
  sinkForRejected(name: string): FileSink | undefined {
    this.#trusting ??= this.#format.filter(filterContext({ state: true, reasoning: true }));
    const keep = this.#trusting(name);
    const sink = keep && this.sinkFor(name);
    if (!keep || !sink) return undefined;
    const sieve = sieveFor(name, keep, new Tally(), batches);
    return {
      add: (batch) => sink.add(sieve.add(batch)),
      finish() {
        sink.add(sieve.finish());
        sink.finish();
      },
    };
  }

  /** An inert filter that keeps reasoning, made to note all that it takes out. */
  watching(keep: RecordFilter): RecordFilter {
    return Object.assign((record: Json) => this.#read(record, keep), { onDamage: keep.onDamage });
  }

  /** For a file that has been through the filter that keeps state. Returns undefined if all of it is conversation. */
  sinkFor(name: string): FileSink | undefined {
    const keep = this.#decide(name);
    if (keep === true) return undefined;
    const read = (record: Json): false => {
      this.#read(record, keep || (() => false));
      return false;
    };
    if (formatOf(name) === 'log') return { add: (batch) => forEachRecord([batch], read), finish() {} };
    if (keep) return sieveFor(name, read, new Tally());
    if (this.#isHarmless(name)) {
      let bytes = 0;
      return {
        add(batch) {
          bytes += batch.length;
        },
        finish: () => this.#add({ kind: 'unshown', setting: name, value: `a checkpoint of ${formatBytes(bytes)}` }),
      };
    }
    const held: Buffer[] = [];
    return {
      add: (batch) => void held.push(Buffer.from(batch)),
      finish: () => this.#add(fileGrant(name, Buffer.concat(held))),
    };
  }

  /** A record with a bad escape is shown as its text, since another parser may still read it. */
  #read(record: Json, keep: RecordFilter): boolean {
    this.#found = [];
    let stays = false;
    try {
      stays = keep(record);
      this.#compareRecord(record, stays);
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
      this.#found = [{ kind: 'state', setting: 'record.damaged', value: record.raw.toString() }];
    }
    if (this.#isFull) this.#found = [{ kind: 'state', setting: 'record', value: record.raw.toString() }];
    for (const grant of this.#found) this.#add(grant);
    return stays;
  }

  /** Only what the filter drops or edits is parsed, and of that only what is not known to be harmless. */
  #compareRecord(record: Json, stays: boolean): void {
    const type = record.text('type');
    const name = type === undefined ? 'record' : nameOf(type, record);
    if (this.#isHarmless(type ?? '') || this.#isHarmless(name)) return;
    if (!stays) {
      const whole = record.parse() as Record<string, unknown>;
      const { type: _, ...members } = whole;
      this.#compare(type === undefined ? whole : members, undefined, name, '');
      return;
    }
    record.forEachChange((keys, value, replacement) => {
      if (this.#isFull || (keys[0] === 'type' && type !== undefined)) return;
      let setting = name;
      for (const key of keys) {
        setting = `${setting}.${key}`;
        if (this.#isHarmless(setting)) return;
      }
      this.#compare(value.parse(), replacement && JSON.parse(replacement), setting, keys[keys.length - 1]);
    });
  }

  #compare(whole: unknown, inert: unknown, setting: string, key: string): void {
    if (whole === inert || this.#isFull || this.#isHarmless(setting)) return;
    if (!hasMembers(whole)) {
      if (JSON.stringify(whole) !== JSON.stringify(inert) && !isBookkeeping(whole, setting, key))
        this.#found.push({ kind: 'state', setting, value: spell(whole) });
    } else if (Array.isArray(whole) && inert === undefined && /^tools/.test(key)) {
      // Key by key, the definitions of tools would bury all else.
      for (const tool of whole) this.#found.push({ kind: 'state', setting, value: JSON.stringify(tool) });
    } else if (Array.isArray(whole)) {
      for (const [item, kept] of pairUp(whole, Array.isArray(inert) ? inert : []))
        this.#compare(item, kept, setting, key);
    } else {
      for (const [name, member] of Object.entries(whole))
        this.#compare(member, isSettings(inert) ? inert[name] : undefined, `${setting}.${name}`, name);
    }
  }

  get #isFull(): boolean {
    return this.#found.length > MAX_VALUES_APART;
  }

  #isHarmless(name: string): boolean {
    return this.#format.harmlessState?.test(name) ?? false;
  }

  #add(grant: Grant): void {
    const isPrompt = grant.kind === 'state' && this.#format.promptState?.test(grant.setting);
    this.#grants.set(`${grant.setting}\n${grant.value}`, isPrompt ? { ...grant, kind: 'prompt' } : grant);
  }
}

/** Such as `attachment:date`. It joins every place that can give the kind, so that a decoy cannot stand for the real one. */
function nameOf(type: string, record: Json): string {
  const names = [
    type,
    record.get('attachment')?.text('type'),
    record.get('payload')?.text('type'),
    record.text('subtype'),
  ];
  return names.filter((name) => name !== undefined).join(':');
}

/** Matches a list's items with what is left of them. Where some were dropped, only equal items match. */
function pairUp(whole: unknown[], inert: unknown[]): [unknown, unknown][] {
  if (whole.length === inert.length) return whole.map((item, index) => [item, inert[index]]);
  const kept = new Set(inert.map((item) => JSON.stringify(item)));
  return whole.filter((item) => !kept.has(JSON.stringify(item))).map((item) => [item, undefined]);
}

/** Ids, times and counters, each known by both its name and its form. */
function isBookkeeping(value: unknown, setting: string, key: string): boolean {
  if (Array.isArray(value) && value.length > 0) return value.every((item) => isBookkeeping(item, setting, key));
  if (typeof value === 'number') return COUNTER.test(setting);
  if (value === null) return ID_KEY.test(key) || COUNTER.test(setting);
  return typeof value === 'string' && (TIME.test(value) || (ID_KEY.test(key) && ID.test(value)));
}
