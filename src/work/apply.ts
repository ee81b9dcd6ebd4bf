import { existsSync } from 'node:fs';
import { join, relative, resolve } from 'node:path';
import { BatonError, BusyError } from '../base/errors.ts';
import { isSameRemote } from '../base/git.ts';
import type { Host } from '../base/host.ts';
import { plural } from '../base/text.ts';
import { isSafeName } from '../bundle/names.ts';
import type { Change } from '../journal/changes.ts';
import { StalePlanError } from '../journal/errors.ts';
import type { Stage } from '../journal/stage.ts';
import { findMasks } from '../redact/masks.ts';
import { putText } from '../session/stores/landing.ts';
import { changesOf, type Parcel, type WorkIndex } from './format.ts';
import { grantMatcher } from './grants.ts';
import { removedBy } from './merge.ts';
import { decodeBlobs } from './rebuild.ts';
import { type Receipt, receiptFor, receiptPath } from './receipt.ts';
import { Repository } from './repository.ts';
import { chooseRoute, type Route } from './route.ts';
import { grantFor } from './summary.ts';
import { type Edits, isSame, LINK, SUBMODULE } from './tree.ts';
import type { LandedWork, WorkMask, WorkSummary } from './types.ts';
import { Writer } from './writer.ts';

export interface Applying {
  host: Host;
  stage: Stage;
  /** The top of the receiver's checkout. */
  top: string;
  /** Where the sender's commits can be fetched. */
  remote?: string;
  /** The ids of the sessions that come with it. */
  sessions: string[];
  /** Without it, the plan only describes. */
  apply: boolean;
  allows(grant: string): boolean;
}

export interface WorkPlan {
  landed: Omit<LandedWork, keyof WorkSummary> & Pick<WorkSummary, 'masks'>;
  changes: Change[];
  /** Runs under the commit's lock. */
  precondition?(): void;
}

/** Throws a `BatonError` that names the next step if the work cannot go into this checkout. */
export function planWork(parcel: Parcel, { host, stage, top, remote, sessions, apply, allows }: Applying): WorkPlan {
  const { index } = parcel;
  const repository = new Repository(host, top);
  requireUsable(repository, index, remote);
  const receipt = receiptFor(repository, sessions, index.bases);
  const route = chooseRoute({ repository, stage, index, receipt, blobs: decodeBlobs(repository, parcel) });
  const { how, checkout, rebuilt, before, conflicts } = route;

  const grants = grantsIn(repository, index, route);
  const withheld = [...grants.keys()].filter((path) => !allows(path));
  const writes = without(route, withheld);
  const brought = how === 'worktree' ? before.editsTo(rebuilt.working) : writes;
  const written = [...brought.keys()].filter((path) => !withheld.includes(path)).sort();
  const writer = new Writer(repository, route, stage);
  // Describing a new worktree needs none of its files.
  if (apply || how !== 'worktree') writer.addCheckout(writes);
  const isThere = how !== 'worktree' && writer.changes.length === 0;
  const landed: WorkPlan['landed'] = {
    status: isThere && (apply || grants.size === 0) ? 'unchanged' : apply ? 'applied' : 'withheld',
    how,
    to: checkout.top,
    toBranch: route.branch,
    written,
    ownCommits: how === 'merge' ? rebuilt.ownCommits : undefined,
    conflicts: conflicts.filter((path) => !withheld.includes(path)),
    masks: masksIn(route, written, index),
    grants: [...grants].map(([path, entry]) => grantFor(path, entry?.mode, entry && rebuilt.objects.read(entry.id))),
    withheld,
    notes: [...route.notes, ...notesOn(index, route, writer, withheld)],
  };
  if (!apply || (isThere && receipt?.id === index.id)) return { landed, changes: [] };

  const received = rebuilt.sent.with(withheld.map((path) => [path, before.get(path)]));
  const next: Receipt = {
    id: index.id,
    sender: index.sender,
    senderBranch: index.branch,
    answers: index.returns?.id,
    branch: route.branch,
    bases: index.bases,
    sessions,
    tree: received.write(rebuilt.objects.store),
  };
  const noted = putText(receiptPath(repository, checkout.top), JSON.stringify(next), stage);
  const changes = writer.addObjects().concat(writer.changes, noted);
  function precondition(): void {
    const lock = writer.locks.find((file) => existsSync(file));
    if (lock) throw new BusyError(`git is at work in ${top}. Try again when it has finished, or remove ${lock}.`);
    if (repository.ask(['rev-parse', '--verify', '-q', 'HEAD']) !== repository.head)
      throw new StalePlanError(`${top} changed`);
  }
  return { landed, changes, precondition };
}

