import * as v from 'valibot';
import type { ProjectRoot } from '../../bundle/manifest.ts';
import { tailOf } from '../../rewrite/index.ts';
import { TRANSCRIPT } from '../../session/adapter.ts';
import type { Cipher } from './cipher.ts';
import { INDEX, indexSchema, type LogMark, type PushIndex, parsePushFile, type StoredSession } from './format.ts';
import { PLAIN_FILE, type Repository, type TreeEntry } from './repository.ts';

export interface Push extends PushIndex {
  id: string;
  /** By name, without the cipher's suffix. */
  files: Map<string, TreeEntry>;
}

/** A session as one push left it. */
export interface Version {
  push: Push;
  position: number;
  session: StoredSession;
  transcript: LogMark;
  base?: Version;
  /** No later version adds to it. */
  isTip: boolean;
}

/** What is wrong with a history, in words that follow "is damaged:". */
export class HistoryFault extends Error {}

export const sessionKey = ({ agent, id }: { agent: string; id: string }): string => `${agent} ${id}`;

/** The same for versions that have the same turns. */
export const turnsKey = ({ session, transcript }: Version): string => `${sessionKey(session)} ${transcript.mark}`;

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
  for await (const [{ id, files }, stored] of repository.blobs(indexes))
    pushes.push({ ...(await readIndex(id, stored, cipher)), id, files });
  return link(pushes.sort((a, b) => (a.createdAt < b.createdAt ? -1 : 1)));
}

async function readIndex(id: string, stored: Buffer, cipher: Cipher): Promise<PushIndex> {
  try {
    return v.parse(indexSchema, JSON.parse((await cipher.unlock(stored)).toString()));
  } catch (error) {
    const place = v.isValiError(error) ? v.getDotPath(error.issues[0]) : undefined;
    if (place?.endsWith('.name')) throw new HistoryFault(`the index of ${id} names a file outside its session`);
    throw new HistoryFault(`the index of ${id} ${place ? `has a wrong or missing ${place}` : 'cannot be read'}`);
  }
}

function link(pushes: Push[]): Version[] {
  const versions = new Map<string, Version>();
  for (const push of pushes) {
    checkRoots(push);
    push.sessions.forEach((session, position) => {
      const transcript = session.files.find(({ name }) => name === TRANSCRIPT)?.log;
      if (!transcript || push.roots[session.project]?.role !== 'project')
        throw new HistoryFault(`${push.id} lists a session with no transcript or project`);
      const missing = session.frames.find((name) => !push.files.has(name));
      if (missing) throw new HistoryFault(`${push.id}/${missing} is missing`);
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
