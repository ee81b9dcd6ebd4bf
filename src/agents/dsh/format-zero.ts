import type { Json } from '../../jsonl/json.ts';
import { toJsonLines } from '../../jsonl/lines.ts';
import { filterRecords, firstRecord, mapRecords } from '../../jsonl/records.ts';
import type { SessionFile } from '../../session/adapter.ts';
import { Renumbering, seqOf } from './events.ts';
import { FORMAT, OLD_FORMAT } from './layout.ts';

// DSH 0.1.0-rc.8 writes format 0. Its logs are translated as they are read and written, so that all else in this
// adapter, and every bundle, has only format 4.

interface Message {
  role?: string;
  source?: { kind?: string; plugin?: string };
  content?: Record<string, unknown>[];
  toolCallId?: unknown;
  isError?: unknown;
}

interface Event extends Record<string, unknown> {
  type?: string;
  seq?: number;
  data?: Message & { message?: Message; texts?: unknown[]; args?: unknown[] } & Record<string, unknown>;
  surfaceOp?: string | Record<string, unknown>;
}

/** In the header of a translated log. Only its conversation is translated, so its stored state suits no other format. */
const FORMAT_MARK = 'storedFormat';
const CHUNK = 'assistant/chunk';
/** The numbers of the events that format 0 lacks, until all are numbered again. */
const [SYSTEM_SEQ, SEED_SEQ] = [-1, -2];

/** The format of the DSH that wrote a log's stored state. */
export const stateFormatOf = (log: SessionFile): number | undefined =>
  firstRecord(log.read(), (header) => (header.value(FORMAT_MARK) === OLD_FORMAT ? OLD_FORMAT : FORMAT));

const eventsIn = (batches: Iterable<Buffer>): Iterable<Event> => mapRecords(batches, (each) => each.parse() as Event);

/** A log of format 0 in the shapes of format 4, still with its own numbers. */
export function reshaped(batches: Iterable<Buffer>): Iterable<Buffer> {
  function* events(): Generator<Event> {
    let seedLength = 0;
    let needsSystem = true;
    for (const event of eventsIn(batches)) {
      const { type, time, data } = event;
      if (type === 'session') {
        seedLength = Number(event.seedLength) || 0;
        yield { ...event, version: FORMAT, isSeeded: seedLength > 0, seedLength: undefined, [FORMAT_MARK]: OLD_FORMAT };
        continue;
      }
      if (seedLength > 0 && Number(event.seq) >= seedLength) {
        seedLength = 0;
        const isEnd = type === 'session/end-seed';
        yield { type: 'session/end-seed', seq: isEnd ? event.seq : SEED_SEQ, time, data: { inherited: true } };
        if (isEnd) continue;
      }
      yield inNewShape(event);
      if (type !== 'step/start' || !needsSystem) continue;
      needsSystem = false;
      const message = { id: 'system', role: 'system', source: { kind: 'system-prompt' }, content: [] };
      yield { type: 'system/message', seq: SYSTEM_SEQ, time, data: { ...data, message }, surfaceOp: 'append' };
    }
  }
  return toJsonLines(events(), 'a log of DSH');
}

function inNewShape(event: Event): Event {
  const { type, data, surfaceOp } = event;
  // A packed run of chunks takes a number for each.
  if (type?.endsWith('-chunks'))
    return { type: CHUNK, seq: Number(event.seq0) + ((data?.texts ?? data?.args)?.length ?? 1) - 1 };
  if (type === 'assistant/message' && data) data.stream = [];
  if (type === 'tool/result' && data?.message) {
    const { toolCallId, content, isError } = data.message.content?.[0] ?? {};
    Object.assign(data.message, { role: 'tool', content, toolCallId, isError });
  }
  if (type === 'user/message' && data?.source?.kind === 'plugin') {
    const isSummary = data.source.plugin === 'compact';
    Object.assign(data.source, isSummary ? { kind: 'compact-checkpoint', plugin: undefined } : { kind: 'context' });
  }
  if (surfaceOp && typeof surfaceOp === 'object')
    event.surfaceOp = { op: 'replace', startSeq: surfaceOp.start, endSeq: surfaceOp.end };
  return event;
}

