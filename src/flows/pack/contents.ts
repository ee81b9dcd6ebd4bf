import { existsSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { adaptersOn } from '../../agents/index.ts';
import { realPath } from '../../base/disk.ts';
import { BatonError } from '../../base/errors.ts';
import type { Host } from '../../base/host.ts';
import { MAX_SESSIONS } from '../../base/limits.ts';
import { plural } from '../../base/text.ts';
import type { Contents } from '../../carriers/contents.ts';
import { withAccounts } from '../../session/accounts.ts';
import type { Adapter, Session } from '../../session/adapter.ts';
import { strayNotes } from '../../session/drift.ts';
import { readMachineExtras, readMemory } from '../../session/extras/read.ts';
import { findSessions, isInside, projectMatcher, type StoredSession, selectSessions } from '../select.ts';
import { type ChoiceOptions, withChoices } from './choosing.ts';
import { addWork, noteWorkLeftBehind } from './work.ts';

export interface ContentOptions extends ChoiceOptions {
  /** Without masks, an export is a whole copy: it also takes the files that baton knows nothing about. */
  redact?: boolean;
  /** The whole machine, or all of `project`, as an export. */
  all?: boolean;
  includeTemp?: boolean;
  /** Adds the projects' memory. */
  withContext?: boolean;
  /** Adds all the code that the remote lacks: unpushed commits, and staged, unstaged and untracked files. */
  withChanges?: boolean;
  /** Uncommitted files that stay behind all the same, by their paths on this machine. */
  leaveOut?: string[];
}

/** `staysBehind` is what an export leaves in the agents' folders. */
export type Gathered = Contents & { staysBehind?: string[] };

export async function gatherContents(host: Host, options: ContentOptions): Promise<Gathered> {
  const contents = await withChoices(
    host,
    options.all ? await wholeMachine(host, options) : await chosenSessions(host, options),
    options,
  );
  if (options.withChanges) await addWork(host, contents, options.leaveOut);
  else if (contents.kind === 'share') noteWorkLeftBehind(host, contents);
  return contents;
}

export function storedContents(host: Host, stored: StoredSession[]): Contents['sessions'] {
  return stored.map(({ adapter, session }) => ({
    adapter,
    session,
    files: (scan) => adapter.store.files(host, session, scan),
  }));
}

async function chosenSessions(host: Host, options: ContentOptions): Promise<Contents> {
  const { stored, problems } = await selectSessions(host, options);
  const adapters = options.withContext ? [...new Set(stored.map(({ adapter }) => adapter))] : [];
  const extras = adapters.flatMap((adapter) => readMemory(host, adapter, projectsOf(stored, adapter), problems));
  return { kind: 'share', sessions: storedContents(host, stored), extras, notes: problems };
}

async function wholeMachine(host: Host, options: ContentOptions): Promise<Gathered> {
  const { agent, project, includeTemp, redact } = options;
  const staysBehind: string[] = [];
  const agents = await adaptersOn(host, agent);
  const everyAccount = agents.flatMap((adapter) => withAccounts(host, adapter));
  const adapters = redact === false ? everyAccount : agents;
  const folders = new Set(adapters.map(({ store }) => store.dataDir(host)));
  for (const { label, store } of everyAccount) {
    if (!folders.has(store.dataDir(host)) && existsSync(store.dataDir(host)))
      staysBehind.push(`${label}, another account, which only a whole copy takes: ${store.dataDir(host)}`);
  }
  const found = await findSessions(host, { project }, adapters);
  const notes = [...found.problems];
  if (project === undefined)
    notes.push(...agents.flatMap((adapter) => strayNotes(host, adapter, sessionsOf(found.stored, adapter))));
  const isTemporary = includeTemp || project !== undefined ? () => false : temporaryMatcher(host);
  const isChosen = projectMatcher(host, project);
  const stored = found.stored.filter(({ session }) => !isTemporary(session.project));
  const temporary = found.stored.filter(({ session }) => isTemporary(session.project));
  if (temporary.length > 0) {
    const places = [...new Set(temporary.map(({ session }) => session.project))];
    const named = `${places.slice(0, 3).join(', ')}${places.length > 3 ? ' and others' : ''}`;
    notes.push(
      `Left out ${plural(temporary.length, 'session')} in temporary directories (${named}). --include-temp adds them.`,
    );
  }
  if (stored.length > MAX_SESSIONS)
    notes.push(`An import takes ${MAX_SESSIONS} sessions at a time, unless BATON_MAX_SESSIONS allows more.`);
  if (project !== undefined)
    notes.push('Left out the settings, instructions, commands and skills, which belong to no one project.');

  const extras = adapters.flatMap((adapter) =>
    readMachineExtras(host, adapter, {
      projects: projectsOf(stored, adapter),
      wantsProject: (path) => isChosen(path) && !isTemporary(path),
      sessions:
        stored.length < found.stored.length || project !== undefined
          ? new Set(stored.map(({ session }) => session.id))
          : undefined,
      isWholeMachine: project === undefined,
      isWholeCopy: redact === false,
      staysBehind,
      notes,
    }),
  );
  if (stored.length === 0 && extras.length === 0) {
    throw new BatonError(
      [`There is nothing to export ${project === undefined ? `from ${host.home}` : `in ${project}`}.`, ...notes].join(
        '\n',
      ),
    );
  }
  return { kind: 'export', sessions: storedContents(host, stored), extras, notes, staysBehind };
}

function sessionsOf(stored: StoredSession[], adapter: Adapter): Session[] {
  return stored.flatMap((item) => (item.adapter === adapter ? item.session : []));
}

function projectsOf(stored: StoredSession[], adapter: Adapter): string[] {
  return [...new Set(sessionsOf(stored, adapter).map(({ project }) => project))];
}

function temporaryMatcher(host: Host): (project: string) => boolean {
  const named = [host.env.TMPDIR, host.env.TEMP, tmpdir()].flatMap((path) => (path ? [path, realPath(path)] : []));
  const folders = [...named, '/tmp', '/var/tmp', '/private/tmp', '/var/folders', '/private/var/folders'];
  const homes = [host.home, realPath(host.home)];
  return (project) =>
    folders.some((folder) => isInside(project, folder, host)) && !homes.some((home) => isInside(project, home, host));
}
