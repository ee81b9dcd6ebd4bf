import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { readText } from '../../base/disk.ts';
import { Scan } from '../../session/stores/scan.ts';

// Old releases name a project's folder by the hash of its path, and record the path nowhere. So paths are tried.

export const hashOf = (path: string): string => createHash('sha256').update(path).digest('hex');

const HOME_DEPTH = 3;
const MOST_FOLDERS = 3000;
const NO_PROJECTS = /^(\.|node_modules$|Library$|AppData$)/;

/** The home and the folders near its top, by their hashes. */
export function hashesNear(home: string): Map<string, string> {
  const scan = new Scan();
  const found = [home];
  for (let depth = 0, start = 0; depth < HOME_DEPTH; depth++) {
    const level = found.slice(start);
    start = found.length;
    for (const parent of level)
      for (const entry of found.length < MOST_FOLDERS ? scan.entries(parent) : [])
        if (entry.isDirectory() && !NO_PROJECTS.test(entry.name)) found.push(join(parent, entry.name));
  }
  return new Map(found.map((path) => [hashOf(path), path]));
}

/** Where a path starts, and all that could still be a part of it. */
const PATH = /(?<![\w.])(?:[A-Za-z]:[\\/]|\\\\(?=\w)|\/(?=[^\s/]))[^"`<>|*?\r\n]{0,240}/g;
const MOST_TRIES = 50_000;

/** Returns the path with this hash if any text names it, or something below it. */
export function pathInTexts(hash: string, texts: Iterable<string>): string | undefined {
  const tried = new Set<string>();
  for (const text of texts) {
    const pattern = new RegExp(PATH);
    for (let match = pattern.exec(text); match && tried.size < MOST_TRIES; match = pattern.exec(text)) {
      // Another path may follow on the same line.
      pattern.lastIndex = match.index + 3;
      for (const { index } of match[0].matchAll(/[\s\\/.,:;')\]]|$/g)) {
        const start = match[0].slice(0, index);
        if (tried.has(start)) continue;
        tried.add(start);
        const found = spellings(start).find((each) => hashOf(each) === hash);
        if (found) return found;
      }
    }
  }
  return undefined;
}

function spellings(path: string): string[] {
  if (!/^[A-Za-z]:/.test(path)) return [path];
  const rest = path.slice(1).replace(/[\\/]+/g, '\\');
  return [path[0].toUpperCase() + rest, path[0].toLowerCase() + rest];
}

/** The strings that may hold a path in a project's chats and prompt history. */
export function* textsIn(folder: string): Generator<string> {
  const scan = new Scan();
  const chats = scan.entries(join(folder, 'chats')).map(({ name }) => join(folder, 'chats', name));
  for (const path of [...chats, join(folder, 'logs.json')]) {
    const json = scan.readFile(path, () => readText(path)) ?? '';
    yield json.replace(/\\(["\\/nrt])/g, (_, sign) => (/[nrt]/.test(sign) ? '\n' : sign));
  }
}
