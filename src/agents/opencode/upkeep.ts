import type { Host } from '../../base/host.ts';
import type { Change, RowChange } from '../../journal/changes.ts';
import { MASK_START } from '../../redact/masks.ts';
import { tailOf } from '../../rewrite/index.ts';
import type { ChangeContext, Session, Upkeep } from '../../session/adapter.ts';
import { changeRows } from '../../session/stores/tables.ts';
import { workingFolders } from '../../session/stores/working-folders.ts';
import type { Unmasking } from '../../session/unmasking.ts';
import { familyOf, type Reader, reading } from './database.ts';
import { diagnose } from './diagnose.ts';
import { databasePath, dataDir, type OpencodeSession } from './layout.ts';
import { move } from './move.ts';
import { moveOldSessions, removeOldSession } from './old-storage.ts';
import { contextFor, hostFor, type Product, type ProductHost, type WithProduct } from './product.ts';
import { repositoryBehind } from './project.ts';

export function upkeepFor(product: Product): Upkeep<OpencodeSession> {
  const [on, within] = [hostFor(product), contextFor(product)];
  const projectId = (host: Host, id: string): unknown =>
    reading(on(host), (reader) => reader.query('SELECT project_id FROM session WHERE id = ?').get(id)?.project_id);
  return {
    isOpen: (host, session) => isOpen(on(host), session),
    isRunningIn: (host, folder) => foldersOf(on(host)).some((cwd) => tailOf(cwd, folder, host.os)),
    move: (project, context) => [
      ...move(project, within(context)),
      ...moveOldSessions(dataDir(on(context.host)), project, context.stage),
    ],
    repositoryOf: (host, { id }) => repositoryBehind(projectId(host, id)),
    rename: ({ id }, title, context) =>
      editRows(within(context), () => [{ op: 'update', table: 'session', key: { id }, values: { title } }]),
    remove: ({ id, old }, context) =>
      old ? removeOldSession(old) : editRows(within(context), (reader) => removal(reader, id)),
    unmask: (edits, context) => editRows(within(context), (reader) => unmasking(reader, edits)),
    diagnose: (host) => diagnose(on(host)),
  };
}

function editRows({ host, stage }: WithProduct<ChangeContext>, plan: (reader: Reader) => RowChange[]): Change[] {
  const rows = reading(host, (reader) => {
    reader.requireWritable();
    return plan(reader);
  });
  return changeRows(databasePath(host), rows ?? [], stage);
}

function removal(reader: Reader, id: string): RowChange[] {
  return familyOf(reader, id).flatMap((member): RowChange[] => {
    const before = reader.query('SELECT time_updated FROM session WHERE id = ?').get(member);
    // The change log holds further copies of every message, and no foreign key ties it to the session.
    const events: RowChange = { op: 'delete', table: 'event_sequence', key: { aggregate_id: member } };
    const session: RowChange = { op: 'delete', table: 'session', key: { id: member }, before: { ...before } };
    return reader.has(events.table) ? [session, events] : [session];
  });
}

/** The columns that hold a session's text. `data` is JSON. */
const TEXTS = [
  { table: 'session', keys: 'id', owner: 'id', column: 'title' },
  { table: 'message', keys: 'id', owner: 'session_id', column: 'data' },
  { table: 'part', keys: 'id', owner: 'session_id', column: 'data' },
  { table: 'todo', keys: 'session_id, position', owner: 'session_id', column: 'content' },
];

function unmasking(reader: Reader, edits: Map<Session, Unmasking>): RowChange[] {
  return [...edits].flatMap(([{ id }, { edit, text }]) =>
    TEXTS.flatMap(({ table, keys, owner, column }) => {
      const sql = `SELECT ${keys}, ${column} AS masked FROM ${table} WHERE ${owner} = ? AND instr(${column}, ?)`;
      const found = familyOf(reader, id).flatMap((member) => reader.query(sql).all(member, MASK_START));
      return found.flatMap(({ masked, ...key }): RowChange[] => {
        const real = column === 'data' ? edit(Buffer.from(masked)).toString() : text(masked);
        return real === masked
          ? []
          : [{ op: 'update', table, key, values: { [column]: real }, before: { [column]: masked } }];
      });
    }),
  );
}

/** The directories in which the program runs with `argument` somewhere on its command line. */
const foldersOf = ({ product }: ProductHost, argument = ''): string[] =>
  workingFolders(new RegExp(String.raw`^(\S*/)?\.?${product.name}(\.exe)?( |$).*${argument}`));

/**
 * opencode reads the rows anew for each prompt, so it may run meanwhile. A session counts as open if opencode was
 * started on it or is in the middle of a reply.
 */
function isOpen(host: ProductHost, { id, project }: OpencodeSession): boolean {
  const isOnIt = foldersOf(host, id).some((cwd) => tailOf(cwd, project, host.os));
  return isOnIt || (isInMidReply(host, id) && foldersOf(host).length > 0);
}

/** A reply that was cut off stays unfinished for ever. */
const LONGEST_REPLY_MS = 30 * 60 * 1000;

/** One that arrived unfinished has no events here. */
function isInMidReply(host: ProductHost, id: string): boolean {
  const sql = `SELECT 1 FROM event_sequence, (SELECT * FROM message WHERE session_id = ? ORDER BY time_created DESC LIMIT 1)
    WHERE aggregate_id = session_id AND time_created > ? AND json_valid(data) AND data ->> '$.time.completed' IS NULL`;
  const since = Date.now() - LONGEST_REPLY_MS;
  return Boolean(reading(host, (reader) => reader.has('event_sequence') && reader.query(sql).get(id, since)));
}
