// The two hand-offs for which nobody has to wait: a link, and an encrypted file.
import { basename } from 'node:path';
import { UsageError } from '../../base/errors.ts';
import { formatBytes, plural } from '../../base/text.ts';
import type { Link } from '../../flows/links.ts';
import type { PackSummary } from '../../flows/pack/summary.ts';
import type { Ui } from '../ui.ts';
import { HOW_TO_INSTALL } from './paste.ts';
import { commandLine, localTime } from './printing.ts';

const UNITS = { seconds: 1, secs: 1, minutes: 60, mins: 60, hours: 3600, hrs: 3600, days: 86_400, weeks: 604_800 };

export const LINK_OPTIONS = {
  link: {
    type: 'boolean',
    conflicts: ['code', 'code-length', 'local', 'verify', 'timeout'],
    describe: 'Upload it, encrypted, to your relay, print a link and end',
  },
  expires: {
    type: 'string',
    implies: 'link',
    describe: 'How long the link lasts, such as 30m, 12h or 7d; 7d by default',
  },
  uses: { type: 'number', implies: 'link', describe: 'How many people may download or read it' },
} as const;

/** Seconds, from `90m`, `1.5 hours` or `1d12h`. A bare number could mean days or seconds, and is refused. */
export function parseDuration(typed: string): number {
  const term = /(\d+(?:\.\d+)?)\s*([a-z]+)\s*/g;
  const text = typed.trim().toLowerCase();
  let seconds = 0;
  for (const [, amount, unit] of text.matchAll(term)) {
    seconds += Number(amount) * (Object.entries(UNITS).find(([name]) => name.startsWith(unit))?.[1] ?? Number.NaN);
  }
  if (seconds >= 1 && text.replace(term, '') === '') return Math.round(seconds);
  throw new UsageError(`--expires takes a time with its unit, such as 30m, 12h or 7d, not "${typed}".`);
}

export function showLink(link: Link & PackSummary, ui: Ui): void {
  const { url, expiresAt, maxUses, hasPage } = link;
  const isReadable = hasPage && /^https:|^http:\/\/(localhost|127[\d.]+|\[::1\])[:/]/.test(url);
  const message = [
    "Here is my agent session. To continue it, run this in the project's folder:",
    `  ${commandLine(['baton', 'receive', url], ui.host.os)}`,
    ...HOW_TO_INSTALL,
    ...(isReadable ? ['Or open the link in a browser to read it.'] : []),
    `The link works ${maxUses ? `for ${plural(maxUses, 'use')}, ` : ''}until ${expiresAt.slice(0, 16).replace('T', ' ')} UTC.`,
  ];
  if (ui.json) ui.event({ event: 'link', ...link, message: message.join('\n') });
  else ui.result(url, ui.quiet ? [url] : [`Link: ${url}`, '', 'To paste to the receiver:', '', ...message, '']);
  if (!isReadable)
    ui.status(`A browser will not show it: ${hasPage ? 'that needs a relay with TLS' : 'it is too large'}.`);
  ui.status(`Anyone with the link can read it until ${localTime(expiresAt)}. "baton links revoke" ends that.`);
}

/** `path` is absent for standard output, and `passphrase` unless baton made it up. The message never holds it. */
export function showEncrypted(
  path: string | undefined,
  passphrase: string | undefined,
  summary: PackSummary,
  ui: Ui,
): void {
  const name = path ? basename(path) : 'FILE';
  const message = [
    "Here is my agent session, as an encrypted file. To continue it, run this in the project's folder:",
    `  ${commandLine(['baton', 'import', name], ui.host.os)}`,
    ...HOW_TO_INSTALL,
    'Or unpack it, to read it:',
    `  ${commandLine(['age', '-d', name], ui.host.os)} | zstd -dc | tar x`,
    'I will send you its passphrase separately.',
  ];
  ui.result({ path, ...summary, passphrase, message: message.join('\n') }, [
    `Wrote ${path ?? 'the bundle'} (${formatBytes(summary.bytes)}).`,
    ...(ui.quiet ? [] : ['', 'To paste to the receiver, with the file:', '', ...message, '']),
    ...(passphrase ? [`Passphrase: ${passphrase}`] : []),
  ]);
  if (passphrase) ui.status('Send the passphrase by another way than the file. It is not stored anywhere.');
}
