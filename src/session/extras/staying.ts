import { dirname, relative, sep } from 'node:path';
import { groupBy } from '../../base/collections.ts';
import type { Host } from '../../base/host.ts';
import type { Adapter } from '../adapter.ts';
import { IN_PROJECT, OPAQUE, REFERENCED } from './folders.ts';
import type { ExtraFile } from './read.ts';
import { type Rest, wholeCopyIn } from './whole.ts';

const HEADINGS: Record<Rest['staying'][number]['reason'], string> = {
  sessions: 'all but the sessions in',
  unread: 'records of past work that baton does not read',
  logins: 'logins (sign in again)',
  caches: 'caches, logs and machine state',
  databases: 'databases',
  checkouts: 'working trees, which may hold uncommitted code',
  unreadable: 'files that cannot be read',
  outside: 'programs and files outside the home that its settings need',
};

/** What an export leaves of one agent's, a line for each reason. Only a whole copy takes the files of `rest`. */
export function stayingLines(host: Host, adapter: Adapter, rest: Rest, taken: ExtraFile[]): string[] {
  const line = (heading: string, paths: string[]): string[] =>
    paths.length > 0
      ? [`${adapter.label}, ${heading}${heading.endsWith(' in') ? '' : ':'} ${listed(host, paths)}`]
      : [];
  const packed = new Set(taken.map(({ path }) => path));
  const partly = adapter.store.extras.flatMap((source) =>
    source.kind === 'settings' && source.keys && packed.has(source.path(host)) ? source.path(host) : [],
  );
  const reasons = groupBy(rest.staying, ({ reason }) => reason);
  // Such an agent's stray files are named one by one, in a note.
  if (adapter.store.strays) reasons.delete('sessions');
  const others = rest.files.filter(({ path }) => !packed.has(path));
  const lines = [
    ...line('set-up that only a whole copy takes', others.map(topOf)),
    ...line('the login, machine identity and counters in', partly),
    ...Object.entries(HEADINGS).flatMap(([reason, heading]) => {
      const paths = reasons.get(reason as keyof typeof HEADINGS)?.map(({ path }) => path) ?? [];
      return line(
        heading,
        paths.filter((path) => !partly.includes(path)),
      );
    }),
  ];
  if (wholeCopyIn(adapter)) return lines;
  if (!adapter.landing)
    return [`${adapter.label}: all but its conversations, which can be continued only in another agent`];
  return [...lines, `${adapter.label}: all in ${adapter.store.dataDir(host)} but its sessions, settings and skills`];
}

/** The entry of the agent's folder that holds the file. */
function topOf({ name, path }: Rest['files'][number]): string {
  if (name.startsWith(IN_PROJECT) || name.startsWith(REFERENCED)) return path;
  const below = name.replace(OPAQUE, '').split('/').slice(2);
  return below.reduce((folder) => dirname(folder), path);
}

/** Such as `~/.claude/{debug,statsig}`. */
function listed({ home }: Host, paths: string[]): string {
  const folders = groupBy(new Set(paths), dirname);
  return [...folders]
    .map(([folder, members]) => {
      const names = members.map((path) => relative(folder, path));
      const start = folder === home || folder.startsWith(home + sep) ? `~${folder.slice(home.length)}` : folder;
      return `${start}${sep}${names.length > 1 ? `{${names.join(',')}}` : names[0]}`;
    })
    .join(', ');
}
