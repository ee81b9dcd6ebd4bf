import { existsSync, statSync } from 'node:fs';
import { basename, join, relative, sep } from 'node:path';
import { filesBelow, isFolder } from '../../base/disk.ts';
import type { Host } from '../../base/host.ts';
import type { Change } from '../../journal/changes.ts';
import type { Json } from '../../jsonl/json.ts';
import { firstRecord } from '../../jsonl/records.ts';
import {
  type Adapter,
  type Address,
  type Arrival,
  type ChangeContext,
  type Diagnosis,
  type LandContext,
  type Landing,
  type Problem,
  type ProjectMove,
  type StagedFile,
  type Store,
  TRANSCRIPT,
  UNKNOWN_PROJECT,
  type Upkeep,
} from '../adapter.ts';
import { fileAt, filesAt, readHead } from '../files.ts';
import { isUuid, uuidFrom } from '../ids.ts';
import { type EditsOf, type LandedLogs, landLogs } from './landing.ts';
import { firstInNewest, type LogSession } from './logs.ts';
import { identityOf, moveFields, refile, removeFiles } from './moving.ts';
import { type Filed, isBelow, type Refiling, refileProjects } from './refiling.ts';
import { Scan } from './scan.ts';

/** A session as far as its paths depend on it. It need not be there yet. */
export type LogPlace = Pick<LogSession, 'id' | 'path'>;

/** What an agent that keeps one log for each session declares. */
export interface LogLayout<S extends LogSession> {
  /** The folders that hold sessions. Most agents have one for each project. */
  folders(host: Host, scan: Scan): string[];
  /**
   * Where logs lie in such a folder, such as `chats/*.jsonl`. Each part between slashes may have one star.
   * A new log lands at the first, with its id for the star.
   */
  logs: string[];
  /**
   * Makes the reader for one listing. It gets a log's path and what the pattern's last star stood for, and returns
   * undefined for a log that is not wanted or holds no conversation. If it throws, the log is named as unreadable.
   */
  describer(host: Host, wanted: (id: string) => boolean): (path: string, stem: string) => S | undefined;
  /** The files besides the log, present or not, that the describer reads. Absent if a listing must not be cached. */
  describedBy?(session: LogPlace): string[];
  /** The paths of what travels with a log, by name in a bundle. A folder's name ends in `/`, or is empty. */
  sideFiles?(host: Host, session: LogPlace): Record<string, string>;
  /** Where an arriving file belongs that `sideFiles` cannot name beforehand. Returns undefined for any other. */
  placeFor?(host: Host, session: LogPlace, name: string): string | undefined;
  /** The paths of what stays on this machine, but moves and is removed with a log. */
  localFiles?(session: LogPlace): string[];
  /** What else the agent keeps in such a folder, by its relative path with `/`. Any other file is a stray. */
  known?: RegExp;
  /** Whether a log that opens with this record is the agent's, though it may hold no conversation. */
  opensLog?(record: Json): boolean;
  /** The folder in which the agent looks for a project's sessions. Absent if it does not file them by project. */
  projectFolder?(host: Host, project: string): string;
  /** The members of a record that hold a location, or a function that moves them. */
  locations: string[] | ((record: Json, move: ProjectMove) => void);
}

/** Lists, gathers, places, removes and moves the sessions of an agent from its `LogLayout`. */
export class LogStore<S extends LogSession = LogSession> {
  readonly #layout: LogLayout<S>;

  constructor(layout: LogLayout<S>) {
    this.#layout = layout;
  }

  readonly list = (host: Host, wanted: (id: string) => boolean = () => true, scan = new Scan()): Filed<S>[] => {
    const { describer, describedBy } = this.#layout;
    const describe = describer(host, wanted);
    function describeOnce(path: string, stem: string): S | undefined {
      if (!scan.cache || !describedBy) return describe(path, stem);
      const known = scan.cache.lookUp(path, describedBy({ id: stem, path })) as S | undefined;
      if (known) return wanted(known.id) ? known : undefined;
      const session = describe(path, stem);
      scan.cache.remember(path, session);
      return session;
    }
    return this.#describeAll(host, scan, describeOnce);
  };

