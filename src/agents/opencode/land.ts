import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { promisify } from 'node:util';
import { findCommand } from '../../base/processes.ts';
import { Scratch } from '../../base/scratch.ts';
import { openDatabase } from '../../base/sqlite.ts';
import type { Change, CreateFile, RowChange } from '../../journal/changes.ts';
import type { Stage } from '../../journal/stage.ts';
import { osOfPath } from '../../rewrite/index.ts';
import type { Arrival, ArrivalChanges, ChangeContext, LandContext } from '../../session/adapter.ts';
import { chain, createOrMend, timesOf } from '../../session/stores/landing.ts';
import { type Reader, reading } from './database.ts';
import { Family } from './family.ts';
import { chosenDatabase, databasePath, dataDir, SIDE_FILE } from './layout.ts';
import { chooseModel } from './model.ts';
import { type Product, variableName, type WithProduct } from './product.ts';
import { Places } from './project.ts';
import type { Model } from './records.ts';

export async function land(arrivals: Arrival[], context: WithProduct<LandContext>): Promise<ArrivalChanges> {
  const database = databasePath(context.host);
  const { name, label } = context.host.product;
  const planOn = (file: string, target: string): ArrivalChanges | undefined =>
    reading(context.host, (reader) => reader.inTransaction(() => plan(arrivals, context, target, reader)), file);
  const landing = planOn(database, database);
  if (landing) return landing;

  const wait = (pending: string): ArrivalChanges => ({ sessions: arrivals.map(() => ({ changes: [], pending })) });
  const program = findCommand(context.host, name, [`.${name}/bin`]);
  if (!program) return wait(`${label} is not installed. Install it first.`);
  if (existsSync(join(dataDir(context.host), 'storage', 'session'))) {
    return wait(`${label} still has its sessions in an older format. Upgrade and start it first.`);
  }
  if (context.dryRun) return plan(arrivals, context, database);
  const creation = await createDatabase(program, context);
  if (!creation) return wait(`${label} did not make its database when asked. Start it once first.`);
  const fresh = planOn(creation.staged, creation.path);
  return { sessions: [], ...fresh, changes: [creation] };
}

function plan(
  arrivals: Arrival[],
  context: WithProduct<LandContext>,
  database: string,
  reader?: Reader,
): ArrivalChanges {
  reader?.requireWritable();
  const { host, stage, settings } = context;
  const times = timesOf(arrivals);
  const projects = new Set(arrivals.map(({ project }) => project));
  const models = new Map([...projects].map((project) => [project, chooseModel(project, context, reader)]));
  const claimed = new Set<string>();
  const shared = { reader, claimed, places: new Places(host), product: host.product, scratch: new Scratch() };
  const notes = new Set<string>();

  const sessions = arrivals.map((arrival, index): ArrivalChanges['sessions'][number] => {
    const { project, local } = arrival;
    const model = models.get(project);
    const isModelNamed = Boolean(settings.model || settings.provider);
    const family = new Family(arrival, { ...shared, model, isModelNamed, now: times[index] });
    const pending = family.obstacle(host.product.label);
    if (pending) return { changes: [], pending };
    const staged = stageRows(family.rows(), stage);
    const sideFiles = arrival.files.flatMap(({ name, path: incoming }): Change[] => {
      const path = join(dataDir(host), name);
      if (!SIDE_FILE.test(name) || claimed.has(path) || family.isAnothersPlan(name)) return [];
      claimed.add(path);
      return createOrMend(path, incoming);
    });
    if (!staged) return { changes: sideFiles };

    // A trusted session keeps its own model where there is no other.
    if (!local && (model || !arrival.policy.state)) notes.add(modelNote(host.product, model));
    if (osOfPath(project) === 'windows' && host.os !== 'windows') {
      notes.add(`${host.product.label} on this system cannot list its sessions while some have Windows paths.`);
    }
    return {
      changes: [...sideFiles, { kind: 'rows', database, staged, inserts: (isTaken) => family.inserts(isTaken) }],
    };
  });
  return { sessions, notes: [...notes] };
}

/** Returns undefined if there are no rows. */
function stageRows(rows: Generator<RowChange>, stage: Stage): string | undefined {
  const first = rows.next();
  return first.done ? undefined : stage.rows(chain([first.value], rows));
}

function modelNote({ name, label }: Product, model: Model | undefined): string {
  return model
    ? `${label} will resume on ${model.providerID}/${model.modelID}.`
    : `${label} has no default model here. Its terminal picks one, but "${name} run" needs --model PROVIDER/MODEL.`;
}

const TIMEOUT_MS = 120_000;

/**
 * Only opencode can make a database that it will accept. It does so in the stage, so that nothing is in the user's
 * home before they agree. Returns undefined if it fails.
 */
async function createDatabase(
  program: string,
  { host, stage }: WithProduct<ChangeContext>,
): Promise<CreateFile | undefined> {
  const folder = stage.path();
  mkdirSync(folder);
  const folders = ['DATA', 'CONFIG', 'STATE', 'CACHE'].map((kind) => [`XDG_${kind}_HOME`, join(folder, kind)]);
  const { product } = host;
  const { [variableName(product, 'DB')]: _chosen, ...inherited } = host.env;
  const env = {
    ...inherited,
    ...Object.fromEntries(folders),
    PWD: folder,
    [variableName(product, 'DISABLE_AUTOUPDATE')]: '1',
    [variableName(product, 'DISABLE_MODELS_FETCH')]: '1',
  };
  // Windows starts a batch file only through its shell.
  const shell = program.endsWith('.cmd');
  const options = { cwd: folder, env, shell, timeout: TIMEOUT_MS, windowsHide: true };
  const made = await promisify(execFile)(shell ? `"${program}"` : program, ['db', 'path'], options).then(
    ({ stdout }) => join(folder, 'DATA', product.name, basename(stdout.trim())),
    () => undefined,
  );
  if (!made?.endsWith('.db') || !existsSync(made)) return undefined;
  // Closing folds the write-ahead log into the file.
  openDatabase(made).close();
  const path = chosenDatabase(host) ?? join(dataDir(host), basename(made));
  return { kind: 'create', path, staged: stage.write(readFileSync(made)) };
}
