import { basename, join } from 'node:path';
import { entriesOf } from '../../base/disk.ts';
import { BatonError } from '../../base/errors.ts';
import type { Host } from '../../base/host.ts';
import { lockedAmong } from '../../base/processes.ts';
import type { Change } from '../../journal/changes.ts';
import { tailOf } from '../../rewrite/index.ts';
import type { ChangeContext, Session } from '../../session/adapter.ts';
import { removeFiles } from '../../session/stores/moving.ts';
import { changeRows } from '../../session/stores/tables.ts';
import { workingFolders } from '../../session/stores/working-folders.ts';
import type { Unmasking } from '../../session/unmasking.ts';
import { Catalog } from './catalog.ts';
import { columnNames, databasesOf, deleteThread, forgetProjections, requireKnownIndex } from './database.ts';
import { editThreads, rowUpdate } from './edit.ts';
import { dataDir, NAMES, subagentOf } from './layout.ts';
import { type CodexSession, sessionFiles } from './list.ts';

/** With its reverts and subagents. Like Codex, it refuses while a fork rests on the thread. */
export function remove({ id, rollout, catalog: catalogOf }: CodexSession, { host, stage }: ChangeContext): Change[] {
  const catalog = catalogOf();
  if (catalog.rollouts.get(rollout.id)?.path !== rollout.path) return removeFiles([rollout.path]);
  const threads = [id, ...catalog.descendants(id).map(({ thread }) => thread)];
  const rollouts = threads.flatMap((thread) => catalog.threads.get(thread) ?? []);
  const [fork] = catalog.dependants(rollouts);
  if (fork) {
    throw new BatonError(
      `Codex thread ${fork.thread} was forked from ${id} and reads its history from there, so ${id} cannot be removed. ` +
        'Keep it, or remove the fork first.',
    );
  }
  const files = removeFiles(rollouts.map(({ path }) => path));
  if (catalog.root !== dataDir(host)) return files;
  const databases = databasesOf(host);
  const schema = requireKnownIndex(databases.index);
  const ids = rollouts.map((each) => each.id);
  return [
    ...files,
    ...changeRows(databases.index, schema ? threads.flatMap((thread) => deleteThread(thread, schema)) : [], stage),
    ...changeRows(databases.projection, forgetProjections(databases, ids), stage),
  ];
}

/** Codex lists a thread under the name in its index, and finds it by the one in the log of names. */
export function rename({ id, catalog }: CodexSession, name: string, { host, stage }: ChangeContext): Change[] {
  const { index } = databasesOf(host);
  const schema = catalog().rows?.has(id) ? requireKnownIndex(index) : undefined;
  const line = `${JSON.stringify({ id, thread_name: name, updated_at: new Date() })}\n`;
  return [
    ...changeRows(index, schema ? [{ op: 'update', table: 'threads', key: { id }, values: { name } }] : [], stage),
    { kind: 'append', path: join(dataDir(host), NAMES), staged: stage.write(line) },
  ];
}

export function isOpen(host: Host, { id, catalog }: CodexSession): boolean {
  const open = new Set(openThreads(host));
  if (open.size === 0 || open.has(id)) return open.size > 0;
  const subagents = catalog().descendants(id);
  return subagents.some(({ thread }) => open.has(thread));
}

/** The server serves any folder, and its own says nothing. */
const PROGRAM = /^(\S*\/)?codex(?! app-server)( |$)/;

/** Until its first turn a thread has no rollout, so the program is looked for too. */
export function isRunningIn(host: Host, folder: string): boolean {
  const open = openThreads(host);
  const catalog = open.length > 0 ? Catalog.of(host) : undefined;
  const places = open.flatMap((id) => {
    const rollout = catalog?.live(id);
    return (catalog?.rows?.get(id) ?? (rollout && catalog?.header(rollout)))?.cwd ?? [];
  });
  return [...places, ...workingFolders(PROGRAM)].some((cwd) => tailOf(cwd, folder, host.os));
}

/** The threads that a running Codex has open. It locks a file for each, which a kill leaves behind unlocked. */
function openThreads(host: Host): string[] {
  const folder = join(dataDir(host), 'thread-writer-locks');
  const files = entriesOf(folder).flatMap(({ name }) => (/^[^.].*\.lock$/.test(name) ? join(folder, name) : []));
  return lockedAmong(files, true).map((path) => basename(path, '.lock'));
}

/** Besides the rollouts, the index holds a thread's first prompt, and the projection all that the terminal shows. */
export async function unmask(edits: Map<Session, Unmasking>, context: ChangeContext): Promise<Change[]> {
  const catalog = Catalog.withIndex(context.host);
  requireKnownIndex(databasesOf(context.host).index);
  const threads = new Map<string, Unmasking>();
  for (const [session, unmasking] of edits) {
    const subagents = sessionFiles(session as CodexSession).flatMap(({ name }) => subagentOf(name) ?? []);
    for (const id of [session.id, ...subagents]) threads.set(id, unmasking);
  }
  return editThreads(catalog, (thread) => threads.get(thread)?.edit, context, {
    index(database) {
      const columns = [...columnNames(database, 'threads')].filter((name) => SHOWN_COLUMN.test(name));
      return [...threads].flatMap(([id, { text }]) => {
        const row = database.prepare(`SELECT ${columns} FROM threads WHERE id = ?`).get(id);
        const real = columns.map((name) => [name, row?.[name] && text(row[name])]);
        return row ? rowUpdate('threads', { id }, row, Object.fromEntries(real)) : [];
      });
    },
    projection(database, edited) {
      const sql = 'SELECT thread_id, turn_id, item_id, item_json FROM thread_items WHERE thread_id = ?';
      return (columnNames(database, 'thread_items').has('item_json') ? edited : []).flatMap((id) => {
        const edit = threads.get(catalog.rollouts.get(id)?.thread ?? '')?.edit;
        return (edit ? database.prepare(sql).all(id) : []).flatMap(({ item_json, ...key }) =>
          rowUpdate('thread_items', key, { item_json }, { item_json: String(edit?.(Buffer.from(item_json))) }),
        );
      });
    },
  });
}

const SHOWN_COLUMN = /^(title|preview|first_user_message|name)$/;