  readonly files = (host: Host, session: LogPlace, scan = new Scan()): StagedFile[] => {
    const beside = this.#sideFiles(host, session).flatMap(([name, path]) => {
      if (isFolderName(name)) return filesAt(name, path, scan);
      const entry = statSync(path, { throwIfNoEntry: false });
      if (entry && !entry.isFile()) scan.skip(path, 'it is not a regular file');
      return entry?.isFile() ? fileAt(name, path) : [];
    });
    return [fileAt(TRANSCRIPT, session.path), ...beside];
  };

  /** The files in the session folders that belong to no session, and are nothing else that the agent is known to keep. */
  readonly strays = (host: Host, listed: S[] = []): string[] => {
    const { known, opensLog, describer } = this.#layout;
    const scan = new Scan();
    const [byPath, describe] = [new Map(listed.map((each) => [each.path, each])), describer(host, () => true)];
    const sessions = this.#describeAll(host, scan, (path, stem) => byPath.get(path) ?? describe(path, stem));
    const owned = new Set(sessions.flatMap((session) => this.#pathsOf(host, session)));
    const isEmptyLog = (path: string): boolean =>
      scan.readFile(path, () => statSync(path).size === 0 || firstRecord(readHead(path), opensLog ?? Boolean)) === true;
    return this.#folders(host, scan).flatMap((folder) => {
      const logs = new Set(this.#logsIn(folder, scan).map(({ path }) => path));
      const isKnown = (path: string, name: string): boolean =>
        owned.has(path) || known?.test(name) || (logs.has(path) && isEmptyLog(path));
      return straysIn(folder, isKnown, scan).filter((path) => !scan.skipped.has(path));
    });
  };

  /** Where a file of an arriving session belongs: with the log that is here, or else with a new one. */
  readonly placeOf = (host: Host, { id, project, local }: Address<S>, name: string): string => {
    const { folders, logs, projectFolder } = this.#layout;
    const folder = (): string => projectFolder?.(host, project) ?? folders(host, new Scan())[0];
    return this.pathOf(host, { id, path: local?.path ?? join(folder(), logs[0].split('*').join(id)) }, name);
  };

  /** Finds a log that lies where an arrival's would, though the agent does not list it: a deleted session's, say. */
  readonly storedLog = (host: Host, session: Address<S>, name: string): StagedFile | undefined => {
    const path = this.placeOf(host, session, name);
    return existsSync(path) ? fileAt(name, path) : undefined;
  };

  readonly land = (arrivals: Arrival<S>[], context: LandContext, edits?: EditsOf<S>): LandedLogs =>
    landLogs(arrivals, context, this.placeOf, edits);

  /** Where a file of the session belongs. `name` has passed the filter. */
  pathOf(host: Host, session: LogPlace, name: string): string {
    const own = name === TRANSCRIPT ? session.path : this.#layout.placeFor?.(host, session, name);
    if (own) return own;
    const [closest] = this.#sideFiles(host, session)
      .filter(([side]) => (isFolderName(side) ? name.startsWith(side) : name === side))
      .sort(([a], [b]) => b.length - a.length);
    if (!closest) throw new Error(`The filter kept ${name}, for which the layout has no place.`);
    return join(closest[1], name.slice(closest[0].length));
  }

  readonly remove = (session: LogPlace, { host }: ChangeContext): Change[] => {
    const files = this.#pathsOf(host, session).flatMap((path) =>
      isFolder(path) ? filesBelow(path).map((name) => join(path, name)) : path,
    );
    return removeFiles([...new Set(files)]);
  };

  /** Edits the location fields of the project's logs, and re-files them with all else in the project's folders. */
  readonly move = (move: ProjectMove, context: ChangeContext, overrides: Partial<Refiling<S>> = {}): Change[] => {
    const { host, scan } = context;
    const { locations, projectFolder } = this.#layout;
    return refileProjects(move, context, {
      sessions: overrides.sessions ?? this.list(host, undefined, scan),
      folderOf: projectFolder && ((project) => projectFolder(host, project)),
      pathsOf: (session) => this.#pathsOf(host, session),
      edit: (record) => (Array.isArray(locations) ? moveFields(record, locations, move) : locations(record, move)),
      ...overrides,
    });
  };

  /** The problem of a session that lies where the agent does not look for it, with its repair. */
  misfiled(host: Host, session: Filed<S>, label: string, expected?: string): Problem[] {
    const { id, project, folder } = session;
    const proper = project === UNKNOWN_PROJECT ? folder : (expected ?? this.#layout.projectFolder?.(host, project));
    if (proper === undefined || proper === folder || identityOf(proper) === identityOf(folder)) return [];
    const message = `It is filed under ${basename(folder)}, so ${label} does not list it in ${project}.`;
    const paths = this.#pathsOf(host, session).filter((path) => isBelow(folder, path));
    const repair = (): Change[] => paths.flatMap((path) => refile(path, join(proper, relative(folder, path))));
    return [{ session: id, message, repair }];
  }

  #describeAll(host: Host, scan: Scan, describe: (path: string, stem: string) => S | undefined): Filed<S>[] {
    return this.#folders(host, scan).flatMap((folder) =>
      this.#logsIn(folder, scan).flatMap(({ path, stem, isFile }) => {
        const read = (): S | undefined => describe(path, stem);
        const session = isFile ? scan.read(path, read) : scan.readFile(path, read);
        return session ? [{ ...session, folder }] : [];
      }),
    );
  }

  /** A folder that two paths reach counts once, under the first. */
  #folders(host: Host, scan: Scan): string[] {
    const distinct = new Map<string, string>();
    for (const folder of this.#layout.folders(host, scan)) {
      const identity = scan.read(folder, () => identityOf(folder));
      if (identity !== undefined && !distinct.has(identity)) distinct.set(identity, folder);
    }
    return [...distinct.values()];
  }

  #logsIn(folder: string, scan: Scan): Match[] {
    return this.#layout.logs.flatMap((pattern) => matches(folder, pattern.split('/'), scan));
  }

  #sideFiles(host: Host, session: LogPlace): [name: string, path: string][] {
    return Object.entries(this.#layout.sideFiles?.(host, session) ?? {});
  }

  /** The files and folders that belong to a session. They need not exist, and none lies in another. */
  #pathsOf(host: Host, session: LogPlace): string[] {
    const beside = this.#sideFiles(host, session).map(([, path]) => path);
    const paths = [...new Set([session.path, ...beside, ...(this.#layout.localFiles?.(session) ?? [])])];
    return paths.filter((path) => !paths.some((other) => isBelow(other, path)));
  }
}

/** A part with the members `Needed`. Any other takes the place of its default. */
type Declared<Part, Needed extends keyof Part> = Pick<Part, Needed> & Partial<Part>;

/** What no layout of logs tells about an agent. */
export interface LogAgent<S extends LogSession> extends Pick<Adapter, 'name' | 'label' | 'support' | 'format'> {
  store: Declared<Store<S>, 'dataDir' | 'extras'>;
  landing: Declared<Landing<S>, 'resumeCommand'>;
  upkeep: Declared<Upkeep<S>, 'isOpen' | 'isRunningIn'>;
}

/** The adapter of an agent that keeps one log for each session. By default its ids are UUIDs. */
export function logAdapter<S extends LogSession>(logs: LogStore<S>, agent: LogAgent<S>): Adapter<S> {
  const { list, files, strays, storedLog, land, move, remove } = logs;
  function diagnose(host: Host): Diagnosis {
    const sessions = list(host);
    const versionOf = agent.format.vocabulary?.versionOf;
    const problems = sessions.flatMap((session) => logs.misfiled(host, session, agent.label));
    return { version: versionOf && firstInNewest(sessions, versionOf), problems };
  }
  return {
    ...agent,
    store: { list, files, strays, ...agent.store },
    landing: { isId: isUuid, deriveId: uuidFrom, storedLog, land, ...agent.landing },
    upkeep: { move, remove, diagnose, ...agent.upkeep },
  };
}

/** The files below `folder` that are neither hidden nor known. `name` is the relative path, with `/`. */
export function straysIn(
  folder: string,
  isKnown: (path: string, name: string) => boolean,
  scan = new Scan(),
): string[] {
  const below = (prefix: string): string[] =>
    scan.entries(join(folder, prefix)).flatMap((entry) => {
      const [name, path] = [`${prefix}${entry.name}`, join(folder, prefix, entry.name)];
      if (entry.name.startsWith('.') || isKnown(path, name)) return [];
      if (entry.isDirectory()) return below(`${name}/`);
      // A listing follows a link to a folder.
      return entry.isSymbolicLink() && scan.read(path, () => isFolder(path)) ? [] : path;
    });
  return below('');
}

const isFolderName = (name: string): boolean => name === '' || name.endsWith('/');

interface Match {
  path: string;
  /** What the pattern's last star stood for. */
  stem: string;
  /** Set if its folder says that it is a regular file. */
  isFile?: boolean;
}

function matches(path: string, [part, ...rest]: string[], scan: Scan, stem = ''): Match[] {
  if (part === undefined) return [{ path, stem }];
  const [start, end] = part.split('*');
  if (end === undefined) return matches(join(path, part), rest, scan, stem);
  const prefix = join(path, sep);
  return scan.entries(path).flatMap((entry) => {
    const { name } = entry;
    if (!name.startsWith(start) || !name.endsWith(end) || (rest.length > 0 ? entry.isFile() : entry.isDirectory()))
      return [];
    const match = { path: prefix + name, stem: name.slice(start.length, name.length - end.length) };
    return rest.length > 0 ? matches(match.path, rest, scan, match.stem) : { ...match, isFile: entry.isFile() };
  });
}
