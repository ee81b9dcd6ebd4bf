import { BusyError } from '../../base/errors.ts';
import { hasUnsent, shownRemote, tryPull, UnreachableError } from '../../carriers/git/exchange.ts';
import { land } from '../land/index.ts';
import { DIFFERENCES } from './landing.ts';
import { projectStore } from './open.ts';
import { syncPush } from './push.ts';
import { syncRestore } from './restore.ts';
import type { SyncResult, SyncRunOptions } from './run.ts';

/** `restore --all` and then `push`. */
export async function projectRound({ steps, unattended, ...given }: SyncRunOptions): Promise<SyncResult> {
  const store = await projectStore(given);
  const options = { ...given, project: store.project.root };
  const nothing = { received: [], sent: [], waiting: [], deleted: [], bytes: 0, unsent: false, notes: [] };
  const result: SyncResult = { form: 'project', remote: shownRemote(store), ...nothing, ...(await tryPull(store)) };
  try {
    const landing = { ...options, all: true, isFetched: true, operation: unattended ? ('sync' as const) : undefined };
    for (const { id, agent, title, status, detail } of (await syncRestore(landing, steps?.lander ?? land)).sessions) {
      if (status === 'pending') result.waiting.push({ reason: detail, sessions: [id] });
      else if (status !== 'unchanged') result.received.push({ id, agent, title, status: DIFFERENCES[status] });
    }
  } catch (error) {
    if (!(error instanceof BusyError)) throw error;
    result.waiting.push({ reason: error.message, sessions: [] });
  }
  try {
    const { sessions, bytes, notes } = await (steps?.push ?? syncPush)(options);
    const sent = sessions.map(({ id, agent, title, status }) => ({ id, agent, title, status }));
    Object.assign(result, { sent, bytes, notes: steps ? [] : notes });
  } catch (error) {
    if (!(error instanceof UnreachableError)) throw error;
    result.offline = error.message;
  }
  return { ...result, unsent: await hasUnsent(store) };
}
