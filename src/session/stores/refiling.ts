import { join, relative, sep } from 'node:path';
import { filesBelow, realPath } from '../../base/disk.ts';
import type { Change } from '../../journal/changes.ts';
import { entryOf } from '../../journal/files.ts';
import { type Stage, stampOf } from '../../journal/stage.ts';
import { isTaken } from '../../journal/steps.ts';
import type { Json } from '../../jsonl/json.ts';
import { readBatches } from '../../jsonl/lines.ts';
import { movePath } from '../../rewrite/index.ts';
import { type ChangeContext, type ProjectMove, UNKNOWN_PROJECT } from '../adapter.ts';
import type { LogSession } from './logs.ts';
import { editLog, identityOf, joinMemory, mergeInto, refile, withParents } from './moving.ts';
import { Scan } from './scan.ts';

/** A session with the folder in which it was found. */
export type Filed<S extends LogSession> = S & { folder: string };

export interface Refiling<S extends LogSession> {
  /** Every session in the store. */
  sessions: Filed<S>[];
  /** Many projects may share one. Absent if the agent does not file sessions by project. */
  folderOf?(project: string): string;
  pathsOf(session: S): string[];
  /** Moves the location fields of a record. */
  edit(record: Json): void;
  /** Projects that the agent knows, though they may have no session. */
  visited?: string[];
  /** Where a session goes that is not in its project's folder. By default it stays. */
  misfiledTo?(session: Filed<S>, place: string): string;
}

/** What becomes of one folder of sessions. */
interface Departure {
  folder: string;
  /** Where all that belongs to no session goes. */
  to: string;
  /** The new folder of each file or folder that belongs to a moving session. */
  owned: Map<string, string>;
  /** Another project has the same folder, which then gives up only the sessions that move. */
  isShared: boolean;
}

export const isBelow = (folder: string, path: string): boolean => path.startsWith(folder + sep);

/** The changes that edit a moved project's logs, and take them to the folders of its new path. */
export function refileProjects<S extends LogSession>(
  move: ProjectMove,
  { stage, scan = new Scan() }: ChangeContext,
  refiling: Refiling<S>,
): Change[] {
  const departures = inOrder(departuresOf(move, refiling, scan));
  const logs = departures
    .flatMap(({ folder, owned, isShared }) => [...owned.keys(), ...(isShared ? [] : [folder])])
    .flatMap((path) => logsAt(path, scan));
  // A log that two paths reach is edited once.
  const distinct = new Map(logs.map((log) => [scan.read(log, () => realPath(log)), log]));
  const changes = [...distinct.values()].flatMap(
    (log) => scan.readFile(log, () => editLog(log, refiling.edit, stage)) ?? [],
  );
  const vacated = new Set<string>();
  return changes.concat(
    departures.flatMap((departure) => {
      const { folder, to, isShared } = departure;
      const memory = isShared && !isOneFolder(folder, to) && scan.read(folder, () => copyMemory(departure, { stage }));
      return [...moveFolder(departure, vacated, scan, stage), ...(memory || [])];
    }),
  );
}

/** By the identity of the folder, since two paths may reach one. */
function departuresOf<S extends LogSession>(
  move: ProjectMove,
  { sessions, folderOf, pathsOf, visited = [], misfiledTo }: Refiling<S>,
  scan: Scan,
): Map<string, Departure> {
  const moved = (path: string): string | undefined => movePath(path, move.from, move.to);
  const keyOf = (folder: string): string => scan.read(folder, () => identityOf(folder)) ?? folder;
  const shared = new Set(visited.flatMap((path) => (folderOf && !moved(path) ? keyOf(folderOf(path)) : [])));
  const departures = new Map<string, Departure>();

  for (const session of sessions) {
    const { folder, project } = session;
    const key = keyOf(folder);
    const place = moved(project);
    if (place === undefined) {
      if (project !== UNKNOWN_PROJECT) shared.add(key);
      continue;
    }
    const to = folderOf && keyOf(folderOf(project)) === key ? folderOf(place) : misfiledTo?.(session, place);
    if (to === undefined) shared.add(key);
    const departure = departures.get(key) ?? { folder, to: to ?? folder, owned: new Map(), isShared: false };
    departures.set(key, departure);
    for (const path of pathsOf(session)) departure.owned.set(path, to ?? folder);
  }
  // Memory is filed under a repository's root, in which no session need have started.
  for (const path of withParents([move.from, ...visited, ...sessions.map(({ project }) => project)], move.from)) {
    if (!folderOf) break;
    const folder = folderOf(path);
    const key = keyOf(folder);
    if (departures.has(key) || scan.skipped.has(folder) || (shared.has(key) && !visited.includes(path))) continue;
    departures.set(key, { folder, to: folderOf(moved(path) ?? path), owned: new Map(), isShared: false });
  }
  for (const [key, departure] of departures) departure.isShared = shared.has(key);
  return departures;
}