function requireUsable(repository: Repository, index: WorkIndex, remote: string | undefined): void {
  const { top, config, host } = repository;
  if (config.get('extensions.refstorage') === 'reftable')
    throw new BatonError(
      `${top} keeps its branches in a reftable, which baton cannot write. Use a clone made with --ref-format=files.`,
    );
  const present = repository.describe(index.bases);
  const missing = index.bases.find((id) => present.get(id)?.type !== 'commit');
  if (missing) {
    const fetch = `git fetch ${fetchSource(repository, remote)}`;
    throw new BatonError(
      `The code builds on commit ${missing.slice(0, 10)}, which ${top} lacks. ` +
        `Run "${fetch}" there, or in a clone of one branch "${fetch} ${missing}".`,
    );
  }
  const misfit = host.os === 'windows' && changesOf(index).find(({ path }) => !isSafeName(path) || /~\d/.test(path));
  if (misfit)
    throw new BatonError(`Windows cannot safely hold a file named ${misfit.path}. Ask the sender to rename it.`);
}

/** The receiver's name for the sender's remote, or else its address, if that is a plain one. */
function fetchSource({ config }: Repository, remote = ''): string {
  const own = [...config].flatMap(
    ([key, url]) =>
      /^remote\.(.+)\.url$/
        .exec(key)
        ?.slice(1)
        .map((name) => ({ name, url })) ?? [],
  );
  const same = own.find(({ url }) => isSameRemote(url, remote));
  const isPlain = /^((https|ssh):\/\/|\w+@|\/)[\w./:@~-]+$/.test(remote);
  return same?.name ?? (isPlain ? remote : (own[0]?.name ?? 'origin'));
}

/** The writes that a program would act on, except what the receiver has already or would get from their remote. */
function grantsIn(repository: Repository, index: WorkIndex, { how, rebuilt, writes }: Route): Edits {
  const own = repository.tree(repository.head);
  const links = [...own.entries(), ...rebuilt.working.entries(), ...writes].filter(([, entry]) => entry?.mode === LINK);
  const targetOf = rebuilt.objects.readAll(links.map(([, entry]) => entry?.id as string));
  const hooks = repository.config.get('core.hookspath');
  const isGrant = grantMatcher(
    new Map(links.map(([path, entry]) => [path, targetOf(entry?.id as string).toString()])),
    hooks ? [relative(repository.top, resolve(repository.top, hooks)).replaceAll('\\', '/') || '.'] : [],
  );
  const pushed = how === 'merge' ? [] : index.bases.filter((id) => repository.isPushed(id));
  const known = [...(how === 'worktree' ? [own] : []), ...pushed.map((id) => repository.tree(id))];
  return new Map(
    [...writes].filter(
      ([path, entry]) =>
        entry?.mode !== SUBMODULE && isGrant(path) && !known.some((tree) => isSame(tree.get(path), entry)),
    ),
  );
}

/** The route's writes, with the withheld paths left as the receiver has them. */
function without({ how, writes, before, checkout }: Route, withheld: string[]): Edits {
  const rest = new Map(writes);
  for (const path of withheld) {
    const own = how === 'worktree' ? before.get(path) : undefined;
    if (own) rest.set(path, own);
    else rest.delete(path);
  }
  // A link or a file that now stays may stand where a folder was to come.
  const removed = removedBy(rest);
  for (const [path, entry] of rest) {
    if (entry && entry.mode !== SUBMODULE && !checkout.hasRoomFor(path, removed))
      throw new BatonError(`${join(checkout.top, path)} can only be written together with a file that needs --trust.`);
  }
  return rest;
}

/** The masks that the written files gain. */
function masksIn({ how, writes, rebuilt, checkout }: Route, written: string[], index: WorkIndex): WorkMask[] {
  const declared = new Set(index.masks.map(({ path }) => path));
  return written.flatMap((path) => {
    const entry = writes.get(path);
    if (!entry || entry.mode === SUBMODULE || (how !== 'merge' && !declared.has(path))) return [];
    const [bytes, own] = [rebuilt.objects.read(entry.id), checkout.read(path)?.bytes];
    let [line, counted] = [1, 0];
    return [...findMasks(bytes)].flatMap(({ start, end }) => {
      for (; counted < start; counted++) if (bytes[counted] === 0x0a) line++;
      const mask = bytes.toString('latin1', start, end);
      return own?.includes(mask) ? [] : { path, line, mask };
    });
  });
}

function notesOn(
  index: WorkIndex,
  { how, branch, rebuilt }: Route,
  { filtered }: Writer,
  withheld: string[],
): string[] {
  const altered = how === 'merge' ? 0 : index.commits.filter(({ isAltered }) => isAltered).length;
  const tracked = withheld.filter((path) => rebuilt.staged.get(path));
  return [
    how !== 'merge' &&
      index.branch &&
      branch !== index.branch &&
      `Your own ${index.branch} stays as it is, so the work goes on ${branch}.`,
    altered > 0 && `The ids of ${plural(altered, 'commit')} differ from the sender's, because a secret was taken out.`,
    filtered.length > 0 &&
      `No git filter was run on ${plural(filtered.length, 'file')}, such as ${filtered[0]}. With LFS, run "git lfs pull".`,
    tracked.length > 0 &&
      `git shows ${tracked.join(', ')} as changed, because the sender's version stays out of your files.`,
  ].filter((note) => typeof note === 'string');
}
