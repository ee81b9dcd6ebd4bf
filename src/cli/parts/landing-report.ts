import type { Host } from '../../base/host.ts';
import { oneLine, plural } from '../../base/text.ts';
import type { LandResult } from '../../flows/land/index.ts';
import type { LandedSession } from '../../flows/land/sessions.ts';
import { isUnknownProject } from '../../session/adapter.ts';
import { asideLines } from './files-report.ts';
import { abridged, commandLine, listed, section } from './printing.ts';
import { statusCounts } from './session-lines.ts';
import { workOutcomeLines } from './work-report.ts';

// What is said once a landing is done.

function headline({ work = [], sessions, extras, operation }: LandResult): string {
  const { written, others } = statusCounts(sessions);
  if (!operation) return ['Nothing was changed.', ...others].join(' ');
  const files = extras.filter(({ status }) => status === 'new' || status === 'merged').length;
  const landed = [
    ...(work.some(({ status }) => status === 'applied') ? ["the sender's changes"] : []),
    ...(files > 0 ? [plural(files, 'file')] : []),
    ...written,
  ];
  return [landed.length > 0 ? `Landed ${listed(landed)}.` : 'Updated.', '"baton undo" reverses it.', ...others].join(
    ' ',
  );
}

export function outcomeLines(result: LandResult, host: Host): string[] {
  const { work = [], sessions, extras } = result;
  // Run in a subdirectory, git would silently skip the files outside it.
  const patches = extras.flatMap(({ kind, path, project = host.cwd }) =>
    kind === 'changes' && path ? [['git', ...(project === host.cwd ? [] : ['-C', project]), 'apply', path]] : [],
  );
  return [
    headline(result),
    ...work.flatMap(workOutcomeLines),
    ...section('Not landed yet', [
      ...new Set(
        sessions.flatMap(({ status, detail }) => (status === 'pending' && detail ? `  ${oneLine(detail)}` : [])),
      ),
    ]),
    ...section('Kept aside; put the real values in, or import an unmasked export', asideLines(extras, host, true)),
    ...section(
      'Secrets were masked here; fill them in',
      extras.flatMap(({ path, toFill = [] }) => toFill.map((place) => `  ${oneLine(`${path}: ${place}`)}`)),
    ),
    ...section(
      "The sender's uncommitted changes are saved, not applied. To apply them",
      patches.map((command) => `  ${commandLine(command, host.os)}`),
    ),
    ...remainderLines(result),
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

function remainderLines({ kind, extras, remaining }: LandResult): string[] {
  const needed = new Set(extras.map(({ status, needs, detail }) => status === 'withheld' && !detail && needs));
  if (kind === 'export' && (needed.has('trust') || needed.has('context') || remaining?.state))
    return ['Settings, memory and the like were left out. If the export is your own, import it again with --trust.'];
  return needed.has('context')
    ? ["The sender's memory of the project was left out. Import it again with --with-context to land that too."]
    : [];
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
  return section('To resume', abridged(commands, SHOWN_COMMANDS, '"baton sessions"'));
}
