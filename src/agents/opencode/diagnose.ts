import { isFolder } from '../../base/disk.ts';
import type { Row, RowChange } from '../../journal/changes.ts';
import { osOfPath } from '../../rewrite/index.ts';
import type { Diagnosis, Problem } from '../../session/adapter.ts';
import { changeRows } from '../../session/stores/tables.ts';
import { type Reader, reading } from './database.ts';
import { databasePath, nativePath } from './layout.ts';
import type { ProductHost } from './product.ts';
import { GLOBAL, insertProject, Places } from './project.ts';

interface Fault extends Problem {
  /** What mends it. */
  rows?: RowChange[];
}

export function diagnose(host: ProductHost): Diagnosis {
  const database = databasePath(host);
  const diagnosis = reading(host, (reader) => {
    const migration = reader.unknownMigration();
    const message = `Its database has the migration ${migration}, so this baton only reads it. A newer baton may know it.`;
    const faults: Fault[] = migration
      ? [{ message }]
      : [...badRows(reader, host.product.label), ...misplaced(host, reader)];
    return {
      version: reader.query('SELECT version FROM session ORDER BY time_created DESC LIMIT 1').get()?.version,
      problems: faults.map(({ rows, ...problem }): Problem => {
        return rows ? { ...problem, repair: ({ stage }) => changeRows(database, rows, stage) } : problem;
      }),
    };
  });
  return diagnosis ?? { problems: [] };
}

const update = (table: string, id: string, values: Row): RowChange => ({ op: 'update', table, key: { id }, values });

const CLOCK_SLACK_MS = 60_000;

function* badRows(reader: Reader, label: string): Generator<Fault> {
  const sessions = (where: string) =>
    reader.query(`SELECT id, time_created, time_updated FROM session WHERE ${where}`).all();
  for (const { id, ...times } of sessions("typeof(time_created) != 'integer' OR typeof(time_updated) != 'integer'")) {
    const whole = Object.entries(times).map(([column, time]) => [column, Math.trunc(Number(time)) || Date.now()]);
    const message = `One of its times is not a whole number, which stops ${label} from listing the project.`;
    yield { session: id, message, rows: [update('session', id, Object.fromEntries(whole))] };
  }
  for (const { id } of sessions('parent_id IS NOT NULL AND parent_id NOT IN (SELECT id FROM session)')) {
    const message = `It is a subagent of a session that is gone, so ${label} does not list it.`;
    yield { session: id, message, rows: [update('session', id, { parent_id: null })] };
  }
  const homeless = 'workspace_id IS NOT NULL AND workspace_id NOT IN (SELECT id FROM workspace)';
  for (const { id } of reader.has('workspace') ? sessions(homeless) : []) {
    const message = `Its workspace is gone, so ${label} cannot open it.`;
    yield { session: id, message, rows: [update('session', id, { workspace_id: null })] };
  }
  const now = Date.now();
  const newest = '(SELECT max(time_created) FROM message WHERE session_id = session.id)';
  for (const { id } of sessions(`${newest} > ${now + CLOCK_SLACK_MS}`)) {
    const turns = reader.query('SELECT id, time_created, data FROM message WHERE session_id = ? ORDER BY 2').all(id);
    const lead = (turns.at(-1)?.time_created ?? now) - now;
    const rows = turns.map(({ id, time_created, data }) => {
      const [turn, created] = [JSON.parse(data), time_created - lead];
      return update('message', id, {
        time_created: created,
        data: JSON.stringify({ ...turn, time: { ...turn.time, created } }),
      });
    });
    yield {
      session: id,
      message: `Its last turn is dated in the future, so ${label} will not answer new prompts.`,
      rows,
    };
  }
}

function* misplaced(host: ProductHost, reader: Reader): Generator<Fault> {
  const { label } = host.product;
  const places = new Places(host);
  const sessions = reader.query('SELECT id, project_id, directory, path FROM session WHERE parent_id IS NULL').all();
  for (const { id, project_id, path, ...row } of sessions) {
    const directory = nativePath(row.directory);
    if (osOfPath(directory) === 'windows' && host.os !== 'windows') {
      const message = `Its directory ${directory} is a Windows path, which stops ${label} from listing the project.`;
      yield { session: id, message, fix: ['baton', 'mv', '--state-only', directory, 'NEW_DIRECTORY'] };
    }
    if (!isFolder(directory)) continue;
    const place = places.of(directory);
    // opencode adopts these by itself when it next starts there.
    const isAdopted = place.path === '' && project_id === GLOBAL;
    const isLost =
      place.projectId !== project_id ? !isAdopted : !place.worktree && path !== null && path !== place.path;
    if (!isLost) continue;
    const family = reader.query('SELECT id FROM session WHERE ? IN (id, parent_id)').all(id);
    const values = { project_id: place.projectId, path: place.path };
    yield {
      session: id,
      message: `It is filed under another project or path than ${directory} has now, so ${label} does not list it there.`,
      rows: [insertProject(place, Date.now()), ...family.map((member) => update('session', member.id, values))],
    };
  }
}
