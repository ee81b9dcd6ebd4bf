import { isUtf8 } from 'node:buffer';
import type { RowChange } from '../../journal/changes.ts';
import { LONG_TEXT_BYTES } from '../../journal/table.ts';
import type { Json } from '../../jsonl/json.ts';
import { filterRecords } from '../../jsonl/records.ts';
import { INERT, type Policy } from '../../session/adapter.ts';
import { filterContext } from '../../session/filtering.ts';
import type { Reader } from './database.ts';
import { keepMessage, keepPart } from './filter.ts';
import { copyIdsFor, isNoteId, originalId } from './ids.ts';
import type { Model } from './model.ts';
import { CONVERTED, type MessageData } from './records.ts';

export interface MessageLanding {
  /** Absent in a dry run where there is no database yet. */
  reader?: Reader;
  /** The ids and paths that this landing has given out. */
  claimed: Set<string>;
  /** The session's id here. */
  id: string;
  /** Whether the session has another id in the log. */
  isCopy: boolean;
  /** New session ids by old. */
  sessionIds: ReadonlyMap<string, string>;
  policy: Policy;
  model?: Model;
  isModelNamed: boolean;
  now: number;
}

interface Stored {
  id: string;
  time: number;
}

/** A session's messages in order, by their original ids. */
export function storedMessages(reader: Reader | undefined, session: string): Map<string, Stored> {
  const sql = 'SELECT id, time_created AS time FROM message WHERE session_id = ? ORDER BY time_created, id';
  return byOriginalId(reader?.query(sql).all(session) ?? []);
}

function byOriginalId<R extends { id: string }>(rows: R[]): Map<string, R> {
  return new Map(rows.map((row) => [originalId(row.id), row]));
}

/** A whole number, since one fraction breaks opencode's whole listing. */
export function timeWithin(time: unknown, now: number): number {
  return typeof time === 'number' && time >= 0 && time < now ? Math.floor(time) : now;
}

/** Room for the turns of a sender whose clock is ahead. */
const HOUR_MS = 60 * 60 * 1000;

/** The message whose parts are being read. */
interface Current {
  id: string;
  isCopy: boolean;
  /** Its parts here, if it is not new and they may be added to. */
  parts?: Map<string, { id: string; data: string }>;
  /** It arrived earlier in mid-reply. */
  isFinishing?: boolean;
}

/** Turns the messages and parts of one log into rows. Those that are here already keep their text. */
export class MessageRows {
  /** Whether the conversation has gone on. */
  hasGrown = false;
  readonly #landing: MessageLanding;
  readonly #stored: Map<string, Stored>;
  readonly #copyId: (id: string) => string;
  /** The ids that the log's messages have here, where they differ. */
  readonly #renamed = new Map<string, string>();
  #last?: Stored;
  #unmatched: number;
  #hasDiverged = false;
  #current?: Current;

  constructor(landing: MessageLanding) {
    this.#landing = landing;
    this.#stored = storedMessages(landing.reader, landing.id);
    this.#copyId = copyIdsFor(landing.id);
    this.#last = [...this.#stored.values()].at(-1);
    this.#unmatched = [...this.#stored.keys()].filter((id) => !isNoteId(id)).length;
  }

  changeFor(record: Json): RowChange | undefined {
    const [type, id, data] = [record.text('type'), record.text('id'), record.get('data')];
    if (!id || !data || this.#hasDiverged) return undefined;
    if (type === 'part') return this.#current && this.#part(record, id, data, this.#current);
    this.#current = undefined;
    const stored = this.#stored.get(originalId(id));
    if (stored && isNoteId(id)) return undefined;
    if (stored) return this.#knownMessage(id, data, stored);
    // A transcript that differs lands as a fork, so all that it can lack is the turn that handed it over.
    this.#hasDiverged = this.#unmatched > 0 && this.#isSubagent();
    return this.#hasDiverged ? undefined : this.#newMessage(record, id, data);
  }

  #isSubagent(): boolean {
    const { reader, id } = this.#landing;
    return Boolean(reader?.query('SELECT parent_id FROM session WHERE id = ?').get(id)?.parent_id);
  }

