import { loadAdapter } from '../../agents/index.ts';
import { BatonError, UsageError } from '../../base/errors.ts';
import { askGit, type Checkout, describeCheckout } from '../../base/git.ts';
import { oneLine, plural } from '../../base/text.ts';
import {
  hasUnsent,
  PUSH_IS_KEPT,
  shownRemote,
  tryPull,
  UnreachableError,
  upload,
} from '../../carriers/git/exchange.ts';
import type { PushIndex } from '../../carriers/git/format.ts';
import { PushWriter } from '../../carriers/git/frames.ts';
import { sessionKey, type Version } from '../../carriers/git/history.ts';
import { type SyncStore, updateLocal, versionsOf } from '../../carriers/git/store.ts';
import { withLock } from '../../journal/lock.ts';
import { toTextLines } from '../../jsonl/lines.ts';
import type { MaskTable } from '../../redact/index.ts';
import { tailOf } from '../../rewrite/index.ts';
import { storedContents } from '../pack/contents.ts';
import { SealContext } from '../pack/context.ts';
import type { Reviewable } from '../pack/index.ts';
import { Packing, type Revision } from '../pack/packing.ts';
import { type Sealing, sealingOf } from '../pack/seal.ts';
import { labelOf } from '../pack/spooler.ts';
import { type PackSummary, StuckSecretError, UNMASKABLE } from '../pack/summary.ts';
import { type Growth, keepGrowths, noteGrowths, sealGrowths } from './growth.ts';
import { MaskedBefore } from './masked.ts';
import { meansMachine, projectStore, type SyncOptions } from './open.ts';
import type { SyncDifference } from './status.ts';
import { type OutgoingSession, Survey } from './survey.ts';

export interface SyncPushOptions extends SyncOptions {
  message?: string;
  agent?: string;
  /** Further texts to mask, in this push and in every later one from this machine. */
  mask?: string[];
  /** Says what would be stored, and neither stores nor sends it. */
  dryRun?: boolean;
}

export interface SyncPushResult {
  sessions: (SyncDifference & Partial<PackSummary['sessions'][number]>)[];
  masked: PackSummary['masked'];
  /** Absent if nothing is new. */
  unmatchedMasks?: PackSummary['unmatchedMasks'];
  /** What the sessions are bound to. */
  checkout?: Checkout;
  /** Of the new files in the store. */
  bytes: number;
  remote?: string;
  /** Whether the remote was sent anything, an earlier push that had failed included. */
  sent: boolean;
  /** Names what was left out. */
  notes: string[];
}

/** A push that is masked and packed, but not yet stored. It must be closed. */
export interface PreparedPush {
  /** Absent if nothing is new. */
  preview?: Reviewable;
  result: SyncPushResult;
  /** Whether the remote also lacks earlier pushes. */
  unsent: boolean;
  /** Whether `commit` got as far as storing it on this machine. */
  isStored?: boolean;
  /** Stores it on this machine, and then sends the remote all that it lacks. */
  commit(): Promise<SyncPushResult>;
  close(): Promise<void>;
}

export async function syncPush(options: SyncPushOptions = {}): Promise<SyncPushResult> {
  if (await meansMachine(options)) return pushMachine(options);
  const push = await preparePush(options);
  try {
    return options.dryRun ? push.result : await push.commit();
  } finally {
    await push.close();
  }
}

async function pushMachine(options: SyncPushOptions): Promise<SyncPushResult> {
  const { message, agent, mask = [] } = options;
  if (message !== undefined || agent !== undefined || mask.length > 0)
    throw new UsageError("The machine's sync store takes everything whole, with no --message, --agent or --mask.");
  const { machineRound } = await import('./run.ts');
  const { sent, bytes, remote, unsent, offline, notes } = await machineRound({ ...options, onlySends: true });
  if (offline && unsent && !options.dryRun) throw new UnreachableError(`${offline} ${PUSH_IS_KEPT}`);
  return { sessions: sent, masked: [], bytes, remote, sent: sent.length > 0 && remote !== undefined && !unsent, notes };
}

