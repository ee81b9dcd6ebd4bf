import { randomUUID } from 'node:crypto';
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { openDatabase } from '../../../src/base/sqlite.ts';
import { loadZstd } from '../../../src/bundle/zstd.ts';
import { filesAndFolders, jsonLines, parseLines } from '../machine.js';

// Writes and reads Codex's files as Codex 0.177.4 does.

export const item = (payload, more) => ({ type: 'response_item', payload, ...more });
export const event = (type, more) => ({ type: 'event_msg', payload: { type, ...more } });
export const shown = (turn_id, type, more) =>
  event('item_completed', { thread_id: randomUUID(), turn_id, item: { type, id: randomUUID(), ...more } });

export const message = (role, texts, labels) => ({
  type: 'message',
  id: `msg_${randomUUID()}`,
  role,
  content: [texts].flat().map((text) => ({ type: role === 'assistant' ? 'output_text' : 'input_text', text })),
  ...(labels && { internal_chat_message_metadata_passthrough: { content_item_kinds: labels } }),
});

/** `between` goes after the prompt. */
export function turn([prompt, reply], { between = [], legacy = false, cwd = '/' } = {}) {
  const id = randomUUID();
  return [
    event('task_started', { turn_id: id }),
    {
      type: 'turn_context',
      payload: { cwd, approval_policy: 'never', sandbox_policy: { type: 'danger-full-access' } },
    },
    item(message('user', prompt, legacy ? undefined : ['user.text'])),
    legacy
      ? event('user_message', { message: prompt })
      : shown(id, 'UserMessage', { content: [{ type: 'text', text: prompt }] }),
    ...between,
    legacy
      ? event('agent_message', { message: reply })
      : shown(id, 'AgentMessage', { content: [{ type: 'Text', text: reply }] }),
    item(message('assistant', reply)),
    event('task_complete', { turn_id: id }),
  ];
}

const TIME = '2027-01-02T12:00:00.000Z';

/** Without a `first` ordinal, the legacy form. */
export const numbered = (records, first) =>
  jsonLines(
    records.map((record, index) => ({
      timestamp: TIME,
      ordinal: first === undefined ? first : first + index,
      ...record,
    })),
  );

/** With `base`, a fork of that rollout's first `records` records; a revert if it also has that rollout's `id`. */
export function writeRollout(machine, records, options = {}) {
  const { id = randomUUID(), cwd = machine.project, legacy, base, header, folder = 'sessions/2027/01/02' } = options;
  const rollout = base?.id === id ? randomUUID() : id;
  const lines =
    base &&
    readFileSync(base.path, 'utf8')
      .split(/(?<=\n)/)
      .slice(0, base.records);
  const first = base ? JSON.parse(lines.at(-1)).ordinal + 1 : 0;
  const payload = {
    id,
    session_id: id,
    timestamp: TIME,
    cwd,
    originator: 'codex-tui',
    cli_version: '0.177.4',
    source: 'cli',
    model_provider: 'openai',
    history_mode: legacy ? undefined : 'paginated',
    history_base: base && {
      thread_id: base.rollout,
      end_ordinal_exclusive: first,
      end_byte_offset: Buffer.byteLength(lines.join('')),
    },
    ...header,
  };
  const name = `rollout-2027-01-02T12-00-00-${id}${rollout === id ? '' : `_${rollout}`}.jsonl`;
  const text = numbered([{ type: 'session_meta', payload }, ...records], legacy ? undefined : first);
  return { id, rollout, path: machine.write(`.codex/${folder}/${name}`, text) };
}

export async function compress({ path }) {
  writeFileSync(`${path}.zst`, (await loadZstd()).compress(readFileSync(path)));
  rmSync(path);
}

export const spawnedBy = (parent) => ({
  session_id: parent,
  parent_thread_id: parent,
  source: { subagent: { thread_spawn: { parent_thread_id: parent, depth: 1, agent_role: 'admin' } } },
});

export const rolloutsOf = (machine) =>
  ['sessions', 'archived_sessions']
    .flatMap((folder) => filesAndFolders(join(machine.home, '.codex', folder)))
    .flatMap(({ path, isFile }) => (isFile ? path : []))
    .sort();
export const rolloutOf = (machine, id) => rolloutsOf(machine).findLast((path) => path.includes(id));
export const recordsOf = (machine, id) => parseLines(readFileSync(rolloutOf(machine, id), 'utf8'));

/** Runs SQL on one of Codex's databases, and returns the rows of a query. None if there is no such database. */
export function sql(machine, statement, name = 'state_5') {
  const path = join(machine.home, `.codex/${name}.sqlite`);
  const isQuery = statement.startsWith('SELECT');
  if (isQuery && !existsSync(path)) return [];
  const database = openDatabase(path, { readOnly: isQuery });
  try {
    return isQuery
      ? database
          .prepare(statement)
          .all()
          .map((row) => ({ ...row }))
      : database.exec(statement);
  } finally {
    database.close();
  }
}

/** The part of the index that baton reads and writes. */
export function createIndex(machine) {
  machine.write('.codex/state_5.sqlite', '');
  const text = 'rollout_path source model_provider cwd title sandbox_policy approval_mode'.split(' ');
  sql(
    machine,
    `CREATE TABLE threads (id TEXT PRIMARY KEY, created_at INTEGER NOT NULL, updated_at INTEGER NOT NULL,
       ${text.map((name) => `${name} TEXT NOT NULL`)}, preview TEXT NOT NULL DEFAULT '', name TEXT,
       history_mode TEXT NOT NULL DEFAULT 'legacy', archived INTEGER NOT NULL DEFAULT 0, updated_at_ms INTEGER);
     CREATE TABLE thread_spawn_edges (parent_thread_id TEXT NOT NULL, child_thread_id TEXT PRIMARY KEY, status TEXT NOT NULL)`,
  );
}

export function index(machine, { id, path }, { cwd = machine.project, preview = 'Hello', name } = {}) {
  sql(
    machine,
    `INSERT INTO threads (id, created_at, updated_at, rollout_path, source, model_provider, cwd, title, sandbox_policy,
       approval_mode, preview, name, history_mode)
     VALUES ('${id}', 1, 1, '${path}', 'cli', 'openai', '${cwd}', '', '{}', 'never', '${preview}',
       ${name ? `'${name}'` : 'NULL'}, 'paginated')`,
  );
}
