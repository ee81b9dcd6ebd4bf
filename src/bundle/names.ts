// The names of a bundle's entries. None of them ever chooses where a file is written.

export const MANIFEST = 'manifest.json';
export const INVENTORY = 'inventory.json';

const PART = /\.part-(\d{6})$/;

/** A large file is stored in parts, which sort in order. */
export function entryName(file: string, part: number, isLast: boolean): string {
  return part === 0 && isLast && !PART.test(file) ? file : `${file}.part-${String(part + 1).padStart(6, '0')}`;
}

export function parseEntryName(entry: string): { file: string; part: number } {
  const match = PART.exec(entry);
  return match ? { file: entry.slice(0, match.index), part: Number(match[1]) - 1 } : { file: entry, part: 0 };
}

/** A session's files lie in `sessions/<agent>/<id>/`. */
export function splitSessionFile(file: string): { folder: string; name: string } {
  const parts = file.split('/');
  return { folder: parts.slice(0, 3).join('/'), name: parts.slice(3).join('/') };
}

/** The code of the checkout that is root `project` lies here. */
export function workFolder(project: number): string {
  return `work/${project}`;
}

/** Returns undefined for a file that is not code. */
export function splitWorkFile(file: string): { project: number; name: string } | undefined {
  const match = /^work\/(\d+)\/([^/]+)$/.exec(file);
  return match ? { project: Number(match[1]), name: match[2] } : undefined;
}

/** Whether a name stays inside its folder, and names a plain file, on every system. */
export function isSafeName(name: string): boolean {
  const isSafePart = (part: string): boolean =>
    /^[^\p{Cc}\\:]{1,255}$/u.test(part) && !/[. ]$/.test(part) && !/^(con|prn|aux|nul|com\d|lpt\d)(\.|$)/i.test(part);
  return name.length <= 2048 && name.split('/').every(isSafePart);
}
