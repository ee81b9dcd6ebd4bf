import { join } from 'node:path';
import { entriesOf } from '../../base/disk.ts';
import type { Change } from '../../journal/changes.ts';
import { type Stage, stampOf } from '../../journal/stage.ts';
import type { Arrival, ArrivalChanges, LandContext } from '../../session/adapter.ts';
import { createOrMend } from '../../session/stores/landing.ts';
import { ARTIFACTS, stepsIn } from './format.ts';
import { reviseIndexes } from './indexes.ts';
import { type AntigravitySession, conversationsIn, isDatabase } from './list.ts';
import {
  artifactsFolder,
  CLI,
  conversationPath,
  isInitialised,
  type Product,
  requireClosed,
  type Store,
  storesOf,
} from './stores.ts';
import type { Listing } from './summaries.ts';
import { appendSteps, buildTrajectory, type Outline, requireKnownSchema } from './trajectory.ts';

type Outcome = ArrivalChanges['sessions'][number] & { outline?: Outline };

export function land(product: Product, arrivals: Arrival<AntigravitySession>[], context: LandContext): ArrivalChanges {
  const { host, stage } = context;
  const stores = storesOf(product, host);
  const listings = new Map(stores.map((store): [Store, Listing[]] => [store, []]));
  const sessions = arrivals.map((arrival): Outcome => {
    const { id, title, project, updatedAt, local } = arrival;
    const store = stores.find(({ home }) => home === local?.store.home) ?? stores[0];
    if (!isInitialised(store)) return { changes: [], pending: notInitialised(store) };
    const { changes, pending, outline } = local ? extend(arrival, local, stage) : create(store, arrival, stage);
    if (outline) listings.get(store)?.push({ ...outline, id, title, project, updatedAt: Math.round(updatedAt) });
    return pending ? { changes, pending } : { changes: [...changes, ...landArtifacts(store, arrival)] };
  });

  const written = [...listings].filter(([, put]) => put.length > 0);
  function requireAllClosed(): void {
    for (const [store, put] of written) {
      const paths = put.map(({ id }) => conversationPath(store, id));
      requireClosed(store, paths);
    }
  }
  requireAllClosed();
  const changes = written.flatMap(([store, put]) => {
    const sample = newestConversation(store);
    if (sample) requireKnownSchema(sample);
    return reviseIndexes(store, { put }, stage);
  });
  const readBack = (): string[] => written.flatMap(([store, put]) => storedOf(store, put));
  return { sessions, changes, readBack, requireClosed: requireAllClosed };
}

/** The conversations that are listed, and have as many steps as they should. */
function storedOf(store: Store, put: Listing[]): string[] {
  const steps = new Map(put.map((listing) => [listing.id, listing.steps]));
  const stored = conversationsIn(store, (id) => steps.has(id));
  return stored.flatMap(({ id, isListed, outline }) => (isListed && outline?.steps === steps.get(id) ? id : []));
}

function notInitialised({ product, home }: Store): string {
  const profile = product === CLI ? '' : ' For a custom profile, give --target-state-db.';
  return `${product.label} has not set up ${home} yet. Have one conversation in it and quit it first.${profile}`;
}

/** It shows which schema the installed client writes. */
function newestConversation({ home }: Store): string | undefined {
  const folder = join(home, 'conversations');
  const files = entriesOf(folder).flatMap(({ name }) => {
    const path = join(folder, name);
    return name.endsWith('.db') ? { path, time: stampOf(path)?.mtimeMs ?? 0 } : [];
  });
  return files.sort((a, b) => b.time - a.time).find(({ path }) => isDatabase(path))?.path;
}

function create(store: Store, arrival: Arrival, stage: Stage): Outcome {
  const path = conversationPath(store, arrival.id);
  if (arrival.kept.of('turns') === 0)
    return { changes: [], pending: 'It has no prompt that could be decoded, and Antigravity needs one.' };
  if (stampOf(path)?.size) return { changes: [], pending: `A subagent's conversation has this id, in ${path}.` };
  const { staged, outline } = stageTrajectory(store, arrival, stage);
  return { changes: createOrMend(path, staged), outline };
}

export function stageTrajectory(
  store: Store,
  { id, project, updatedAt, files }: Arrival,
  stage: Stage,
): { staged: string; outline: Outline } {
  const steps = () => stepsIn(files[0]);
  const [first] = steps();
  const staged = stage.path();
  return {
    staged,
    outline: buildTrajectory(staged, { store, id, project, createdAt: first.time ?? updatedAt, steps }),
  };
}

/** Only adds rows, so all that baton cannot decode in the local steps stays as it is. */
function extend({ files: [{ lineage }] }: Arrival, local: AntigravitySession, stage: Stage): Outcome {
  if (lineage.action !== 'append' || !local.outline) return { changes: [] };
  requireKnownSchema(local.path);
  const outline = { ...local.outline };
  const steps = stepsIn(lineage.added);
  return {
    changes: [{ kind: 'rows', database: local.path, staged: stage.rows(appendSteps(outline, steps)) }],
    outline,
  };
}

function landArtifacts(store: Store, { id, files }: Arrival): Change[] {
  return files
    .slice(1)
    .flatMap(({ name, path }) => createOrMend(join(artifactsFolder(store, id), name.slice(ARTIFACTS.length)), path));
}
