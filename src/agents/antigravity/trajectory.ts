import { createHash } from 'node:crypto';
import { BatonError } from '../../base/errors.ts';
import { encode, ifDecodable, Message, textIn, timestamp } from '../../base/protobuf.ts';
import { type Database, openDatabase } from '../../base/sqlite.ts';
import type { Row, RowChange } from '../../journal/changes.ts';
import { fromFileUrl, movePath, toFileUrl } from '../../rewrite/index.ts';
import { type ProjectMove, UNKNOWN_PROJECT } from '../../session/adapter.ts';
import { uuidFrom } from '../../session/ids.ts';
import {
  columnsOf,
  newRow,
  readDatabase,
  requireColumns,
  streamDatabase,
  unknownSchema,
} from '../../session/stores/tables.ts';
import { decodeSteps, encodeStep, type Step, type StepRow, USER, type Withheld } from './steps.ts';
import type { Store } from './stores.ts';

// The database of one conversation, which Antigravity calls a trajectory.

export const CASCADE = 4;
/** At 0, agy runs a migration that wipes the metadata. */
const USER_VERSION = 1;
const SIDE_TABLES = ['gen_metadata', 'executor_metadata', 'parent_references', 'battle_mode_infos'];
const SIDE_COLUMNS = ['error_details', 'permissions', 'task_details', 'render_info'];
const SCHEMA = `
  CREATE TABLE trajectory_meta (trajectory_id text, cascade_id text, trajectory_type integer, source integer,
    PRIMARY KEY (trajectory_id));
  CREATE TABLE steps (idx integer, step_type integer NOT NULL DEFAULT 0, status integer NOT NULL DEFAULT 0,
    has_subtrajectory numeric NOT NULL DEFAULT false, metadata blob, error_details blob, permissions blob,
    task_details blob, render_info blob, step_payload blob, step_format integer NOT NULL DEFAULT 0, PRIMARY KEY (idx));
  CREATE INDEX idx_steps_status ON steps (status);
  CREATE INDEX idx_steps_step_type ON steps (step_type);
  CREATE TABLE trajectory_metadata_blob (id text DEFAULT 'main', data blob, PRIMARY KEY (id));
  CREATE TABLE gen_metadata (idx integer, data blob, size integer NOT NULL DEFAULT 0, PRIMARY KEY (idx));
  CREATE TABLE executor_metadata (idx integer, data blob, PRIMARY KEY (idx));
  CREATE TABLE parent_references (idx integer, data blob, PRIMARY KEY (idx));
  CREATE TABLE battle_mode_infos (idx integer, data blob, PRIMARY KEY (idx));
  PRAGMA user_version = ${USER_VERSION};`;
const STEPS = `SELECT step_type, status, metadata, step_payload,
  ${SIDE_COLUMNS.map((name) => `(ifnull(length(${name}), 0) > 0)`).join(' + ')} AS others FROM steps`;

/** What the lists of conversations say about one. */
export interface Outline {
  trajectoryId: string;
  source: number;
  metadata: Uint8Array;
  steps: number;
  lastPrompt?: number;
  firstPrompt?: string;
  lastTime?: number;
}

/** Returns undefined if the database is not a conversation. */
export function readOutline(path: string): Outline | undefined {
  return readDatabase(path, (database) => {
    if (columnsOf(database, path, 'trajectory_meta').names.length === 0) return undefined;
    const one = (sql: string) => database.prepare(sql).get();
    const main = one(`SELECT trajectory_id, source FROM trajectory_meta WHERE trajectory_type = ${CASCADE}`);
    if (!main) return undefined;
    const prompt = one(`${STEPS} WHERE step_type = ${USER} ORDER BY idx LIMIT 1`);
    const [first] = decodeSteps(prompt ? [prompt] : []);
    const last = one('SELECT idx, metadata FROM steps ORDER BY idx DESC LIMIT 1');
    return {
      trajectoryId: main.trajectory_id,
      source: main.source,
      metadata: one("SELECT data FROM trajectory_metadata_blob WHERE id = 'main'")?.data ?? new Uint8Array(),
      steps: last ? last.idx + 1 : 0,
      lastPrompt: one(`SELECT max(idx) AS idx FROM steps WHERE step_type = ${USER}`).idx ?? undefined,
      firstPrompt: first?.type === 'user' ? first.text : undefined,
      lastTime: ifDecodable(() => new Message(last?.metadata).time(1)),
    };
  });
}

/** Read through SQLite, since the newest steps may be in the write-ahead log alone. */
export const readSteps = (path: string): Iterable<Step | Withheld> =>
  streamDatabase(path, function* (database) {
    yield* decodeSteps(database.prepare(`${STEPS} ORDER BY idx`).iterate() as Iterable<StepRow>);
    for (const table of SIDE_TABLES.filter((table) => columnsOf(database, path, table).names.length > 0))
      yield { type: 'withheld', fields: database.prepare(`SELECT count(*) AS n FROM ${table}`).get().n } as const;
  });

