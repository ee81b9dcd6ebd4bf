import { join } from 'node:path';
import { entriesOf, readText } from '../../base/disk.ts';
import type { Change } from '../../journal/changes.ts';
import { stampOf } from '../../journal/stage.ts';
import { toJsonLines } from '../../jsonl/lines.ts';
import { firstRecord } from '../../jsonl/records.ts';
import {
  type Adapter,
  type Arrival,
  type ArrivalChanges,
  type LandContext,
  type SessionFile,
  TRANSCRIPT,
} from '../../session/adapter.ts';
import { readHead } from '../../session/files.ts';
import { isUuid, withIds } from '../../session/ids.ts';
import { chain, complete, freshTime, landFile, withFirstRecord } from '../../session/stores/landing.ts';
import type { LogSession } from '../../session/stores/logs.ts';
import { newRecords } from './append.ts';
import { sessionFolders, slugOf } from './list.ts';
import { isLog, logAt } from './log.ts';
import { asRecorded, isHash, markersOf, Projects, projectFolder, projectHash } from './projects.ts';
import { countLimit } from './retention.ts';

export function land(adapter: Adapter, arrivals: Arrival<LogSession>[], context: LandContext): ArrivalChanges {
  const { host, stage } = context;
  const projects = new Projects(host);
  const now = Date.now();
  const slugs = new Map<string, string>();
  const names = new FileNames();

  const sessions = arrivals.map((arrival, index) => {
    const { project, local, files } = arrival;
    if (!local && !slugs.has(project)) slugs.set(project, projects.slugFor(project));
    const path = local?.path ?? names.take(join(projectFolder(host, slugs.get(project) as string), 'chats'), arrival);
    // Gemini CLI deletes a session by its recorded time, and resumes the one with the latest.
    const lastUpdated = new Date(freshTime(index, arrivals.length, now)).toISOString();
    const ending = [...toJsonLines([{ $set: { lastUpdated } }], TRANSCRIPT)];
    const folders = sessionFolders(arrival.id, path);
    const beside = files.slice(1).flatMap((file) => {
      const prefix = file.name.slice(0, file.name.indexOf('/') + 1);
      const place = join(folders[prefix], file.name.slice(prefix.length));
      if (isLog(file.name)) return landLog(adapter, file, place, arrival, context);
      return landFile(file, place, { adapter, arrival: { ...arrival, sourceId: arrival.id }, stage });
    });
    return { changes: [...landLog(adapter, localised(arrival, path), path, arrival, context, ending), ...beside] };
  });

  const unregistered = [...slugs].filter(([, slug]) => !isHash(slug) && !projects.registered.has(slug));
  const limit = countLimit(host);
  return {
    sessions,
    changes: unregistered.flatMap(([project, slug]) => mark(markersOf(host, slug)[0], project, context)),
    notes: [...names.counts()]
      .filter(([, count]) => limit !== undefined && count > limit)
      .map(
        ([chats]) =>
          `Gemini CLI is set to keep ${limit} sessions of a project, so it will delete the oldest in ${chats}.`,
      ),
  };
}

/** The marker is all that Gemini CLI needs. Setting it again keeps an earlier import's undo from taking it away. */
function mark(path: string, project: string, { stage, drafts }: LandContext): Change | [] {
  const before = stampOf(path);
  if (!before && drafts) {
    // Memory that lands needs it too.
    drafts.write(path, asRecorded(project));
    return [];
  }
  const staged = stage.write(readText(path) || asRecorded(project));
  return before ? { kind: 'replace', path, staged, before } : { kind: 'create', path, staged };
}

/** Gemini CLI deletes together all files of a folder whose names end in the same eight characters. */
class FileNames {
  readonly #folders = new Map<string, Set<string>>();

  take(chats: string, { id, files, updatedAt }: Arrival): string {
    const stored = (): string[] => entriesOf(chats).flatMap(({ name }) => /-(\w+)\.jsonl?$/.exec(name)?.[1] ?? []);
    const taken = this.#folders.get(chats) ?? new Set(stored());
    let ending = id.slice(0, 8);
    while (taken.has(ending) || ending.includes('-')) ending = projectHash(`${id} ${ending}`).slice(0, 8);
    this.#folders.set(chats, taken.add(ending));
    const started = firstRecord(readHead(files[0].path), (header) => Date.parse(header.text('startTime') ?? ''));
    const minute = new Date(started || updatedAt).toISOString().slice(0, 16).replace(':', '-');
    return join(chats, `session-${minute}-${ending}.jsonl`);
  }

  counts(): [chats: string, count: number][] {
    return [...this.#folders].map(([chats, endings]) => [chats, endings.size]);
  }
}

/** The transcript with a header that Gemini CLI accepts, and with its saved outputs and plans under the slug here. */
function localised({ id, sourceId, project, files }: Arrival, path: string): SessionFile {
  const [transcript] = files;
  const renamed = id !== sourceId && isUuid(sourceId) ? withIds(transcript, new Map([[sourceId, id]])) : transcript;
  const slug = new RegExp(String.raw`(?<=tmp[\\/]{1,8})[\w-]+(?=[\\/]+(tool-outputs[\\/]+session-)?${id}[\\/])`, 'g');
  function* read(): Generator<Buffer> {
    const batches = withFirstRecord(renamed.read(), (header) => {
      header.set('sessionId', id);
      header.set('projectHash', projectHash(project));
      header.set('kind', 'main');
    });
    for (const batch of batches) {
      const hasPath = batch.includes(`${id}/`) || batch.includes(`${id}\\`);
      yield hasPath ? Buffer.from(batch.toString('latin1').replace(slug, slugOf(path)), 'latin1') : batch;
    }
  }
  return { name: TRANSCRIPT, read };
}

function landLog(
  adapter: Adapter,
  incoming: SessionFile,
  path: string,
  { policy }: Arrival,
  { stage }: LandContext,
  ending: Buffer[] = [],
): Change[] {
  const before = stampOf(path);
  if (!before) return [{ kind: 'create', path, staged: stage.write(chain(incoming.read(), ending)) }];
  const completed = policy.state && complete(incoming, path, before, { adapter });
  if (completed) return [{ kind: 'replace', path, staged: stage.write(chain(completed, ending)), before }];

  const local = logAt(incoming.name, path);
  const added = newRecords(adapter, local, incoming);
  if (!added) return [];
  if (path.endsWith('.jsonl')) return [{ kind: 'append', path, staged: stage.write(chain(added, ending)), before }];
  // The old form is continued in a log beside it. Once it expired it would take that along, so it goes now.
  return [
    { kind: 'create', path: `${path}l`, staged: stage.write(chain(local.read(), added, ending)) },
    { kind: 'remove', path, before },
  ];
}
