import type { Os } from '../base/host.ts';
import { osOfPath, parsePath } from './paths.ts';

/**
 * A folder, with other paths that lead to it, or an agent's encoded folder name. Its index in the list is its id.
 * A name that `isPrefix` also matches before a hyphen, as the home's does in the name of every project below it.
 */
export type Root = { path: string; os: Os; aliases?: string[] } | { name: string; isPrefix?: boolean };

/** One path or name of a root, reduced to the part that all of its spellings share. */
export interface Place {
  /** The root's index, and for an alias its number: `3`, `3.1`. */
  id: string;
  /** As the root gives it. */
  written: string;
  volume: 'posix' | 'drive' | 'unc' | 'name';
  /** The lower-case letter of a drive. */
  drive?: string;
  /** The segments below the volume, each after a slash. */
  body: string;
  /** Whose rules of letter case and Unicode form apply to the body. */
  os: Os;
  isPrefix?: boolean;
}

/** The path or name of a root, then its aliases. */
export function spellingsOf(root: Root): string[] {
  return 'name' in root ? [root.name] : [root.path, ...(root.aliases ?? [])];
}

export function placeOf(root: Root, index: number, alias: number): Place {
  const id = alias ? `${index}.${alias}` : `${index}`;
  const written = spellingsOf(root)[alias];
  if ('name' in root) {
    const os = /^[a-z]--/i.test(written) ? 'windows' : 'linux';
    return { id, written, volume: 'name', body: `/${written}`, os, isPrefix: root.isPrefix };
  }
  const { start, segments } = parsePath(written);
  const body = (skipped: number): string => `/${segments.slice(skipped).join('/')}`;
  const onDrive = (letter: string, skipped: number): Place => {
    return { id, written, volume: 'drive', drive: letter.toLowerCase(), body: body(skipped), os: 'windows' };
  };
  if (start === '\\\\') {
    const inWsl = /^wsl(?:\$|\.localhost)$/i.test(segments[0]) && segments.length > 2;
    return inWsl
      ? { id, written, volume: 'posix', body: body(2), os: 'linux' }
      : { id, written, volume: 'unc', body: body(0), os: 'windows' };
  }
  if (start.length > 1) return onDrive(start[0], 0);
  if (/^\/(?:mnt|cygdrive)\/[a-z]\/[^/]/.test(written)) return onDrive(segments[1], 2);
  if (/^\/[a-z]\/Users\/[^/]/.test(written)) return onDrive(segments[0], 1);
  // macOS reaches these three through links, and programs print either end.
  const linked = /^\/private\/(?:tmp|var|etc)\//.test(written);
  const os = linked || root.os === 'darwin' ? 'darwin' : root.os === 'linux' ? 'linux' : osOfPath(written);
  return { id, written, volume: 'posix', body: body(linked ? 1 : 0), os };
}

/** True for `/` and `C:\`, which end in their separator. */
export function isVolumeTop(place: Place): boolean {
  return place.body === '/';
}
