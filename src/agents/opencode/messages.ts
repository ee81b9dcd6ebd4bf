import { isUtf8 } from 'node:buffer';
import type { InsertRow, RowChange } from '../../journal/changes.ts';
import { LONG_TEXT_BYTES } from '../../journal/table.ts';
import type { Json } from '../../jsonl/json.ts';
import { filterRecords, mapRecords } from '../../jsonl/records.ts';
import { type ArrivingFile, INERT } from '../../session/adapter.ts';
import { filterContext } from '../../session/filtering.ts';
import type { Reader } from './database.ts';
import { keepMessage, keepPart } from './filter.ts';
import { completeMessage } from './old-messages.ts';
import { CONVERTED, copyIdsFor, isNoteId, type MessageData, type Model, originalId } from './records.ts';

export interface MessageLanding {
  /** Absent in a dry run where there is no database yet. */
  reader?: Reader;
  /** The session's id here. */
  id: string;
  /** Whether the session has another id in the log. */
  isCopy: boolean;
  /** New session ids by old. */
  sessionIds: ReadonlyMap<string, string>;
  model?: Model;
  isModelNamed: boolean;
  now: number;
}

/** A message's row. */
interface Placed {
  id: string;
  time: number;
}

/** A stored message whose parts may be completed. */
interface Completed {
  id: string;
  /** By their original ids. */
  parts: Map<string, { id: string; data: string }>;
  /** It arrived earlier in mid-reply. */
  isFinishing: boolean;
}

/** Room for the turns of a sender whose clock is ahead. */
const HOUR_MS = 60 * 60 * 1000;

/** A whole number, since one fraction breaks opencode's whole listing. */
export function timeWithin(time: unknown, now: number): number {
  return typeof time === 'number' && time >= 0 && time < now ? Math.floor(time) : now;
}

/** Turns the messages and parts of one log into rows. Those that are here already keep their text. */
export class MessageRows {
  /** Whether `completions` has finished a reply. */
  hasFinishedReply = false;
  readonly #landing: MessageLanding;
  readonly #copyId: (id: string) => string;
  /** The session's messages here, by their original ids. */
  readonly #placed: Map<string, Placed>;
  #last?: Placed;
  /** The last prompt that was read, by its id in the log. */
  #prompt = 'msg_none';

  constructor(landing: MessageLanding) {
    const sql = 'SELECT id, time_created AS time FROM message WHERE session_id = ? ORDER BY time_created, id';
    const stored: Placed[] = landing.reader?.query(sql).all(landing.id) ?? [];
    this.#landing = landing;
    this.#copyId = copyIdsFor(landing.id);
    this.#placed = byOriginalId(stored);
    this.#last = stored.at(-1);
  }

  get isEmpty(): boolean {
    return this.#placed.size === 0;
  }

