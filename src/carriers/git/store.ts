import { existsSync } from 'node:fs';
import { join } from 'node:path';
import * as v from 'valibot';
import { loadAdapter } from '../../agents/index.ts';
import { entriesOf, readText } from '../../base/disk.ts';
import { BatonError } from '../../base/errors.ts';
import { askGit } from '../../base/git.ts';
import { type Host, stateDir } from '../../base/host.ts';
import { rename, writeDurably } from '../../journal/files.ts';
import { ownedName } from '../../journal/owner.ts';
import { SPELLING_NAMES } from '../../redact/fingerprints.ts';
import { readPushes } from './catalogue.ts';
import { authenticatingCipher, type Cipher, cipherFor } from './cipher.ts';
import { HistoryFault, link, readVersions, type Version } from './history.ts';
import { isMachine, type Project, rootCommitOf } from './project.ts';
import { Repository } from './repository.ts';

/** What only this machine knows of a store. It lies in the repository's folder, and is never pushed. */
export const LOCAL = 'baton-local.json';

/** The fingerprints of what was masked in `pushes`. */
const maskedSchema = v.object({
  salt: v.string(),
  pushes: v.array(v.string()),
  prints: v.array(
    v.object({
      kind: v.string(),
      spelling: v.picklist(SPELLING_NAMES),
      length: v.number(),
      anchor: v.number(),
      digest: v.string(),
    }),
  ),
});

const localSchema = v.object({
  /** As the user gave it, with any credentials. */
  remote: v.optional(v.string()),
  /** The key of an encrypted store. */
  identity: v.optional(v.string()),
  /** Texts that the user had masked, as the first release kept them. The next push turns them into fingerprints. */
  masks: v.optional(v.array(v.string())),
  masked: v.optional(maskedSchema),
  /** The pushes that no other machine has seen, whose masks can still be renumbered. */
  unsent: v.optional(v.array(v.string())),
  /** By these two the store is found again once the project's remote changes. */
  checkout: v.string(),
  rootCommit: v.optional(v.string()),
});

export type Masked = v.InferOutput<typeof maskedSchema>;
export type Local = v.InferOutput<typeof localSchema>;

/** One project's sidecar repository on this machine. */
export interface SyncStore {
  host: Host;
  signal?: AbortSignal;
  project: Project;
  repository: Repository;
  local: Local;
  cipher: Cipher;
}

export const storesFolder = (host: Host): string => join(stateDir(host), 'sync');
export const storePath = (host: Host, { key }: Project): string => join(storesFolder(host), key);

export async function openStore(host: Host, project: Project, signal?: AbortSignal): Promise<SyncStore> {
  const path = storePath(host, project);
  if (existsSync(path)) return storeAt(host, project, path, signal);
  if (isMachine({ project }))
    throw new BatonError('Sync is not set up for this machine. Run "baton sync init --machine REMOTE".');
  throw new BatonError(
    (await formerStore(host, project))
      ? `The project is now known as ${project.identity}, which it was not at set-up. "baton sync init" carries its history over.`
      : `Sync is not set up for ${project.root}. Run "baton sync init REMOTE", or with --machine for all projects.`,
  );
}

export async function storeAt(host: Host, project: Project, path: string, signal?: AbortSignal): Promise<SyncStore> {
  const repository = new Repository(host, path, signal);
  const local = readPrivate(join(path, LOCAL), localSchema);
  const cipher = local && (await cipherOf({ project, local }).catch(() => undefined));
  if (!cipher) throw repository.damaged(`${LOCAL} cannot be read`);
  return { host, signal, project, repository, local, cipher };
}

export async function cipherOf({ project, local }: Pick<SyncStore, 'project' | 'local'>): Promise<Cipher> {
  if (!isMachine({ project })) return cipherFor(local.identity);
  if (!local.identity) throw new HistoryFault('it is not encrypted');
  return authenticatingCipher(local.identity);
}

/** The store that was set up in this very checkout, under another identity. */
export async function formerStore(host: Host, project: Project): Promise<string | undefined> {
  for (const { name } of entriesOf(storesFolder(host))) {
    const path = join(storesFolder(host), name);
    const local = /^[0-9a-f]+$/.test(name) ? readPrivate(join(path, LOCAL), localSchema) : undefined;
    if (local?.checkout === project.root && local.rootCommit === (await rootCommitOf(host, project.root))) return path;
  }
  return undefined;
}

/** Every stored version, or those of one agent, oldest first. */
export async function versionsOf(store: SyncStore, agent?: string): Promise<Version[]> {
  const { repository, cipher } = store;
  const only = agent === undefined ? undefined : (await loadAdapter(agent)).name;
  const { head } = await repository.tips();
  if (!head) throw repository.damaged('it has no history');
  try {
    const versions = isMachine(store)
      ? link(await readPushes(store))
      : await readVersions(repository, cipher, await repository.entries(head));
    return versions.filter(({ session }) => session.agent === (only ?? session.agent));
  } catch (error) {
    throw error instanceof HistoryFault ? repository.damaged(error.message) : error;
  }
}

/** What is on the disk now, which another command may have written since the sync store was opened. */
export function readLocal({ repository, local }: SyncStore): Local {
  return readPrivate(join(repository.path, LOCAL), localSchema) ?? local;
}

export function updateLocal(store: SyncStore, change: (now: Local) => Local): void {
  writePrivate(join(store.repository.path, LOCAL), change(readLocal(store)));
}

const NOBODY = 'baton <baton@localhost>';

/** The user's own git identity, which some servers insist on. An encrypted store shows no name. */
export async function committerOf({ host, project, local }: Omit<SyncStore, 'cipher'>): Promise<string> {
  if (local.identity) return NOBODY;
  return (await askGit(host, project.root, ['var', 'GIT_COMMITTER_IDENT']))?.replace(/ \d+ \S+$/, '') ?? NOBODY;
}

/** Returns undefined if the file is missing or is not what it should be. */
export function readPrivate<Schema extends v.GenericSchema>(
  path: string,
  schema: Schema,
): v.InferOutput<Schema> | undefined {
  const result = v.safeParse(v.pipe(v.string(), v.parseJson(), schema as v.GenericSchema), readText(path));
  return result.success ? result.output : undefined;
}

export function writePrivate(path: string, value: unknown): void {
  const temporary = ownedName(`${path}.`);
  writeDurably(temporary, JSON.stringify(value));
  rename(temporary, path);
}
