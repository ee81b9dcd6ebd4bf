import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { isFolder, readText } from '../../base/disk.ts';
import { BatonError } from '../../base/errors.ts';
import { type Host, stateDir } from '../../base/host.ts';
import { plural } from '../../base/text.ts';
import { commit } from '../../journal/index.ts';
import { Stage } from '../../journal/stage.ts';
import { osOfPath } from '../../rewrite/index.ts';
import { isUnknownProject, type Problem, type ProjectMove } from '../../session/adapter.ts';
import { Drafts } from '../../session/extras/drafts.ts';
import { Scan } from '../../session/stores/scan.ts';
import { type FlowOptions, hostOf, typedFolder } from '../options.ts';
import { isInside, type StoredSession } from '../select.ts';
import { findMoves } from './whereabouts.ts';

export interface MissingProject {
  project: string;
  /** One for each checkout of the same repository that it may have become. */
  moves: ProjectMove[];
}

/** The folders that their owner has called gone, a line each. */
const goneFile = (host: Host): string => join(stateDir(host), 'gone.txt');
const goneFolders = (host: Host): string[] => readText(goneFile(host))?.match(/^.*\S.*$/gm) ?? [];

function isMissing(host: Host, project: string): boolean {
  const isHere = (): boolean => (osOfPath(project) === 'windows') === (host.os === 'windows') && isFolder(project);
  return !isUnknownProject(project) && new Scan().read(project, isHere) === false;
}

/** One problem for each agent that has sessions in a directory that is missing, and not known to be gone. */
export async function missingProjects(
  host: Host,
  stored: StoredSession[],
): Promise<(Problem & { agent: string; missing: MissingProject })[]> {
  const gone = goneFolders(host);
  const projects = [...new Set(stored.map(({ session }) => session.project))].filter(
    (project) => isMissing(host, project) && !gone.some((folder) => isInside(project, folder, host)),
  );
  const found = await findMoves(host, projects, stored);
  return projects.flatMap((project) => {
    const moves = found.get(project) ?? [];
    const agents = stored.flatMap(({ adapter, session }) => (session.project === project ? adapter.name : []));
    const what = existsSync(project) ? 'is not a directory' : 'is missing';
    const where = moves.length > 0 ? ` Its repository is now at ${moves.map(({ to }) => to).join(' or ')}.` : '';
    const paths = [moves[0]?.from ?? project, moves.length === 1 ? moves[0].to : 'NEW_DIRECTORY'];
    const message = `The directory ${project} ${what}, so its ${plural(agents.length, 'session')} cannot be resumed there.${where}`;
    const fix = ['baton', 'mv', '--state-only', ...paths];
    return [...new Set(agents)].map((agent) => ({ agent, message, fix, missing: { project, moves } }));
  });
}

/** Stops `doctor` from reporting a missing folder and the projects in it. Returns the operation's id for `undo`. */
export async function markGone(typed: string, missing: string[], options: FlowOptions): Promise<string | undefined> {
  const host = hostOf(options);
  const folder = typedFolder(host, typed);
  if (goneFolders(host).some((gone) => isInside(folder, gone, host))) return undefined;
  if (!isMissing(host, folder)) throw new BatonError(`${folder} is still there. Name a directory that is missing.`);
  if (!missing.some((project) => isInside(project, folder, host)))
    throw new BatonError(`No session belongs to ${folder}. "baton doctor" names the directories that are missing.`);
  const stage = new Stage(host, {});
  try {
    const drafts = new Drafts();
    drafts.write(goneFile(host), [...goneFolders(host), folder, ''].join('\n'));
    const request = { kind: 'repair' as const, summary: `${folder} is gone`, sessions: [] };
    return (await commit(host, request, drafts.changes(stage), { signal: options.signal }))?.id;
  } finally {
    stage.discard();
  }
}
