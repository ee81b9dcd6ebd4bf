import type { Host } from '../../base/host.ts';
import type { Stage } from '../../journal/stage.ts';
import { formatOf } from '../../jsonl/formats.ts';
import {
  type Adapter,
  type Address,
  type Arrival,
  type ArrivingFile,
  type ChangeContext,
  type FilterContext,
  INERT,
  landingOf,
  type Policy,
  type Session,
  type SessionFile,
  type StagedFile,
  TRANSCRIPT,
} from '../../session/adapter.ts';
import { fillsMasks, isSameUnmasked } from '../../session/extras/merge.ts';
import { fileAt } from '../../session/files.ts';
import { filterContext, filtered, sieveFor, sift } from '../../session/filtering.ts';
import { type ComparedFile, firstName, holdsBytes, lineageOf, trace } from '../../session/lineage.ts';
import { asHandedOver } from '../handing-over.ts';
import { installedAgents } from '../programs.ts';
import type { Finder } from '../select.ts';
import type { News } from './closing.ts';
import { withLocalMasks } from './renumber.ts';

/** A session on its way in, from a bundle or a conversion: filtered, and in this machine's paths. */
export interface IncomingSession {
  adapter: Adapter;
  id: string;
  project: string;
  title: string;
  updatedAt: number;
  policy: Policy;
  files: ComparedFile[];
  counts: FilterContext;
  /** The session here that has its id. */
  local?: Session;
  /** Its id is in use, for a session in another project. */
  isCopy?: boolean;
  /** Some path in it is not what the sender had. */
  hasMoved?: boolean;
  /** The session that it would have been added to, had that not gone on. */
  forkedFrom?: string;
  convertedFrom?: { agent: string; id: string };
  /** For its closing note. Absent if it gets none. */
  news?: News;
  /** What kept it from being made ready. */
  error?: unknown;
}

export interface Reconciling extends ChangeContext {
  /** What is stored cannot be added to. */
  isSealed?: boolean;
  /** The sessions that the same plan lands already, since a bundle can hold two versions of one session. */
  claimed: Map<string, StagedFile[]>;
  /** In the store of the session's agent. */
  find: Finder;
}

/**
 * Decides under which id a session lands. Where both sides went on, it becomes a fork whose id comes from the first
 * record that differs, so that the same turns find the same fork again, however often they arrive.
 */
export function reconcile(
  incoming: IncomingSession,
  { host, stage, claimed, find, isSealed = false }: Reconciling,
): { arrival: Arrival; isSettled: boolean } {
  const { adapter, title, updatedAt, counts } = incoming;
  const { deriveId } = landingOf(adapter);
  const addressOf = (id: string, local = find(id)): Address => ({
    id,
    local,
    project: local?.project ?? incoming.project,
  });
  let address: Address = incoming.isCopy
    ? addressOf(deriveId(`${incoming.id} in ${incoming.project}`))
    : { id: incoming.id, local: incoming.local, project: incoming.local?.project ?? incoming.project };
  let { files, policy } = incoming;

  for (;;) {
    const { id, local, project } = address;
    // Signed reasoning is valid only after exactly the text that it followed.
    if (policy.reasoning && (incoming.hasMoved || id !== incoming.id)) {
      policy = { ...policy, reasoning: false };
      files = refilter(incoming, policy, stage);
    }
    const key = `${adapter.name} ${id} ${project}`;
    const rival = claimed.get(key);
    const stored = rival ?? (local ? adapter.store.files(host, local) : []);
    const byName = new Map(stored.map((file) => [file.name, file]));
    const counterpart = (name: string): SessionFile | undefined =>
      byName.get(name) ??
      (formatOf(name) === 'log' ? adapter.landing?.storedLog?.(host, address, name, stored) : undefined);
    let traced = traceFiles(adapter, files, policy, counterpart, isSealed || rival !== undefined);
    const own = traced.forkAt.length > 0 && !rival && !isSealed ? byName.get(TRANSCRIPT) : undefined;
    // The turn that handed the session over is not the sender going on.
    const sent = own && asHandedOver(host, adapter, id, own);
    if (sent)
      traced = traceFiles(adapter, files, policy, (name) => (name === TRANSCRIPT ? sent : counterpart(name)), false);

    if (traced.forkAt.length > 0) {
      const forks = traced.forkAt.map((record) => addressOf(deriveId(`${id} from ${record}`)));
      // Another log may have gone on since the fork was made.
      address = forks.find((fork) => fork.local) ?? forks[0];
      continue;
    }
    const [transcript] = traced.files;
    // With no conversation, nothing shows that it is the session which has this id here.
    const isProven = files[0]?.heldBy !== undefined && counts.kept.of('turns') > 0;
    const isStranger =
      transcript?.lineage.action === 'keep' && !isProven && firstName(adapter, transcript) === undefined;
    const isSettled = rival !== undefined || isStranger;
    const adds = !isSettled && traced.files.some(({ lineage }) => lineage.action !== 'keep');
    if (!isSettled) claimed.set(key, files);
    const arriving = adds ? withLocalMasks(adapter, stored, traced.files, stage) : traced.files;
    const { kept } = counts;
    return {
      arrival: { id, local, project, sourceId: incoming.id, title, updatedAt, policy, kept, files: arriving },
      isSettled,
    };
  }
}

