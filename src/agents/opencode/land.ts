import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Change, RowChange } from '../../journal/changes.ts';
import type { Stage } from '../../journal/stage.ts';
import { osOfPath } from '../../rewrite/index.ts';
import type { Arrival, ArrivalChanges, LandContext } from '../../session/adapter.ts';
import { chain, createOrMend, freshTime } from '../../session/stores/landing.ts';
import { createDatabase, findProgram } from './create.ts';
import { type Reader, reading } from './database.ts';
import { Family } from './family.ts';
import { databasePath, dataDir, SIDE_FILE } from './layout.ts';
import { chooseModel, type Model } from './model.ts';
import type { Product, WithProduct } from './product.ts';
import { Places } from './project.ts';

export async function land(arrivals: Arrival[], context: WithProduct<LandContext>): Promise<ArrivalChanges> {
  const database = databasePath(context.host);
  const { label } = context.host.product;
  const planOn = (file: string, target: string): ArrivalChanges | undefined =>
    reading(context.host, (reader) => reader.inTransaction(() => plan(arrivals, context, target, reader)), file);
  const landing = planOn(database, database);
  if (landing) return landing;

  const wait = (pending: string): ArrivalChanges => ({ sessions: arrivals.map(() => ({ changes: [], pending })) });
  const program = findProgram(context.host);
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
  const now = Date.now();
  const places = new Places(host);
  const projects = new Set(arrivals.map(({ project }) => project));
  const models = new Map([...projects].map((project) => [project, chooseModel(project, context, reader)]));
  const claimed = new Set<string>();
  const notes = new Set<string>();

  const sessions = arrivals.map((arrival, index): ArrivalChanges['sessions'][number] => {
    const { project, local } = arrival;
    const model = models.get(project);
    const isModelNamed = Boolean(settings.model || settings.provider);
    const time = arrival.date ?? freshTime(index, arrivals.length, now);
    const family = new Family(arrival, { reader, claimed, places, model, isModelNamed, now: time });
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
    return { changes: [...sideFiles, { kind: 'rows', database, staged }] };
  });
  return { sessions, notes: [...notes] };
}

/** Nothing if there are no rows. */
function stageRows(rows: Generator<RowChange>, stage: Stage): string | undefined {
  const first = rows.next();
  return first.done ? undefined : stage.rows(chain([first.value], rows));
}

function modelNote({ name, label }: Product, model: Model | undefined): string {
  return model
    ? `${label} will resume on ${model.providerID}/${model.modelID}.`
    : `${label} has no default model here. Its terminal picks one, but "${name} run" needs --model PROVIDER/MODEL.`;
}
