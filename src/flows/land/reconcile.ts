import type { Host } from '../../base/host.ts';
import type { Stage } from '../../journal/stage.ts';
import { formatOf } from '../../jsonl/formats.ts';
import {
  type Adapter,
  type Arrival,
  type ChangeContext,
  INERT,
  landingOf,
  type Session,
  type SessionFile,
  type StagedFile,
  TRANSCRIPT,
} from '../../session/adapter.ts';
import { isSameUnmasked } from '../../session/extras/merge.ts';
import { fileAt } from '../../session/files.ts';
import { filterContext, sieveFor, sift } from '../../session/filtering.ts';
import { compareLogs } from '../../session/lineage.ts';
import type { Placed } from './arrangement.ts';
import type { UnpackedSession } from './unpack.ts';

export interface Reconciling extends ChangeContext {
  /** The sessions that the same plan lands already, since a bundle can hold two versions of one session. */
  claimed: Map<string, StagedFile[]>;
}

/**
 * Decides under which id a session lands. Where both sides went on, it becomes a fork whose id comes from the first
 * record that differs, so that the same turns find the same fork again, however often they arrive.
 */
export function reconcile(
  placed: Placed,
  unpacked: UnpackedSession,
  { host, stage, claimed }: Reconciling,
): { arrival: Arrival; isSettled: boolean } {
  const { adapter, entry } = placed;
  let id = placed.isCopy ? landingOf(adapter).deriveId(`${entry.id} in ${placed.project}`) : entry.id;
  let local = placed.isCopy ? find(host, adapter, id) : placed.local;
  const claimKey = (): string => `${adapter.name} ${id} ${local?.project ?? placed.project}`;
  for (;;) {
    const rival = claimed.get(claimKey());
    const ours = rival ?? (local ? adapter.store.files(host, local) : []);
    const forks = partings(adapter, ours, unpacked.files, rival !== undefined).map((record) => {
      const forkId = landingOf(adapter).deriveId(`${id} from ${record}`);
      return { id: forkId, local: find(host, adapter, forkId) };
    });
    if (forks.length === 0) break;
    // Another log may have parted since the fork was made.
    ({ id, local } = forks.find((fork) => fork.local) ?? forks[0]);
  }
  const isSettled = claimed.has(claimKey());
  if (!isSettled) claimed.set(claimKey(), unpacked.files);

  // Signed reasoning is valid only after exactly the text that it followed.
  const isEdited = unpacked.hasMoved || id !== entry.id;
  const policy = { ...placed.policy, reasoning: placed.policy.reasoning && !isEdited };
  const files = policy.reasoning === placed.policy.reasoning ? unpacked.files : refilter(unpacked, policy, stage);
  const { title, counts } = unpacked;
  const project = local?.project ?? placed.project;
  const arrival = {
    id,
    sourceId: entry.id,
    project,
    title,
    updatedAt: entry.updatedAt,
    policy,
    kept: counts.kept,
    files,
    local,
  };
  return { arrival, isSettled };
}

/** For each log whose new turns cannot be added to ours, the first of their records. A subagent's counts too. */
function partings(adapter: Adapter, ours: SessionFile[], theirs: SessionFile[], isSealed: boolean): string[] {
  const logs = new Map(ours.flatMap((file) => (formatOf(file.name) === 'log' ? [[file.name, file]] : [])));
  return theirs.flatMap((incoming) => {
    const own = logs.get(incoming.name);
    const lineage = own && compareLogs(adapter, own, incoming);
    if (lineage?.nextIncoming === undefined || !(isSealed || lineage.localWentOn)) return [];
    return incoming.name === TRANSCRIPT ? lineage.nextIncoming : `${lineage.nextIncoming} in ${incoming.name}`;
  });
}

/** The side files, such as a plan or a task, that came back changed. They cannot be added to, so the local ones stay. */
export function outdatedFiles(host: Host, adapter: Adapter, { local, files }: Arrival): string[] {
  const decide = adapter.format.filter(filterContext(INERT));
  const whole = files.filter(({ name }) => /^(text|json)$/.test(formatOf(name)) && decide(name) === true);
  const ours = new Map(
    (local && whole.length > 0 ? adapter.store.files(host, local) : []).map((file) => [file.name, file]),
  );
  const textOf = (file: SessionFile): string => Buffer.concat([...file.read()]).toString();
  return whole.flatMap((theirs) => {
    const own = ours.get(theirs.name);
    return own && !isSameUnmasked(textOf(own), textOf(theirs)) ? theirs.name : [];
  });
}

function find(host: Host, adapter: Adapter, id: string): Session | undefined {
  return adapter.store.list(host, (candidate) => candidate === id)[0];
}

function refilter({ adapter, files, counts }: UnpackedSession, policy: Arrival['policy'], stage: Stage): StagedFile[] {
  const decide = adapter.format.filter({ ...filterContext(policy), leftOut: counts.leftOut });
  return files.flatMap((file) => {
    const keep = decide(file.name);
    if (typeof keep === 'boolean') return keep ? file : [];
    return fileAt(file.name, stage.write(sift(file.read(), sieveFor(file.name, keep, counts.leftOut))));
  });
}
