import { UsageError } from '../../base/errors.ts';
import type { Host } from '../../base/host.ts';
import { formatBytes, oneLine } from '../../base/text.ts';
import type { Session } from '../../session/adapter.ts';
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
export function rowFormatter(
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

const MINUTE = 60_000;
const DAY = 24 * 60 * MINUTE;

/** Longest first. */
const UNITS = [
  { short: 'y', typed: /^(y|yrs?|years?)$/, ms: 365 * DAY },
  { short: 'mo', typed: /^(mos?|months?)$/, ms: 30 * DAY },
  { short: 'w', typed: /^(w|wks?|weeks?)$/, ms: 7 * DAY },
  { short: 'd', typed: /^(d|days?)$/, ms: DAY },
  { short: 'h', typed: /^(h|hrs?|hours?)$/, ms: 60 * MINUTE },
  { short: 'm', typed: /^(m|mins?|minutes?)$/, ms: MINUTE },
];

/** Such as `3h ago`. */
export function ago(time: number, now = Date.now()): string {
  const unit = UNITS.find(({ ms }) => now - time >= ms);
  return unit ? `${Math.floor((now - time) / unit.ms)}${unit.short} ago` : 'just now';
}

/** An age such as `3d` or `2 weeks ago`, `today`, `yesterday`, or an ISO date. Days start at local midnight. */
export function parseSince(typed: string, now = new Date()): Date {
  const text = typed.trim().toLowerCase();
  const daysBack = ['today', 'yesterday'].indexOf(text);
  if (daysBack >= 0) return new Date(now.getFullYear(), now.getMonth(), now.getDate() - daysBack);

  const [, amount, name = ''] = /^(\d+(?:\.\d+)?) *([a-z]+)(?: +ago)?$/.exec(text) ?? [];
  const unit = UNITS.find(({ typed }) => typed.test(name));
  if (unit) return new Date(Math.max(0, now.getTime() - Number(amount) * unit.ms));

  const [, day, time = '00:00'] = /^(\d{4}-\d\d-\d\d)(?:[t ](\d.+))?$/.exec(text) ?? [];
  const date = new Date(`${day}T${time.toUpperCase()}`);
  // Date would take 30 February for a day in March.
  if (!Number.isNaN(date.getTime()) && new Date(day).toISOString().startsWith(day)) return date;
  throw new UsageError(`--since takes an age such as 12h, 3d or 2w, or a date such as 2027-01-31, not "${typed}".`);
}
