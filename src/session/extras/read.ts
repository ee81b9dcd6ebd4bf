import { statSync } from 'node:fs';
import { isAbsolute, join, posix } from 'node:path';
import { entriesOf, readText, realPath, unlessMissing } from '../../base/disk.ts';
import { errorCode, errorMessage } from '../../base/errors.ts';
import { workTreeOf } from '../../base/git.ts';
import type { Host } from '../../base/host.ts';
import { parseSettings, type Settings as Values } from '../../base/settings/documents.ts';
import { toPortableJson } from '../../base/settings/literals.ts';
import { plural } from '../../base/text.ts';
import type { Json } from '../../jsonl/json.ts';
import { readBatches } from '../../jsonl/lines.ts';
import { filterRecords } from '../../jsonl/records.ts';
import type { Adapter, SessionFile } from '../adapter.ts';
import type { ExtraSource, PromptHistory, Settings } from './source.ts';
import { stayingLines } from './staying.ts';
import { readRest, wholeCopyIn } from './whole.ts';

export type ExtraKind = Exclude<ExtraSource['kind'], 'login' | 'whole'> | 'changes' | 'files';

export interface ExtraFile extends SessionFile {
  kind: ExtraKind;
  adapter?: Adapter;
  project?: string;
  executable?: boolean;
  /** Where it lies on this machine. */
  path?: string;
}

export interface MachineScope {
  /** Those that have sessions. */
  projects: string[];
  wantsProject(path: string): boolean;
  /** The sessions that travel, unless all do. */
  sessions?: ReadonlySet<string>;
  isWholeMachine: boolean;
  /** Also takes the files that baton knows nothing about, and so could not mask. */
  isWholeCopy?: boolean;
  /** Receives a line for each kind of thing that does not travel. */
  staysBehind?: string[];
  notes: string[];
}

export function readMemory(host: Host, adapter: Adapter, projects: string[], notes: string[]): ExtraFile[] {
  const owners = new Set(projects.flatMap((project) => [workTreeOf(project) ?? project, project]));
  return adapter.store.extras.flatMap((source) => {
    if (source.kind !== 'memory') return [];
    // Projects whose names differ only in punctuation share a folder.
    const folders = new Map(
      [...(source.perDirectory ? projects : owners)].reverse().map((project) => [source.path(host, project), project]),
    );
    return [...folders].flatMap(([path, project]) =>
      filesOf(source.name, path, notes).map((file) => ({ ...file, kind: source.kind, adapter, project })),
    );
  });
}

export function readMachineExtras(host: Host, adapter: Adapter, scope: MachineScope): ExtraFile[] {
  const projects = [...scope.projects];
  const files = adapter.store.extras.flatMap((source): ExtraFile[] => {
    if (source.kind === 'login' || source.kind === 'whole') return [];
    if (source.kind === 'memory') {
      const { placed, unplaced } = source.survey?.(host, scope.projects) ?? { placed: [], unplaced: [] };
      projects.push(...placed.filter(scope.wantsProject));
      if (scope.isWholeMachine)
        scope.notes.push(...unplaced.map((path) => `Left out ${path}: nothing says which project it is for.`));
      return [];
    }
    if (!scope.isWholeMachine && !(source.kind === 'history' && source.owner)) return [];
    const path = source.path(host);
    return filesOf(source.name, path, scope.notes).flatMap((file) => {
      const extra = { ...file, kind: source.kind, adapter };
      if (source.kind === 'history') return { ...extra, read: () => readHistory(path, source, scope) };
      return source.kind === 'settings' ? settingsFile(extra, path, source, scope.notes) : extra;
    });
  });
  const declared = [...readMemory(host, adapter, projects, scope.notes), ...files];
  if (!scope.isWholeCopy && !scope.staysBehind) return declared;
  const visited = wholeCopyIn(adapter)
    ?.visited?.(host)
    .filter((path) => isAbsolute(path) && scope.wantsProject(path));
  const rest = readRest(host, adapter, declared, { ...scope, projects: [...projects, ...(visited ?? [])] });
  const taken = scope.isWholeCopy ? [...declared, ...rest.files] : declared;
  scope.staysBehind?.push(...stayingLines(host, adapter, rest, taken));
  return taken;
}

const NOT_SETUP = new Set(['.git', 'node_modules', '__pycache__', '.venv', '.DS_Store', '.system']);

/** Links are followed, since dotfile managers make them. */
function filesOf(
  name: string,
  path: string,
  notes: string[],
  above: string[] = [],
): (SessionFile & { executable?: boolean; path: string })[] {
  try {
    const stats = unlessMissing(() => statSync(path, { throwIfNoEntry: false }));
    if (!name.endsWith('/') && stats?.isFile())
      return [{ name, path, read: () => readBatches(path), executable: (stats.mode & 0o100) !== 0 || undefined }];
    const isWanted = name.endsWith('/') || above.length > 0;
    if (!isWanted || !stats?.isDirectory() || above.includes(realPath(path))) return [];
    return entriesOf(path).flatMap((entry) => {
      if (NOT_SETUP.has(entry.name)) return [];
      return filesOf(posix.join(name, entry.name), join(path, entry.name), notes, [...above, realPath(path)]);
    });
  } catch (error) {
    if (errorCode(error) !== 'ELOOP' && errorCode(error) !== 'EACCES') throw error;
    notes.push(
      `Left out ${path}: ${errorCode(error) === 'ELOOP' ? 'it is a link that leads to itself' : 'you may not read it'}.`,
    );
    return [];
  }
}

export function isWantedPrompt(
  record: Json,
  { owner }: PromptHistory,
  scope: Pick<MachineScope, 'wantsProject' | 'sessions'>,
): boolean {
  if (!owner) return true;
  if ('session' in owner) return scope.sessions?.has(record.text(owner.session) ?? '') ?? true;
  const project = record.text(owner.project);
  return project === undefined || scope.wantsProject(project);
}

function* readHistory(path: string, source: PromptHistory, scope: MachineScope): Generator<Buffer> {
  let damaged = 0;
  const isWanted = (record: Json): boolean => isWantedPrompt(record, source, scope);
  for (const batch of readBatches(path)) yield filterRecords(batch, isWanted, (lines) => (damaged += lines));
  if (damaged > 0) scope.notes.push(`Left out ${plural(damaged, 'damaged line')} of ${path}.`);
}

export function allowedSettings(values: Values, { keys }: Settings): Values {
  return Object.fromEntries(Object.entries(values).filter(([key]) => keys?.includes(key) ?? true));
}

function settingsFile(extra: ExtraFile, path: string, source: Settings, notes: string[]): ExtraFile[] {
  try {
    const values = allowedSettings(parseSettings(readText(path) ?? '', path), source);
    return Object.keys(values).length > 0
      ? [{ ...extra, executable: undefined, read: () => [Buffer.from(`${toPortableJson(values)}\n`)] }]
      : [];
  } catch (error) {
    notes.push(`Left out: ${errorMessage(error)}`);
    return [];
  }
}
