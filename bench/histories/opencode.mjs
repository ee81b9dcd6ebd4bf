import { createHash } from 'node:crypto';
import { mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { DatabaseSync } from '@photostructure/sqlite';

export const store = '.local/share/opencode';

const SCHEMA = new URL('../../test/support/opencode-schema.sql', import.meta.url);
const MODEL = { providerID: 'anthropic', modelID: 'claude-opus-5-6' };
const TOKENS = { total: 50_274, input: 12, output: 211, reasoning: 0, cache: { write: 1840, read: 48_211 } };
const START = Date.UTC(2026, 0, 1);

function open(home) {
  mkdirSync(join(home, store), { recursive: true });
  const database = new DatabaseSync(join(home, store, 'opencode.db'));
  if (!database.prepare('SELECT 1 FROM sqlite_master').get()) database.exec(readFileSync(SCHEMA, 'utf8'));
  database.exec('PRAGMA synchronous = OFF');
  return database;
}

/** An empty database, so that an import is not timed with the start of opencode. */
export function prepare(home) {
  open(home).close();
}

let writing;

/** One connection serves a whole history, since the driver holds files open until it is collected. */
function connectionTo(home) {
  if (writing?.home !== home) {
    writing?.database.close();
    writing = { home, database: open(home) };
  }
  return writing.database;
}

/** Rows shaped as opencode 1.19 writes them, with each file's text in all three places, but without the event log. */
export function writeSession(home, project, bytes, { turn, hex, word }) {
  const database = connectionTo(home);
  let now = START + Number.parseInt(hex(8), 16);
  let written = 0;
  const newId = (prefix) => `${prefix}_${(++now).toString(16).padStart(12, '0')}${word(14)}`;
  const statements = {};
  function insert(table, columns) {
    const row = { ...columns, time_created: now, time_updated: now };
    const names = Object.keys(row);
    statements[table] ??= database.prepare(
      `INSERT OR IGNORE INTO ${table} (${names}) VALUES (${names.map(() => '?')})`,
    );
    statements[table].run(...Object.values(row));
    written += Buffer.byteLength(row.data ?? '');
  }

  const session_id = `ses_${hex(12)}${word(14)}`;
  function message(data, parts) {
    const id = newId('msg');
    const time = data.role === 'user' ? { created: now } : { created: now, completed: now + 1 };
    insert('message', { id, session_id, data: JSON.stringify({ ...data, agent: 'build', time }) });
    for (const part of parts)
      insert('part', { id: newId('prt'), message_id: id, session_id, data: JSON.stringify(part) });
    return id;
  }
  function step(parentID, finish, parts) {
    const [snapshot, path] = [hex(40), { cwd: project, root: project }];
    message({ role: 'assistant', parentID, mode: 'build', path, cost: 0.04, tokens: TOKENS, ...MODEL, finish }, [
      { type: 'step-start', snapshot },
      ...parts,
      { type: 'step-finish', reason: finish, snapshot, tokens: TOKENS, cost: 0.04 },
    ]);
  }
  function read({ path, text }) {
    const lines = text.split('\n');
    const content = lines.map((line, index) => `${index + 1}: ${line}`).join('\n');
    const state = {
      status: 'completed',
      input: { filePath: path },
      output: `<path>${path}</path>\n<type>file</type>\n<content>\n${content}\n</content>`,
      metadata: { preview: lines.slice(0, 20).join('\n'), truncated: false, display: { type: 'file', path, text } },
      title: path.slice(project.length + 1),
      time: { start: now, end: now },
    };
    return { type: 'tool', tool: 'read', callID: `toolu_01${word(22)}`, state };
  }

  database.exec('BEGIN');
  const project_id = createHash('sha1').update(project).digest('hex');
  insert('project', { id: project_id, worktree: project, vcs: 'git', sandboxes: '[]' });
  const about = { slug: 'calm-otter', title: `Explain ${word(8)}`, version: '1.19.5' };
  insert('session', { id: session_id, project_id, directory: project, path: '', ...about });
  while (written < bytes) {
    const { prompt, image, reasoning, calls, reply } = turn();
    const picture = image ? [{ type: 'file', mime: 'image/png', url: `data:image/png;base64,${image}` }] : [];
    const id = message({ role: 'user', model: MODEL }, [{ type: 'text', text: prompt }, ...picture]);
    const metadata = { anthropic: { signature: reasoning.signature } };
    step(id, 'tool-calls', [
      { type: 'reasoning', text: reasoning.text, metadata, time: { start: now } },
      ...calls.map(read),
    ]);
    step(id, 'stop', [{ type: 'text', text: reply }]);
  }
  database.exec('COMMIT; PRAGMA wal_checkpoint(TRUNCATE)');
  return session_id;
}
