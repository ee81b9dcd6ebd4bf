import { join } from 'node:path';
import { isSettings, readSettings, type Settings } from '../../base/settings/documents.ts';
import { CONFIG } from './layout.ts';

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
