import { askGit, type Checkout, describeCheckout } from '../../base/git.ts';
import { oneLine, plural } from '../../base/text.ts';
import { type Extent, inBatches, Spool } from '../../bundle/workers/spool.ts';
import { hasUnsent, pull, shownRemote, UnreachableError, upload } from '../../carriers/git/exchange.ts';
import { frameName, INDEX, newPushId, type PushIndex } from '../../carriers/git/format.ts';
import { sideFiles } from '../../carriers/git/seen.ts';
import { committerOf, rememberMasks, type SyncStore } from '../../carriers/git/store.ts';
import { withLock } from '../../journal/lock.ts';
import { asBuffer } from '../../jsonl/lines.ts';
import { tailOf } from '../../rewrite/index.ts';
import { storedContents } from '../pack/contents.ts';
import type { Reviewable } from '../pack/index.ts';
import { Packing } from '../pack/packing.ts';
import { beginSeal, neutralTitles, type Sealing, sealBatches, sealingOf } from '../pack/seal.ts';
import type { PackSummary } from '../pack/summary.ts';
import { type Growth, keepGrowth } from './growth.ts';
import { type SyncOptions, storeFor } from './open.ts';
import { type Difference, type Outgoing, Survey } from './survey.ts';

export interface SyncPushOptions extends SyncOptions {
  message?: string;
  agent?: string;
  /** Further texts to mask, in this push and in every later one from this machine. */
  mask?: string[];
  /** Says what would be stored, and neither stores nor sends it. */
  dryRun?: boolean;
}

export interface SyncPushResult {
  sessions: (PackSummary['sessions'][number] & { status: Difference })[];
  masked: PackSummary['masked'];
  /** What the sessions are bound to. */
  checkout?: Checkout;
  /** Of the new files in the store. */
  bytes: number;
  remote?: string;
  /** Whether the remote was sent anything, an earlier push that had failed included. */
  sent: boolean;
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
  const push = await preparePush(options);
  try {
    return options.dryRun ? push.result : await push.commit();
  } finally {
    await push.close();
  }
}

export async function preparePush(options: SyncPushOptions = {}): Promise<PreparedPush> {
  const store = await storeFor(options);
  const { host, local } = store;
  // So that nothing is stored twice. Without the remote, the push is still kept here.
  if (local.remote) await pull(store).catch((error) => (error instanceof UnreachableError ? 0 : Promise.reject(error)));
  const survey = await Survey.of(store, options.agent);
  const outgoing = await survey.outgoing();
  survey.seen.save();
  const unsent = await hasUnsent(store);
  const send = async (result: SyncPushResult): Promise<SyncPushResult> => ({
    ...result,
    sent: local.remote !== undefined && (await upload(store)),
  });
  if (outgoing.length === 0) {
    const result = { sessions: [], masked: [], bytes: 0, remote: shownRemote(store), sent: false };
    const commit = (): Promise<SyncPushResult> => {
      rememberMasks(store, options.mask ?? []);
      return send(result);
    };
    return { result, unsent, commit, close: async () => {} };
  }

  const sides = outgoing.map(({ adapter, session }) => sideFiles(store, adapter, session));
  const contents = { sessions: storedContents(host, outgoing), extras: [], notes: survey.problems };
  const mask = [...(local.masks ?? []), ...(options.mask ?? [])];
  const packing = await Packing.read(host, { kind: 'share', ...contents }, { ...options, mask, redact: true });
  const spool = new Spool();
  const close = (): Promise<void> => packing.close().finally(() => spool.close());
  try {
    const growths = packing.sessions.map((item, index) => {
      const known = new Set(survey.seen.get(item.session)?.sides);
      return keepGrowth(packing, item, outgoing[index].base, (name) => known.has(sides[index].get(name) ?? ''));
    });
    const parts = { survey, outgoing, packing, growths, spool };
    let packed = await packPush(parts, options);
    const preview: Reviewable = {
      ...packed.sealing,
      async revise(revision) {
        packing.revise(revision);
        mask.push(...(revision.mask ?? []));
        packed = await packPush(parts, options);
        Object.assign(preview, packed.sealing);
      },
    };
    async function commit(): Promise<SyncPushResult> {
      rememberMasks(store, mask);
      await commitPush(store, packed, spool);
      prepared.isStored = true;
      outgoing.forEach(({ session }, index) => {
        survey.seen.note(session, { transcript: growths[index].transcript, sides: [...sides[index].values()] });
      });
      survey.seen.save();
      return send(packed.result);
    }
    const prepared: PreparedPush = { preview, result: packed.result, unsent, commit, close };
    return prepared;
  } catch (error) {
    await close();
    throw error;
  }
}

