import { isDeepStrictEqual } from 'node:util';
import type { Dependant } from './changes.ts';
import { readRowFile } from './row-file.ts';
import {
  type Counted,
  type Deleted,
  describeRow,
  fingerprint,
  type Inserted,
  type RowEvent,
  RowTransaction,
  type Updated,
} from './rows.ts';
import { type Cells, pick, type Table, withoutPosition } from './table.ts';

interface Link {
  table: string;
  from: string[];
  to: string[];
  undo: Dependant['undo'];
}

/**
 * Takes back the changes in a log, last first, and yields after each. What is already as it was is passed over.
 * Returns what stands in the way, in which case the transaction must not be committed.
 */
export function* revertRows(transaction: RowTransaction, logPath: string): Generator<void, string[]> {
  const conflicts: string[] = [];
  let waiting: Inserted[] = [];
  for (const event of readRowFile<RowEvent>(logPath, { backwards: true })) {
    transaction.unlessClashing(() => {
      const table = transaction.table(event.table);
      if (event.was === 'counted') conflicts.push(...checkCount(table, event));
      else if (event.was === 'deleted') conflicts.push(...putBack(transaction, table, event));
      else if (event.was === 'updated') restoreColumns(transaction, table, event);
      else if (takeOut(transaction, event).length > 0) waiting.push(event);
    });
    yield;
  }
  // A row may have been waiting only for others of ours that were inserted before it.
  for (let count = Number.POSITIVE_INFINITY; waiting.length < count; yield) {
    count = waiting.length;
    waiting = waiting.filter((event) => takeOut(transaction, event).length > 0);
  }
  for (const event of waiting) {
    const holders = takeOut(transaction, event);
    if (holders.length > 0 && holders.every(({ undo }) => undo === 'refuse')) {
      conflicts.push(
        `${describeRow(event.table, event.key)} has new rows in ${holders.map(({ table }) => table).join(', ')}`,
      );
    }
  }
  return conflicts.map((conflict) => `${transaction.path}: ${conflict}`);
}

/** Reverts a log in a transaction of its own, which is only kept with `commit` and without conflicts. */
export function revertAlone(database: string, logPath: string, { commit }: { commit: boolean }): string[] {
  const transaction = new RowTransaction(database);
  try {
    const reverting = revertRows(transaction, logPath);
    let progress = reverting.next();
    while (!progress.done) progress = reverting.next();
    if (commit && progress.value.length === 0) transaction.commit();
    return progress.value;
  } finally {
    transaction.close();
  }
}

function checkCount(table: Table, { where, count }: Counted): string[] {
  return table.count(where) > count ? [`${Object.values(where)} has new rows in ${table.name}`] : [];
}

function putBack(transaction: RowTransaction, table: Table, { row }: Deleted): string[] {
  const key = table.identity(row);
  const found = table.read(key);
  if (found && isDeepStrictEqual(comparable(found), comparable(row))) return [];
  if (found && table.primaryKey.length > 0) return [`${describeRow(table.name, key)} exists again`];
  transaction.reinsert(table, row);
  return [];
}

function comparable(row: Cells): unknown[] {
  return Object.values(withoutPosition(row)).map(fingerprint);
}

/** A column that the agent has set since keeps the agent's value. */
function restoreColumns(transaction: RowTransaction, table: Table, { key, old, written }: Updated): void {
  const found = table.read(key);
  const ours = Object.keys(old).filter((name) => found && fingerprint(found[name]) === written[name]);
  if (ours.length > 0) transaction.update(table, key, pick(old, ours));
}

/** Deletes an inserted row, or returns the links through which other rows still hold on to it. */
function takeOut(transaction: RowTransaction, event: Inserted): Link[] {
  const table = transaction.table(event.table);
  const links = linksTo(transaction, table, event);
  const row = table.read(event.key);
  if (!row) return [];
  const holders = links.filter((link) => link.undo !== 'delete' && transaction.referring(link, row).length > 0);
  if (holders.length > 0) return holders;
  // Nearly all rows of a large import: their links are the foreign keys, which have just been checked.
  if (!event.dependants && table.isKey(event.key)) {
    transaction.deleteUnreferenced(table, event.key, row);
    return [];
  }
  for (const link of links.filter(({ undo }) => undo === 'delete')) {
    for (const key of transaction.referring(link, row)) transaction.delete(transaction.table(link.table), key);
  }
  // Where the table does not enforce the key, an equal row may have been there before.
  for (const key of table.find(event.key).slice(-1)) transaction.delete(table, key);
  return [];
}

function linksTo(transaction: RowTransaction, table: Table, { key, dependants }: Inserted): Link[] {
  if (!dependants) return table.references.map(({ table, from, to }) => ({ table, from, to, undo: 'refuse' }));
  const listed = dependants
    .filter((dependant) => transaction.hasTable(dependant.table))
    .map(({ table, column, undo }) => ({ table, from: [column], to: Object.keys(key).slice(0, 1), undo }));
  const undo = dependants.some((dependant) => dependant.undo === 'keep') ? 'keep' : 'refuse';
  const unlisted = table.references.filter(
    ({ table, from }) => !dependants.some((dependant) => dependant.table === table && from.includes(dependant.column)),
  );
  return [...listed, ...unlisted.map((reference): Link => ({ ...reference, undo }))];
}
