import { oneLine, plural } from '../../base/text.ts';
import { amountOfWork, workRows } from '../../work/rows.ts';
import type { LandedWork, WorkMask, WorkSummary } from '../../work/types.ts';
import { grantLines } from './files-report.ts';
import { labelled, table } from './printing.ts';

export function workLines(work: WorkSummary): string[] {
  return [...labelled('Changes', amountOfWork(work)), ...table(workRows(work), '  ')];
}

export function destinationOf({ how, to, toBranch }: LandedWork): string {
  if (how === 'merge') return `to your files in ${to}`;
  return how === 'worktree' ? `in a new worktree, ${to}, on ${toBranch}` : `in ${to}, on ${toBranch}`;
}

export function workWarnings(work: LandedWork): string[] {
  const remedy = work.status === 'withheld' ? `Add --apply to apply them ${destinationOf(work)}.` : work.reason;
  const isApplied = work.status === 'applied' || work.status === 'unchanged';
  return [
    ...labelled('Not applied', isApplied ? '' : `the sender's changes. ${remedy}`),
    ...work.notes.flatMap((note) => labelled('Note', note)),
  ];
}

export function plannedWorkLines(work: LandedWork): string[] {
  const { status, how, written, conflicts, withheld } = work;
  if (status === 'unchanged') return labelled('Changes', `nothing new: they are already in ${work.to}`);
  const why = how === 'worktree' ? ', because work of your own is in the way' : '';
  const landing = work.grants.filter(({ setting }) => !withheld.includes(setting));
  // On a return trip most of the commits and files are the receiver's own, and stay as they are.
  const commits = work.commits.filter((_, at) => !work.ownCommits?.includes(at));
  const merged = [
    ...labelled('Changes', `${plural(written.length, 'file')} to merge`),
    ...table(
      [
        ...workRows({ ...work, commits, files: [] }),
        ...written.map((path) => [conflicts.includes(path) ? 'conflict' : 'merged', path]),
      ],
      '  ',
    ),
  ];
  return [
    ...(how === 'merge' && status === 'applied' ? merged : workLines(work)),
    ...labelled('Applies', status === 'applied' ? destinationOf(work) + why : ''),
    ...(landing.length > 0 ? ['  Programs act on these when the folder is opened:', ...grantLines(landing)] : []),
    ...withheld.map((path) => `  ${oneLine(path)}: left out, since programs act on it; --trust lands it`),
  ];
}

export function workOutcomeLines(work: LandedWork): string[] {
  const { status, conflicts, masks, withheld } = work;
  if (status === 'withheld') return ["The sender's changes were not applied. Import it again with --apply to do that."];
  if (status === 'blocked') return [oneLine(`The sender's changes were not applied. ${work.reason}`)];
  const list = (title: string, items: string[]): string[] =>
    items.length > 0 ? [`${title}:`, ...items.map((item) => `  ${oneLine(item)}`)] : [];
  return [
    ...(status === 'applied' ? [oneLine(`The changes were applied ${destinationOf(work)}.`)] : []),
    ...list('You both changed these, and both versions are kept', conflicts),
    ...list(
      'Secrets were masked in the code; fill them in',
      masks.map(({ path, line, mask }: WorkMask) => `${path}:${line} ${mask}`),
    ),
    ...list('Left out, until you import it with --apply --trust', withheld),
  ];
}
