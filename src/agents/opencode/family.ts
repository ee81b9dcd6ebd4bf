import { BatonError } from '../../base/errors.ts';
import type { Dependant, Row, RowChange, SqlValue } from '../../journal/changes.ts';
import { firstRecord, mapRecords } from '../../jsonl/records.ts';
import { type Arrival, type SessionFile, TRANSCRIPT } from '../../session/adapter.ts';
import { isSameUnmasked } from '../../session/extras/merge.ts';
import { COUNTERS, STATE_COLUMNS } from './allowed.ts';
import { sessionIdFrom } from './ids.ts';
import { CHILD_LOG, storedPath } from './layout.ts';
import { type MessageLanding, MessageRows, timeWithin } from './messages.ts';
import { insertProject, type Places } from './project.ts';
import { VERSION } from './records.ts';

export interface FamilyLanding extends Pick<MessageLanding, 'reader' | 'claimed' | 'model' | 'isModelNamed' | 'now'> {
  places: Places;
}

interface Member {
  log: SessionFile;
  /** The log's `session` record. */
  header: Record<string, unknown>;
  id: string;
  parent: string | null;
  /** Its row, if it is here already. */
  stored?: Row;
}

const NEW_TURNS: Dependant[] = [{ table: 'message', column: 'session_id', undo: 'refuse' }];
const SESSION_DEPENDANTS: Dependant[] = [
  { table: 'session', column: 'parent_id', undo: 'refuse' },
  { table: 'event_sequence', column: 'aggregate_id', undo: 'delete' },
  { table: 'session_context_epoch', column: 'session_id', undo: 'delete' },
];

/** An arriving session and its subagents, as the rows that the database lacks. */
export class Family {
  readonly #arrival: Arrival;
  readonly #landing: FamilyLanding;
  /** By their ids in the logs, the root first. */
  readonly #members = new Map<string, Member>();

  constructor(arrival: Arrival, landing: FamilyLanding) {
    this.#arrival = arrival;
    this.#landing = landing;
    for (const log of arrival.files) {
      if (log.name !== TRANSCRIPT && !CHILD_LOG.test(log.name)) continue;
      const header = firstRecord(log.read(), (record) => record.parse() as Member['header']);
      if (header?.type === 'session') this.#add(log, header);
      else if (log.name === TRANSCRIPT) throw new BatonError(`The transcript of ${arrival.sourceId} has no session.`);
    }
  }

