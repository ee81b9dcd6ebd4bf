import type { Host } from '../../base/host.ts';
import { groupState, inBrief } from '../../flows/findings.ts';
import type { LandReport } from '../../flows/land/index.ts';
import type { Placement } from '../../flows/land/placement.ts';
import type { LandedSession } from '../../flows/land/sessions.ts';
import { hasState, realLosses } from '../../session/counts.ts';
import { asideLines, grantLines, landingFileLines, withheldLines } from './files-report.ts';
import { abridged, counted, labelled, section, table } from './printing.ts';
import { messageLines, oneSessionLines, sessionRow, sessionRows, statusWord } from './session-lines.ts';
import { plannedWorkLines, workWarnings } from './work-report.ts';

const FATES: Record<LandedSession['status'], string> = {
  new: 'as a new session',
  updated: 'as an addition to your own session',
  forked: 'as a second copy, since yours has gone on differently,',
  unchanged: 'nothing new: the session is already',
  pending: 'not yet; it would go',
};

const SHORT_LIST = 20;

/** What the reader may have to act on comes first, and then what lands. */
export function planLines(report: LandReport, host: Host): string[] {
  const { work = [], message, sessions, projects, extras, state = [] } = report;
  const files = landingFileLines(report, host);
  const isLong = files.length > SHORT_LIST;
  const stored = groupState(inBrief(state)).flatMap(({ owner, grants }) => [`  ${owner}`, ...grantLines(grants)]);
  return [
    // Further down, these would push the rest off the screen before the question.
    ...section('Stored state, which takes effect on resume', stored),
    ...(isLong ? files : []),
    ...messageLines('Message from the sender', message),
    ...attentionLines(report, host),
    ...(sessions.length === 1 && projects.length === 1
      ? handOffLines(sessions[0], projects[0])
      : listLines(sessions, projects)),
    ...work.flatMap(plannedWorkLines),
    ...(isLong ? labelled('Files', 'settings and other files land too, as listed above') : files),
    ...section('Kept aside, so that no mask runs or decides anything', asideLines(extras, host)),
    ...labelled(
      'State',
      state.length > 0 ? 'the sessions keep their stored permissions and settings, listed above' : '',
    ),
  ];
}

function attentionLines(report: LandReport, host: Host): string[] {
  const { kind, work = [], sessions, leftOut, cleanUps, notes } = report;
  const trust = kind === 'export' ? ', which need --trust' : '';
  return [
    ...work.flatMap(workWarnings),
    ...[...new Set(sessions.flatMap(({ detail }) => detail ?? [])), ...notes].flatMap((note) => labelled('Note', note)),
    ...labelled('Left out', counted(realLosses(leftOut))),
    ...withheldLines(report, host),
    ...labelled('Left out', hasState(leftOut) ? `the permissions and settings stored in sessions${trust}` : ''),
    ...cleanUps.flatMap(({ agent, deletesOn, setting }) =>
      labelled('Clean-up', `${agent} deletes unused sessions from ${deletesOn}. --keep raises its ${setting}.`),
    ),
  ];
}

function handOffLines(session: LandedSession, placement: Placement): string[] {
  const { from, to } = placement;
  return [
    ...oneSessionLines(session),
    ...labelled('Lands', `${FATES[session.status]} in ${session.project}`),
    ...labelled('Paths', from === to ? '' : placeRow(placement).join(' ')),
  ];
}

function placeRow({ from, to, reason }: Placement): string[] {
  return from === to ? [to] : [from, '→', to, reason === 'remote' ? '(found by its remote)' : ''];
}

function listLines(sessions: LandedSession[], projects: Placement[]): string[] {
  const having = (...wanted: string[]): LandedSession[] => sessions.filter(({ status }) => wanted.includes(status));
  const same = having('unchanged').length;
  // A change to one of the user's own sessions is never folded away.
  const own = having('updated').map((each) => [
    statusWord(each.status),
    ...sessionRow(each),
    `(yours, in ${each.project})`,
  ]);
  const rows = [
    ...table(own, '  '),
    ...sessionRows(having('new', 'forked', 'pending'), sessionRow, ({ status }) => [statusWord(status)]),
  ];
  return [
    ...(rows.length > 0
      ? section('Sessions', [...rows, ...(same > 0 ? [`  and ${same} already here`] : [])])
      : labelled('Sessions', same > 0 ? `${same} already here` : '')),
    ...section('Projects', abridged(table(projects.map(placeRow), '  '), 40)),
  ];
}