/** For a project's sync store. */
export async function preparePush(options: SyncPushOptions = {}): Promise<PreparedPush> {
  const store = await projectStore(options);
  // So that nothing is stored twice. Without the remote, the push is still kept here.
  await tryPull(store);
  // Masks are numbered and remembered across all agents, so `agent` narrows only what goes.
  const survey = await Survey.of(store);
  const agent = options.agent === undefined ? undefined : (await loadAdapter(options.agent)).name;
  const outgoing = await survey.outgoing(({ adapter }) => adapter.name === (agent ?? adapter.name));
  survey.seen.save();
  const push = new NewPush(survey, options, await hasUnsent(store));
  try {
    if (outgoing.length > 0) await push.prepare(outgoing);
    return push;
  } catch (error) {
    await push.close();
    throw error;
  }
}

const STUCK = `it holds ${UNMASKABLE}`;

/** A push as it will be stored. */
interface Sealed {
  index: PushIndex;
  table: MaskTable;
}

class NewPush implements PreparedPush {
  preview?: Reviewable;
  result: SyncPushResult;
  isStored = false;
  readonly unsent: boolean;
  readonly #survey: Survey;
  readonly #store: SyncStore;
  readonly #options: SyncPushOptions;
  readonly #masked: MaskedBefore;
  /** New masks are numbered above this, so that none stands for two values. */
  readonly #highestMask: number;
  readonly #writer: PushWriter;
  #packing?: Packing;
  #growths: Growth[] = [];
  #sealed?: Sealed;

  constructor(survey: Survey, options: SyncPushOptions, unsent: boolean) {
    this.unsent = unsent;
    this.#survey = survey;
    this.#store = survey.store;
    this.#options = options;
    this.#writer = new PushWriter(survey.store);
    this.#masked = new MaskedBefore(survey.store);
    this.#masked.addTexts(options.mask ?? []);
    this.#highestMask = highestMaskIn(survey.versions);
    const remote = shownRemote(survey.store);
    this.result = { sessions: [], masked: [], bytes: 0, remote, sent: false, notes: survey.problems };
  }

