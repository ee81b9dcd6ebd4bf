import { basename, join } from 'node:path';
import { entriesOf } from '../../base/disk.ts';
import type { Host } from '../../base/host.ts';
import { lockedAmong } from '../../base/processes.ts';
import { tailOf } from '../../rewrite/index.ts';
import { workingFolders } from '../../session/stores/working-folders.ts';
import { Catalog } from './catalog.ts';
import { dataDir } from './layout.ts';
import type { CodexSession } from './list.ts';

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
