import { join } from 'node:path';
import { isSettings, readSettings, type Settings } from '../../base/settings/documents.ts';
import { CONFIG } from './layout.ts';

const BUILT_IN_PROVIDERS = ['openai', 'ollama', 'lmstudio', 'amazon-bedrock'];

export function readConfig(root: string): Settings {
  return readSettings(join(root, CONFIG)) ?? {};
}

/** The provider on which a new thread would start. */
export function defaultProvider(config: Settings): string {
  const { profile, profiles } = config;
  const chosen = typeof profile === 'string' && isSettings(profiles) ? profiles[profile] : undefined;
  const provider = (isSettings(chosen) ? chosen.model_provider : undefined) ?? config.model_provider;
  return typeof provider === 'string' && provider !== '' ? provider : 'openai';
}

export function hasProvider(config: Settings, provider: string): boolean {
  const defined = config.model_providers;
  if (BUILT_IN_PROVIDERS.includes(provider) || provider === defaultProvider(config)) return true;
  return isSettings(defined) && Object.hasOwn(defined, provider);
}
