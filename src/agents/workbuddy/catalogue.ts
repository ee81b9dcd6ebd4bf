import { existsSync } from 'node:fs';
import { BatonError, ChoiceError } from '../../base/errors.ts';
import type { Host } from '../../base/host.ts';
import type { Dependant, RowChange } from '../../journal/changes.ts';
import { movePath, osOfPath } from '../../rewrite/index.ts';
import type { Arrival, ProjectMove, Session } from '../../session/adapter.ts';
import {
  type Columns,
  columnsOf,
  knownValues,
  newRow,
  readDatabase,
  requireColumns,
} from '../../session/stores/tables.ts';
import { databasePath } from './layout.ts';

export interface SessionRow {
  id: string;
  cwd: string;
  user_id?: string | null;
  title?: string | null;
  custom_title?: string | null;
  deleted_at?: number | null;
  transport?: string | null;
}

/** What `workbuddy.db`, the desktop app's list of sessions, holds. */
export interface Catalogue {
  rows: Map<string, SessionRow>;
  accounts: string[];
  workspaces: Set<string>;
  columns: { sessions: Columns; workspaces: Columns };
  /** The tables of this release that point at a session without a foreign key. */
  dependants: Dependant[];
}

const DEPENDANTS: Dependant[] = [
  { table: 'session_usage', column: 'session_id', undo: 'delete' },
  { table: 'automation_runs', column: 'thread_id', undo: 'refuse' },
  { table: 'automation_delivery_outbox', column: 'run_id', undo: 'refuse' },
];
const READ = ['id', 'cwd', 'user_id', 'title', 'custom_title', 'deleted_at', 'transport'];
const ACCOUNT_FLAG = 'workbuddy-user-id';

/** Returns undefined until the app has made its database. */
export function readCatalogue(host: Host): Catalogue | undefined {
  const path = databasePath(host);
  if (!existsSync(path)) return undefined;
  return readDatabase(path, (database) => {
    const [sessions, workspaces] = ['sessions', 'workspaces'].map((table) => columnsOf(database, path, table));
    requireColumns(sessions, ['id', 'cwd']);
    const rows = database.prepare(`SELECT ${READ.filter((name) => sessions.names.includes(name))} FROM sessions`).all();
    const opened = workspaces.names.includes('path') ? database.prepare('SELECT path FROM workspaces').all() : [];
    return {
      rows: new Map(rows.map((row) => [row.id, row])),
      accounts: [...new Set<string>(rows.flatMap((row) => row.user_id || []))].sort(),
      workspaces: new Set(opened.map((row) => row.path)),
      columns: { sessions, workspaces },
      dependants: DEPENDANTS.filter(({ table, column }) => columnsOf(database, path, table).names.includes(column)),
    };
  });
}

/** The app lists only the sessions of the account that is signed in. */
export function accountFor({ accounts }: Catalogue, settings: Record<string, string | undefined>): string {
  const given = settings[ACCOUNT_FLAG]?.trim();
  if (given) return given;
  if (accounts.length <= 1) return accounts[0] ?? '';
  throw new ChoiceError('Which WorkBuddy account is this for?', ACCOUNT_FLAG, accounts);
}

function withSlashes(path: string): string {
  return osOfPath(path) === 'windows' ? path.replaceAll('\\', '/') : path;
}

/** The rows that make the app list a session, under its default permissions. */
export function addSession({ columns, dependants }: Catalogue, about: Arrival | Session, account: string): RowChange[] {
  const { id, title, updatedAt } = about;
  const cwd = withSlashes(about.project);
  const session = newRow(columns.sessions, {
    ...{ id, cwd, title, user_id: account, created_at: updatedAt, updated_at: updatedAt, last_activity_at: updatedAt },
    ...{ status: 'active', mode: 'code', permission_mode: 'default', transport: 'local', is_playground: 0 },
  });
  const listed: RowChange = { op: 'insert', table: 'sessions', key: { id }, values: session, dependants };
  if (!columns.workspaces.names.includes('path')) return [listed];
  const values = newRow(columns.workspaces, { path: cwd, last_opened_at: updatedAt });
  const users: Dependant[] = [{ table: 'sessions', column: 'cwd', undo: 'keep' }];
  return [{ op: 'insert', table: 'workspaces', key: { path: cwd }, values, ifAbsent: true, dependants: users }, listed];
}

/** Dates a session anew, and brings it back if it had been deleted. */
export function touchSession({ columns }: Catalogue, { id, project, updatedAt }: Arrival): RowChange {
  const values = { cwd: withSlashes(project), updated_at: updatedAt, last_activity_at: updatedAt, deleted_at: null };
  return { op: 'update', table: 'sessions', key: { id }, values: knownValues(columns.sessions, values) };
}

export function deleteSession({ rows, dependants }: Catalogue, id: string): RowChange[] {
  if ((rows.get(id)?.transport ?? 'local') !== 'local') {
    throw new BatonError(
      `WorkBuddy keeps session ${id} on a server too, so delete it in the app. Nothing was changed.`,
    );
  }
  const holders = [...dependants, { table: 'sessions', column: 'id' }];
  return holders.map(({ table, column }) => ({ op: 'delete', table, key: { [column]: id } }));
}

export function moveRows({ rows, workspaces }: Catalogue, { from, to }: ProjectMove): RowChange[] {
  const movedTo = (path: string): string | undefined => {
    const moved = movePath(path, from, to);
    return moved && withSlashes(moved);
  };
  const sessions = [...rows.values()].flatMap(({ id, cwd: old }): RowChange | [] => {
    const cwd = movedTo(old);
    return cwd ? { op: 'update', table: 'sessions', key: { id }, values: { cwd }, before: { cwd: old } } : [];
  });
  const places = [...workspaces].flatMap((old): RowChange | [] => {
    const [path, row] = [movedTo(old), { table: 'workspaces', key: { path: old } }];
    if (!path || path === old) return [];
    return workspaces.has(path) ? { op: 'delete', ...row } : { op: 'update', ...row, values: { path } };
  });
  return [...sessions, ...places];
}
