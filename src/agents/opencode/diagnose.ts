import { isFolder } from '../../disk.ts';
import type { Host } from '../../host.ts';
import { osOfPath } from '../../rewrite/index.ts';
import type { SqlValue } from '../../store/changes.ts';
import type { Diagnosis, Problem } from '../adapter.ts';
import { type Reader, reading } from './database.ts';
import { databasePath, nativePath } from './layout.ts';
import { GLOBAL, insertProject, Places } from './project.ts';

export function diagnose(host: Host): Diagnosis {
  const diagnosis = reading(databasePath(host), (reader) => ({
    version: reader.query('SELECT version FROM session ORDER BY time_created DESC LIMIT 1').get()?.version,
    problems: [...newerSchema(reader), ...badRows(reader), ...misplaced(host, reader)],
  }));
  return diagnosis ?? { problems: [] };
}

/** `opencode db` runs one statement and takes no parameters, so the values are written into it. */
function repair(sql: string, ...values: SqlValue[]): string[] {
  const literal = (value: SqlValue | undefined): string =>
    typeof value === 'string' ? `'${value.replaceAll("'", "''")}'` : String(value ?? 'NULL');
  return ['opencode', 'db', sql.replaceAll('?', () => literal(values.shift()))];
}

function newerSchema(reader: Reader): Problem[] {
  const migration = reader.unknownMigration();
  if (!migration) return [];
  const message = `Its database has the migration ${migration}, which this baton does not know, so baton only reads it.`;
  return [{ message, fix: ['npm', 'install', '--global', 'agent-baton@latest'] }];
}

const NOW = "unixepoch('subsec') * 1000";

/** `where` finds the sessions, and `sql` mends one. */
const FAULTS = [
  {
    where: "typeof(time_created) != 'integer' OR typeof(time_updated) != 'integer'",
    message: 'One of its times is not a whole number, which stops opencode from listing the project.',
    sql: 'UPDATE session SET time_created = CAST(time_created AS INTEGER), time_updated = CAST(time_updated AS INTEGER) WHERE id = ?',
  },
  {
    where: 'parent_id IS NOT NULL AND parent_id NOT IN (SELECT id FROM session)',
    message: 'It is a subagent of a session that is gone, so opencode does not list it.',
    sql: 'UPDATE session SET parent_id = NULL WHERE id = ?',
  },
  {
    needs: 'workspace',
    where: 'workspace_id IS NOT NULL AND workspace_id NOT IN (SELECT id FROM workspace)',
    message: 'Its workspace is gone, so opencode cannot open it.',
    sql: 'UPDATE session SET workspace_id = NULL WHERE id = ?',
  },
  {
    where: `(SELECT max(time_created) FROM message WHERE session_id = session.id) > ${NOW} + 60000`,
    message: 'Its last turn is dated in the future, so opencode will not answer new prompts.',
    sql:
      "UPDATE message SET time_created = time_created - lead, data = json_set(data, '$.time.created', time_created - lead) " +
      `FROM (SELECT session_id AS owner, max(time_created) - CAST(${NOW} AS INTEGER) AS lead FROM message WHERE session_id = ?) ` +
      'WHERE session_id = owner',
  },
];

function badRows(reader: Reader): Problem[] {
  return FAULTS.flatMap(({ needs, where, message, sql }) => {
    const rows = needs && !reader.has(needs) ? [] : reader.query(`SELECT id FROM session WHERE ${where}`).all();
    return rows.map(({ id }) => ({ session: id, message, fix: repair(sql, id) }));
  });
}

function* misplaced(host: Host, reader: Reader): Generator<Problem> {
  const places = new Places(host);
  const projects = new Set(
    reader
      .query('SELECT id FROM project')
      .all()
      .map(({ id }) => id),
  );
  const sessions = reader.query('SELECT id, project_id, directory, path FROM session WHERE parent_id IS NULL').all();
  for (const { id, project_id, path, ...row } of sessions) {
    const directory = nativePath(row.directory);
    if (osOfPath(directory) === 'windows' && host.os !== 'windows') {
      const message = `Its directory ${directory} is a Windows path, which stops opencode from listing the project.`;
      yield { session: id, message, fix: ['baton', 'mv', '--state-only', directory, 'NEW_DIRECTORY'] };
    }
    if (!isFolder(directory)) continue;
    const place = places.of(directory);
    // opencode adopts these by itself when it next starts there.
    const isAdopted = place.path === '' && project_id === GLOBAL;
    const isLost =
      place.projectId !== project_id ? !isAdopted : !place.worktree && path !== null && path !== place.path;
    if (!isLost) continue;
    if (!projects.has(place.projectId)) {
      projects.add(place.projectId);
      const { key, values } = insertProject(place, Date.now());
      const project = { ...key, ...values };
      const sql = `INSERT OR IGNORE INTO project (${Object.keys(project)}) VALUES (${Object.keys(project).fill('?')})`;
      const message = `opencode has no project for ${directory} yet, which the next fix needs.`;
      yield { session: id, message, fix: repair(sql, ...Object.values(project)) };
    }
    yield {
      session: id,
      message: `It is filed under another project or path than ${directory} has now, so opencode does not list it there.`,
      fix: repair(
        'UPDATE session SET project_id = ?, path = ? WHERE ? IN (id, parent_id)',
        place.projectId,
        place.path,
        id,
      ),
    };
  }
}