  /** Why it cannot land yet. */
  obstacle(label: string): string | undefined {
    const [{ stored }] = this.#members.values();
    if (stored?.parent_id) return `${label} has it here as a subagent of ${stored.parent_id}.`;
    if (!stored?.revert || this.#arrival.files[0].lineage.action !== 'append') return undefined;
    return `Its last turns are undone here, so the next prompt would delete what is added. Redo them or send a prompt in ${label} first.`;
  }

  /** All sessions' plans share a folder, where they are named by time and slug. */
  isAnothersPlan(name: string): boolean {
    if (!name.startsWith('plans/')) return false;
    const sql = "SELECT id FROM session WHERE 'plans/' || time_created || '-' || slug || '.md' = ? COLLATE NOCASE";
    const owners = new Set(
      this.#landing.reader
        ?.query(sql)
        .all(name)
        .map(({ id }) => id),
    );
    return owners.size > 0 && ![...this.#members.values()].some(({ id }) => owners.has(id));
  }

  *rows(): Generator<RowChange> {
    const renamed = [...this.#members].filter(([source, { id }]) => source !== id);
    const sessionIds = new Map(renamed.map(([source, { id }]) => [source, id]));
    for (const member of this.#members.values()) {
      const { id, log, stored } = member;
      if (stored?.revert) continue;
      if (!stored) yield* this.#insertSession(member);
      const isCopy = id !== member.header.id;
      const messages = new MessageRows({ ...this.#landing, id, isCopy, sessionIds, policy: this.#arrival.policy });
      const todos: Row[] = [];
      const changes = mapRecords(log.read(), (record) => {
        if (record.text('type') !== 'todo') return messages.changeFor(record);
        const [content = '', status = 'pending', priority = 'medium'] = TODO.map((key) => record.text(key));
        return void todos.push({ content, status, priority });
      });
      yield* changes;
      if (!stored || messages.hasGrown) yield* this.#replaceTodos(id, todos);
      if (stored) yield* this.#updateSession(member, stored, messages.hasGrown);
    }
  }

  #add(log: SessionFile, header: Member['header']): void {
    const arrival = this.#arrival;
    const landing = this.#landing;
    const rowOf = (id: string): Row | undefined => landing.reader?.query('SELECT * FROM session WHERE id = ?').get(id);
    const source = String(header.id);
    if (this.#members.has(source)) return;
    const parent = log.name === TRANSCRIPT ? null : (this.#members.get(String(header.parent_id))?.id ?? arrival.id);
    let id = parent === null ? arrival.id : source;
    // A subagent's id is the sender's claim, which must not reach into another session.
    const isTaken = (): boolean =>
      landing.claimed.has(id) || (rowOf(id)?.parent_id ?? null) !== (rowOf(id) ? parent : null);
    if (parent !== null && (arrival.id !== arrival.sourceId || isTaken())) id = sessionIdFrom(`${source} of ${parent}`);
    landing.claimed.add(id);
    this.#members.set(source, { log, header, id, parent, stored: rowOf(id) });
  }

  *#insertSession({ header, id, parent }: Member): Generator<RowChange> {
    const { project, title } = this.#arrival;
    const { places, model, now } = this.#landing;
    const place = places.of(project);
    if (parent === null) yield insertProject(place, now);
    const text = (key: string): string | undefined => (typeof header[key] === 'string' ? header[key] : undefined);
    const counters = [...COUNTERS].flatMap((key) => (Number.isFinite(header[key]) ? [[key, header[key]]] : []));
    const values: Row = {
      ...Object.fromEntries(counters),
      ...stateIn(header),
      ...(model && { model: this.#modelColumn() }),
      project_id: place.projectId,
      parent_id: parent,
      // It names the session's plan file.
      slug: text('slug')?.replace(/[^\w-]/g, '') || 'imported',
      directory: storedPath(project),
      path: place.path,
      title: text('title') || title,
      version: text('version') ?? VERSION,
      time_created: timeWithin(header.time_created, now),
      // The terminal continues only a session that was used in the last 30 days.
      time_updated: parent === null ? now : timeWithin(header.time_updated, now),
    };
    yield { op: 'insert', table: 'session', key: { id }, values, dependants: SESSION_DEPENDANTS };
  }

  *#updateSession({ header, id }: Member, stored: Row, hasGrown: boolean): Generator<RowChange> {
    const { model, isModelNamed, now } = this.#landing;
    // What an earlier import without trust left out. Being archived is the receiver's own choice by now.
    const { time_archived, ...state } = stateIn(header);
    const values: Row = Object.fromEntries(Object.entries(state).filter(([column]) => stored[column] === null));
    if (model && (hasGrown || values.model) && (isModelNamed || !stored.model)) values.model = this.#modelColumn();
    if (hasGrown) values.time_updated = now;
    if (Object.keys(values).length === 0) return;
    const before = { time_updated: stored.time_updated, revert: null };
    yield { op: 'update', table: 'session', key: { id }, values, before, dependants: NEW_TURNS };
  }

  #modelColumn(): string {
    return JSON.stringify({ id: this.#landing.model?.modelID, providerID: this.#landing.model?.providerID });
  }

  /** The list belongs to the latest turn. An item that is here already keeps its unmasked text. */
  *#replaceTodos(id: string, todos: Row[]): Generator<RowChange> {
    const { reader, now } = this.#landing;
    const own: string[] = (reader?.query('SELECT content FROM todo WHERE session_id = ?').all(id) ?? []).map(
      ({ content }) => content,
    );
    if (own.length > 0) yield { op: 'delete', table: 'todo', key: { session_id: id } };
    for (const [position, todo] of todos.entries()) {
      const content = own.find((text) => isSameUnmasked(text, String(todo.content))) ?? todo.content;
      const values = { ...todo, content, time_created: now, time_updated: now };
      yield { op: 'insert', table: 'todo', key: { session_id: id, position }, values };
    }
  }
}

const TODO = ['content', 'status', 'priority'];

/** The filter lets these through only with trust. */
function stateIn(header: Member['header']): Row {
  const isValue = (value: unknown): value is SqlValue => typeof value === 'string' || Number.isSafeInteger(value);
  return Object.fromEntries([...STATE_COLUMNS].flatMap((key) => (isValue(header[key]) ? [[key, header[key]]] : [])));
}
