import { groupBy } from '../../base/groups.ts';
import type { Host } from '../../base/host.ts';
import { oneLine, plural } from '../../base/text.ts';
import { grantText, nameOf } from '../../flows/findings.ts';
import type { LandReport } from '../../flows/land/index.ts';
import type { Grant } from '../../session/extras/grants.ts';
import { type ExtraOutcome, WOULD_LAND_AT } from '../../session/extras/land.ts';
import { homeRelative, labelled, section } from './printing.ts';
import { withPackagesFolded } from './setup-report.ts';

// What a plan says about the files beside the sessions: settings, memory, skills and the like.

const STATUS: Record<ExtraOutcome['status'], string> = {
  new: 'new',
  merged: 'merged into yours',
  unchanged: 'already here',
  kept: 'yours differs, and is kept',
  withheld: 'left out',
  aside: 'kept aside',
};
/** Of files that stay out, only so many are named. */
const NAMED_FILES = 6;

export function grantLines(grants: Grant[]): string[] {
  return grants.flatMap((grant) => grantText(grant).split('\n')).map((line) => `    ${line}`);
}

/** As it is on this disk, or would be. A file that has no place here goes by its name in the bundle. */
function fileName(extra: ExtraOutcome, host: Host): string {
  if (extra.kind === 'changes') return "the sender's uncommitted changes";
  const path = extra.path ?? extra[WOULD_LAND_AT];
  return path ? homeRelative(path, host) : nameOf(extra);
}

/** One entry for each reason that files stay out. */
export function withheldLines({ kind, extras }: LandReport, host: Host): string[] {
  const withheld = withPackagesFolded(extras).filter(({ status }) => status === 'withheld');
  return [...groupBy(withheld, (extra) => remedyFor(extra, kind))].flatMap(([remedy, files]) => {
    const names = [...new Set(files.map((file) => fileName(file, host)))];
    const more = names.length > NAMED_FILES ? ` and ${names.length - NAMED_FILES} more` : '';
    return [
      ...labelled('Left out', `${plural(names.length, 'file')}; ${remedy}`),
      `  ${oneLine(names.slice(0, NAMED_FILES).join(', '))}${more}`,
    ];
  });
}

function remedyFor({ needs, detail }: ExtraOutcome, kind: LandReport['kind']): string {
  if (detail) return detail;
  if (needs === 'never') return 'baton never lands such files';
  if (needs === 'trust') return 'if the bundle is your own, add --trust';
  return `to land memory, add --with-context${kind === 'export' ? ' or --trust' : ''}`;
}

/** Never abridged: this is what the user agrees to run. Files that are here already are only counted. */
export function landingFileLines(extras: ExtraOutcome[], host: Host): string[] {
  const isSame = ({ status, detail }: ExtraOutcome): boolean => status === 'unchanged' && !detail;
  const same = extras.filter(isSame).length;
  const shown = withPackagesFolded(extras).filter((extra) => extra.status !== 'withheld' && !isSame(extra));
  if (shown.length === 0) return labelled('Files', same > 0 ? `${same} already here` : '');
  // A settings file can come in two entries, its values and its wording.
  const files = groupBy(shown, (extra) => `  ${oneLine(`${fileName(extra, host)}: ${statusOf(extra)}`)}`);
  return section('Files', [
    ...[...files].flatMap(([line, entries]) => [line, ...grantLines(entries.flatMap(({ grants }) => grants))]),
    ...(same > 0 ? [`  and ${same} already here`] : []),
  ]);
}

function statusOf({ kind, status, detail, kept = [] }: ExtraOutcome): string {
  if (kind === 'changes') return 'saved as a patch, not applied';
  if (detail) return `${STATUS[status]}; ${detail}`;
  return STATUS[status] + (kept.length > 0 ? `, keeping your ${kept.join(', ')}` : '');
}
