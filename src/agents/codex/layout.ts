import { existsSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import type { Host } from '../../base/host.ts';
import { isSettings, readSettings, type Settings } from '../../base/settings/documents.ts';

// Where Codex 0.177.4 keeps things.

export const ACTIVE = 'sessions';
export const ARCHIVE = 'archived_sessions';
export const NAMES = 'session_index.jsonl';
export const CONFIG = 'config.toml';

/** In a bundle: what Codex keeps about a thread outside its rollout. */
export const THREAD_FILE = 'thread.json';
export const subagentFile = (id: string): string => `subagents/${id}.jsonl`;
export const subagentOf = (name: string): string | undefined => SUBAGENT_FILE.exec(name)?.[1];

const UUID = '[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}';
const SUBAGENT_FILE = new RegExp(`^subagents/(${UUID})\\.jsonl$`);
const ROLLOUT_FILE = new RegExp(`^rollout-[\\dT-]+-(${UUID})(?:_(${UUID}))?\\.(?:json|jsonl|jsonl\\.zst)$`);

export function dataDir({ env, home, cwd, store }: Host): string {
  if (store?.root) return store.root;
  return env.CODEX_HOME ? resolve(cwd, env.CODEX_HOME) : join(home, '.codex');
}

/** One file of a thread. Each revert starts another, under an id of its own. */
export interface Rollout {
  id: string;
  thread: string;
  path: string;
}

/** The path may be another system's. */
export function rolloutAt(path: string): Rollout | undefined {
  const match = ROLLOUT_FILE.exec(path.slice(Math.max(path.lastIndexOf('/'), path.lastIndexOf('\\')) + 1));
  return match ? { id: match[2] ?? match[1], thread: match[1], path } : undefined;
}

export const isCompressed = (path: string): boolean => path.endsWith('.zst');
/** In the spring of 2025 a rollout was one JSON document. */
export const isDocument = (path: string): boolean => path.endsWith('.json');
export const plainPath = (path: string): string => path.replace(/\.zst$/, '');

/** The index may name either form. */
export const isStored = (path: string): boolean => existsSync(plainPath(path)) || existsSync(`${plainPath(path)}.zst`);

/** Codex names the file in local time. */
export function rolloutName(id: string, createdAt: number): string {
  const local = new Date(createdAt - new Date(createdAt).getTimezoneOffset() * 60_000);
  return `rollout-${local.toISOString().slice(0, 19).replaceAll(':', '-')}-${id}.jsonl`;
}

/** Where a rollout goes when it is written again. The first names had no time of day, and Codex passes over those. */
export function presentPath(root: string, { thread, path }: Rollout, createdAt = Date.now()): string {
  const hasTime = /^rollout-[\d-]+T/.test(basename(path)) && !isDocument(path);
  return hasTime ? plainPath(path) : activePath(root, rolloutName(thread, createdAt));
}

/** Where Codex's scans look for a rollout of this name. */
export function activePath(root: string, name: string): string {
  return join(root, ACTIVE, ...basename(name).split(/[-T]/).slice(1, 4), basename(name));
}

export const USUAL_PROVIDER = 'openai';
const BUILT_IN_PROVIDERS = [USUAL_PROVIDER, 'ollama', 'lmstudio', 'amazon-bedrock'];

export function readConfig(root: string): Settings {
  return readSettings(join(root, CONFIG)) ?? {};
}

export function configuredProvider(config: Settings): string | undefined {
  const { profile, profiles } = config;
  const chosen = typeof profile === 'string' && isSettings(profiles) ? profiles[profile] : undefined;
  const provider = (isSettings(chosen) ? chosen.model_provider : undefined) ?? config.model_provider;
  return typeof provider === 'string' && provider !== '' ? provider : undefined;
}

/** The provider on which a new thread would start. */
export const defaultProvider = (config: Settings): string => configuredProvider(config) ?? USUAL_PROVIDER;

export function hasProvider(config: Settings, provider: string): boolean {
  const defined = config.model_providers;
  if (BUILT_IN_PROVIDERS.includes(provider) || provider === defaultProvider(config)) return true;
  return isSettings(defined) && Object.hasOwn(defined, provider);
}
