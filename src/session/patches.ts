import type { SharedCall } from './tools.ts';

// OpenAI's `apply_patch` format, to and from the edits and writes of other agents.

const marked = (mark: string, text: string): string[] =>
  text === '' ? [] : [mark + text.replace(/\n$/, '').replaceAll('\n', `\n${mark}`)];

export function patchFor({ tool, args }: Extract<SharedCall, { tool: 'write' | 'edit' }>): string {
  const body =
    tool === 'write'
      ? [`*** Add File: ${args.path}`, ...marked('+', args.content)]
      : [`*** Update File: ${args.path}`, '@@', ...marked('-', args.old), ...marked('+', args.new)];
  return ['*** Begin Patch', ...body, '*** End Patch'].join('\n');
}

export interface PatchedFile {
  action: 'Add' | 'Update' | 'Delete';
  path: string;
  movedTo?: string;
  /** Its part of the patch, without the headings. */
  lines: string[];
}

export function filesIn(patch: string): PatchedFile[] {
  const files: PatchedFile[] = [];
  for (const line of patch.trimEnd().split(/\r?\n/)) {
    const [, action, path] = /^\*\*\* (Add|Update|Delete) File: (.+)/.exec(line) ?? [];
    const file = files.at(-1);
    if (action) files.push({ action: action as PatchedFile['action'], path, lines: [] });
    else if (file && line.startsWith('*** Move to: ')) file.movedTo = line.slice('*** Move to: '.length);
    else if (!line.startsWith('*** ')) file?.lines.push(line);
  }
  return files;
}

/** The text before a hunk, without its `+` lines, or after it, without its `-` lines. */
export const sideOf = (lines: string[], without: '+' | '-'): string =>
  lines.flatMap((line) => (line.startsWith(without) ? [] : line.slice(1))).join('\n');

/** One call for each new file and each hunk. `shell` makes the calls that delete and move. */
export function editsIn(patch: string, shell: (...words: string[]) => SharedCall): SharedCall[] {
  return filesIn(patch).flatMap(({ action, path, movedTo, lines }): SharedCall[] => {
    if (action === 'Delete') return [shell('rm', path)];
    if (action === 'Add') return [{ tool: 'write', args: { path, content: `${sideOf(lines, '-')}\n` } }];
    const hunks: string[][] = [[]];
    for (const line of lines) {
      if (line.startsWith('@@')) hunks.push([]);
      else hunks[hunks.length - 1].push(line);
    }
    const edits = hunks
      .filter((hunk) => hunk.length > 0)
      .map((hunk): SharedCall => ({ tool: 'edit', args: { path, old: sideOf(hunk, '+'), new: sideOf(hunk, '-') } }));
    return movedTo ? [...edits, shell('mv', path, movedTo)] : edits;
  });
}
