import { clip } from '../base/clip.ts';
import { counted, formatBytes, oneLine, plural, revealed } from '../base/text.ts';
import type { Grant } from '../session/extras/grants.ts';
import type { SessionState } from '../session/state.ts';
import type { Finding } from '../view/page.ts';
import { amountOfWork, workRows } from '../work/rows.ts';
import type { Inspection } from './inspect.ts';

type Extra = Inspection['extras'][number];

const FATES: Record<Extra['needs'], string> = {
  none: 'lands',
  context: 'lands only with --with-context or --trust',
  trust: 'lands only with --trust',
  never: 'never lands',
};

const TITLE_WIDTH = 60;

/** The trust summary, for the terminal and the page alike. */
export function findingsOf(inspection: Inspection): Finding[] {
  const { message = '', masks, secrets, extras, notes, leftOut = {} } = inspection;
  const maskCounts = Object.entries(masks).map(([kind, count]) => `${count} ${kind}`);
  const heldBack = counted(inspection.notConversation);
  const granting = extras.filter(({ grants }) => grants.length > 0);
  const plain = extras.filter(({ grants }) => grants.length === 0);
  const findings: Finding[] = [
    { label: 'Bundle', text: originOf(inspection), tone: 'good' },
    {
      label: 'Secrets',
      text: secrets.length > 0 ? 'still present' : 'none found',
      tone: secrets.length > 0 ? 'bad' : 'good',
      rows: secrets.map(({ kind, count, place }) => [kind, `${count}x`, `in ${place}`]),
    },
    { label: 'Message', text: message ? 'from the sender' : '', values: [revealed(message).replace(/^/gm, '| ')] },
    { label: 'Masks', text: maskCounts.join(', ') || 'none' },
    { label: 'Not scanned', text: counted(inspection.unscanned), tone: 'warn' },
    { label: 'Left out', text: counted(leftOut) },
    { label: 'Held back', text: heldBack && `${heldBack} (dropped on landing, without --trust)`, tone: 'warn' },
    ...granting.map((extra) => grantFinding(`${nameOf(extra)}: ${FATES[extra.needs]}`, extra.grants)),
    ...groupState(inspection.state).map(({ owner, grants }) => grantFinding(`${owner}: ${FATES.trust}`, grants)),
    {
      label: 'Also',
      text: plain.length > 0 ? plural(plain.length, 'file') : '',
      tone: 'warn',
      rows: plain.map((extra) => [`${nameOf(extra)}: ${FATES[extra.needs]}`]),
    },
    ...inspection.work.flatMap((work): Finding[] => [
      { label: 'Work', text: `${amountOfWork(work)}; lands only with --apply`, tone: 'warn', rows: workRows(work) },
      grantFinding(work.grants.length > 0 ? `in the code: ${FATES.trust}` : '', work.grants),
    ]),
    sessionFinding(inspection),
    rootFinding(inspection),
    ...notes.map((text) => ({ label: 'Note', text })),
  ];
  return findings.filter(({ text }) => text !== '');
}

function originOf({ kind, bytes, os, createdAt, leftOut }: Inspection): string {
  const what = `${kind === 'export' ? 'an export' : 'a share'} of ${formatBytes(bytes)}`;
  if (leftOut) return `what would be sent from this machine: ${what}`;
  return `${what}, made on ${os} at ${createdAt.replace(/T(\d\d:\d\d)[\d:.]*Z/, ' $1 UTC')}; verified`;
}

function grantFinding(text: string, grants: Grant[]): Finding {
  return { label: 'Grants', text, tone: 'bad', values: grants.map(grantText) };
}

function sessionFinding({ sessions }: Inspection): Finding {
  const rows = sessions.map(({ agent, id, turns, bytes, title }) => {
    return [agent, id, plural(turns, 'turn'), formatBytes(bytes), clip(title, TITLE_WIDTH)];
  });
  return { label: 'Sessions', text: String(sessions.length), rows };
}

function rootFinding({ roots }: Inspection): Finding {
  const rows = roots.map((root) => {
    const git = root.role === 'project' ? root.git : undefined;
    const checkout = [git?.remote, git?.branch, git?.commit?.slice(0, 10), git?.dirty && 'dirty'];
    return [root.role, root.path, checkout.filter(Boolean).join(', ')];
  });
  return { label: 'Roots', text: "become the receiver's own on landing", rows };
}

export function nameOf({ agent, name }: { agent?: string; name: string }): string {
  return agent ? `${agent} ${name}` : name;
}

/** The whole value. Its lines are set off by a bar, so that none can pass for a line of the plan. */
export function grantText({ kind, setting, value }: Grant): string {
  const heading = `${kind === 'unshown' ? 'not shown:' : kind} ${revealed(setting).replaceAll('\n', '\\n')}:`;
  const lines = revealed(value).split('\n');
  if (lines.length === 1) return `${heading} ${lines[0]}`;
  if (lines.at(-1) === '') lines.pop();
  return [heading, ...lines.map((line) => `  | ${line}`)].join('\n');
}

/** Lists a value once, under the session that has it or the number of those that do. */
export function groupState(state: SessionState[]): { owner: string; grants: Grant[] }[] {
  const values = new Map<string, { agent: string; ids: string[]; grant: Grant }>();
  for (const { agent, id, grants } of state) {
    for (const grant of grants) {
      const key = `${agent} ${grant.setting}\n${grant.value}`;
      if (!values.get(key)?.ids.push(id)) values.set(key, { agent, ids: [id], grant });
    }
  }
  const groups = new Map<string, Grant[]>();
  for (const { agent, ids, grant } of values.values()) {
    const owner = oneLine(ids.length === 1 ? `${agent} session ${ids[0]}` : `${agent}, each in ${ids.length} sessions`);
    if (!groups.get(owner)?.push(grant)) groups.set(owner, [grant]);
  }
  return [...groups].map(([owner, grants]) => ({ owner, grants }));
}
