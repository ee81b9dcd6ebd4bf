import { existsSync } from 'node:fs';
import { UsageError } from '../base/errors.ts';
import type { Host } from '../base/host.ts';
import type { Adapter, Registration } from '../session/adapter.ts';
import { antigravity, antigravityDesktop } from './antigravity/registration.ts';
import { claude } from './claude/registration.ts';
import { codex } from './codex/registration.ts';
import { dsh } from './dsh/registration.ts';
import { gemini } from './gemini/registration.ts';
import { opencode } from './opencode/registration.ts';
import { pi } from './pi/registration.ts';
import { qwen } from './qwen/registration.ts';
import { workbuddy } from './workbuddy/registration.ts';

const AGENTS: Registration[] = [
  claude,
  codex,
  opencode,
  pi,
  qwen,
  gemini,
  dsh,
  workbuddy,
  antigravity,
  antigravityDesktop,
];

export const AGENT_NAMES = AGENTS.map(({ name }) => name);

export function isAgent(name: string): boolean {
  return AGENT_NAMES.includes(name);
}

/** Accepts any of an agent's names, in any letter case. */
function registrationOf(name: string): Registration {
  const wanted = name.trim().toLowerCase();
  const agent = AGENTS.find((known) => known.name === wanted || known.aliases?.includes(wanted));
  if (!agent) throw new UsageError(`There is no agent "${name}". Choose from: ${AGENT_NAMES.join(', ')}.`);
  return agent;
}

export function agentName(typed: string): string {
  return registrationOf(typed).name;
}

export async function loadAdapter(name: string): Promise<Adapter> {
  return (await registrationOf(name).load()).adapter;
}

/** The named agent, or else all that have been used on this machine. The others are never loaded. */
export async function adaptersOn(host: Host, name?: string): Promise<Adapter[]> {
  const names = name
    ? [name]
    : AGENTS.filter((agent) => agent.traces(host).some(existsSync)).map((agent) => agent.name);
  return Promise.all(names.map(loadAdapter));
}
