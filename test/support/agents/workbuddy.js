import { randomUUID } from 'node:crypto';
import { appendFileSync, existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect } from 'vitest';
import { withChatModel } from '../chat-completions.js';
import { filesAndFolders, jsonLines, parseLines, textBelow } from '../machine.js';
import { findProgram } from '../programs.js';
import { createDatabase, dumpDatabase, query, runSql } from '../sqlite.js';

export const databaseOf = (machine) => join(machine.home, '.workbuddy/workbuddy.db');
export const folderOf = (project) =>
  `.workbuddy/projects/${project
    .split(/[/\\:-]/)
    .filter(Boolean)
    .join('-')}`;

const SCHEMA = `
  CREATE TABLE sessions (id TEXT PRIMARY KEY, cwd TEXT NOT NULL, user_id TEXT NOT NULL, title TEXT, custom_title TEXT,
    status TEXT NOT NULL DEFAULT 'Pending', created_at INTEGER NOT NULL, updated_at INTEGER NOT NULL,
    last_activity_at INTEGER, deleted_at INTEGER, is_playground INTEGER NOT NULL DEFAULT 0, mode TEXT, model TEXT,
    permission_mode TEXT, transport TEXT NOT NULL DEFAULT 'local');
  CREATE TABLE workspaces (path TEXT PRIMARY KEY, last_opened_at INTEGER NOT NULL);
  CREATE TABLE session_usage (session_id TEXT PRIMARY KEY, used INTEGER);`;

export const user = (text, more) => ({
  type: 'message',
  role: 'user',
  content: [{ type: 'input_text', text }],
  ...more,
});
export const assistant = (text, more) => ({
  ...user(text, more),
  role: 'assistant',
  content: [{ type: 'output_text', text }],
});

function chained(records, { id, project, parent }) {
  let parentId = parent;
  return records.map((record) => {
    const isLinked = !/title|snapshot/.test(record.type);
    const full = {
      id: randomUUID(),
      timestamp: Date.now(),
      sessionId: id,
      cwd: project,
      ...(isLinked && { parentId }),
      ...record,
    };
    if (isLinked) parentId = full.id;
    return full;
  });
}

export function addRow(machine, id, { project = machine.project, account = 'account-1' } = {}) {
  const database = databaseOf(machine);
  const columns = 'id, cwd, user_id, created_at, updated_at, permission_mode';
  runSql(
    database,
    `INSERT INTO sessions (${columns}) VALUES (?, ?, ?, 1, 1, 'bypassPermissions')`,
    id,
    project,
    account,
  );
  runSql(database, 'INSERT OR IGNORE INTO workspaces VALUES (?, 1)', project);
}

export function writeSession(machine, records, { project = machine.project, account } = {}) {
  const id = randomUUID();
  machine.write(`${folderOf(project)}/${id}.jsonl`, jsonLines(chained(records, { id, project })));
  addRow(machine, id, { project, account });
  return id;
}

export const transcriptOf = (machine, id) =>
  filesAndFolders(join(machine.home, '.workbuddy/projects')).find(({ path }) => path.endsWith(`/${id}.jsonl`))?.path;
export const rowOf = (machine, id) => query(databaseOf(machine), 'SELECT * FROM sessions WHERE id = ?', id)[0];

const turnRecords = ([prompt, reply]) => [
  user(prompt),
  { type: 'file-history-snapshot', snapshot: { trackedFileBackups: {} } },
  { type: 'reasoning', rawContent: [{ type: 'reasoning_text', text: 'Hm.' }] },
  assistant(reply),
];

export const store = {
  prepare: (machine) => createDatabase(databaseOf(machine), SCHEMA),
  seed: (machine, { project, turns }) => writeSession(machine, turns.flatMap(turnRecords), { project }),
  addTurn(machine, id, turn) {
    const path = transcriptOf(machine, id);
    const last = parseLines(readFileSync(path, 'utf8')).findLast(({ type }) => !/title|snapshot/.test(type));
    appendFileSync(path, jsonLines(chained(turnRecords(turn), { id, project: last.cwd, parent: last.id })));
  },
  text: (machine, id) => (transcriptOf(machine, id) ? readFileSync(transcriptOf(machine, id), 'utf8') : ''),
  dump: (machine) => [textBelow(join(machine.home, '.workbuddy/projects')), dumpDatabase(databaseOf(machine))],
};

/** The engine has no entry on PATH. It is installed with the other agents. */
export const ENGINE = [findProgram('claude') ?? []]
  .flat()
  .map((claude) => join(dirname(claude), '../@tencent-ai/agent-sdk/cli/bin/codebuddy'))
  .find(existsSync);

/** One headless turn of the engine. Returns the last request that offered tools. */
export function turn(machine, prompt, args, { script, cwd } = {}) {
  // The engine puts an image that it has read into the tool's own message, also in a session that baton never saw.
  return withChatModel({ script, waived: 'content of another role' }, async ({ url, lastTurn }) => {
    const off = ['DISABLE_TELEMETRY', 'DISABLE_AUTOUPDATER', 'DISABLE_GALILEO', 'CODEBUDDY_DISABLE_AUTO_MEMORY'];
    const env = {
      CODEBUDDY_BASE_URL: url,
      CODEBUDDY_API_KEY: 'mock',
      CODEBUDDY_CONFIG_DIR: join(machine.home, '.workbuddy'),
      ...Object.fromEntries(off.map((name) => [name, '1'])),
    };
    const command = [ENGINE, '--model', 'mock-model', '-p', prompt, ...args];
    const { code, stdout, stderr } = await machine.run(process.execPath, command, { cwd, env });
    expect(code, stdout + stderr).toBe(0);
    return lastTurn();
  });
}
