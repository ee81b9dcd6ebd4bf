import {
  type Adapter,
  type Arrival,
  type ChangeContext,
  type Session,
  type StagedFile,
  TRANSCRIPT,
} from '../../agents/adapter.ts';
import { fileAt } from '../../agents/shared/files.ts';
import { filterContext, sieveFor, sift } from '../../agents/shared/filtering.ts';
import { compareLogs } from '../../agents/shared/lineage.ts';
import type { Host } from '../../host.ts';
import type { Stage } from '../../store/stage.ts';
import type { Placed } from './layout.ts';
import type { UnpackedSession } from './unpack.ts';

export interface Reconciling extends ChangeContext {
  /** The transcripts that the same plan lands already, since a bundle can hold two versions of one session. */
  claimed: Map<string, StagedFile>;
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
  const [transcript] = unpacked.files;
  let id = placed.isCopy ? adapter.deriveId(`${entry.id} in ${placed.project}`) : entry.id;
  let local = placed.isCopy ? find(host, adapter, id) : placed.local;
  const claimKey = (): string => `${adapter.name} ${id} ${local?.project ?? placed.project}`;
  for (;;) {
    const rival = claimed.get(claimKey());
    const ours = rival ?? (local && adapter.files(host, local).find(({ name }) => name === TRANSCRIPT));
    const lineage = ours && compareLogs(adapter, ours, transcript);
    if (lineage?.nextIncoming === undefined || !(rival || lineage.localWentOn)) break;
    id = adapter.deriveId(`${id} from ${lineage.nextIncoming}`);
    local = find(host, adapter, id);
  }
  const isSettled = claimed.has(claimKey());
  if (!isSettled) claimed.set(claimKey(), transcript);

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

function find(host: Host, adapter: Adapter, id: string): Session | undefined {
  return adapter.list(host, (candidate) => candidate === id)[0];
}

function refilter({ adapter, files, counts }: UnpackedSession, policy: Arrival['policy'], stage: Stage): StagedFile[] {
  const decide = adapter.filter({ ...filterContext(policy), leftOut: counts.leftOut });
  return files.flatMap((file) => {
    const keep = decide(file.name);
    if (typeof keep === 'boolean') return keep ? file : [];
    return fileAt(file.name, stage.write(sift(file.read(), sieveFor(file.name, keep, counts.leftOut))));
  });
}
