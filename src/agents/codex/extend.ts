import type { Json } from '../../jsonl/json.ts';
import { toJsonLines } from '../../jsonl/lines.ts';
import { filterRecords, forEachRecord, mapRecords } from '../../jsonl/records.ts';
import type { Append, SessionFile } from '../../session/adapter.ts';
import { afterHeader, gainedSince } from '../../session/lineage.ts';
import { withHeader } from '../../session/stores/landing.ts';
import { groupStartedBy, identify, kindOf } from './records.ts';
import { type Header, readHeader, readRollout } from './rollout.ts';
import { shownEvent } from './write.ts';

// A rollout that is already here only ever grows at its end, because forks and the projection hold offsets into it.

/** What the incoming rollout adds, ready to append to the one at `path`. */
export function* newRecords({ local, incoming, shared }: Append, path: string, header: Header): Generator<Buffer> {
  // Events have no names. Those that follow the last shared record may be here already, or only some of them.
  let present: string[] = [];
  const isLocalNamed = identify();
  forEachRecord(local.read(), (record) => {
    if (isLocalNamed(record) !== undefined) present = [];
    else present.push(eventKind(record));
  });

  const isNamed = identify();
  let passed = 0;
  const isNew = (record: Json): boolean => {
    if (isNamed(record) !== undefined) return ++passed > shared;
    if (passed !== shared) return passed > shared;
    const at = present.indexOf(eventKind(record));
    if (at >= 0) present.splice(at, 1);
    return at < 0;
  };
  const isSameMode = readHeader(incoming.read())?.isPaginated === header.isPaginated;
  const number = numberFrom(header.isPaginated ? lastOrdinal(readRollout(path)) + 1 : undefined, header.ownStart);
  const translate = translator(header);
  for (const batch of incoming.read()) {
    const tail = filterRecords(batch, isNew);
    for (const records of isSameMode ? [tail] : translate(tail)) yield number(records);
  }
}

const LEGACY_KINDS = new Map([
  ['UserMessage', 'user_message'],
  ['AgentMessage', 'agent_message'],
]);

/** The same in both modes, for the events that both have. */
function eventKind(record: Json): string {
  const item = record.get('payload')?.get('item')?.text('type');
  return item === undefined ? kindOf(record) : (LEGACY_KINDS.get(item) ?? item);
}

/** For when one side has run `codex migrate-rollouts`. Codex shows nothing of the other mode's events. */
function translator({ id, isPaginated }: Header): (batch: Buffer) => Iterable<Buffer> {
  let turn = '';
  let count = 0;
  function translate(record: Json): unknown {
    const [kind, event] = [eventKind(record), record.get('payload')];
    if (kind === 'task_started') turn = event?.text('turn_id') ?? turn;
    if (record.text('type') !== 'event_msg' || (kind !== 'user_message' && kind !== 'agent_message'))
      return record.parse();
    const parts = event?.get('item')?.get('content')?.items() ?? [];
    const message = event?.text('message') ?? parts.flatMap((part) => part.text('text') ?? []).join('\n');
    const role = kind === 'user_message' ? 'user' : 'assistant';
    const converted = groupStartedBy(record);
    const payload = isPaginated
      ? shownEvent({ thread: id, turn, item: converted ?? `${turn}-${count++}` }, role, [{ text: message }])
      : { type: kind, message, id: converted };
    return { timestamp: record.text('timestamp'), type: 'event_msg', payload };
  }
  return (batch) => toJsonLines(mapRecords([batch], translate), 'a rollout');
}

/** A rollout in the form from before pagination, which is all that an older Codex reads. */
export function asLegacy(log: SessionFile): SessionFile {
  const header = readHeader(log.read());
  if (!header?.isPaginated) return log;
  const headed = withHeader(log, (record) => {
    for (const key of ['history_mode', 'subagent_history_start_ordinal']) record.get('payload')?.delete(key);
  });
  function* read(): Generator<Buffer> {
    const [translate, number] = [translator({ ...(header as Header), isPaginated: false }), numberFrom(undefined)];
    for (const batch of headed.read()) for (const records of translate(batch)) yield number(records);
  }
  return { name: log.name, read };
}

function lastOrdinal(batches: Iterable<Buffer>): number {
  let last = -1;
  forEachRecord(batches, (record) => {
    last = Math.max(last, Number(record.value('ordinal')) || 0);
  });
  return last;
}

/** Without a `first`, ordinals are removed. A subagent's own records stay at or above `ownStart`. */
function numberFrom(first: number | undefined, ownStart = 0): (batch: Buffer) => Buffer {
  let next = first;
  return (batch) =>
    filterRecords(batch, (record) => {
      if (next !== undefined && Number(record.value('ordinal')) >= ownStart) next = Math.max(next, ownStart);
      if (next === undefined) record.delete('ordinal');
      else record.set('ordinal', next++);
      return true;
    });
}

/** The local rollout with what an earlier, untrusted import left out of it. Landing rewrites headers, so they may differ. */
export function completed(path: string, inert: SessionFile, trusted: SessionFile): Iterable<Buffer> | undefined {
  const body = (read: () => Iterable<Buffer>) => () => afterHeader(read());
  const local = body(() => readRollout(path));
  const gained = gainedSince(local, body(inert.read), body(trusted.read));
  function* batches(rest: Iterable<Buffer>): Generator<Buffer> {
    yield* trusted.read();
    const number = numberFrom(readHeader(trusted.read())?.isPaginated ? lastOrdinal(trusted.read()) + 1 : undefined);
    for (const batch of rest) yield number(batch);
  }
  return gained && batches(gained);
}
