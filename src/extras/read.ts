import { statSync } from 'node:fs';
import { join } from 'node:path';
import type { Adapter, SessionFile } from '../agents/adapter.ts';
import { entriesOf, readText, realPath, unlessMissing } from '../disk.ts';
import { errorMessage } from '../errors.ts';
import { workTreeOf } from '../git.ts';
import type { Host } from '../host.ts';
import type { Json } from '../jsonl/json.ts';
import { readBatches } from '../jsonl/lines.ts';
import { filterRecords } from '../jsonl/records.ts';
import { parseSettings, type Settings as Values } from './documents.ts';
import type { ExtraSource, PromptHistory, Settings } from './source.ts';

export type ExtraKind = Exclude<ExtraSource['kind'], 'login'> | 'changes';

export interface ExtraFile extends SessionFile {
  kind: ExtraKind;
  adapter?: Adapter;
  project?: string;
  executable?: boolean;
}

export interface MachineScope {
  /** Those that have sessions. */
  projects: string[];
  wantsProject(path: string): boolean;
  /** The sessions that travel, unless all do. */
  sessions?: ReadonlySet<string>;
  isWholeMachine: boolean;
  notes: string[];
}

export function readMemory(host: Host, adapter: Adapter, projects: string[]): ExtraFile[] {
  const owners = new Set(projects.flatMap((project) => [workTreeOf(project) ?? project, project]));
  return adapter.extras.flatMap((source) => {
    if (source.kind !== 'memory') return [];
    // Projects whose names differ only in punctuation share a folder.
    const folders = new Map(
      [...(source.perDirectory ? projects : owners)].reverse().map((project) => [source.path(host, project), project]),
    );
    return [...folders].flatMap(([path, project]) =>
      filesOf(source.name, path).map((file) => ({ ...file, kind: source.kind, adapter, project })),
    );
  });
}

export function readMachineExtras(host: Host, adapter: Adapter, scope: MachineScope): ExtraFile[] {
  const projects = [...scope.projects];
  const files = adapter.extras.flatMap((source): ExtraFile[] => {
    if (source.kind === 'login') return [];
    if (source.kind === 'memory') {
      const { placed, unplaced } = source.survey?.(host, scope.projects) ?? { placed: [], unplaced: [] };
      projects.push(...placed.filter(scope.wantsProject));
      if (scope.isWholeMachine)
        scope.notes.push(...unplaced.map((path) => `Left out ${path}: nothing says which project it is for.`));
      return [];
    }
    if (!scope.isWholeMachine && !(source.kind === 'history' && source.owner)) return [];
    const path = source.path(host);
    return filesOf(source.name, path).flatMap((file) => {
      const extra = { ...file, kind: source.kind, adapter };
      if (source.kind === 'history') return { ...extra, read: () => readHistory(path, source, scope) };
      return source.kind === 'settings' ? settingsFile(extra, path, source, scope.notes) : extra;
    });
  });
  return [...readMemory(host, adapter, projects), ...files];
}

const NOT_SETUP = new Set(['.git', 'node_modules', '__pycache__', '.venv', '.DS_Store', '.system']);

/** Links are followed, since dotfile managers make them. */
function filesOf(name: string, path: string, above: string[] = []): (SessionFile & { executable?: boolean })[] {
  const stats = unlessMissing(() => statSync(path, { throwIfNoEntry: false }));
  if (!name.endsWith('/')) {
    const executable = (stats && (stats.mode & 0o100) !== 0) || undefined;
    return stats?.isFile() ? [{ name, read: () => readBatches(path), executable }] : [];
  }
  if (!stats?.isDirectory() || above.includes(realPath(path))) return [];
  return entriesOf(path).flatMap((entry) => {
    if (NOT_SETUP.has(entry.name)) return [];
    const child = join(path, entry.name);
    return ['', '/'].flatMap((ending) => filesOf(`${name}${entry.name}${ending}`, child, [...above, realPath(path)]));
  });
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
  for (const batch of readBatches(path)) yield filterRecords(batch, (record) => isWantedPrompt(record, source, scope));
}

export function allowedSettings(values: Values, { keys }: Settings): Values {
  return Object.fromEntries(Object.entries(values).filter(([key]) => keys?.includes(key) ?? true));
}

function settingsFile(extra: ExtraFile, path: string, source: Settings, notes: string[]): ExtraFile[] {
  try {
    const values = allowedSettings(parseSettings(readText(path) ?? '', path), source);
    return Object.keys(values).length > 0
      ? [{ ...extra, executable: undefined, read: () => [Buffer.from(`${JSON.stringify(values)}\n`)] }]
      : [];
  } catch (error) {
    notes.push(`Left out: ${errorMessage(error)}`);
    return [];
  }
}
