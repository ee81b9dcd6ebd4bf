import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { networkInterfaces } from 'node:os';
import { AGENTS, agentName, registrationOf } from '../agents/index.ts';
import { isFolder } from '../base/disk.ts';
import { BatonError } from '../base/errors.ts';
import type { Host } from '../base/host.ts';
import { findCommand } from '../base/processes.ts';

// The agents as programs: which this machine can run, starting one, and running inside one.

/** The path of the agent's command. Returns undefined if it is not here. */
function programOf(host: Host, agent: string): string | undefined {
  const { program } = registrationOf(agent);
  return program && findCommand(host, program.command, program.folders);
}

/** An app that has no command counts as installed once it has been used. */
export function isInstalled(host: Host, agent: string): boolean {
  const { program, traces } = registrationOf(agent);
  return program ? programOf(host, agent) !== undefined : traces(host).some(existsSync);
}

/** Those in which a session can be continued. */
export function installedAgents(host: Host): string[] {
  return AGENTS.flatMap(({ name, isOnlyRead }) => (!isOnlyRead && isInstalled(host, name) ? name : []));
}

export interface ResumableSession {
  agent: string;
  project: string;
  resume: string[];
}

/** Runs a session's resume command in its project, on this process's terminal, and gives the agent's exit code. */
export async function resumeSession(host: Host, { agent, project, resume }: ResumableSession): Promise<number> {
  const [command, ...args] = resume;
  const program = programOf(host, agent) ?? findCommand(host, command);
  if (!program) throw new BatonError(`${command} is not installed, so the session was not resumed.`);
  if (!isFolder(project)) throw new BatonError(`${project} does not exist, so the session was not resumed.`);
  // Windows starts a batch file only through its shell, and an id may come from someone else.
  const shell = program.endsWith('.cmd');
  if (shell && !args.every((arg) => /^[\w.:/=-]+$/.test(arg)))
    throw new BatonError('The id of this session cannot be passed on safely. Resume it from within the agent.');
  const { spawn } = await import('node:child_process');
  const env = { ...host.env, PWD: project };
  const child = spawn(shell ? `"${program}"` : program, args, { cwd: project, env, shell, stdio: 'inherit' });
  // Ctrl-C is the agent's now.
  const ignore = (): void => {};
  process.on('SIGINT', ignore);
  try {
    const [code] = await once(child, 'exit');
    return code ?? 1;
  } finally {
    process.off('SIGINT', ignore);
  }
}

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