/** When `app` becomes `app-web`, it takes the folder that `app/web` has had, so that one leaves first. */
function inOrder(departures: Map<string, Departure>): Departure[] {
  const waiting = new Map([...departures.values()].map((departure) => [departure.folder, departure]));
  function leave(folder: string): Departure[] {
    const departure = waiting.get(folder);
    waiting.delete(folder);
    return departure ? [...leave(departure.to), departure] : [];
  }
  return [...waiting.keys()].flatMap(leave);
}

/** `vacated` holds the paths that earlier changes take away. This folder's are added. */
function moveFolder(
  { folder, to, owned, isShared }: Departure,
  vacated: Set<string>,
  scan: Scan,
  stage: Stage,
): Change[] {
  const goesWhole = !isShared && [...owned.values()].every((target) => target === to);
  // A history that is kept elsewhere stays there, and its link gets the new name.
  if (goesWhole && entryOf(folder)?.isSymbolicLink() && !entryOf(to)) return refile(folder, to);
  const holders = withParents([...owned.keys()], folder);

  function moveEntry(path: string): Change[] {
    const target = owned.get(path);
    if (target === undefined && (path === folder || holders.has(path))) {
      const names = scan.entries(path).map(({ name }) => name);
      const moves = names.flatMap((name) => moveEntry(join(path, name)));
      return isShared || moves.length === 0 ? moves : [...moves, { kind: 'remove-folder', path }];
    }
    if ((target === undefined && isShared) || isOneFolder(folder, target ?? to)) return [];
    const place = join(target ?? to, relative(folder, path));
    vacated.add(path);
    if (vacated.has(place)) return [{ kind: 'move', from: path, to: place }];
    if (path === join(folder, 'memory'))
      return mergeInto(path, place, (ours, theirs) => joinMemory(ours, theirs, stage));
    // An edited log is no longer the same as its twin at the destination.
    return target !== undefined || path.endsWith('.jsonl') ? refile(path, place) : mergeInto(path, place);
  }
  return moveEntry(folder);
}

/** Two spellings of one name, on a disk that ignores case, still call for a rename. */
function isOneFolder(from: string, to: string): boolean {
  return from === to || (isTaken(to, from) && identityOf(from) === identityOf(to));
}

function logsAt(path: string, scan: Scan): string[] {
  if (path.endsWith('.jsonl')) return [path];
  return scan.entries(path).flatMap((entry) => {
    const isWanted = entry.isDirectory() || entry.name.endsWith('.jsonl');
    return isWanted ? logsAt(join(path, entry.name), scan) : [];
  });
}

/** Projects that share a folder have shared its memory, so both keep it. */
function copyMemory({ folder, to }: Departure, { stage }: Pick<ChangeContext, 'stage'>): Change[] {
  return filesBelow(join(folder, 'memory')).flatMap((name): Change[] => {
    const [source, path] = [folder, to].map((each) => join(each, 'memory', name));
    if (stampOf(path)) return joinMemory(source, path, stage) ?? [];
    return [{ kind: 'create', path, staged: stage.write(readBatches(source)), mtimeMs: stampOf(source)?.mtimeMs }];
  });
}