function* renumbered(batches: Iterable<Buffer>, stays: (event: Json) => boolean): Generator<Buffer> {
  const renumbering = new Renumbering();
  const carry = (event: Json): boolean => {
    if (event.text('type') === 'session') return true;
    const verdict = stays(event);
    if (verdict) renumbering.carry(event);
    else renumbering.skip(event);
    // A title and a command's outcome name events too.
    const data = verdict ? event.get('data') : undefined;
    if (data?.get('messageSeqs')) data.set('messageSeqs', renumbering.numbersOf(data.value('messageSeqs')));
    const [cited] = data?.get('sourceEventSeq') ? renumbering.numbersOf(data.value('sourceEventSeq')) : [];
    if (cited !== undefined) data?.set('sourceEventSeq', cited);
    return verdict;
  };
  for (const batch of batches) yield filterRecords(batch, carry);
}

/** The streamed chunks go, since the reply repeats them and a secret may be split between two. */
export const fromFormatZero = (batches: Iterable<Buffer>): Iterable<Buffer> =>
  renumbered(reshaped(batches), (event) => event.text('type') !== CHUNK);

export const isInFormatZero = (event: Json): boolean => !/^(system|developer)\/message$/.test(event.text('type') ?? '');

const endsSeed = (event: Json): boolean =>
  event.text('type') === 'session/end-seed' && event.get('data')?.value('inherited') === true;

export function toFormatZero(log: SessionFile): Iterable<Buffer> {
  const read = (): Iterable<Buffer> => renumbered(log.read(), isInFormatZero);
  const isSeeded = firstRecord(log.read(), (header) => header.value('isSeeded') === true);
  return inOldShapes(
    read(),
    isSeeded ? firstRecord(read(), (event) => (endsSeed(event) ? seqOf(event) : undefined)) : undefined,
  );
}

/** For events that have their numbers in a log of format 0 already. */
export function inOldShapes(batches: Iterable<Buffer>, seedLength?: number): Iterable<Buffer> {
  function* events(): Generator<Event> {
    for (const event of eventsIn(batches)) {
      if (event.type !== 'session') yield inOldShape(event);
      else yield { ...event, version: OLD_FORMAT, isSeeded: undefined, seedLength, [FORMAT_MARK]: undefined };
    }
  }
  return toJsonLines(events(), 'a log of DSH');
}

function inOldShape(event: Event): Event {
  const { type, data, surfaceOp } = event;
  if (type === 'session/end-seed') event.data = {};
  if (type === 'assistant/message' && data) data.stream = undefined;
  if (type === 'tool/result' && data?.message) {
    const { toolCallId, content, isError, ...rest } = data.message;
    data.message = { ...rest, role: 'user', content: [{ type: 'tool-result', toolCallId, content, isError }] };
  }
  if (type === 'user/message' && data?.source) {
    if (data.source.kind === 'compact-checkpoint') data.source.plugin = 'compact';
    if (data.source.plugin && data.source.kind !== 'user') data.source.kind = 'plugin';
  }
  if (surfaceOp && typeof surfaceOp === 'object')
    event.surfaceOp = { op: 'replace', start: surfaceOp.startSeq, end: surfaceOp.endSeq };
  return event;
}

/** The first number that a log of format 0 skips. Translating it would hide that. */
export function gapIn(batches: Iterable<Buffer>): number | undefined {
  let next = 0;
  for (const event of eventsIn(batches)) {
    if (event.type === 'session') continue;
    if ((event.seq ?? event.seq0) !== next) return next;
    next = Number(inNewShape(event).seq) + 1;
  }
  return undefined;
}
