import { join } from 'node:path';
import { entriesOf, readText } from '../../base/disk.ts';
import type { Change } from '../../journal/changes.ts';
import { type Stage, stampOf } from '../../journal/stage.ts';
import type { Json } from '../../jsonl/json.ts';
import { readBatches, toJsonLines } from '../../jsonl/lines.ts';
import { filterRecords, firstRecord, forEachRecord } from '../../jsonl/records.ts';
import {
  type Append,
  type Arrival,
  type ArrivalChanges,
  type ArrivingFile,
  type LandContext,
  type SessionFile,
  TRANSCRIPT,
} from '../../session/adapter.ts';
import { readHead } from '../../session/files.ts';
import { withBatches } from '../../session/filtering.ts';
import { isUuid, withIds } from '../../session/ids.ts';
import {
  chain,
  createOrReplace,
  edited,
  type FileEdits,
  isCutShort,
  landFile,
  timesOf,
} from '../../session/stores/landing.ts';
import type { LogSession } from '../../session/stores/logs.ts';
import { idsIn, isLog, logAt } from './log.ts';
import { asRecorded, isHash, markersOf, Projects, projectFolder, projectHash } from './projects.ts';
import { logs, slugOf } from './store.ts';
import { countLimit } from './upkeep.ts';

export function land(arrivals: Arrival<LogSession>[], context: LandContext): ArrivalChanges {
  const { host, stage } = context;
  const projects = new Projects(host);
  const times = timesOf(arrivals);
  const slugs = new Map<string, string>();
  const names = new FileNames();

  const sessions = arrivals.map((arrival, index) => {
    const { project, local, files } = arrival;
    if (!local && !slugs.has(project)) slugs.set(project, projects.slugFor(project));
    // Gemini CLI deletes a session by its recorded time, and resumes the one with the latest.
    const lastUpdated = new Date(times[index]).toISOString();
    const ending = [...toJsonLines([{ $set: { lastUpdated } }], TRANSCRIPT)];
    const editsAt = (path: string): FileEdits => ({
      rewrite: (log) => localised(log, arrival, path),
      header: { sessionId: arrival.id, projectHash: projectHash(project), kind: 'main' },
      ending: () => ending,
      afterAppend: () => ending,
    });
    const isRemains = (path: string): boolean => isCutShort(path, edited(files[0], editsAt(path)));
    const path =
      local?.path ?? names.take(join(projectFolder(host, slugs.get(project) as string), 'chats'), arrival, isRemains);
    const beside = files.slice(1).flatMap((file) => {
      const place = logs.pathOf(host, { id: arrival.id, path }, file.name);
      return isLog(file.name) ? landLog(file, inStoredForm(place), stage) : landFile(file, place, stage);
    });
    return { changes: [...landLog(files[0], path, stage, editsAt(path)), ...beside] };
  });

  const unregistered = [...slugs].filter(([, slug]) => !isHash(slug) && !projects.registered.has(slug));
  const limit = countLimit(host);
  return {
    sessions,
    changes: unregistered.flatMap(([project, slug]) => mark(markersOf(host, slug)[0], project, context)),
    notes: limit === undefined ? [] : names.foldersOver(limit).map((chats) => tooMany(limit, chats)),
  };
}

const tooMany = (limit: number, chats: string): string =>
  `Gemini CLI is set to keep ${limit} sessions of a project, so it will delete the oldest in ${chats}.`;

/** The marker is all that Gemini CLI needs. Setting it again keeps an earlier import's undo from taking it away. */
function mark(path: string, project: string, { stage, drafts }: LandContext): Change | [] {
  const before = stampOf(path);
  if (!before && drafts) {
    // Memory that lands needs it too.
    drafts.write(path, asRecorded(project));
    return [];
  }
  return createOrReplace(path, stage.write(readText(path) || asRecorded(project)), before);
}

/** Gemini CLI deletes together all files of a folder whose names end in the same eight characters. */
class FileNames {
  readonly #folders = new Map<string, Set<string>>();

