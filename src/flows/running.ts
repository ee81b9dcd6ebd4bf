import { once } from 'node:events';
import { networkInterfaces } from 'node:os';
import { AGENTS, agentName } from '../agents/index.ts';
import { BatonError } from '../base/errors.ts';
import type { Host } from '../base/host.ts';

// What an agent tells the commands that it runs.

/** The agents that this process runs inside, each with the session's id if it gives that. */
export function agentsAround({ env }: Host, only?: string): { agent: string; id?: string }[] {
  return AGENTS.flatMap(({ name, program }) => {
    if (only !== undefined && agentName(only) !== name) return [];
    const id = env[program?.sessionVariable ?? '']?.trim() || undefined;
    return id || env[program?.insideVariable ?? ''] ? { agent: name, id } : [];
  });
}

/** Throws inside a sandbox in which every connection would fail as if the servers were down. */
export async function requireNetwork({ env }: Host): Promise<void> {
  const agent = AGENTS.find(({ program }) => env[program?.offlineVariable ?? '']);
  // A command that was let out of the sandbox may still have the variable.
  if (!agent || (await hasNetwork())) return;
  const { label } = (await agent.load()).adapter;
  throw new BatonError(
    `${label}'s sandbox blocks the network. Let ${label} run this command outside the sandbox, or run it in a terminal of your own. A file from "baton share" needs no network.`,
  );
}

/** A sandbox either hides every interface but loopback or refuses sockets. Nothing is contacted. */
async function hasNetwork(): Promise<boolean> {
  const server = (await import('node:net')).createServer();
  try {
    await once(server.listen(0, '127.0.0.1'), 'listening');
    return Object.values(networkInterfaces()).some((addresses) => addresses?.some(({ internal }) => !internal));
  } catch {
    return false;
  } finally {
    server.close();
  }
}
