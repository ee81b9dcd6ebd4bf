import { BatonError } from '../../base/errors.ts';
import type { Scratch } from '../../base/scratch.ts';
import type { Dependant, InsertRow, Inserts, Row, RowChange, SqlValue } from '../../journal/changes.ts';
import type { Json } from '../../jsonl/json.ts';
import { firstRecord, mapRecords } from '../../jsonl/records.ts';
import { type Arrival, type ArrivingFile, type SessionFile, TRANSCRIPT } from '../../session/adapter.ts';
import { isSameUnmasked } from '../../session/extras/merge.ts';
import { readHead } from '../../session/files.ts';
import { COUNTERS, STATE_COLUMNS } from './filter.ts';
import { childLog, childOf, storedPath } from './layout.ts';
import { type MessageLanding, MessageRows, timeWithin } from './messages.ts';
import type { Product } from './product.ts';
import { insertProject, type Places } from './project.ts';
import { sessionIdFrom } from './records.ts';

export interface FamilyLanding extends Pick<MessageLanding, 'reader' | 'model' | 'isModelNamed' | 'now'> {
  /** The session ids and paths that this landing has given out. */
  claimed: Set<string>;
  places: Places;
  product: Product;
  /** For reading the logs, one after another. */
  scratch: Scratch;
}

interface Member {
  log: ArrivingFile;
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

const TODO_COLUMNS = ['content', 'status', 'priority'];

/** The id that a subagent gets below `parent` where it cannot keep its own. */
const childIdFrom = (source: string, parent: string): string => sessionIdFrom(`${source} of ${parent}`);

/** Among the `stored` files of a session, the log of a subagent that landed there under another id. */
export function renamedChildLog(session: string, name: string, stored: SessionFile[]): SessionFile | undefined {
  const source = childOf(name) ?? '';
  const byName = new Map(stored.map((file) => [file.name, file]));
  for (const parent of [session, ...stored.flatMap((file) => childOf(file.name) ?? [])]) {
    const log = byName.get(childLog(childIdFrom(source, parent)));
    if (log) return log;
  }
  return undefined;
}

/** An arriving session and its subagents, as the rows that the database lacks. */
export class Family {
  readonly #arrival: Arrival;
  readonly #landing: FamilyLanding;
  /** By their ids in the logs, the root first. */
  readonly #members = new Map<string, Member>();
  /** For each member that has gone on, its new messages and its list of tasks. */
  readonly #growths: Inserts[] = [];

  constructor(arrival: Arrival, landing: FamilyLanding) {
    this.#arrival = arrival;
    this.#landing = landing;
    for (const log of arrival.files) {
      const source = log.name === TRANSCRIPT ? arrival.sourceId : childOf(log.name);
      if (source === undefined) continue;
      const header = firstRecord(readHead(log.path), (record) => record.parse() as Member['header']);
      if (header?.type === 'session') this.#add(source, log, header);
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

  /** The changes to all but the new messages. Run it through before `inserts`. */
  *rows(): Generator<RowChange> {
    const { reader } = this.#landing;
    const renamed = [...this.#members].filter(([source, { id }]) => source !== id);
    const sessionIds = new Map(renamed.map(([source, { id }]) => [source, id]));
    for (const [source, member] of this.#members) {
      const { id, log, stored } = member;
      if (stored?.revert) continue;
      const messages = new MessageRows({ ...this.#landing, id, isCopy: id !== source, sessionIds });
      if (!stored || !reader) {
        yield* this.#insertSession(member);
        this.#grow(member, messages, 0, []);
        continue;
      }
      yield* messages.completions(log, reader);
      // A session with no messages is not listed, so nothing was compared with it.
      const isUnused = log.lineage.action === 'create' && messages.isEmpty;
      const shared = log.lineage.action === 'append' ? log.lineage.shared : isUnused ? 0 : Infinity;
      const hasGrown = shared < Infinity || messages.hasFinishedReply;
      yield* this.#updateSession(member, stored, hasGrown);
      if (!hasGrown) continue;
      const todos = reader.query('SELECT content FROM todo WHERE session_id = ?').all(id);
      if (todos.length > 0) yield { op: 'delete', table: 'todo', key: { session_id: id } };
      this.#grow(member, messages, shared, todos);
    }
  }

  *inserts(isTaken: Parameters<Inserts>[0]): Generator<InsertRow> {
    for (const growth of this.#growths) yield* growth(isTaken);
  }

  /** The list of tasks belongs to the latest turn. An item that is among the `own` keeps its unmasked text. */
  #grow({ id, log }: Member, messages: MessageRows, shared: number, own: { content: string }[]): void {
    const { now, scratch } = this.#landing;
    let position = 0;
    function todoRow(record: Json): InsertRow {
      const [sent = '', status = 'pending', priority = 'medium'] = TODO_COLUMNS.map((key) => record.text(key));
      const content = own.find((todo) => isSameUnmasked(todo.content, sent))?.content ?? sent;
      const values = { content, status, priority, time_created: now, time_updated: now };
      return { op: 'insert', table: 'todo', key: { session_id: id, position: position++ }, values };
    }
    this.#growths.push((isTaken) => {
      const messageRow = messages.inserter(shared, (message) => isTaken('message', { id: message }));
      return mapRecords(log.read(scratch), (record) => (record.text('type') === 'todo' ? todoRow : messageRow)(record));
    });
  }

  #add(source: string, log: ArrivingFile, header: Member['header']): void {
    const { id: root, sourceId } = this.#arrival;
    const { reader, claimed } = this.#landing;
    if (this.#members.has(source)) return;
    const rowOf = (id: string): Row | undefined => reader?.query('SELECT * FROM session WHERE id = ?').get(id);
    const parent = log.name === TRANSCRIPT ? null : (this.#members.get(String(header.parent_id))?.id ?? root);
    let id = root;
    if (parent !== null) {
      // A subagent's id is the sender's claim, which must not reach into another session.
      const holder = rowOf(source);
      const isFree = root === sourceId && !claimed.has(source) && (!holder || holder.parent_id === parent);
      id = isFree ? source : childIdFrom(source, parent);
    }
    claimed.add(id);
    this.#members.set(source, { log, header, id, parent, stored: rowOf(id) });
  }

  *#insertSession({ header, id, parent }: Member): Generator<RowChange> {
    const { project, title } = this.#arrival;
    const { places, model, now, product } = this.#landing;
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
      version: text('version') ?? product.version,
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
}

/** The filter lets these through only with trust. */
function stateIn(header: Member['header']): Row {
  const isValue = (value: unknown): value is SqlValue => typeof value === 'string' || Number.isSafeInteger(value);
  return Object.fromEntries([...STATE_COLUMNS].flatMap((key) => (isValue(header[key]) ? [[key, header[key]]] : [])));
}
