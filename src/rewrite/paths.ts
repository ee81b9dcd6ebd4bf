// Single path strings. The flavour comes from the string, never from the host.
import type { Os } from '../base/host.ts';

export interface ParsedPath {
  /** `/`, a drive such as `C:\`, `\\` before a server's name, or nothing for a relative path. */
  start: string;
  segments: string[];
}

const LONG_PREFIX = /^(?:[\\/]{2}[?.]|\\\?\?)[\\/](?:(UNC)[\\/]|(?=[a-z]:))/i;
const WINDOWS = /^(?:[a-z]:(?:[\\/]|$)|\\\\|\\\?\?\\|\/\/[^/]+\/[^/])/i;

/** A drive or a server means Windows, `/Users` or `/Volumes` macOS. Otherwise the hint decides, if it is POSIX. */
export function osOfPath(path: string, hint?: Os): Os {
  if (WINDOWS.test(path)) return 'windows';
  return hint === 'darwin' || /^\/(?:Users|Volumes)(?:\/|$)/.test(path) ? 'darwin' : 'linux';
}

export function isAbsolutePath(path: string): boolean {
  return path.startsWith('/') || WINDOWS.test(path);
}

export function parsePath(path: string): ParsedPath {
  const windows = WINDOWS.test(path);
  const short = path.replace(LONG_PREFIX, (_, unc) => (unc ? '\\\\' : ''));
  const drive = windows && short[1] === ':';
  const start = drive ? `${short[0].toUpperCase()}:\\` : windows ? '\\\\' : short.startsWith('/') ? '/' : '';
  const segments: string[] = [];
  for (const segment of short.slice(drive ? 2 : 0).split(windows ? /[\\/]/ : '/')) {
    if (segment === '..' && start) segments.pop();
    else if (segment !== '' && segment !== '.') segments.push(segment);
  }
  return { start, segments };
}

function formatPath({ start, segments }: ParsedPath): string {
  return start + segments.join(start.endsWith('\\') ? '\\' : '/');
}

/** Native separators, a capital drive letter, and no long-path prefix, dot segment or trailing separator. */
export function cleanPath(path: string): string {
  return formatPath(parsePath(path));
}

export function joinPath(root: string, segments: readonly string[]): string {
  const parsed = parsePath(root);
  return formatPath({ start: parsed.start, segments: [...parsed.segments, ...segments] });
}

/** The form in which names that `os` takes for the same name are equal. */
export function foldName(name: string, os: Os): string {
  return os === 'linux' ? name : (os === 'darwin' ? name.normalize('NFC') : name).toLowerCase();
}

/** The segments of `path` below `root`: none when the two are equal, undefined when it lies elsewhere. */
export function tailOf(path: string, root: string, os?: Os): string[] | undefined {
  const [inner, outer] = [parsePath(path), parsePath(root)];
  if (inner.start !== outer.start || inner.segments.length < outer.segments.length) return undefined;
  const rules = os && !WINDOWS.test(root) && os !== 'windows' ? os : osOfPath(root);
  const inside = outer.segments.every((name, i) => foldName(name, rules) === foldName(inner.segments[i], rules));
  return inside ? inner.segments.slice(outer.segments.length) : undefined;
}

export function samePath(a: string, b: string, os?: Os): boolean {
  return (tailOf(a, b, os) ?? tailOf(b, a, os))?.length === 0;
}

const POSIX_HOME =
  /^(?:\/root|(?:\/var|\/usr|\/export)?\/home\/[^/]+|(?:(?:\/mnt|\/cygdrive)?\/[a-z])?\/Users\/[^/]+)(?=\/|$)/;
const WINDOWS_HOME = /^(?:[a-z]:\\Users\\[^\\]+|\\\\wsl(?:\$|\.localhost)\\[^\\]+\\(?:root|home\\[^\\]+))(?=\\|$)/i;
const SHARED_HOMES = /[\\/](?:Users[\\/](?:Shared|Public|Default|All Users)|home\/linuxbrew)$/i;

/** The home folder that a path shows by its shape. */
export function evidentHome(path: string): string | undefined {
  const clean = cleanPath(path);
  const home = (POSIX_HOME.exec(clean) ?? WINDOWS_HOME.exec(clean))?.[0];
  return home && !SHARED_HOMES.test(home) ? home : undefined;
}

/** One whole path or file URL, moved from below `from` to below `to`. Undefined when it lies elsewhere. */
export function movePath(path: string, from: string, to: string): string | undefined {
  const pathOfUrl = fromFileUrl(path);
  const tail = tailOf(pathOfUrl ?? path, from);
  if (!tail) return undefined;
  return pathOfUrl === undefined ? joinPath(to, tail) : toFileUrl(joinPath(to, tail));
}

export function toFileUrl(path: string): string {
  const { start, segments } = parsePath(path);
  const lead = start === '\\\\' ? '' : start.length > 1 ? `/${start[0]}:/` : '/';
  return `file://${lead}${segments.map(encodeUrlSegment).join('/')}`;
}

export function encodeUrlSegment(name: string): string {
  return name.replace(/[^\w!$&'()*+,.:;=@~-]+/g, (run) =>
    Buffer.from(run).toString('hex').toUpperCase().replace(/../g, '%$&'),
  );
}

/** The path that a file URL names. Undefined for any other text. */
export function fromFileUrl(url: string): string | undefined {
  const rest = /^file:(?:\/\/(?:localhost)?(?=\/|[a-z]:))?(\/.*|[a-z]:.*)$/is.exec(url)?.[1];
  const path = rest?.replace(/(?:%[0-9a-f]{2})+/gi, (run) => Buffer.from(run.replaceAll('%', ''), 'hex').toString());
  return path && cleanPath(path.replace(/^\/(?=[a-z]:(?:[\\/]|$))/i, ''));
}