  /** A file that `isRemains`, what a power cut left of the same session, is written again. */
  take(chats: string, { id, files, updatedAt }: Arrival, isRemains: (path: string) => boolean): string {
    const stored = (): string[] => entriesOf(chats).flatMap(({ name }) => /-(\w+)\.jsonl?$/.exec(name)?.[1] ?? []);
    const taken = this.#folders.get(chats) ?? new Set(stored());
    const started = firstRecord(readHead(files[0].path), (header) => Date.parse(header.text('startTime') ?? ''));
    const minute = new Date(started || updatedAt).toISOString().slice(0, 16).replace(':', '-');
    const pathFor = (ending: string): string => join(chats, `session-${minute}-${ending}.jsonl`);
    let ending = id.slice(0, 8);
    while ((taken.has(ending) && !isRemains(pathFor(ending))) || ending.includes('-'))
      ending = projectHash(`${id} ${ending}`).slice(0, 8);
    this.#folders.set(chats, taken.add(ending));
    return pathFor(ending);
  }

  foldersOver(sessions: number): string[] {
    return [...this.#folders].flatMap(([chats, endings]) => (endings.size > sessions ? chats : []));
  }
}

/** The transcript with its saved outputs and plans under the id and the slug here. */
function localised(log: SessionFile, { id, sourceId }: Arrival, path: string): SessionFile {
  const renamed = id !== sourceId && isUuid(sourceId) ? withIds(log, new Map([[sourceId, id]])) : log;
  const slug = new RegExp(String.raw`(?<=tmp[\\/]{1,8})[\w-]+(?=[\\/]+(tool-outputs[\\/]+session-)?${id}[\\/])`, 'g');
  return withBatches(renamed, (batch) => {
    const hasPath = batch.includes(`${id}/`) || batch.includes(`${id}\\`);
    return hasPath ? Buffer.from(batch.toString('latin1').replace(slug, slugOf(path)), 'latin1') : batch;
  });
}

/** A subagent's log may be here in the old form, whose name lacks the last letter. */
const inStoredForm = (log: string): string => (!stampOf(log) && stampOf(log.slice(0, -1)) ? log.slice(0, -1) : log);

function landLog(file: ArrivingFile, path: string, stage: Stage, edits?: FileEdits): Change[] {
  const { name, lineage } = file;
  if (lineage.action !== 'append') return landFile(file, path, stage, edits);
  const added = { name, read: () => newRecords(lineage) };
  const changes = landFile({ ...file, lineage: { ...lineage, added } }, path, stage, edits);
  const [change] = changes;
  if (path.endsWith('.jsonl') || change.kind !== 'append' || !change.before) return changes;
  // The old form is continued in a log beside it. Once it expired it would take that along, so it goes now.
  const staged = stage.write(chain(logAt(name, path).read(), readBatches(change.staged)));
  return [
    { kind: 'create', path: `${path}l`, staged },
    { kind: 'remove', path, before: change.before },
  ];
}

const callsIn = (message: Json): number => message.get('toolCalls')?.items().length ?? 0;

/**
 * What the incoming log adds to the local one. A resume writes earlier messages again, and those copies
 * are left out: they hold masks where the local ones hold the secrets.
 */
function newRecords({ local, added }: Append): Iterable<Buffer> {
  /** How many calls each local message has. */
  const held = new Map<string | undefined, number>();
  function forgetRemoved(record: Json): number {
    const removed = idsIn(record.get('$patch'), 'removeIds');
    for (const id of removed) held.delete(id);
    return removed.length;
  }
  forEachRecord(local.read(), (record) => {
    if (record.get('id')) held.set(record.text('id'), callsIn(record));
    forgetRemoved(record);
  });

  function isNew(record: Json): boolean {
    const patch = record.get('$patch');
    // A reply that was handed over while it was being written has gained calls since.
    if (!patch) return callsIn(record) > (held.get(record.text('id')) ?? -1);
    const updates = patch.get('updates')?.keepItems((update) => !held.has(update.text('id')));
    return Boolean(forgetRemoved(record) || updates || idsIn(patch, 'orderIds').length);
  }
  return withBatches(added, (batch) => filterRecords(batch, isNew)).read();
}
