import { isAgent, registrationOf } from '../agents/index.ts';
import { groupBy, totalLength } from '../base/collections.ts';
import { counted, formatBytes, oneLine, plural, revealed } from '../base/text.ts';
import { clip } from '../base/width.ts';
import { MANIFEST } from '../bundle/names.ts';
import { EXPOSED, MASK_START } from '../redact/masks.ts';
import { osOfPath, tailOf } from '../rewrite/index.ts';
import { realLosses } from '../session/counts.ts';
import type { Grant } from '../session/extras/grants.ts';
import type { SessionState } from '../session/state.ts';
import type { Finding } from '../view/page.ts';
import { type MaskedSecret, placeOfFile } from '../view/survey.ts';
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
const MOST_TURNS = 5;

/** The summary, for the terminal and the page alike. What a teammate needs comes first, unless a secret is exposed. */
export function findingsOf(inspection: Inspection): Finding[] {
  const { message = '', extras, notes, leftOut = {} } = inspection;
  const heldBack = counted(inspection.notConversation);
  const granting = extras.filter(({ grants }) => grants.length > 0);
  const plain = extras.filter(({ grants }) => grants.length === 0);
  const findings: Finding[] = [
    exposedFinding(inspection),
    { label: 'Message', text: message ? 'from the sender' : '', values: [revealed(message).replace(/^/gm, '| ')] },
    editedFinding(inspection),
    ...codeFindings(inspection),
    importFinding(inspection),
    ...granting.map((extra) => grantFinding(`${nameOf(extra)}: ${FATES[extra.needs]}`, extra.grants)),
    ...groupState(inspection.state).map(({ owner, grants }) => grantFinding(`${owner}: ${FATES.trust}`, grants)),
    ...inspection.work.map(({ grants }) =>
      grantFinding(grants.length > 0 ? `in the code: ${FATES.trust}` : '', grants),
    ),
    {
      label: 'Also',
      text: plain.length > 0 ? plural(plain.length, 'file') : '',
      tone: 'warn',
      rows: plain.map((extra) => [`${nameOf(extra)}: ${FATES[extra.needs]}`]),
    },
    { label: 'Held back', text: heldBack && `${heldBack} (dropped on landing, without --trust)`, tone: 'warn' },
    maskedFinding(inspection),
    { label: 'Not scanned', text: counted(inspection.unscanned), tone: 'warn' },
    { label: 'Left out', text: counted(realLosses(leftOut)) },
    rootFinding(inspection),
    { label: 'Bundle', text: originOf(inspection), tone: 'good' },
    ...notes.map((text) => ({ label: 'Note', text })),
  ];
  return findings.filter(({ text }) => text !== '');
}

const isExposed = ({ kind }: MaskedSecret): boolean => kind.startsWith(EXPOSED);

/** Such as `DATABASE_URL`, `from .env, turn 1 (password#2)`. */
export function secretItems(secrets: MaskedSecret[], { sessions }: Inspection) {
  return secrets.map(({ mask, kind, name, source, turns }) => {
    const numbers = turns.slice(0, MOST_TURNS).map(({ session, turn }, index) => {
      const isNamed = sessions.length > 1 && session !== turns[index - 1]?.session;
      return isNamed ? `${turn} of ${session.slice(0, 8)}` : turn;
    });
    const [first, ...later] = numbers;
    const more = turns.length > MOST_TURNS ? ` and ${turns.length - MOST_TURNS} more` : '';
    const again = later.length > 0 ? `; also in turn${later.length > 1 ? 's' : ''} ${later.join(', ')}${more}` : '';
    return {
      name: `${name ?? (kind === 'custom' ? 'a text that the sender chose' : kind.replace(EXPOSED, ''))},`,
      detail: `from ${source}${first ? `, turn ${first}` : ''}${again} (${mask.slice(MASK_START.length, -1)})`,
      place: mask,
    };
  });
}

