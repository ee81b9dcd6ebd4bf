import type { SharedCall } from './tools.ts';

// OpenAI's `apply_patch` format, to and from the edits and writes of other agents.

const marked = (mark: string, text: string): string[] =>
  text === '' ? [] : [mark + text.replace(/\n$/, '').replaceAll('\n', `\n${mark}`)];

const patchOf = (lines: string[]): string => ['*** Begin Patch', ...lines, '*** End Patch'].join('\n');

export function patchFor({ tool, args }: Extract<SharedCall, { tool: 'write' | 'edit' }>): string {
  if (tool === 'write') return patchOf([`*** Add File: ${args.path}`, ...marked('+', args.content)]);
  return patchForEdits(args.path, [args]) as string;
}

/** Several edits of one file. Returns undefined unless they are a list of `{old, new}` texts. */
export function patchForEdits(path: unknown, edits: unknown): string | undefined {
  const isEdit = (edit: { old: unknown; new: unknown }): boolean =>
    typeof edit.old === 'string' && typeof edit.new === 'string';
  if (typeof path !== 'string' || !Array.isArray(edits) || !edits.every(isEdit)) return undefined;
  const hunks = edits.flatMap((edit) => ['@@', ...marked('-', edit.old), ...marked('+', edit.new)]);
  return patchOf([`*** Update File: ${path}`, ...hunks]);
}

export interface PatchedFile {
  action: 'Add' | 'Update' | 'Delete';
  path: string;
  movedTo?: string;
  /** The lines of each, which start with a space, `-` or `+`. */
  hunks: string[][];
}

export function filesIn(patch: string): PatchedFile[] {
  const files: PatchedFile[] = [];
  for (const line of patch.trimEnd().split(/\r?\n/)) {
    const [, action, path] = /^\*\*\* (Add|Update|Delete) File: (.+)/.exec(line) ?? [];
    const file = files.at(-1);
    if (action) files.push({ action: action as PatchedFile['action'], path, hunks: [[]] });
    else if (file && line.startsWith('*** Move to: ')) file.movedTo = line.slice('*** Move to: '.length);
    else if (line.startsWith('@@')) file?.hunks.push([]);
    else if (!line.startsWith('*** ')) file?.hunks.at(-1)?.push(line);
  }
  return files.map((file) => ({ ...file, hunks: file.hunks.filter((hunk) => hunk.length > 0) }));
}

/** The text before a hunk, without its `+` lines, or after it, without its `-` lines. */
const sideOf = (lines: string[], without: '+' | '-'): string =>
  lines.flatMap((line) => (line.startsWith(without) ? [] : line.slice(1))).join('\n');

/** One call for each new file and each hunk. `shell` makes the calls that delete and move. */
export function editsIn(patch: string, shell: (...words: string[]) => SharedCall): SharedCall[] {
  return filesIn(patch).flatMap(({ action, path, movedTo, hunks }): SharedCall[] => {
    if (action === 'Delete') return [shell('rm', path)];
    if (action === 'Add') return [{ tool: 'write', args: { path, content: `${sideOf(hunks.flat(), '-')}\n` } }];
    const edits = hunks.map(
      (hunk): SharedCall => ({ tool: 'edit', args: { path, old: sideOf(hunk, '+'), new: sideOf(hunk, '-') } }),
    );
    return movedTo ? [...edits, shell('mv', path, movedTo)] : edits;
  });
}
