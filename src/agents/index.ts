import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { UsageError } from '../base/errors.ts';
import { type Host, typedPath } from '../base/host.ts';
import type { Adapter, Registration } from '../session/adapter.ts';
import { cliHomes, desktopHomes } from './antigravity/stores.ts';
import * as claude from './claude/layout.ts';
import * as cline from './cline/layout.ts';
import * as codex from './codex/layout.ts';
import * as copilot from './copilot/layout.ts';
import * as cursor from './cursor/layout.ts';
import * as dsh from './dsh/layout.ts';
import * as gemini from './gemini/projects.ts';
import * as kimi from './kimi/layout.ts';
import * as opencode from './opencode/layout.ts';
import { KILO, OPENCODE } from './opencode/product.ts';
import * as pi from './pi/layout.ts';
import * as qwen from './qwen/layout.ts';
import * as vscode from './vscode/layout.ts';
import * as workbuddy from './workbuddy/layout.ts';

/** Only the agents' layouts are loaded on every run. */
export const AGENTS: Registration[] = [
  {
    name: 'claude',
    aliases: ['claude-code'],
    traces: (host) => [claude.dataDir(host), claude.globalConfig(host)],
    program: { command: 'claude', folders: ['.local/bin', '.claude/local'], sessionVariable: 'CLAUDE_CODE_SESSION_ID' },
    load: () => import('./claude/index.ts'),
  },
  {
    name: 'codex',
    traces: (host) => [codex.dataDir(host)],
    program: {
      command: 'codex',
      sessionVariable: 'CODEX_THREAD_ID',
      offlineVariable: 'CODEX_SANDBOX_NETWORK_DISABLED',
    },
    load: () => import('./codex/index.ts'),
  },
  {
    name: 'opencode',
    traces: (host) => opencode.traces({ ...host, product: OPENCODE }),
    program: { command: 'opencode', folders: ['.opencode/bin'], insideVariable: 'OPENCODE_PID' },
    load: () => import('./opencode/index.ts'),
  },
  {
    name: 'pi',
    traces: (host) => [pi.dataDir(host), typedPath(host, host.env.PI_CODING_AGENT_SESSION_DIR || pi.dataDir(host))],
    program: { command: 'pi', sessionVariable: 'PI_SESSION_ID' },
    load: () => import('./pi/index.ts'),
  },
  {
    name: 'qwen',
    aliases: ['qwen-code'],
    traces: (host) => [qwen.dataDir(host), typedPath(host, host.env.QWEN_RUNTIME_DIR || qwen.dataDir(host))],
    program: { command: 'qwen', sessionVariable: 'QWEN_CODE_SESSION_ID' },
    load: () => import('./qwen/index.ts'),
  },
  {
    name: 'gemini',
    aliases: ['gemini-cli'],
    // Antigravity uses the data folder too.
    traces: (host) => ['tmp', 'settings.json'].map((name) => join(gemini.dataDir(host), name)),
    program: { command: 'gemini', sessionVariable: 'GEMINI_SESSION_ID', insideVariable: 'GEMINI_CLI' },
    load: () => import('./gemini/index.ts'),
  },
  {
    name: 'copilot',
    aliases: ['copilot-cli', 'github-copilot'],
    traces: copilot.traces,
    program: { command: 'copilot', folders: ['.local/bin'], sessionVariable: 'COPILOT_AGENT_SESSION_ID' },
    load: () => import('./copilot/index.ts'),
  },
  {
    name: 'kimi',
    aliases: ['kimi-code'],
    traces: (host) => [kimi.dataDir(host)],
    program: { command: 'kimi', folders: ['.kimi-code/bin'], sessionVariable: 'KIMI_CODE_SESSION_ID' },
    load: () => import('./kimi/index.ts'),
  },
  {
    name: 'kilo',
    aliases: ['kilocode', 'kilo-code'],
    traces: (host) => opencode.traces({ ...host, product: KILO }),
    program: { command: 'kilo', folders: ['.kilo/bin'], insideVariable: 'KILO_PID' },
    load: () => import('./kilo/index.ts'),
  },
  { name: 'cline', traces: cline.traces, program: { command: 'cline' }, load: () => import('./cline/index.ts') },
  {
    name: 'dsh',
    aliases: ['deepseek-harness'],
    traces: (host) => [dsh.dataDir(host)],
    program: { command: 'dsh', sessionVariable: 'DSH_SESSION_ID' },
    load: () => import('./dsh/index.ts'),
  },
  { name: 'workbuddy', traces: (host) => [workbuddy.dataDir(host)], load: () => import('./workbuddy/index.ts') },
  {
    name: 'antigravity',
    aliases: ['antigravity-cli', 'agy'],
    traces: cliHomes,
    program: { command: 'agy' },
    load: async () => ({ adapter: (await import('./antigravity/index.ts')).cli }),
  },
  {
    name: 'antigravity-desktop',
    aliases: ['antigravity-ide'],
    traces: desktopHomes,
    load: async () => ({ adapter: (await import('./antigravity/index.ts')).desktop }),
  },
  {
    name: 'cursor',
    aliases: ['cursor-agent', 'cursor-cli'],
    isOnlyRead: true,
    traces: cursor.traces,
    load: () => import('./cursor/index.ts'),
  },
  {
    name: 'vscode',
    aliases: ['vs-code', 'copilot-chat'],
    isOnlyRead: true,
    traces: vscode.traces,
    load: () => import('./vscode/index.ts'),
  },
];

export const AGENT_NAMES = AGENTS.map(({ name }) => name);

export function isAgent(name: string): boolean {
  return AGENT_NAMES.includes(name);
}

/** Accepts any of an agent's names, in any letter case. */
export function registrationOf(name: string): Registration {
  const wanted = name.trim().toLowerCase();
  const agent = AGENTS.find((known) => known.name === wanted || known.aliases?.includes(wanted));
  if (!agent) throw new UsageError(`There is no agent "${name}". Choose from: ${AGENT_NAMES.join(', ')}.`);
  return agent;
}

export function agentName(typed: string): string {
  return registrationOf(typed).name;
}

/** The agent that `--to` names. */
export function targetName(typed: string): string {
  const { name, isOnlyRead } = registrationOf(typed);
  if (!isOnlyRead) return name;
  throw new UsageError(`baton reads the sessions of ${name}, but cannot write any. Choose another agent with --to.`);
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