  async prepare(outgoing: OutgoingSession[]): Promise<void> {
    const { host, local } = this.#store;
    await this.#masked.catchUp(this.#survey);
    const contents = { sessions: storedContents(host, outgoing), extras: [], notes: this.result.notes };
    const options = { ...this.#options, redact: true };
    const packing = await Packing.read(host, { kind: 'share', ...contents }, options, local.masks);
    this.#packing = packing;
    this.#growths = keepGrowths(packing, outgoing, this.#survey.seen);
    if (this.#growths.length === 0) return;
    packing.masking.secrets.add({ findings: [], highestMask: this.#highestMask });
    const { checkout, remarks } = await this.#describe(packing);
    const names = [...packing.sessions.map(({ session }) => session.title), ...packing.files.map(({ name }) => name)];
    this.#masked.recall(packing, toTextLines([...remarks, ...names]));
    const seal = (): Promise<Sealing> => this.#sealWhatCanGo(packing, checkout, remarks);
    const revise = async (revision: Revision): Promise<void> => {
      packing.revise(revision);
      this.#masked.addTexts(revision.mask ?? []);
      Object.assign(this.preview ?? {}, await seal());
    };
    try {
      this.preview = { ...(await seal()), revise };
    } catch (error) {
      if (!(error instanceof StuckSecretError && error.files.every((file) => file.startsWith('sessions/'))))
        throw error;
      // Those that are left will be stuck at every push, which must still send what the remote lacks.
      const notes = [...packing.notes, ...packing.sessions.map((item) => `Left out ${labelOf(item)}: ${STUCK}.`)];
      this.result.notes = new SealContext(packing).shown(notes);
      this.#growths = [];
    }
  }

  readonly commit = async (): Promise<SyncPushResult> => {
    const { host, signal, local } = this.#store;
    await withLock(host, signal, async () => (this.#sealed ? this.#write(this.#sealed) : this.#masked.save()));
    this.isStored = this.#sealed !== undefined;
    const { seen } = this.#survey;
    noteGrowths(this.#growths, seen);
    seen.save();
    return { ...this.result, sent: local.remote !== undefined && (await upload(this.#store)) };
  };

  readonly close = async (): Promise<void> => {
    this.#writer.close();
    await this.#packing?.close();
  };

  /** The state of the code, and the push's free text: its message, author and branch. */
  async #describe({ roots }: Packing): Promise<{ checkout?: Checkout; remarks: string[] }> {
    const { host, project } = this.#store;
    const described = roots.find((root) => root.role === 'project' && root.path === project.root);
    const [checkout, author] = await Promise.all([
      (described?.role === 'project' && described.git) || describeCheckout(host, project.root),
      askGit(host, project.root, ['config', 'user.name']),
    ]);
    return { checkout, remarks: [this.#options.message ?? '', author ?? '', checkout?.branch ?? ''] };
  }

  async #sealWhatCanGo(packing: Packing, state: Checkout | undefined, remarks: string[]): Promise<Sealing> {
    try {
      return await this.#seal(packing, state, remarks);
    } catch (error) {
      if (!(error instanceof StuckSecretError && packing.leaveOut(error.files, STUCK))) throw error;
      this.#growths = this.#growths.filter(({ spooled }) => packing.sessions.includes(spooled));
      return this.#sealWhatCanGo(packing, state, remarks);
    }
  }

  async #seal(packing: Packing, state: Checkout | undefined, remarks: string[]): Promise<Sealing> {
    const context = new SealContext(packing, remarks);
    const [message, author, branch] = context.remarks.map((text) => text.trim() || undefined);
    const commit = state?.commit && context.maskTexts([state.commit])[0] === state.commit ? state.commit : undefined;
    const workTrees = context.maskTexts(
      this.#survey.workTrees.filter((tree) =>
        packing.sessions.some(({ session }) => tailOf(session.project, tree, packing.os)),
      ),
    );
    const checkout = { branch, commit, dirty: state?.dirty === true };

    const writer = this.#writer;
    const entries = await sealGrowths(this.#growths, { packing, context, writer }, this.#options);
    const sealing = sealingOf(packing, context, writer.bytesOf(entries.flatMap(({ frames }) => frames)));
    const { sessions, masked, unmatchedMasks, notes, bytes } = sealing.summary;
    const index: PushIndex = {
      createdAt: new Date(context.now).toISOString(),
      message,
      author,
      checkout,
      workTrees,
      roots: context.roots.map((root) => ({ ...root, git: undefined })),
      highestMask: masked.reduce((most, { n }) => Math.max(most, n), this.#highestMask),
      sessions: entries,
    };
    context.requireGone(JSON.stringify(index), "the push's index");
    this.#sealed = { index, table: context.table };
    const differences = new Map(
      this.#growths.map(({ outgoing }) => [sessionKey(outgoing.session), outgoing.difference]),
    );
    const pushed = sessions.map((session) => ({ ...session, status: differences.get(sessionKey(session)) ?? 'new' }));
    this.result = { ...this.result, sessions: pushed, masked, unmatchedMasks, checkout, bytes, notes };
    return sealing;
  }

  /** The fingerprints go first, so that no push is ever stored without them. */
  async #write({ index, table }: Sealed): Promise<void> {
    const id = this.#writer.newId(index);
    if (this.result.masked.length > 0 && highestMaskIn(await versionsOf(this.#store)) > this.#highestMask)
      throw new BatonError('Another push has used the same mask numbers meanwhile. Push again.');
    this.#masked.addUsed(table, new Set(this.result.masked.map(({ n }) => n)));
    this.#masked.save(index.highestMask > 0 ? id : undefined);

    updateLocal(this.#store, (local) => ({ ...local, unsent: [...(local.unsent ?? []), id] }));
    const summary = oneLine(index.message ?? `Store ${plural(index.sessions.length, 'session')}`);
    await this.#writer.commit(index, { id, message: this.#store.local.identity ? undefined : summary });
  }
}

function highestMaskIn(versions: Version[]): number {
  return versions.reduce((most, { push }) => Math.max(most, push.highestMask), 0);
}