  /** Finishes a reply that arrived while it ran. With trust, it also adds what an import without trust left out. */
  *completions({ read, mayComplete }: ArrivingFile, reader: Reader): Generator<RowChange> {
    const last = [...this.#placed.values()].findLast(({ id }) => !isNoteId(id));
    const running = `SELECT 1 FROM message WHERE id = ? AND json_valid(data)
      AND data ->> 'role' = 'assistant' AND data ->> '$.time.completed' IS NULL`;
    const unfinished = last && reader.query(running).get(last.id) && last;
    if (!unfinished && !mayComplete) return;

    let message: Completed | undefined;
    yield* mapRecords(read(), (record) => {
      const [source, data] = [record.text('id'), record.get('data')];
      if (!source || !data) return undefined;
      if (record.text('type') === 'part') return message && this.#completePart(record, source, data, message);
      message = undefined;
      if (data.text('role') === 'user') this.#prompt = source;
      const placed = isNoteId(source) ? undefined : this.#placed.get(originalId(source));
      const isFinishing = placed === unfinished && data.get('time')?.get('completed') !== undefined;
      if (!placed || !(isFinishing || mayComplete)) return undefined;
      const { id, time } = placed;
      const parts = reader.query('SELECT id, data FROM part WHERE message_id = ?').all(id);
      message = { id, parts: byOriginalId(parts), isFinishing };
      this.hasFinishedReply ||= isFinishing;
      const own = reader.query('SELECT data FROM message WHERE id = ?').get(id).data;
      const isReplaced = isFinishing || own === this.#messageText(inertForm(data, keepMessage), time);
      return isReplaced ? update('message', id, own, this.#messageText(data.raw, time)) : undefined;
    });
  }

  /** Makes the reader that gives a row for each message and part after the log's first `shared` messages. */
  inserter(shared: number, isTaken: (message: string) => boolean): (record: Json) => InsertRow | undefined {
    let passed = 0;
    let message: string | undefined;
    return (record) => {
      const [source, data] = [record.text('id'), record.get('data')];
      if (!source || !data) return undefined;
      if (record.text('type') === 'part') return message ? this.#newPart(record, source, data, message) : undefined;
      if (data.text('role') === 'user') this.#prompt = source;
      if (passed++ < shared) return undefined;
      message = this.#landing.isCopy || isTaken(source) ? this.#copyId(source) : source;
      return this.#newMessage(record, message, data);
    };
  }

  #newMessage(record: Json, id: string, data: Json): InsertRow {
    const time = this.#nextTime(id, Number(record.value('time_created')));
    this.#last = { id, time };
    this.#placed.set(originalId(id), this.#last);
    const values = {
      session_id: this.#landing.id,
      time_created: time,
      time_updated: timeWithin(record.value('time_updated'), this.#landing.now),
      data: this.#messageText(data.raw, time),
    };
    return { op: 'insert', table: 'message', key: { id }, values };
  }

  /** Messages sort by time and then by id. A finished one that is dated in the future swallows every new prompt. */
  #nextTime(id: string, claimed: number): number {
    const last = this.#last;
    const time =
      claimed >= 0 && claimed <= Date.now() ? Math.floor(claimed) : (last?.time ?? this.#landing.now - HOUR_MS);
    if (!last || time > last.time) return time;
    return id > last.id ? last.time : last.time + 1;
  }

  #completePart(record: Json, source: string, data: Json, message: Completed): RowChange | undefined {
    const { id, parts, isFinishing } = message;
    const own = parts.get(originalId(source));
    if (!own) {
      const isMissing = isFinishing || inertForm(data, keepPart).length === 0;
      return isMissing ? this.#newPart(record, source, data, id) : undefined;
    }
    const text = (raw: Buffer): string => this.#partText(raw, data, id);
    const isReplaced = isFinishing ? isUnfinished(own.data) : own.data === text(inertForm(data, keepPart));
    return isReplaced ? update('part', own.id, own.data, text(data.raw)) : undefined;
  }

  #newPart(record: Json, source: string, data: Json, message: string): InsertRow {
    const { id: session_id, now, sessionIds } = this.#landing;
    const { raw } = data;
    const staysEncoded =
      raw.length >= LONG_TEXT_BYTES && sessionIds.size === 0 && !namesRows(data, message) && isUtf8(raw);
    const values = {
      message_id: message,
      session_id,
      time_created: timeWithin(record.value('time_created'), now),
      time_updated: timeWithin(record.value('time_updated'), now),
      data: staysEncoded ? { utf8: raw } : this.#partText(raw, data, message),
    };
    const id = message === record.text('message_id') ? source : this.#copyId(source);
    return { op: 'insert', table: 'part', key: { id }, values };
  }

  #messageText(raw: Buffer, created: number): string {
    const { model, isModelNamed } = this.#landing;
    const message: MessageData = JSON.parse(raw.toString());
    const { time } = message;
    if (time.created !== created && time.completed !== undefined) time.completed = created;
    time.created = created;
    completeMessage(message, this.#prompt);
    message.parentID &&= this.#idHere(message.parentID);
    // The terminal takes its model from the last prompt.
    if (model && message.role === 'user' && (isModelNamed || message.model?.providerID === CONVERTED)) {
      message.model = model;
    }
    return JSON.stringify(message);
  }

  #partText(raw: Buffer, data: Json, message: string): string {
    const { sessionIds } = this.#landing;
    let text = raw.toString();
    // They also stand in the text by which the model resumes a subagent.
    if (sessionIds.size > 0) text = text.replace(/ses_[\w-]+/g, (id) => sessionIds.get(id) ?? id);
    // Early versions gave none, and today's requires one.
    const lacksReason = data.text('type') === 'step-finish' && !data.get('reason');
    if (text === '' || !(lacksReason || namesRows(data, message))) return text;
    const part = JSON.parse(text);
    if (lacksReason) part.reason = 'unknown';
    part.tail_start_id &&= this.#idHere(part.tail_start_id);
    for (const file of isCopyId(message) && Array.isArray(part.state?.attachments) ? part.state.attachments : []) {
      if (file?.id) Object.assign(file, { id: this.#copyId(String(file.id)), messageID: message });
    }
    return JSON.stringify(part);
  }

  #idHere(message: string): string {
    return this.#placed.get(originalId(String(message)))?.id ?? message;
  }
}

/** Whether a part names a message or a part whose id here may differ. */
function namesRows(part: Json, message: string): boolean {
  return Boolean(part.get('tail_start_id') ?? (part.get('state')?.get('attachments') && isCopyId(message)));
}

const isCopyId = (id: string): boolean => id !== originalId(id);

function byOriginalId<R extends { id: string }>(rows: R[]): Map<string, R> {
  return new Map(rows.map((row) => [originalId(row.id), row]));
}

/** What an import without trust would have made of it. Empty if it would have dropped it. */
function inertForm(data: Json, keep: typeof keepPart): Buffer {
  return filterRecords(data.raw, (record) => keep(record, filterContext(INERT))).subarray(0, -1);
}

function isUnfinished(stored: string): boolean {
  const { state, time } = JSON.parse(stored);
  return state ? state.status === 'pending' || state.status === 'running' : Boolean(time && !time.end);
}

function update(table: string, id: string, before: string, data: string): RowChange | undefined {
  return data === before ? undefined : { op: 'update', table, key: { id }, values: { data }, before: { data: before } };
}
