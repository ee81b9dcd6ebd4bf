import type { Host } from '../../base/host.ts';
import { Tally } from '../../base/tally.ts';
import { oneLine, plural } from '../../base/text.ts';
import { grantText, groupState, nameOf } from '../../flows/findings.ts';
import type { LandReport, LandResult } from '../../flows/land/index.ts';
import type { LandedSession } from '../../flows/land/sessions.ts';
import type { Grant } from '../../session/extras/grants.ts';
import type { ExtraOutcome } from '../../session/extras/land.ts';
import { isUnknownProject } from '../../session/unknown-project.ts';
import { messageLines } from './message.ts';
import { abridged, commandLine, counted, labelled, table } from './printing.ts';
import { asideLines, withoutRepeats, withPackagesFolded } from './setup-report.ts';
import { plannedWorkLines, workOutcomeLines } from './work-report.ts';

const EXTRA_STATUS: Record<ExtraOutcome['status'], string> = {
  new: 'new',
  merged: 'merged into yours',
  unchanged: 'unchanged',
  kept: 'yours is kept',
  withheld: 'left out',
  aside: 'kept aside',
};

export function planLines({
  work = [],
  message,
  sessions,
  projects,
  extras,
  state = [],
  leftOut,
  cleanUps,
  notes,
}: LandReport): string[] {
  const places = projects.map(({ from, to, reason }) =>
    from === to ? [to] : [from, '→', to, reason === 'remote' ? '(found by its remote)' : ''],
  );
  const rows = sessions.map(({ status, agent, id, turns, title, project }) => {
    return [
      status,
      agent,
      id,
      plural(turns, 'turn'),
      title.slice(0, 60),
      status === 'updated' ? `(yours, in ${project})` : '',
    ];
  });
  const lines = table(rows, '  ');
  const where = (isOwn: boolean): string[] => lines.filter((_, at) => (sessions[at].status === 'updated') === isOwn);
  const whose = ({ project }: ExtraOutcome): string => (project && projects.length > 1 ? ` of ${project}` : '');
  return [
    ...messageLines(message),
    // A change to one of the user's own sessions is never abridged.
    ...section('Sessions', [...where(true), ...abridged(where(false))]),
    ...section('Projects', abridged(table(places, '  '), 40)),
    ...work.flatMap((each) => plannedWorkLines(each, grantLines)),
    // Never abridged: this is what the user agrees to run.
    ...section(
      'Also',
      withPackagesFolded(extras).flatMap((extra) => [
        `  ${oneLine(`${nameOf(extra)}${whose(extra)}: ${statusOf(extra)}`)}`,
        ...grantLines(extra.status === 'withheld' ? [] : extra.grants),
      ]),
    ),
    ...section('Kept aside, so that no mask runs or decides anything', asideLines(extras)),
    ...section(
      'Stored state, which takes effect on resume',
      withoutRepeats(groupState(state)).flatMap(({ owner, grants }) => [`  ${owner}`, ...grantLines(grants)]),
    ),
    ...labelled('Left out', counted(leftOut)),
    ...cleanUps.flatMap(({ agent, deletesOn, setting }) =>
      labelled(
        'Clean-up',
        `${agent} deletes these on ${deletesOn} unless they are used. --keep raises its ${setting}.`,
      ),
    ),
    ...[...new Set(sessions.flatMap(({ detail }) => detail ?? [])), ...notes].flatMap((note) => labelled('Note', note)),
  ];
}

export function section(title: string, lines: string[]): string[] {
  return lines.length > 0 ? [`${title}:`, ...lines] : [];
}

export function grantLines(grants: Grant[]): string[] {
  return grants.flatMap((grant) => grantText(grant).split('\n')).map((line) => `    ${line}`);
}

function statusOf({ status, needs, detail, kept = [] }: ExtraOutcome): string {
  if (detail) return `${EXTRA_STATUS[status]}; ${detail}`;
  if (status !== 'withheld') return EXTRA_STATUS[status] + (kept.length > 0 ? `, keeping your ${kept.join(', ')}` : '');
  if (needs === 'never') return 'left out; baton never lands it';
  return `left out; ${needs === 'context' ? '--with-context or --trust' : '--trust'} lands it`;
}

export function outcomeLines({ work = [], sessions, extras, operation }: LandResult, host: Host): string[] {
  const statuses = new Tally();
  for (const { status } of sessions) statuses.add(status);
  const tally = Object.entries(statuses.toJSON())
    .map(([status, count]) => `${count} ${status}`)
    .join(', ');
  // Run in a subdirectory, git would silently skip the files outside it.
  const patches = extras.flatMap(({ kind, path, project = host.cwd }) =>
    kind === 'changes' && path ? [['git', ...(project === host.cwd ? [] : ['-C', project]), 'apply', path]] : [],
  );
  return [
    operation
      ? `Landed${tally && `: ${tally}`}. "baton undo" reverses it.`
      : `Nothing was changed${tally && `: ${tally}`}.`,
    ...work.flatMap(workOutcomeLines),
    ...section('Not landed yet', [
      ...new Set(
        sessions.flatMap(({ status, detail }) => (status === 'pending' && detail ? `  ${oneLine(detail)}` : [])),
      ),
    ]),
    ...section('Kept aside; put the real values in, or import an unmasked export', asideLines(extras)),
    ...section(
      'Secrets were masked here; fill them in',
      extras.flatMap(({ path, toFill = [] }) => toFill.map((place) => `  ${oneLine(`${path}: ${place}`)}`)),
    ),
    ...section(
      "The sender's uncommitted changes are saved, not applied. To apply them",
      patches.map((command) => `  ${commandLine(command, host.os)}`),
    ),
    ...(extras.some(({ status, needs }) => status === 'withheld' && needs === 'context')
      ? ["The sender's memory of the project was left out. Import it again with --with-context to land that too."]
      : []),
    ...resumeLines(
      sessions.filter(({ continueIn }) => !continueIn),
      host,
    ),
    ...section(
      'Its agent is not installed. To continue in another',
      abridged(sessions.flatMap(conversionLine), SHOWN_COMMANDS),
    ),
  ];
}

const SHOWN_COMMANDS = 5;

function conversionLine({ id, status, continueIn: [first, ...others] = [] }: LandedSession): string[] {
  if (!first) return [];
  const command = status === 'pending' ? 'Import it again with' : `baton convert ${commandLine([id], 'linux')}`;
  return [`  ${command} --to ${first}${others.length > 0 ? `   # or ${others.join(', ')}` : ''}`];
}

export function resumeLines(
  sessions: (Pick<LandedSession, 'project' | 'resume'> & { status: string })[],
  { os, cwd }: Host,
): string[] {
  const ready = sessions.filter(({ status, resume }) => status !== 'pending' && resume.length > 0);
  const commands = ready.map(({ project, resume }) => {
    if (isUnknownProject(project))
      return `  ${commandLine(resume, os)}  # in its own directory, which was not recorded`;
    const change = project === cwd ? '' : `${commandLine(['cd', project], os)}${os === 'windows' ? ';' : ' &&'} `;
    return `  ${change}${commandLine(resume, os)}`;
  });
  return section('To resume', abridged(commands, SHOWN_COMMANDS));
}