interface PushParts {
  survey: Survey;
  outgoing: Outgoing[];
  packing: Packing;
  growths: Growth[];
  /** Holds the frames as they will be stored. */
  spool: Spool;
}

interface Packed {
  index: PushIndex;
  frames: Map<string, Extent>;
  sealing: Sealing;
  result: SyncPushResult;
}

async function packPush(
  { survey, outgoing, packing, growths, spool }: PushParts,
  options: SyncPushOptions,
): Promise<Packed> {
  const { store, workTrees } = survey;
  const { host, project, cipher } = store;
  const described = packing.roots.find((root) => root.role === 'project' && root.path === project.root);
  const [state, name] = await Promise.all([
    (described?.role === 'project' && described.git) || describeCheckout(host, project.root),
    askGit(host, project.root, ['config', 'user.name']),
  ]);
  // Each part numbers its masks above those of the parts before it.
  const floor = growths.reduce((most, { base }) => Math.max(most, base?.push.highestMask ?? 0), 0);
  packing.masking.secrets.add({ findings: [], highestMask: floor });
  const context = beginSeal(packing, [options.message ?? '', name ?? '', state?.branch ?? '']);
  const [message, author, branch] = context.remarks.map((text) => text.trim() || undefined);
  const checkout = { branch, commit: state?.commit, dirty: state?.dirty === true };

  // No frame spans two sessions, so that one can be restored without reading the others.
  const batches = packing.sessions.flatMap(({ files }, owner) =>
    [...inBatches(files.flatMap(({ parts }) => parts))].map((parts) => ({ owner, parts })),
  );
  const names: string[][] = packing.sessions.map(() => []);
  const frames = new Map<string, Extent>();
  let [position, bytes] = [0, 0];
  const parts = batches.map((batch) => batch.parts);
  for await (const { frame } of sealBatches(packing, context, parts, options)) {
    const stored = await cipher.lock(asBuffer(frame));
    const name = frameName(stored);
    names[batches[position++].owner].push(name);
    frames.set(name, [...spool.add([stored])][0]);
    bytes += stored.length;
  }

  const titles = neutralTitles(context);
  const sealing = sealingOf(packing, context, bytes);
  const index: PushIndex = {
    createdAt: new Date(context.now).toISOString(),
    message,
    author,
    checkout,
    workTrees: workTrees.filter((tree) => outgoing.some(({ session }) => tailOf(session.project, tree, host.os))),
    roots: context.roots.map((root) => ({ ...root, git: undefined })),
    highestMask: [...context.log.values.keys()].reduce((most, n) => Math.max(most, n), floor),
    sessions: packing.sessions.map(({ session: { agent, id, updatedAt }, project }, at) => {
      const { base, files } = growths[at];
      const from = base && { push: base.push.id, session: base.position };
      const { turns, bytes } = sealing.summary.sessions[at];
      return { agent, id, project, title: titles[at], updatedAt, turns, bytes, base: from, files, frames: names[at] };
    }),
  };
  const sessions = sealing.summary.sessions.map((session, at) => ({ ...session, status: outgoing[at].difference }));
  const { masked } = sealing.summary;
  return {
    index,
    frames,
    sealing,
    result: { sessions, masked, checkout, bytes, remote: shownRemote(store), sent: false },
  };
}

async function commitPush(store: SyncStore, { index, frames }: Packed, spool: Spool): Promise<void> {
  const { host, signal, repository, cipher } = store;
  const id = newPushId(Date.parse(index.createdAt));
  const lockedIndex = await cipher.lock(Buffer.from(`${JSON.stringify(index)}\n`));
  function* files(): Generator<{ path: string; bytes: Buffer }> {
    yield { path: `${id}/${INDEX}${cipher.suffix}`, bytes: lockedIndex };
    for (const [name, extent] of frames)
      for (const bytes of spool.read([extent])) yield { path: `${id}/${name}${cipher.suffix}`, bytes };
  }
  const message = cipher.suffix
    ? 'Push'
    : oneLine(index.message ?? `Store ${plural(index.sessions.length, 'session')}`);
  const author = await committerOf(store);
  await withLock(host, signal, async () => {
    const { head } = await repository.tips();
    await repository.commit({ parents: head ? [head] : [], message, author, files: files() });
  });
}
