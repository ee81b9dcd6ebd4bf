import { BatonError, UsageError } from '../../../base/errors.ts';
import { pull } from '../../../carriers/git/exchange.ts';
import { forgetSessions } from '../../../carriers/git/forget.ts';
import { sessionKey } from '../../../carriers/git/history.ts';
import { versionsOf } from '../../../carriers/git/store.ts';
import { hostOf } from '../../options.ts';
import { entriesOf, isIndex, type SyncEntry, selectVersions } from '../log.ts';
import { hasMachineStore, type SyncOptions, withStore } from '../open.ts';

export interface SyncForgetOptions extends Omit<SyncOptions, 'project' | 'machine'> {
  /** Session ids, or prefixes that fit only one. */
  ids: string[];
  dryRun?: boolean;
  /** Sees the sessions before anything changes, and may throw. */
  review?(sessions: SyncEntry[]): Promise<void>;
}

/** Takes sessions out of the machine's sync store for good, on the remote too. The agents keep their own copies. */
export async function syncForget(options: SyncForgetOptions): Promise<{ forgotten: SyncEntry[] }> {
  const { ids, dryRun, review } = options;
  if (ids.length === 0) throw new UsageError('Name the sessions to forget. "baton sync log" lists them.');
  // An index can come to mean another session with any fetch.
  const index = ids.find((id) => isIndex(id));
  if (index) throw new UsageError(`"${index}" is an index. To forget a session, give its id, or six characters of it.`);
  if (!hasMachineStore(hostOf(options)))
    throw new BatonError(
      "Only the machine's sync store can forget a session, and none is set up. A project's only grows.",
    );
  return withStore({ ...options, machine: true }, async (store) => {
    if (store.local.remote) await pull(store);
    const versions = await versionsOf(store);
    const named = await selectVersions(store, versions, { ids });
    const newest = new Map(named.toReversed().map((version) => [sessionKey(version.session), version]));
    const forgotten = await entriesOf(store, versions, [...newest.values()]);
    await review?.(forgotten);
    if (!dryRun) await forgetSessions(store, [...newest.keys()]);
    return { forgotten };
  });
}
