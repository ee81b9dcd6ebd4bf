import type { Change, RowChange } from '../../journal/changes.ts';
import { MASK_START } from '../../redact/masks.ts';
import type { ChangeContext, Session } from '../../session/adapter.ts';
import { changeRows } from '../../session/stores/tables.ts';
import type { Unmasking } from '../../session/unmasking.ts';
import { familyOf, reading } from './database.ts';
import { databasePath } from './layout.ts';
import type { WithProduct } from './product.ts';

/** The columns that hold a session's text. `data` is JSON. */
const TEXTS = [
  { table: 'session', keys: 'id', owner: 'id', column: 'title' },
  { table: 'message', keys: 'id', owner: 'session_id', column: 'data' },
  { table: 'part', keys: 'id', owner: 'session_id', column: 'data' },
  { table: 'todo', keys: 'session_id, position', owner: 'session_id', column: 'content' },
];

export function unmask(edits: Map<Session, Unmasking>, { host, stage }: WithProduct<ChangeContext>): Change[] {
  const rows = reading(host, (reader) => {
    reader.requireWritable();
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
  });
  return changeRows(databasePath(host), rows ?? [], stage);
}