function exposedFinding(inspection: Inspection): Finding {
  const exposed = inspection.masked.filter(isExposed);
  const kinds = new Set(exposed.map(({ kind }) => kind));
  // The scan also covers what no view shows.
  const isAllRead = inspection.edited && Object.keys(inspection.notConversation).length === 0;
  const others = inspection.secrets.filter(
    ({ kind, place }) => !isAllRead || place === MANIFEST || !kinds.has(EXPOSED + kind),
  );
  return {
    label: 'Secrets',
    text: inspection.secrets.length > 0 ? 'still present' : '',
    tone: 'bad',
    items: secretItems(exposed, inspection),
    rows: others.map(({ kind, count, place }) => [kind, `${count}x`, `in ${place}`]),
  };
}

function maskedFinding(inspection: Inspection): Finding {
  const masked = inspection.masked.filter((secret) => !isExposed(secret));
  const items = secretItems(masked, inspection);
  if (inspection.secrets.length > 0)
    return { label: 'Masked', text: masked.length > 0 ? plural(masked.length, 'secret') : '', items };
  const text = masked.length > 0 ? `${masked.length} masked; a fresh scan finds no other` : 'none found';
  return { label: 'Secrets', text, tone: 'good', items };
}

function editedFinding({ edited }: Inspection): Finding {
  if (!edited) return { label: 'Edited', text: 'not listed for a bundle of this size; --html lists the files' };
  const hasSeveral = edited.some(({ project }) => project !== edited[0].project);
  const items = edited.map(({ project, path, edits, added, removed }) => ({
    name: path,
    detail: `+${added} −${removed}${edits > 1 ? ` in ${edits} edits` : ''}${hasSeveral ? `, from ${project}` : ''}`,
    place: placeOfFile(project, path),
  }));
  return {
    label: 'Edited',
    text: edited.length > 0 ? plural(edited.length, 'file') : "no files, by the agent's editing tools",
    items,
  };
}

function codeFindings({ roots, work, extras, edited = [] }: Inspection): Finding[] {
  const projects = roots.filter((root) => root.role === 'project');
  const hasPatch = extras.some(({ kind }) => kind === 'changes');
  const states = projects.flatMap(({ path, git }) => {
    const isCarried = hasPatch || work.some(({ project }) => tailOf(path, project, osOfPath(project)));
    if (!git)
      return !isCarried && edited.some(({ project }) => project === path)
        ? [[path, 'no git state is known, and the edited files are not in the bundle']]
        : [];
    const where = [git.branch, git.commit && `at ${git.commit.slice(0, 10)}`, git.remote && `of ${git.remote}`];
    const changes = !git.dirty
      ? 'nothing uncommitted'
      : isCarried
        ? 'with uncommitted changes'
        : 'its uncommitted changes are not in the bundle';
    return [[path, [where.filter(Boolean).join(' '), changes].filter(Boolean).join('; ')]];
  });
  return [
    projects.length === 1
      ? { label: 'Code', text: states[0]?.[1] ?? '' }
      : { label: 'Code', text: states.length > 0 ? plural(states.length, 'project') : '', rows: states },
    ...work.map(
      (each): Finding => ({
        label: 'Changes',
        text: `${amountOfWork(each)}; lands only with --apply`,
        tone: 'warn',
        rows: workRows(each),
      }),
    ),
  ];
}

function importFinding({ sessions, extras, work, state }: Inspection): Finding {
  const files = extras.filter(({ needs }) => needs === 'none').length;
  const readOnly = sessions.filter(({ agent }) => isAgent(agent) && registrationOf(agent).isOnlyRead).length;
  const landing = [plural(sessions.length - readOnly, 'conversation'), ...(files > 0 ? [plural(files, 'file')] : [])];
  const flags = [
    readOnly > 0 && `--to AGENT lands ${plural(readOnly, 'conversation')} of an agent that baton cannot write to`,
    work.length > 0 && 'the code needs --apply',
    extras.some(({ needs }) => needs === 'context') && 'memory needs --with-context',
    (state.length > 0 || extras.some(({ needs }) => needs === 'trust')) && 'settings need --trust',
  ].filter(Boolean);
  const rows = sessions.map(({ agent, id, turns, bytes, title }) => {
    return [agent, id, plural(turns, 'turn'), formatBytes(bytes), clip(title, TITLE_WIDTH)];
  });
  return {
    label: 'Import',
    text: `lands ${landing.join(' and ')}; ${flags.join(', ') || 'no code or settings change'}`,
    rows,
  };
}

