import { groupBy } from '../../base/collections.ts';
import type { Host } from '../../base/host.ts';
import { oneLine, plural } from '../../base/text.ts';
import { barred, grantText, nameOf } from '../../flows/findings.ts';
import type { LandReport } from '../../flows/land/index.ts';
import type { Grant } from '../../session/extras/grants.ts';
import { type ExtraOutcome, WOULD_LAND_AT } from '../../session/extras/land.ts';
import { homeRelative, labelled, section } from './printing.ts';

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
const PACKAGES = /^.*?[\\/](node_modules|\.git)[\\/]/;

export function grantLines(grants: Grant[]): string[] {
  return grants.flatMap((grant) => grantText(grant).split('\n')).map((line) => `    ${line}`);
}

/** As it is on this disk, or would be. A file that has no place here goes by its name in the bundle. */
function fileName(extra: ExtraOutcome, host: Host): string {
  if (extra.kind === 'changes') return "the sender's uncommitted changes";
  const path = extra.path ?? extra[WOULD_LAND_AT];
  if (!path) return nameOf(extra);
  return homeRelative((extra.name.endsWith('/') && PACKAGES.exec(path)?.[0]) || path, host);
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

/** Never abridged: this is what the user agrees to run. A text is shown once, and files that are here already are only counted. */
export function landingFileLines({ kind, extras }: LandReport, host: Host): string[] {
  const isSame = ({ status, detail }: ExtraOutcome): boolean => status === 'unchanged' && !detail;
  const same = extras.filter(isSame).length;
  const shown = withPackagesFolded(extras).filter((extra) => extra.status !== 'withheld' && !isSame(extra));
  if (shown.length === 0) return labelled('Files', same > 0 ? `${same} already here` : '');
  // A settings file can come in two entries, its values and its wording.
  const files = groupBy(shown, (extra) => `  ${oneLine(`${fileName(extra, host)}: ${statusOf(extra)}`)}`);
  const firstWith = new Map<string, string>();
  function once(entries: ExtraOutcome[]): string[] {
    const lines = entries.flatMap((extra) => contentLines(extra, kind));
    const first = lines.length > 1 ? firstWith.get(lines.join('\n')) : undefined;
    if (first === undefined) firstWith.set(lines.join('\n'), oneLine(fileName(entries[0], host)));
    return first === undefined ? lines : [`    the same as ${first}`];
  }
  return section('Files', [
    ...[...files].flatMap(([line, entries]) => [line, ...once(entries)]),
    ...(same > 0 ? [`  and ${same} already here`] : []),
  ]);
}

function contentLines({ kind, name, grants }: ExtraOutcome, bundle: LandReport['kind']): string[] {
  // A machine's memory runs to thousands of lines, and runs nothing.
  if (bundle === 'export' && kind === 'memory' && name.endsWith('.md')) return [];
  return grants.flatMap((grant) => {
    if (grant.setting !== name) return grantLines([grant]);
    if (grant.kind === 'unshown') return `    not shown: ${oneLine(grant.value)}`;
    return barred(grant.value).map((line) => `  ${line}`);
  });
}

function statusOf({ kind, status, detail, kept = [] }: ExtraOutcome): string {
  if (kind === 'changes') return 'saved as a patch, not applied';
  if (detail) return `${STATUS[status]}; ${detail}`;
  return STATUS[status] + (kept.length > 0 ? `, keeping your ${kept.join(', ')}` : '');
}

/** Once it has landed, each also says where it is kept. */
export function asideLines(extras: ExtraOutcome[], host: Host, hasLanded = false): string[] {
  return extras.flatMap(({ path = '', aside = [] }) =>
    aside.flatMap(({ file, line, setting, reason }) => [
      `  ${oneLine(`${setting ? `${setting} of ` : ''}${homeRelative(path, host)} ${reason}`)}`,
      ...(hasLanded ? [`    ${oneLine(homeRelative(file, host))}:${line}`] : []),
    ]),
  );
}

/** One entry for the files of a folder that a package manager or git filled, of which only sizes are known. */
function withPackagesFolded(extras: ExtraOutcome[]): ExtraOutcome[] {
  const groups = groupBy(extras, (extra) => {
    const folder = extra.grants.every(({ kind }) => kind === 'unshown') && PACKAGES.exec(extra.name)?.[0];
    return folder ? `${extra.agent} ${extra.project} ${extra.status} ${folder}` : extra;
  });
  return [...groups.values()].map(([first, ...others]) => {
    if (others.length === 0) return first;
    const name = PACKAGES.exec(first.name)?.[0] ?? first.name;
    const grant: Grant = { kind: 'unshown', setting: name, value: plural(others.length + 1, 'installed file') };
    return { ...first, name, grants: first.grants.length > 0 ? [grant] : [] };
  });
}