/** Refuses if the client that made this conversation would not take one of baton's. */
export function requireKnownSchema(path: string): void {
  readDatabase(path, (database) => {
    const version = database.prepare('PRAGMA user_version').get().user_version;
    if (version > USER_VERSION) throw unknownSchema(path, `its version is ${version}, not ${USER_VERSION}`);
    const step = { idx: 0, ...encodeStep({ type: 'user', text: '' }) };
    const steps = columnsOf(database, path, 'steps');
    requireColumns(steps, Object.keys(step));
    newRow(steps, step);
    requireColumns(columnsOf(database, path, 'trajectory_metadata_blob'), ['id', 'data']);
  });
}

export interface NewTrajectory {
  store: Store;
  id: string;
  project: string;
  createdAt: number;
  steps(): Iterable<Step>;
}

/** Builds a conversation at a staged path, and reads it back. */
export function buildTrajectory(path: string, { store, id, project, createdAt, steps }: NewTrajectory): Outline {
  const uri = project === UNKNOWN_PROJECT ? undefined : toFileUrl(project);
  // The client rebuilds its list's workspace from fields 1 and 7. The IDE has no projects.
  const projectId = store.summaries && store.product.row.project_id;
  const metadata = encode({
    1: uri === undefined ? [] : encode({ 1: uri }),
    2: timestamp(createdAt),
    6: id,
    7: uri,
    18: projectId,
  });
  const database = openDatabase(path);
  try {
    database.exec(`PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN; ${SCHEMA}`);
    const main = [uuidFrom(`${id}/trajectory`), id, CASCADE, store.product.source];
    database.prepare('INSERT INTO trajectory_meta VALUES (?, ?, ?, ?)').run(...main);
    database.prepare("INSERT INTO trajectory_metadata_blob VALUES ('main', ?)").run(metadata);
    insertSteps(database, steps());
    database.exec('COMMIT');
  } finally {
    database.close();
  }
  const outline = readOutline(path);
  if (outline && digestOf(readSteps(path)) === digestOf(decodeSteps(rowsOf(steps())))) return outline;
  throw new BatonError(`Conversation ${id} did not read back as it was written, so nothing was changed.`);
}

function* rowsOf(steps: Iterable<Step>): Generator<StepRow> {
  for (const step of steps) yield { ...encodeStep(step), others: 0 };
}

function insertSteps(database: Database, steps: Iterable<Step>): void {
  const insert = database.prepare(
    'INSERT INTO steps (idx, step_type, status, metadata, step_payload) VALUES (?, ?, ?, ?, ?)',
  );
  let idx = 0;
  for (const row of rowsOf(steps)) insert.run(idx++, row.step_type, row.status, row.metadata, row.step_payload);
}

function digestOf(steps: Iterable<Step | Withheld>): string {
  const hash = createHash('sha256');
  for (const step of steps) if (step.type !== 'withheld') hash.update(JSON.stringify(step));
  return hash.digest('hex');
}

/** The rows that add steps to a conversation. `outline` is kept up to date as they are taken. */
export function* appendSteps(outline: Outline, steps: Iterable<Step>): Generator<RowChange> {
  for (const step of steps) {
    const idx = outline.steps++;
    if (step.type === 'user') outline.lastPrompt = idx;
    yield { op: 'insert', table: 'steps', key: { idx }, values: { ...encodeStep(step) } };
  }
  if (outline.lastPrompt === undefined) return;
  // This changes nothing. It has undo count the prompts, and refuse once there are more, which would leave a gap.
  const prompt: Row = { step_type: USER, idx: outline.lastPrompt };
  yield {
    op: 'update',
    table: 'steps',
    key: prompt,
    values: prompt,
    dependants: [{ table: 'steps', column: 'step_type', undo: 'refuse' }],
  };
}

export function workspaceIn(metadata: Uint8Array | undefined): string | undefined {
  return ifDecodable(() => {
    const message = new Message(metadata);
    const [listed] = message.all(7);
    return fromFileUrl(listed ? textIn(listed) : (message.messages(1)[0]?.text(1) ?? ''));
  });
}

function moveUri(bytes: Uint8Array, { from, to }: ProjectMove): Uint8Array {
  const moved = movePath(ifDecodable(() => textIn(bytes)) ?? '', from, to);
  return moved ? Buffer.from(moved) : bytes;
}

/** Field 2 of a workspace is its repository's root. */
export function moveWorkspace(workspace: Uint8Array, move: ProjectMove): Uint8Array {
  return new Message(workspace).map({ 1: (uri) => moveUri(uri, move), 2: (uri) => moveUri(uri, move) });
}

export function moveMetadata(metadata: Uint8Array, move: ProjectMove): Uint8Array {
  const moved = () =>
    new Message(metadata).map({ 1: (each) => moveWorkspace(each, move), 7: (uri) => moveUri(uri, move) });
  return ifDecodable(moved) ?? metadata;
}