  #newMessage(record: Json, source: string, data: Json): RowChange {
    const { reader, claimed, now } = this.#landing;
    const isCopy =
      this.#landing.isCopy ||
      claimed.has(source) ||
      Boolean(reader?.query('SELECT 1 FROM message WHERE id = ?').get(source));
    const id = isCopy ? this.#copyId(source) : source;
    claimed.add(id);
    if (id !== source) this.#renamed.set(source, id);
    const time = this.#nextTime(id, Number(record.value('time_created')));
    this.#current = { id, isCopy };
    this.#last = { id, time };
    this.hasGrown = true;
    const values = {
      session_id: this.#landing.id,
      time_created: time,
      time_updated: timeWithin(record.value('time_updated'), now),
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

  #knownMessage(source: string, data: Json, { id, time }: Stored): RowChange | undefined {
    const { reader, policy } = this.#landing;
    if (id !== source) this.#renamed.set(source, id);
    const isLast = --this.#unmatched === 0;
    if (!reader || !(isLast || policy.state)) return undefined;
    const own = reader
      .query("SELECT data, iif(json_valid(data), data ->> '$.time.completed', 0) AS done FROM message WHERE id = ?")
      .get(id);
    const isFinishing = isLast && own.done === null && data.get('time')?.get('completed') !== undefined;
    if (!isFinishing && !policy.state) return undefined;

    const parts = reader.query('SELECT id, data FROM part WHERE message_id = ?').all(id);
    this.#current = { id, isCopy: id !== originalId(id), parts: byOriginalId(parts), isFinishing };
    this.hasGrown ||= isFinishing;
    const isReplaced = isFinishing || own.data === this.#messageText(inertForm(data, keepMessage), time);
    return isReplaced ? update('message', id, own.data, this.#messageText(data.raw, time)) : undefined;
  }

  #part(record: Json, source: string, data: Json, message: Current): RowChange | undefined {
    const own = message.parts?.get(originalId(source));
    const id = own?.id ?? (message.isCopy ? this.#copyId(source) : source);
    const text = (raw: Buffer): string => this.#partText(raw, data, message);
    if (own) {
      const isReplaced = message.isFinishing ? isUnfinished(own.data) : own.data === text(inertForm(data, keepPart));
      return isReplaced ? update('part', id, own.data, text(data.raw)) : undefined;
    }
    // A finished message gains only what an earlier import without trust left out.
    if (message.parts && !message.isFinishing && inertForm(data, keepPart).length > 0) return undefined;
    const { now } = this.#landing;
    const { raw } = data;
    const staysEncoded = raw.length >= LONG_TEXT_BYTES && !this.#mayRename(data) && isUtf8(raw);
    const values = {
      message_id: message.id,
      session_id: this.#landing.id,
      time_created: timeWithin(record.value('time_created'), now),
      time_updated: timeWithin(record.value('time_updated'), now),
      data: staysEncoded ? { utf8: raw } : text(raw),
    };
    return { op: 'insert', table: 'part', key: { id }, values };
  }

  #messageText(raw: Buffer, created: number): string {
    const { model, isModelNamed } = this.#landing;
    const message: MessageData = JSON.parse(raw.toString());
    const { time } = message;
    if (time.created !== created && time.completed !== undefined) time.completed = created;
    time.created = created;
    if (message.parentID) message.parentID = this.#renamed.get(message.parentID) ?? message.parentID;
    // The terminal takes its model from the last prompt.
    if (model && message.role === 'user' && (isModelNamed || message.model?.providerID === CONVERTED)) {
      message.model = model;
    }
    return JSON.stringify(message);
  }

  #mayRename(part: Json): boolean {
    return this.#landing.sessionIds.size > 0 || this.#mayNameRenamedRows(part);
  }

  #mayNameRenamedRows(part: Json): boolean {
    return this.#renamed.size > 0 && Boolean(part.get('tail_start_id') ?? part.get('state')?.get('attachments'));
  }

  #partText(raw: Buffer, data: Json, message: Current): string {
    const { sessionIds } = this.#landing;
    let text = raw.toString();
    // They also stand in the text by which the model resumes a subagent.
    if (sessionIds.size > 0) text = text.replace(/ses_[\w-]+/g, (id) => sessionIds.get(id) ?? id);
    if (!this.#mayNameRenamedRows(data) || text === '') return text;
    const part = JSON.parse(text);
    if (part.tail_start_id) part.tail_start_id = this.#renamed.get(part.tail_start_id) ?? part.tail_start_id;
    for (const file of Array.isArray(part.state?.attachments) ? part.state.attachments : []) {
      if (file?.id && message.isCopy) Object.assign(file, { id: this.#copyId(String(file.id)), messageID: message.id });
    }
    return JSON.stringify(part);
  }
}

/** What an import without trust would have made of it. Empty if nothing. */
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
