import type { Host } from '../../base/host.ts';
import type { Adapter } from '../../session/adapter.ts';
import { filtered } from '../../session/filtering.ts';
import { lineageOf } from '../../session/lineage.ts';
import { installedAgents } from '../programs.ts';
import type { Incoming } from './reconcile.ts';
import type { LandedSession } from './sessions.ts';

/** Why a session of an agent that is only read does not land, and the flags with which it does. */
export function readOnlyReason(host: Host, { name, label }: Adapter, command = 'Run this again with'): string {
  const [first = 'AGENT', ...others] = installedAgents(host);
  const more = others.length > 0 ? ` (or ${others.join(', ')})` : '';
  return `baton cannot write to ${label}, but another agent can continue its sessions. ${command} --agent ${name} --to ${first}${more}`;
}

/** A session of such an agent is here already, or else waits. */
export function readOnlyOutcome(
  host: Host,
  { adapter, local, files }: Incoming,
): Pick<LandedSession, 'status' | 'detail'> {
  const stored = local && adapter.store.files(host, local)[0];
  return stored && lineageOf(adapter, stored, filtered(adapter, files[0])).action === 'keep'
    ? { status: 'unchanged' }
    : { status: 'pending', detail: readOnlyReason(host, adapter) };
}
