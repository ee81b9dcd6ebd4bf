import { UsageError } from '../../base/errors.ts';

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
