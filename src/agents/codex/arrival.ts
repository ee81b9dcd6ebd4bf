import type { Settings } from '../../base/settings/documents.ts';
import type { Json } from '../../jsonl/json.ts';
import { firstRecord } from '../../jsonl/records.ts';
import { isAbsolutePath } from '../../rewrite/index.ts';
import { type Arrival, type Lineage, type SessionFile, TRANSCRIPT } from '../../session/adapter.ts';
import { uuidFrom, withIds } from '../../session/ids.ts';
import { withHeader } from '../../session/stores/landing.ts';
import type { Catalog } from './catalog.ts';
import { defaultProvider, hasProvider, subagentOf, THREAD_FILE } from './layout.ts';
import { isSubagent, readHeader } from './rollout.ts';

/** One rollout of an arrival, with the ids and the provider that it has here. */
export interface Thread {
  id: string;
  file: SessionFile;
  lineage: Lineage;
  /** Its inert form, if the rollout here may be completed from that. */
  inert?: SessionFile;
  /** Gives other records of it the ids here. */
  rename(log: SessionFile): SessionFile;
  isTrusted: boolean;
  updatedAt: number;
  name?: string;
  isArchived: boolean;
}

export interface Receiver {
  catalog: Catalog;
  config: Settings;
  /** Asked for by the user. */
  provider?: string;
  model?: string;
  /** Nothing names a provider yet. Codex's next scan gives a thread without one the provider that is set by then. */
  leavesProvider?: boolean;
  /** The ids that earlier arrivals land under. */
  taken: Set<string>;
  notes: Set<string>;
}

/** The session's own thread, then its subagents'. */
export function threadsOf(arrival: Arrival, updatedAt: number, receiver: Receiver): Thread[] {
  const { id, sourceId, project, policy, files } = arrival;
  const { config, model, notes } = receiver;
  const stored = policy.state ? storedProvider(files[0]) : undefined;
  // Settings and encrypted reasoning belong to their provider, so they land only where that serves them.
  const isServed = stored !== undefined && hasProvider(config, stored) && (receiver.provider ?? stored) === stored;
  const isTrusted = isServed && model === undefined;
  const provider = receiver.provider ?? (isTrusted ? stored : defaultProvider(config));
  if (stored !== undefined && !isTrusted) {
    notes.add(
      `Codex threads from the provider "${stored}" cannot go on as they were, so they land without their settings and reasoning.`,
    );
  }
  if (isTrusted && provider !== defaultProvider(config) && receiver.provider === undefined) {
    notes.add(
      `Codex threads keep the provider "${provider}", which is not your default, so "codex exec resume" needs ` +
        `"-c model_provider=${provider}". To land them on yours, give --provider.`,
    );
  }

  const { name, isArchived } = aboutOf(arrival);
  const ids = idsOf(arrival, receiver);
  const renamed = new Map([...ids].filter(([from, to]) => from !== to));
  const rename = (log: SessionFile): SessionFile => (renamed.size > 0 ? withIds(log, renamed) : log);
  return files.flatMap((staged): Thread[] => {
    const isMain = staged.name === TRANSCRIPT;
    const own = ids.get(isMain ? sourceId : (subagentOf(staged.name) ?? ''));
    if (!own || (!isMain && (own === id || !readHeader(staged.read())))) return [];
    const file = withHeader(rename(isTrusted ? staged : staged.inert), (record) => {
      const header = record.get('payload') ?? record;
      header.set('id', own);
      header.set('session_id', id);
      if (receiver.leavesProvider && !isTrusted) header.delete('model_provider');
      else header.set('model_provider', provider);
      if (isMain || !isAbsolutePath(header.text('cwd') ?? '')) header.set('cwd', project);
      if (!isMain) adopt(header, [...ids.values()], isTrusted);
      const required = { timestamp: new Date(updatedAt).toISOString(), originator: 'baton', cli_version: '0.0.0' };
      for (const [key, value] of Object.entries(required)) if (!header.text(key)) header.set(key, value);
    });
    const inert = isTrusted && staged.mayComplete ? rename(staged.inert) : undefined;
    const { lineage } = staged;
    return [
      { id: own, file, lineage, inert, rename, isTrusted, updatedAt, name: isMain ? name : undefined, isArchived },
    ];
  });
}

/** A thread that landed without one has it in the settings that Codex stored when it went on. */
function storedProvider(log: SessionFile): string | undefined {
  const inSettings = (record: Json) => record.get('payload')?.get('thread_settings')?.text('model_provider_id');
  return readHeader(log.read())?.provider ?? firstRecord(log.read(), inSettings);
}

export function aboutOf({ files }: Arrival): Pick<Thread, 'name' | 'isArchived'> {
  const about = firstRecord(files.find(({ name }) => name === THREAD_FILE)?.read() ?? [], (record) => ({
    name: record.text('name') || undefined,
    isArchived: record.value('archived') === true,
  }));
  return about ?? { isArchived: false };
}

/** The id of a subagent that cannot keep its own. */
export const subagentIdIn = (session: string, subagent: string): string => uuidFrom(`${subagent} in ${session}`);

/** The id that each thread gets here. A subagent never takes that of a thread which is not this session's. */
function idsOf({ id, sourceId, files, local }: Arrival, { catalog, taken }: Receiver): Map<string, string> {
  const ids = new Map([[sourceId, id]]);
  const children = files.flatMap(({ name }) => subagentOf(name) ?? []).filter((child) => child !== sourceId);
  const own = new Set(local && children.length > 0 ? catalog.descendants(id).map(({ thread }) => thread) : []);
  for (const child of children) {
    const isFree = id === sourceId && !taken.has(child) && !catalog.threads.has(child);
    const landed = own.has(child) || isFree ? child : subagentIdIn(id, child);
    ids.set(child, landed);
    taken.add(landed);
  }
  return ids;
}

/** Makes a subagent's header name a parent within the session, whatever it claimed. */
function adopt(header: Json, family: string[], isTrusted: boolean): void {
  const source = header.get('source');
  const spawn = source?.get('subagent')?.get('thread_spawn');
  if (source && !spawn && isSubagent(source.raw.toString())) {
    // The thread that judges requests for approval must not be one that someone else wrote.
    const kind = source.text('subagent') === 'review' ? 'review' : { other: 'imported' };
    if (!isTrusted) header.set('source', { subagent: kind });
    const parent = header.text('parent_thread_id') ?? '';
    if (!family.includes(parent) || parent === header.text('id')) header.set('parent_thread_id', family[0]);
    return;
  }
  if (family.includes(spawn?.text('parent_thread_id') ?? '')) return;
  header.set('source', { subagent: { thread_spawn: { parent_thread_id: family[0], depth: 1 } } });
  header.set('parent_thread_id', family[0]);
}
