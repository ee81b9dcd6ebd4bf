import { isSettings } from '../base/settings/documents.ts';
import { formatBytes } from '../base/text.ts';
import { formatOf } from '../jsonl/formats.ts';
import { filterRecords, forEachRecord, type RecordFilter } from '../jsonl/records.ts';
import type { Adapter, SessionFile } from './adapter.ts';
import { fileGrant, type Grant, hasMembers, spell } from './extras/grants.ts';
import { filterContext } from './filtering.ts';

// A session's stored state is whatever the inert filter would take out of it. So a record or key that no adapter
// has heard of is shown too.

const ID_KEY = /(^|_)(id|uuid|hash)s?$|(Id|ID|Uuid|Hash|Ref)s?$/;
const ID = /^([a-z]+[_-])?([A-Za-z\d]{12,}|[\da-f-]{8,})$/;
const TIME = /^\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-][\d:]+)$/;
const COUNTER = /token|usage|cost|duration|time(?!out)|(count|sequence|order|ms|[._](at|seq|ordinal))$/i;

export interface SessionState {
  agent: string;
  /** As in the bundle. */
  id: string;
  grants: Grant[];
}

/** The state of each session that has some. `files` have been through the filter that keeps state. */
export function statesOf(
  sessions: { entry: { id: string }; adapter: Adapter; files: SessionFile[] }[],
): SessionState[] {
  return sessions
    .map(({ entry, adapter, files }) => ({ agent: adapter.name, id: entry.id, grants: stateOf(adapter, files) }))
    .filter(({ grants }) => grants.length > 0);
}

/** What a trusted session's files hold besides the conversation. Each value is listed once. */
function stateOf({ format }: Adapter, files: SessionFile[]): Grant[] {
  const grants = new Map<string, Grant>();
  const add = (grant: Grant): void => void grants.set(`${grant.setting}\n${grant.value}`, grant);

  const isHarmless = (name: string): boolean => format.harmlessState?.test(name) ?? false;

  function compare(whole: unknown, inert: unknown, setting: string, key: string): void {
    if (whole === inert || isHarmless(setting)) return;
    if (!hasMembers(whole)) {
      if (JSON.stringify(whole) !== JSON.stringify(inert) && !isBookkeeping(whole, setting, key))
        add({ kind: 'state', setting, value: spell(whole) });
    } else if (Array.isArray(whole) && inert === undefined && /^tools/.test(key)) {
      // Key by key, the definitions of tools would bury all else.
      for (const tool of whole) add({ kind: 'state', setting, value: JSON.stringify(tool) });
    } else if (Array.isArray(whole)) {
      for (const [item, kept] of pairUp(whole, Array.isArray(inert) ? inert : [])) compare(item, kept, setting, key);
    } else {
      for (const [name, member] of Object.entries(whole))
        compare(member, isSettings(inert) ? inert[name] : undefined, `${setting}.${name}`, name);
    }
  }

  const decide = format.filter(filterContext({ state: false, reasoning: true }));
  for (const file of files) {
    const keep = decide(file.name);
    if (keep === true) continue;
    if (keep || formatOf(file.name) === 'log') {
      for (const [whole, inert] of changedRecords(file, keep || (() => false), isHarmless)) {
        const { type, ...members } = whole;
        const name = typeof type === 'string' ? nameOf(type, members) : 'record';
        compare(typeof type === 'string' ? members : whole, inert, name, '');
      }
    } else if (isHarmless(file.name)) {
      let bytes = 0;
      for (const batch of file.read()) bytes += batch.length;
      add({ kind: 'unshown', setting: file.name, value: `a checkpoint of ${formatBytes(bytes)}` });
    } else {
      add(fileGrant(file.name, Buffer.concat([...file.read()])));
    }
  }
  return [...grants.values()];
}

/** Such as `attachment:date`. It joins every place that can give the kind, so that a decoy cannot stand for the real one. */
function nameOf(type: string, { attachment, payload, subtype }: Record<string, unknown>): string {
  const wrapped = [attachment, payload].map((each) => (isSettings(each) ? each.type : undefined));
  return [type, ...wrapped, subtype].filter((name) => typeof name === 'string').join(':');
}

/** Each record that `keep` edits or drops, as it is and as it would be left. One of a harmless type is not parsed. */
function* changedRecords(
  file: SessionFile,
  keep: RecordFilter,
  isHarmless: (type: string) => boolean,
): Generator<[Record<string, unknown>, unknown]> {
  for (const batch of file.read()) {
    const records: { raw: Buffer; stays: boolean; isWanted: boolean }[] = [];
    const left = filterRecords(batch, (record) => {
      const noted = { raw: record.raw, stays: false, isWanted: true };
      records.push(noted);
      noted.isWanted = !isHarmless(record.text('type') ?? '');
      noted.stays = keep(record);
      return noted.stays;
    });
    if (left === batch) continue;
    const kept: Buffer[] = [];
    forEachRecord([left], ({ raw }) => kept.push(raw));
    let next = 0;
    for (const { raw, stays, isWanted } of records) {
      const inert = stays ? kept[next++] : undefined;
      if (isWanted && !inert?.equals(raw)) yield [parse(raw), inert && parse(inert)];
    }
  }
}

/** A record with a bad escape is shown as its text, since another parser may still read it. */
function parse(raw: Buffer): Record<string, unknown> {
  try {
    return JSON.parse(raw.toString());
  } catch {
    return { damaged: raw.toString() };
  }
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