function originOf({ kind, bytes, os, createdAt, leftOut }: Inspection): string {
  const what = `${kind === 'export' ? 'an export' : 'a share'} of ${formatBytes(bytes)}`;
  if (leftOut) return `what would be sent from this machine: ${what}`;
  return `${what}, made on ${os} at ${createdAt.replace(/T(\d\d:\d\d)[\d:.]*Z/, ' $1 UTC')}; verified`;
}

function grantFinding(text: string, grants: Grant[]): Finding {
  return { label: 'Grants', text, tone: 'bad', values: grants.map(grantText) };
}

function rootFinding({ roots }: Inspection): Finding {
  const rows = roots.map((root) => [root.role === 'data' ? root.agent : root.role, root.path]);
  return { label: 'Folders', text: "become the receiver's own on landing", rows };
}

export function nameOf({ agent, name }: { agent?: string; name: string }): string {
  return agent ? `${agent} ${name}` : name;
}

/** The lines of a text, set off by a bar so that none can pass for a line of baton's. */
export function barred(text: string): string[] {
  return text === ''
    ? []
    : revealed(text)
        .replace(/\n$/, '')
        .split('\n')
        .map((line) => `  | ${line}`);
}

/** The whole value. */
export function grantText({ kind, setting, value }: Grant): string {
  const heading = `${kind === 'unshown' ? 'not shown:' : kind} ${revealed(setting).replaceAll('\n', '\\n')}:`;
  return value.includes('\n') ? [heading, ...barred(value)].join('\n') : `${heading} ${revealed(value)}`;
}

/** The values that each agent's sessions store, without repeats. The short values of one setting share a line. */
export function groupState(state: SessionState[]): { owner: string; grants: Grant[] }[] {
  return [...groupBy(state, ({ agent }) => agent)].map(([agent, sessions]) => {
    const distinct = new Map(
      sessions.flatMap(({ grants }) => grants.map((grant) => [`${grant.setting}\n${grant.value}`, grant] as const)),
    );
    const lines = groupBy(distinct.values(), (grant) => (/^.{0,80}$/.test(grant.value) ? grant.setting : grant));
    return {
      owner: oneLine(
        sessions.length === 1 ? `${agent} session ${sessions[0].id}` : `${sessions.length} ${agent} sessions`,
      ),
      grants: [...lines.values()].map((each) => ({ ...each[0], value: each.map(({ value }) => value).join('  |  ') })),
    };
  });
}

const CHECKPOINT = /^(checkpoints\/|file[-_]history)/;
const PROMPTS: Grant = { kind: 'unshown', setting: 'system prompts', value: 'text for the model; --json has it' };
const CHECKPOINTS: Grant = {
  kind: 'unshown',
  setting: 'checkpoints',
  value: 'a rewind restores the files that they name; --json has them',
};
/** About two screens. */
const MOST_BULK_CHARACTERS = 8000;

/** For a terminal. Stored prompts and checkpoints are only named where they would bury the permissions beside them. */
export function inBrief(state: SessionState[]): SessionState[] {
  const brief = (grant: Grant): Grant =>
    grant.kind === 'prompt' ? PROMPTS : CHECKPOINT.test(grant.setting) ? CHECKPOINTS : grant;
  const bulk = state.flatMap(({ grants }) => grants.filter((grant) => brief(grant) !== grant));
  if (totalLength(bulk.flatMap(({ setting, value }) => [setting, value])) <= MOST_BULK_CHARACTERS) return state;
  return state.map((session) => ({ ...session, grants: session.grants.map(brief) }));
}
