import { existsSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import * as v from 'valibot';
import { BatonError, errorMessage, UsageError } from '../../base/errors.ts';
import { askGit, isSameRemote, runGit, withoutCredentials, workTreeOf } from '../../base/git.ts';
import { type Host, typedPath } from '../../base/host.ts';
import { makeKey, unwrapKey } from '../../carriers/git/cipher.ts';
import {
  branchOf,
  fetchBranch,
  pull,
  pushBranch,
  remoteDamage,
  shownRemote,
  verifyWhole,
} from '../../carriers/git/exchange.ts';
import { KEY, SETTINGS, STORE_VERSION, settingsSchema } from '../../carriers/git/format.ts';
import { HistoryFault } from '../../carriers/git/history.ts';
import {
  absoluteRemote,
  findProject,
  isMachine,
  type Project,
  rootCommitOf,
  wholeMachine,
  workTreesOf,
} from '../../carriers/git/project.ts';
import { FETCHED, gitWords, HEAD, OLDEST_GIT, Repository } from '../../carriers/git/repository.ts';
import {
  cipherOf,
  committerOf,
  formerStore,
  LOCAL,
  type SyncStore,
  storeAt,
  storePath,
  storesFolder,
  versionsOf,
  writePrivate,
} from '../../carriers/git/store.ts';
import { PRIVATE_FOLDER, removeTree, rename } from '../../journal/files.ts';
import { ownedName, sweep } from '../../journal/owner.ts';
import { hostOf, typedFolder } from '../options.ts';
import { alone, type SyncOptions } from './open.ts';

export interface SyncInitOptions extends SyncOptions {
  /** Any remote that git can reach. Without one, the history stays on this machine until one is named. */
  remote?: string;
  /** Starts an encrypted history. One that is encrypted already needs no flag to join. */
  encrypt?: boolean;
  /** A function is called only if it is needed. */
  passphrase?: string | ((purpose: { isNew: boolean }) => Promise<string>);
}

export interface SyncSetup {
  /** `kept`: it was set up here before. */
  history: 'started' | 'joined' | 'kept';
  form: 'machine' | 'project';
  project: string;
  identity: string;
  store: string;
  remote?: string;
  branch: string;
  encrypted: boolean;
  /** How many sessions the history holds. */
  sessions: number;
}

type Unkeyed = Omit<SyncStore, 'cipher'>;

const UNFINISHED = 'unfinished-';
const UNFINISHED_SILENCE_MS = 24 * 60 * 60 * 1000;
/** Frames are compressed already: git should neither deflate them nor look for deltas among them. */
const GIT_SETTINGS = { 'pack.compression': '0', 'core.looseCompression': '1', 'core.bigFileThreshold': '64k' };

/** Joins the project's history on a remote, or starts one. It can be run again, to name a remote or another one. */
export async function syncInit(options: SyncInitOptions = {}): Promise<SyncSetup> {
  const host = hostOf(options);
  await requireGit(host);
  if (options.machine && options.project !== undefined) throw new UsageError('Give --machine or --project, not both.');
  const project = options.machine
    ? wholeMachine(host)
    : await findProject(host, typedFolder(host, options.project ?? '.'));
  const remote = options.remote === undefined ? undefined : await checkedRemote(host, project, options.remote);
  const path = storePath(host, project);
  const existing = existsSync(path) ? path : !options.machine && (await formerStore(host, project));
  const history = existing
    ? await reconnect(await storeAt(host, project, existing, options.signal), remote, options)
    : await createToFit(host, project, remote, { ...options, encrypt: options.encrypt || options.machine });
  const store = await storeAt(host, project, path, options.signal);
  const sessions = new Set((await alone(store, () => versionsOf(store))).map(({ session }) => session.id)).size;
  const { root, identity } = project;
  const place = { store: path, remote: shownRemote(store), branch: branchOf(store) };
  const form = options.machine ? 'machine' : 'project';
  return { history, form, project: root, identity, ...place, encrypted: store.local.identity !== undefined, sessions };
}

async function requireGit(host: Host): Promise<void> {
  const version = /(\d+)\.(\d+)/.exec(`${(await runGit(host, '.', ['version'])).stdout}`);
  if (version && (Number(version[1]) - OLDEST_GIT[0] || Number(version[2]) - OLDEST_GIT[1]) < 0)
    throw new BatonError(`Sync needs git ${OLDEST_GIT.join('.')} or newer, and this is ${version[0]}. Upgrade git.`);
}

async function checkedRemote(host: Host, project: Project, typed: string): Promise<string> {
  const root = isMachine({ project }) ? (workTreeOf(host.cwd) ?? host.cwd) : project.root;
  const text = typed.trim();
  if (text === '' || text.startsWith('-'))
    throw new UsageError(`"${typed}" is not a git remote. Give a URL or a path.`);
  const remote = absoluteRemote(text.startsWith('~') ? typedPath(host, text) : text, host.cwd);
  const urls = (await askGit(host, root, ['config', '--get-regexp', '^remote\\..*url$']))?.split('\n') ?? [];
  const gitFolder = (await askGit(host, root, ['rev-parse', '--git-common-dir'])) ?? root;
  const own = [
    ...(await workTreesOf(host, { ...project, root })),
    gitFolder,
    ...urls.map((line) => line.slice(line.indexOf(' ') + 1)),
  ];
  const isNamed = urls.some((line) => line.startsWith(`remote.${text}.url `));
  if (!isNamed && !own.some((url) => isSameRemote(absoluteRemote(url, root), remote))) return remote;
  throw new BatonError(
    `${isNamed ? text : withoutCredentials(remote)} is the project's own repository, which sync never writes to. Give it one of its own.`,
  );
}

async function reconnect(store: SyncStore, remote: string | undefined, options: SyncInitOptions): Promise<'kept'> {
  const { host, project, repository, local } = store;
  if (options.encrypt && !local.identity) throw alreadyPlain();
  const path = storePath(host, project);
  const isElsewhere = repository.path !== path || (remote ?? local.remote) !== local.remote;
  // What was seen on another remote or branch says nothing of this one.
  if (isElsewhere) await repository.read('update-ref', '-d', FETCHED);
  local.remote = remote ?? local.remote;
  if (local.remote) await alone(store, () => pull(store));
  writePrivate(join(repository.path, LOCAL), local);
  if (repository.path !== path) rename(repository.path, path);
  return 'kept';
}

/** A store must use the remote's hash function, which an empty remote reveals only by refusing the other. */
async function createToFit(
  host: Host,
  project: Project,
  remote: string | undefined,
  options: SyncInitOptions,
): Promise<SyncSetup['history']> {
  let given: Promise<string> | undefined;
  const passphrase = ({ isNew }: { isNew: boolean }): Promise<string> => (given ??= passphraseOf(options, isNew));
  const attempt = (hash: string): Promise<SyncSetup['history']> =>
    create(host, project, { remote, hash }, { ...options, passphrase });
  return attempt('sha1').catch((error: unknown) => {
    if (/mismatched algorithms|hash algorithm/.test(errorMessage(error))) return attempt('sha256');
    throw error;
  });
}

/** Builds the store beside its place, so that a failure leaves nothing. */
async function create(
  host: Host,
  project: Project,
  { remote, hash }: { remote?: string; hash: string },
  options: SyncInitOptions,
): Promise<SyncSetup['history']> {
  sweep(storesFolder(host), UNFINISHED, UNFINISHED_SILENCE_MS);
  const unfinished = join(storesFolder(host), ownedName(UNFINISHED));
  mkdirSync(unfinished, { recursive: true, mode: PRIVATE_FOLDER });
  try {
    const made = await runGit(host, unfinished, [
      'init',
      '--bare',
      '--quiet',
      '--template=',
      `--object-format=${hash}`,
    ]);
    if (made.status !== 0) throw new BatonError(`git could not make a repository: ${gitWords(made.stderr)}.`);
    const repository = new Repository(host, unfinished, options.signal);
    await repository.read('symbolic-ref', 'HEAD', HEAD);
    for (const [name, value] of Object.entries(GIT_SETTINGS)) await repository.read('config', name, value);
    const local = { remote, checkout: project.root, rootCommit: await rootCommitOf(host, project.root) };
    const store: Unkeyed = { host, signal: options.signal, project, repository, local };
    const history = await joinOrStart(store, options);
    writePrivate(join(unfinished, LOCAL), store.local);
    rename(unfinished, storePath(host, project));
    return history;
  } finally {
    removeTree(unfinished);
  }
}

async function joinOrStart(store: Unkeyed, options: SyncInitOptions): Promise<SyncSetup['history']> {
  const { repository, local } = store;
  const fetchTip = async (): Promise<string | undefined> => {
    if (local.remote) await fetchBranch(store);
    return (await repository.tips()).fetched;
  };
  let tip = await fetchTip();
  if (!tip) {
    await start(store, options);
    // Sent at once, so that two machines cannot each start with a key of their own.
    const refusal = local.remote && (await pushBranch(store));
    if (!refusal) return 'started';
    tip = await fetchTip();
    if (!tip)
      throw new BatonError(`The remote ${shownRemote(store)} rejected the push: ${refusal}. Nothing was set up.`);
  }
  try {
    await joinAt(tip, store, options);
    return 'joined';
  } catch (error) {
    throw remoteDamage(store, error, 'Nothing was set up.');
  }
}

async function start(store: Unkeyed, options: SyncInitOptions): Promise<void> {
  const key = options.encrypt ? await makeKey(await passphraseOf(options, true)) : undefined;
  store.local.identity = key?.identity;
  const settings = { format: 'baton-sync', version: STORE_VERSION, encrypted: key !== undefined };
  const files = [
    { path: SETTINGS, bytes: Buffer.from(`${JSON.stringify(settings)}\n`) },
    ...(key ? [{ path: KEY, bytes: key.wrapped }] : []),
  ];
  await store.repository.commit({ parents: [], message: 'Start', author: await committerOf(store), files });
}

async function joinAt(tip: string, store: Unkeyed, options: SyncInitOptions): Promise<void> {
  const { repository, local } = store;
  const entries = await repository.entries(tip);
  async function contentOf(path: string): Promise<Buffer> {
    for await (const [, bytes] of repository.blobs(entries.filter((entry) => entry.path === path))) return bytes;
    throw new HistoryFault(`${path} is missing`);
  }
  const settings = v.safeParse(v.pipe(v.string(), v.parseJson(), settingsSchema), `${await contentOf(SETTINGS)}`);
  if (!settings.success) throw new HistoryFault(`${SETTINGS} cannot be read`);
  const { version, encrypted } = settings.output;
  if (version > STORE_VERSION)
    throw new BatonError(`The history is in the newer format version ${version}. Upgrade baton.`);
  if (isMachine(store) && !encrypted) throw new HistoryFault('it is not encrypted');
  if (options.encrypt && !encrypted) throw alreadyPlain();
  local.identity = encrypted ? await unwrapKey(await contentOf(KEY), await passphraseOf(options, false)) : undefined;
  await verifyWhole({ ...store, cipher: await cipherOf(store) }, tip);
  await repository.read('update-ref', HEAD, tip);
}

async function passphraseOf({ passphrase }: SyncInitOptions, isNew: boolean): Promise<string> {
  const given = typeof passphrase === 'function' ? await passphrase({ isNew }) : passphrase;
  if (!given) throw new UsageError('An encrypted history needs its passphrase.');
  return given;
}

function alreadyPlain(): BatonError {
  return new BatonError(
    'This project already has a history that is not encrypted, and that cannot be changed afterwards. ' +
      'Leave out --encrypt, or start again on another remote.',
  );
}
