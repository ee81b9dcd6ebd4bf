import { dirname, join } from 'node:path';
import { UsageError } from '../../base/errors.ts';
import { workTreeOf } from '../../base/git.ts';
import type { Host } from '../../base/host.ts';
import { isSettings, parseSettings, readSettings, type Settings } from '../../base/settings/documents.ts';
import type { LandContext } from '../../session/adapter.ts';
import type { Reader } from './database.ts';
import { configDir, stateDir } from './layout.ts';

export interface Model {
  providerID: string;
  modelID: string;
}

/** `provider/model`, where the model's name may have slashes of its own. */
export function parseModel(name: unknown, provider?: string): Model | undefined {
  if (typeof name !== 'string') return undefined;
  const qualified = provider && !name.startsWith(`${provider}/`) ? `${provider}/${name}` : name;
  const [, providerID, modelID] = /^([^/{]+)\/([^{]+)$/.exec(qualified.trim()) ?? [];
  return providerID ? { providerID, modelID } : undefined;
}

/** The model on which a project's sessions will resume. opencode prefers a session's own to the configured one. */
export function chooseModel(project: string, { host, settings }: LandContext, reader?: Reader): Model | undefined {
  const { model, provider } = settings;
  const named = parseModel(model, provider);
  if (named) return named;
  const usual = usualModels(host, project, reader).find(({ providerID }) => !provider || providerID === provider);
  if (!usual && (model || provider)) {
    throw new UsageError('opencode needs both a provider and a model. Give --model PROVIDER/MODEL.');
  }
  return usual && { ...usual, modelID: model || usual.modelID };
}

/** In opencode's own order of preference, with the model of the newest session before a mere guess. */
function usualModels(host: Host, project: string, reader?: Reader): Model[] {
  const configs = configsFor(host, project);
  const recent = readSettings(join(stateDir(host), 'model.json'))?.recent;
  const newest = reader
    ?.query(
      `SELECT model ->> 'providerID' AS providerID, model ->> 'id' AS modelID FROM session
       WHERE parent_id IS NULL AND json_valid(model) ORDER BY time_updated DESC LIMIT 1`,
    )
    .get();
  const declared = configs.flatMap(({ provider }) =>
    membersOf(provider).flatMap(([providerID, definition]) =>
      membersOf(isSettings(definition) && definition.models).map(([modelID]) => ({ providerID, modelID })),
    ),
  );
  const configured = configs.map(({ model }) => parseModel(model));
  return [...configured, ...(Array.isArray(recent) ? recent : []), newest, ...declared].flatMap((model) =>
    typeof model?.providerID === 'string' && typeof model.modelID === 'string'
      ? { providerID: model.providerID, modelID: model.modelID }
      : [],
  );
}

function membersOf(value: unknown): [string, unknown][] {
  return isSettings(value) ? Object.entries(value) : [];
}

/** The strongest first. */
function configsFor(host: Host, project: string): Settings[] {
  const { OPENCODE_CONFIG_CONTENT, OPENCODE_CONFIG_DIR, OPENCODE_CONFIG } = host.env;
  const inFolder = (folder: string): string[] => [join(folder, 'opencode.jsonc'), join(folder, 'opencode.json')];
  const top = workTreeOf(project);
  const folders = [project];
  for (let folder = project; folder !== top && dirname(folder) !== folder; folder = dirname(folder)) {
    folders.push(dirname(folder));
  }
  const files = [
    ...(OPENCODE_CONFIG_DIR ? inFolder(OPENCODE_CONFIG_DIR) : []),
    ...folders.flatMap((folder) => inFolder(join(folder, '.opencode'))),
    ...folders.flatMap(inFolder),
    ...(OPENCODE_CONFIG ? [OPENCODE_CONFIG] : []),
    ...inFolder(configDir(host)),
    join(configDir(host), 'config.json'),
  ];
  return [
    parseSettings(OPENCODE_CONFIG_CONTENT ?? '', 'OPENCODE_CONFIG_CONTENT'),
    ...files.map((file) => readSettings(file) ?? {}),
  ];
}
