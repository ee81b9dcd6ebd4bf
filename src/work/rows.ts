import { plural } from '../base/text.ts';
import type { WorkFile, WorkSummary } from './types.ts';

// How the preview, the plan and `inspect` all list the code.

export function amountOfWork({ commits, files, branch }: WorkSummary): string {
  const amounts = [...(commits.length > 0 ? [plural(commits.length, 'commit')] : []), plural(files.length, 'file')];
  return amounts.join(' and ') + (branch ? ` on ${branch}` : '');
}

/** Never abridged: every commit and every file. */
export function workRows({ commits, files, masks }: WorkSummary): string[][] {
  const name = ({ path, from }: WorkFile): string => (from ? `${from} → ${path}` : path);
  return [
    ...commits.map(({ subject }) => ['commit', subject.slice(0, 72)]),
    ...files.map((file) => [file.change, name(file), [...file.states, ...(file.binary ? ['binary'] : [])].join(', ')]),
    ...masks.map(({ path, line, mask }) => ['masked', `${path}:${line}`, mask]),
  ];
}
