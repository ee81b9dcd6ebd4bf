import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { BatonError } from '../../base/errors.ts';
import type { Host } from '../../base/host.ts';
import { UNKNOWN_PROJECT } from '../../session/adapter.ts';
import { Scan } from '../../session/stores/scan.ts';

// Where DSH 0.1.0-rc.8 and 0.2.0-rc.2 keep things.

export const FORMAT = 4;
export const OLD_FORMAT = 0;

export const isKnownFormat = (version: number): boolean => version === FORMAT || version === OLD_FORMAT;

export function dataDir({ store, env, home }: Host): string {
  return store?.root ?? (env.DSH_HOME?.trim() || join(home, '.dsh'));
}

export function sessionsDir(host: Host): string {
  return join(dataDir(host), 'sessions');
}

export function objectPath(host: Host, sha256: string): string {
  return join(dataDir(host), 'attachments', 'v1', 'objects', sha256.slice(0, 2), sha256);
}

export function escapeName(text: string): string {
  return text.replace(/[^\w.-]/g, (unit) => `~${unit.charCodeAt(0).toString(16).toUpperCase().padStart(4, '0')}`);
}

export function folderName(project: string): string {
  if (project === UNKNOWN_PROJECT) return '_no-cwd';
  const key = escapeName(project.replace(/[/\\:]+/g, '-')).replace(/^-+/, '');
  return `--${(key || 'root').slice(0, 251)}--`;
}

/** DSH refuses a log that is anywhere else. */
export function sessionFolder(host: Host, project: string, id: string): string {
  return join(sessionsDir(host), folderName(project), escapeName(id));
}

export function projectFolders(host: Host, scan = new Scan()): string[] {
  const database = join(sessionsDir(host), '.segments', 'sessions.sqlite');
  if (!existsSync(database)) return scan.folders(sessionsDir(host));
  throw new BatonError(
    `DSH keeps its sessions in ${database}. baton works only with its default storage, in log files.`,
  );
}

export function sessionFolders(host: Host): string[] {
  return projectFolders(host).flatMap((folder) => new Scan().folders(folder));
}

/** One format's copy of a session's log. */
export interface Generation {
  path: string;
  version: number;
  isCompressed: boolean;
}

/** The one that counts comes first: an upgrade leaves the older ones in place. */
export function generationsIn(folder: string): Generation[] {
  const generations = new Scan().entries(folder).flatMap(({ name }) => {
    const match = /^session(?:\.v(\d+))?\.jsonl(\.zstd)?$/.exec(name);
    return match ? { path: join(folder, name), version: Number(match[1] ?? 0), isCompressed: Boolean(match[2]) } : [];
  });
  return generations.sort((a, b) => b.version - a.version);
}

export function newGeneration(folder: string, version: number, isCompressed: boolean): Generation {
  const stem = version === OLD_FORMAT ? 'session' : `session.v${version}`;
  return { path: join(folder, `${stem}.jsonl${isCompressed ? '.zstd' : ''}`), version, isCompressed };
}
