import { sameBytes } from '../../base/protobuf.ts';
import type { Row, RowChange } from '../../journal/changes.ts';
import { movePath } from '../../rewrite/index.ts';
import type { ProjectMove } from '../../session/adapter.ts';
import { inputOf } from '../../session/content.ts';
import { titleFrom } from '../../session/files.ts';
import {
  type Columns,
  columnsOf,
  knownValues,
  newRow,
  readDatabase,
  requireColumns,
} from '../../session/stores/tables.ts';
import type { Product } from './stores.ts';
import { type Listing, moveSummary, type Revision, summarise, workspaceUris } from './summaries.ts';

// `conversation_summaries.db`, from which the CLI and the desktop app list conversations.

const table = 'conversation_summaries';

export interface SummaryRow {
  conversation_id: string;
  title: string | null;
  workspace_uris: string | null;
  nesting_depth?: number;
  raw_summary?: Uint8Array | null;
}

export function readSummaryTable(path: string): { columns: Columns; rows: Map<string, SummaryRow> } {
  return readDatabase(path, (database) => {
    const columns = columnsOf(database, path, table);
    requireColumns(columns, ['conversation_id', 'title', 'step_count', 'last_modified_time', 'workspace_uris']);
    const wanted = ['conversation_id', 'title', 'workspace_uris', 'nesting_depth', 'raw_summary'];
    const rows = database
      .prepare(`SELECT ${wanted.filter((name) => columns.names.includes(name))} FROM ${table}`)
      .all();
    return { columns, rows: new Map(rows.map((row) => [row.conversation_id, row])) };
  });
}

export function urisIn(row: SummaryRow | undefined): string[] {
  const uris = inputOf(row?.workspace_uris ?? undefined);
  return Array.isArray(uris) ? uris.map(String) : [];
}

export function reviseSummaryTable(path: string, product: Product, { put = [], drop, move }: Revision): RowChange[] {
  const { columns, rows } = readSummaryTable(path);
  const changes = put.map((listing): RowChange => {
    const [key, row] = [{ conversation_id: listing.id }, rows.get(listing.id)];
    const progress = progressOf(listing, row);
    if (row) return { op: 'update', table, key, values: knownValues(columns, progress) };
    return {
      op: 'insert',
      table,
      key,
      values: newRow(columns, { ...key, ...firstValues(listing), ...product.row, ...progress }),
    };
  });
  if (drop) changes.push({ op: 'delete', table, key: { conversation_id: drop } });
  return move ? [...changes, ...[...rows.values()].flatMap((row) => moveRow(row, move))] : changes;
}

function progressOf(listing: Listing, row: SummaryRow | undefined): Row {
  const time = new Date(listing.updatedAt)
    .toISOString()
    .replace('T', ' ')
    .replace(/\.\d+Z$/, '+00:00');
  return {
    step_count: listing.steps,
    last_modified_time: time,
    last_user_input_time: time,
    last_user_input_step_index: listing.lastPrompt ?? -1,
    raw_summary: summarise(listing, row?.raw_summary?.length ? row.raw_summary : undefined),
  };
}

const UNUSED_TEXTS = { agent_name: '', parent_conversation_id: '', battle_id: '', winning_conversation_id: '' };

function firstValues(listing: Listing): Row {
  return {
    title: listing.title,
    preview: titleFrom(listing.firstPrompt ?? ''),
    workspace_uris: JSON.stringify(workspaceUris(listing)),
    ...UNUSED_TEXTS,
    nesting_depth: 0,
    not_fully_idle: 0,
    killed: 0,
  };
}

function moveRow(row: SummaryRow, move: ProjectMove): RowChange[] {
  const values: Row = {};
  const uris = urisIn(row);
  const moved = uris.map((uri) => movePath(uri, move.from, move.to) ?? uri);
  if (moved.some((uri, index) => uri !== uris[index])) values.workspace_uris = JSON.stringify(moved);
  if (row.raw_summary instanceof Uint8Array) {
    const summary = moveSummary(row.raw_summary, move);
    if (!sameBytes(summary, row.raw_summary)) values.raw_summary = summary;
  }
  return Object.keys(values).length > 0
    ? [{ op: 'update', table, key: { conversation_id: row.conversation_id }, values }]
    : [];
}
