import { loadZstd } from '../../bundle/zstd.ts';
import type { Change } from '../../journal/changes.ts';
import type { ChangeContext, Session } from '../../session/adapter.ts';
import { changeRows } from '../../session/stores/tables.ts';
import type { Unmasking } from '../../session/unmasking.ts';
import { Catalog } from './catalog.ts';
import { columnsOf, databasesOf, reading, requireKnownIndex } from './database.ts';
import { subagentOf } from './layout.ts';
import { type CodexSession, sessionFiles } from './list.ts';
import { editRollouts, shiftProjection, update } from './move.ts';

/** Besides the rollouts, the index holds a thread's first prompt, and the projection all that the terminal shows. */
export async function unmask(edits: Map<Session, Unmasking>, { host, stage }: ChangeContext): Promise<Change[]> {
  const [databases, catalog] = [databasesOf(host), Catalog.whole(host)];
  requireKnownIndex(databases.index);
  const threads = new Map<string, Unmasking>();
  for (const [session, unmasking] of edits) {
    const subagents = sessionFiles(session as CodexSession).flatMap(({ name }) => subagentOf(name) ?? []);
    for (const id of [session.id, ...subagents]) threads.set(id, unmasking);
  }
  const { changes, shifted } = editRollouts(catalog, (thread) => threads.get(thread)?.edit, stage, await loadZstd());
  const indexRows = reading(databases.index, (database) => {
    const columns = [...columnsOf(database, 'threads')].filter((name) => SHOWN_COLUMN.test(name));
    return [...threads].flatMap(([id, { text }]) => {
      const row = database.prepare(`SELECT ${columns} FROM threads WHERE id = ?`).get(id);
      const real = columns.map((name) => [name, row?.[name] && text(row[name])]);
      return row ? update('threads', { id }, row, Object.fromEntries(real)) : [];
    });
  });
  const projectionRows = reading(databases.projection, (database) => {
    const sql = 'SELECT thread_id, turn_id, item_id, item_json FROM thread_items WHERE thread_id = ?';
    const items = [...(columnsOf(database, 'thread_items').has('item_json') ? shifted.keys() : [])].flatMap((id) => {
      const edit = threads.get(catalog.rollouts.get(id)?.thread ?? '')?.edit;
      return (edit ? database.prepare(sql).all(id) : []).flatMap(({ item_json, ...key }) =>
        update('thread_items', key, { item_json }, { item_json: String(edit?.(Buffer.from(item_json))) }),
      );
    });
    return [...shiftProjection(database, shifted), ...items];
  });
  return [
    ...changes,
    ...changeRows(databases.index, indexRows ?? [], stage),
    ...changeRows(databases.projection, projectionRows ?? [], stage),
  ];
}

const SHOWN_COLUMN = /^(title|preview|first_user_message|name)$/;