/**
 * `forkAt` has, for each log whose new turns cannot be added here, the first of them. A subagent's counts too.
 * There are `files` only if it is empty.
 */
function traceFiles(
  adapter: Adapter,
  staged: ComparedFile[],
  policy: Arrival['policy'],
  counterpart: (name: string) => SessionFile | undefined,
  isSealed: boolean,
): { files: ArrivingFile[]; forkAt: string[] } {
  const traced = staged.map((file) => trace(adapter, file, policy, counterpart(file.name)));
  const forkAt = traced.flatMap(({ lineage }, index) => {
    const { name } = staged[index];
    const records =
      lineage.action === 'fork' ? lineage.records : isSealed && lineage.action === 'append' ? [lineage.next] : [];
    return records.map((record) => (name === TRANSCRIPT ? record : `${record} in ${name}`));
  });
  return { files: forkAt.length > 0 ? [] : (traced as ArrivingFile[]), forkAt };
}

/** The side files, such as a plan or a task, that came back changed. They cannot be added to, so the local ones stay. */
export function outdatedFiles(host: Host, adapter: Adapter, { local, files, policy }: Arrival): string[] {
  const decide = adapter.format.filter(filterContext(INERT));
  const whole = files.filter(({ name }) => /^(text|json)$/.test(formatOf(name)) && decide(name) === true);
  const ours = new Map(
    (local && whole.length > 0 ? adapter.store.files(host, local) : []).map((file) => [file.name, file]),
  );
  const textOf = (file: SessionFile): string => Buffer.concat([...file.read()]).toString();
  return whole.flatMap((theirs) => {
    const own = ours.get(theirs.name);
    return own &&
      !isSameUnmasked(textOf(own), textOf(theirs)) &&
      !(policy.state && fillsMasks(textOf(own), textOf(theirs))) &&
      !holdsBytes(theirs, own)
      ? theirs.name
      : [];
  });
}

function refilter({ adapter, files, counts }: IncomingSession, policy: Arrival['policy'], stage: Stage): StagedFile[] {
  const decide = adapter.format.filter({ ...filterContext(policy), leftOut: counts.leftOut });
  return files.flatMap((file) => {
    const keep = decide(file.name);
    if (typeof keep === 'boolean') return keep ? file : [];
    return fileAt(file.name, stage.write(sift(file.read(), sieveFor(file.name, keep, counts.leftOut))));
  });
}

/** Why a session of an agent that is only read does not land, and the flags with which it does. */
export function readOnlyReason(host: Host, { name, label }: Adapter, command = 'Run this again with'): string {
  const [first = 'AGENT', ...others] = installedAgents(host);
  const more = others.length > 0 ? ` (or ${others.join(', ')})` : '';
  return `baton cannot write to ${label}, but another agent can continue its sessions. ${command} --agent ${name} --to ${first}${more}`;
}

/** A session of such an agent is here already, or else waits. */
export function readOnlyOutcome(
  host: Host,
  { adapter, local, files }: IncomingSession,
): { status: 'unchanged' | 'pending'; detail?: string } {
  const stored = local && adapter.store.files(host, local)[0];
  return stored && lineageOf(adapter, stored, filtered(adapter, files[0])).action === 'keep'
    ? { status: 'unchanged' }
    : { status: 'pending', detail: readOnlyReason(host, adapter) };
}
