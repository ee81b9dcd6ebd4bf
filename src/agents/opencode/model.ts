import { dirname, join } from 'node:path';
import { UsageError } from '../../base/errors.ts';
import { workTreeOf } from '../../base/git.ts';
import { isSettings, parseSettings, readSettings, type Settings } from '../../base/settings/documents.ts';
import type { LandContext } from '../../session/adapter.ts';
import type { Reader } from './database.ts';
import { configDir, stateDir } from './layout.ts';
import { type ProductHost, variable, variableName, type WithProduct } from './product.ts';
import { type Model, parseModel } from './records.ts';

/** The model on which a project's sessions will resume. opencode prefers a session's own to the configured one. */
export function chooseModel(
  project: string,
  { host, settings }: WithProduct<LandContext>,
  reader?: Reader,
): Model | undefined {
  const { model, provider } = settings;
  const named = parseModel(model, provider);
  if (named) return named;
  const usual = usualModels(host, project, reader).find(({ providerID }) => !provider || providerID === provider);
  if (!usual && (model || provider)) {
    throw new UsageError(`${host.product.label} needs both a provider and a model. Give --model PROVIDER/MODEL.`);
  }
  return usual && { ...usual, modelID: model || usual.modelID };
}

/** In opencode's own order of preference, with the model of the newest session before a mere guess. */
function usualModels(host: ProductHost, project: string, reader?: Reader): Model[] {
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
function configsFor(host: ProductHost, project: string): Settings[] {
  const { product } = host;
  const [content = '', chosenFolder, chosenFile] = ['CONFIG_CONTENT', 'CONFIG_DIR', 'CONFIG'].map((ending) =>
    variable(host, ending),
  );
  const inFolder = (folder: string): string[] => product.configFiles.map((name) => join(folder, name));
  const top = workTreeOf(project);
  const folders = [project];
  for (let folder = project; folder !== top && dirname(folder) !== folder; folder = dirname(folder)) {
    folders.push(dirname(folder));
  }
  const files = [
    ...(chosenFolder ? inFolder(chosenFolder) : []),
    ...folders.flatMap((folder) => product.configFolders.flatMap((name) => inFolder(join(folder, name)))),
    ...folders.flatMap(inFolder),
    ...(chosenFile ? [chosenFile] : []),
    ...inFolder(configDir(host)),
    join(configDir(host), 'config.json'),
  ];
  return [
    parseSettings(content, variableName(product, 'CONFIG_CONTENT')),
    ...files.map((file) => readSettings(file) ?? {}),
  ];
}
