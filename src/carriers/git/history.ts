import * as v from 'valibot';
import { type ProjectRoot, projectAt } from '../../bundle/manifest.ts';
import { tailOf } from '../../rewrite/index.ts';
import { TRANSCRIPT } from '../../session/adapter.ts';
import type { LogMark } from '../../session/lineage.ts';
import type { Cipher } from './cipher.ts';
import { fitsName, framesOf, INDEX, indexSchema, type PushedSession, type PushIndex, parsePushFile } from './format.ts';
import { PLAIN_FILE, type Repository, type TreeEntry } from './repository.ts';

export interface Push extends PushIndex {
  id: string;
}

/** A session as one push left it. */
export interface Version {
  push: Push;
  position: number;
  session: PushedSession;
  transcript: LogMark;
  base?: Version;
  /** No later version adds to it. */
  isTip: boolean;
}

/** What is wrong with a history, in words that follow "is damaged:". */
export class HistoryFault extends Error {}

export const sessionKey = ({ agent, id }: { agent: string; id: string }): string => `${agent} ${id}`;

/** The same for versions that have the same turns. */
const turnsKey = ({ session, transcript }: Version): string => `${sessionKey(session)} ${transcript.mark}`;

/** Every version in a commit's entries, oldest first. All but the frames' content is checked. */
export async function readVersions(repository: Repository, cipher: Cipher, entries: TreeEntry[]): Promise<Version[]> {
  const folders = new Map<string, Map<string, TreeEntry>>();
  for (const entry of entries) {
    if (entry.mode !== PLAIN_FILE || /(^|[\\/])(\.\.?|\.git)([\\/]|$)/i.test(entry.path))
      throw new HistoryFault(`its entry ${JSON.stringify(entry.path)} is not a plain file inside the store`);
    const file = parsePushFile(entry.path);
    if (file) folders.set(file.push, (folders.get(file.push) ?? new Map()).set(file.name, entry));
  }
  const indexes = [...folders].map(([id, files]) => {
    const index = files.get(INDEX);
    if (!index) throw new HistoryFault(`${id} has no index`);
    return { id, files, oid: index.oid };
  });
  const pushes: Push[] = [];
  for await (const [{ id, files }, stored] of repository.blobs(indexes)) {
    const push = { ...(await readIndex(id, stored, cipher)), id };
    const missing = framesOf(push).find((name) => !files.has(name));
    if (missing) throw new HistoryFault(`${id}/${missing} is missing`);
    checkRoots(push);
    pushes.push(push);
  }
  return link(pushes);
}

export async function verifyFrames(repository: Repository, frames: { path: string; oid: string }[]): Promise<void> {
  for await (const [{ path }, stored] of repository.blobs(frames))
    if (!fitsName(stored, `${parsePushFile(path)?.name}`)) throw new HistoryFault(`${path} does not match its hash`);
}

export async function readIndex(id: string, stored: Buffer, cipher: Cipher): Promise<PushIndex> {
  try {
    return v.parse(indexSchema, JSON.parse((await cipher.unlock(stored, id)).toString()));
  } catch (error) {
    const place = v.isValiError(error) ? v.getDotPath(error.issues[0]) : undefined;
    if (place?.endsWith('.name')) throw new HistoryFault(`the index of ${id} names a file outside its session`);
    throw new HistoryFault(`the index of ${id} ${place ? `has a wrong or missing ${place}` : 'cannot be read'}`);
  }
}

/** The versions of the `wanted` sessions, oldest first. */
export function link(pushes: Push[], wanted = (_session: PushedSession): boolean => true): Version[] {
  const versions = new Map<string, Version>();
  for (const push of pushes.toSorted((a, b) => (a.createdAt < b.createdAt ? -1 : 1))) {
    push.sessions.forEach((session, position) => {
      if (session.isForgotten || !wanted(session)) return;
      const transcript = session.files.find(({ name }) => name === TRANSCRIPT)?.log;
      if (!transcript || push.roots[session.project]?.role !== 'project')
        throw new HistoryFault(`${push.id} lists a session with no transcript or project`);
      versions.set(`${push.id} ${position}`, { push, position, session, transcript, isTip: true });
    });
  }
  for (const version of versions.values()) {
    const { base } = version.session;
    if (!base) continue;
    version.base = versions.get(`${base.push} ${base.session}`);
    // A base is always shorter, which also rules out a loop.
    if (!version.base || version.base.transcript.records >= version.transcript.records)
      throw new HistoryFault(`${version.push.id} continues ${base.push}, which is missing or does not fit`);
    version.base.isTip = false;
  }
  // Two pushes that did not know of each other may have stored the same turns.
  const met = new Set([...versions.values()].flatMap((version) => (version.isTip ? [] : turnsKey(version))));
  for (const version of versions.values()) {
    if (met.has(turnsKey(version))) version.isTip = false;
    met.add(turnsKey(version));
  }
  return [...versions.values()];
}

function checkRoots(push: Push): void {
  for (const root of push.roots) {
    if (root.role === 'home' || root.role === 'data') continue;
    const project = root.role === 'folder' ? push.roots[root.project] : root;
    if (project?.role !== 'project' || !placeInProject(push, project))
      throw new HistoryFault(`${push.id} points to a directory outside the project`);
  }
}

/** The folders that lead from the top of the project to a session's directory. */
export function placeInProject(
  { workTrees }: Pick<Push, 'workTrees'>,
  { path, os }: ProjectRoot,
): string[] | undefined {
  const tails = workTrees.map((tree) => tailOf(path, tree, os)).filter((tail) => tail !== undefined);
  return tails.sort((a, b) => a.length - b.length)[0];
}

/** A version and all that it adds to, oldest first. */
export function chainOf(version: Version): Version[] {
  const chain: Version[] = [];
  for (let link: Version | undefined = version; link; link = link.base) chain.push(link);
  return chain.reverse();
}

/** The innermost checkout that held a project. A home that is kept in git is none. */
export function checkoutAround({ roots }: Pick<Push, 'roots'>, { path, os }: ProjectRoot): ProjectRoot | undefined {
  const isHome = (folder: string): boolean => roots.some((root) => root.role === 'home' && root.path === folder);
  return roots
    .flatMap((root) => (root.role === 'project' && root.git && !isHome(root.path) ? root : []))
    .filter((root) => tailOf(path, root.path, os))
    .sort((a, b) => b.path.length - a.path.length)[0];
}

/** The state of the code when a version was pushed. */
export function checkoutOf({ push, session }: Version): Push['checkout'] {
  const { remote, ...state } = checkoutAround(push, projectAt(push, session.project))?.git ?? push.checkout;
  return state;
}

export const pushesOf = (versions: Version[]): Push[] => [...new Set(versions.map(({ push }) => push))];

/** The versions to which none of the others adds, each set of turns once. */
export function withoutPassed(versions: Version[]): Version[] {
  const passed = new Set<string>();
  const walked = new Set<Version>();
  for (const version of versions) {
    for (let link = version.base; link && !walked.has(link); link = link.base) {
      walked.add(link);
      passed.add(turnsKey(link));
    }
  }
  return versions.filter((version) => !passed.has(turnsKey(version)) && passed.add(turnsKey(version)));
}
