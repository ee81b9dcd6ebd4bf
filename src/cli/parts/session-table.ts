import type { Host } from '../../base/host.ts';
import { formatBytes, oneLine } from '../../base/text.ts';
import type { Session } from '../../session/adapter.ts';
import { ago } from './age.ts';
import { clip, homeRelative, pad, widthOf } from './printing.ts';

/** A session as the table and the picker show it. */
export type Cells = Record<'id' | 'agent' | 'updated' | 'size' | 'project' | 'title', string>;
export type Column = keyof Cells;

export const HEADINGS: Cells = {
  id: 'ID',
  agent: 'AGENT',
  updated: 'UPDATED',
  size: 'SIZE',
  project: 'PROJECT',
  title: 'TITLE',
};

const GAP = '  ';
/** Other columns give way until the title has this much room. */
const TITLE_WIDTH = 28;
const PROJECT_SHARE = 0.22;

/** `session` has its short id and its masked title. */
export function cellsOf({ id, agent, updatedAt, bytes, project, title }: Session, host: Host): Cells {
  return {
    id: oneLine(id),
    agent,
    updated: ago(updatedAt),
    size: formatBytes(bytes),
    project: oneLine(homeRelative(project, host)),
    title: oneLine(title) || '(untitled)',
  };
}

export function widestCells(rows: Cells[]): Map<Column, number> {
  const columns = (Object.keys(HEADINGS) as Column[]).filter((column) => column !== 'title');
  const widest = (column: Column): number => rows.reduce((most, row) => Math.max(most, widthOf(row[column])), 0);
  return new Map(columns.map((column) => [column, widest(column)]));
}

/** Lays out rows in `width` columns, leaving out as many of `spare`, in order, as it must. */
export function rowLayout(
  widest: Map<Column, number>,
  width: number,
  spare: Column[],
): (row: Cells) => [details: string, title: string] {
  const widths = new Map(widest);
  widths.set('project', Math.min(widest.get('project') ?? 0, Math.floor(width * PROJECT_SHARE)));
  const room = (): number => [...widths.values()].reduce((left, used) => left - used - GAP.length, width);
  for (const column of spare) if (room() < TITLE_WIDTH) widths.delete(column);
  const titleWidth = room();
  const cell = (row: Cells, column: Column, cellWidth: number): string =>
    column === 'size' ? row.size.padStart(cellWidth) : pad(clip(row[column], cellWidth, 'start'), cellWidth);
  return (row) => [
    [...widths].map(([column, cellWidth]) => cell(row, column, cellWidth) + GAP).join(''),
    titleWidth === Infinity ? row.title : clip(row.title, titleWidth),
  ];
}
