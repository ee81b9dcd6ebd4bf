import { closeSync, openSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { groupBy } from '../../base/collections.ts';
import { unlessFailing } from '../../base/disk.ts';
import { BatonError } from '../../base/errors.ts';
import type { Host } from '../../base/host.ts';
import type { Json } from '../../jsonl/json.ts';
import { readAt } from '../../jsonl/lines.ts';
import { firstRecord, mapRecords } from '../../jsonl/records.ts';
import { type ProjectMove, type SessionFile, TRANSCRIPT, UNKNOWN_PROJECT } from '../../session/adapter.ts';
import { readTail, titleFrom } from '../../session/files.ts';
import { LogStore } from '../../session/stores/log-store.ts';
import { type LogSession, sessionAt } from '../../session/stores/logs.ts';
import { moveFields } from '../../session/stores/moving.ts';
import { Scan } from '../../session/stores/scan.ts';
import { withImages } from './attachments.ts';
import { isPrompt, textOf } from './events.ts';
import { fromFormatZero } from './format-zero.ts';
import { DamagedLogError, MAGIC, readLog, readSmallBatches } from './frames.ts';
import {
  escapeName,
  FORMAT,
  type Generation,
  generationsIn,
  isKnownFormat,
  OLD_FORMAT,
  projectFolders,
} from './layout.ts';

/** A log and what its header says. */
export interface HeadedLog extends LogSession {
  log: Generation;
  /** Of a subagent. */
  parent?: string;
}

export interface DshSession extends HeadedLog {
  /** Its subagents and theirs, which DSH stores as sessions of their own. */
  subagents: HeadedLog[];
}

/** DSH titles a session during its first turn. */
const HEAD_EVENTS = 100;
const TAIL_BYTES = 16 * 1024;

/** Returns undefined for a file that does not open with a header. */
export function readHeader(log: Generation): HeadedLog | undefined {
  const header = (record: Json): HeadedLog | false => {
    const id = record.text('id');
    if (record.text('type') !== 'session' || id === undefined) return false;
    const parent = record.text('origin') === 'subagent' ? (record.text('parentSession') ?? '') : undefined;
    const project = record.text('cwd') ?? UNKNOWN_PROJECT;
    return { ...sessionAt(log.path, { id, agent: 'dsh', project, title: '' }), log, parent };
  };
  return unlessDamaged(() => firstRecord(readSmallBatches(log), header)) || undefined;
}

/** Lists subagents too, each by its newest generation. Titles take longer to find, so `listSessions` adds those. */
export const logs = new LogStore<HeadedLog>({
  folders: projectFolders,
  logs: ['*/session*'],
  describer: () => (path) => {
    const [log] = generationsIn(dirname(path));
    if (log?.path !== path) return undefined;
    const stored = readHeader(log);
    if (!stored) throw new BatonError('it does not open with a header');
    return stored;
  },
  localFiles: ({ path }) => [dirname(path)],
  known: /\/session\.lock$/,
  locations: moveEvent,
});

export function moveEvent(event: Json, project: ProjectMove): void {
  const type = event.text('type');
  if (type === 'session') moveFields(event, ['cwd'], project);
  if (type === 'working-directory/change') moveFields(event.get('data'), ['cwd'], project);
}

export function listSessions(host: Host, wanted: (id: string) => boolean, scan = new Scan()): DshSession[] {
  const stored = logs.list(host, undefined, scan);
  const subagents = groupBy(
    stored.filter(({ parent }) => parent !== undefined),
    ({ folder }) => folder,
  );
  return stored.flatMap((each) => {
    if (each.parent !== undefined || !wanted(each.id)) return [];
    return scan.read(each.path, () => describe(each, descendants(each.id, subagents.get(each.folder) ?? []))) ?? [];
  });
}

function descendants(id: string, subagents: HeadedLog[]): HeadedLog[] {
  const found = new Set(subagents.filter(({ parent }) => parent === id));
  for (const each of found) for (const child of subagents) if (child.parent === each.id) found.add(child);
  return [...found];
}

export function describe(stored: HeadedLog, subagents: HeadedLog[] = []): DshSession {
  const { log } = stored;
  let [events, prompt] = [0, ''];
  const firstTitle = (): string | undefined =>
    firstRecord(readSmallBatches(log), (event) => {
      if (!prompt && isPrompt(event)) prompt = textOf(event.get('data'));
      return titleIn(event) ?? (++events > HEAD_EVENTS ? '' : undefined);
    });
  const title = [...mapRecords(tailOf(log), titleIn)].at(-1) || unlessDamaged(firstTitle) || prompt;
  return { ...stored, title: titleFrom(title), subagents };
}

/** A fallback is the start of the prompt, which DSH may have cut inside a secret. */
function titleIn(event: Json): string | undefined {
  const data = event.text('type') === 'session/title' ? event.get('data') : undefined;
  return data?.get('source')?.text('kind') === 'fallback' ? undefined : data?.text('title');
}

/** The last few lines. Frames have no index, so the first bytes that open one are tried. */
function tailOf(log: Generation): Buffer[] {
  const { size } = statSync(log.path);
  if (!log.isCompressed) return [readTail(log.path, size, TAIL_BYTES)];
  const [descriptor, start] = [openSync(log.path, 'r'), Math.max(0, size - TAIL_BYTES)];
  try {
    const at = readAt(descriptor, start, TAIL_BYTES).indexOf(MAGIC);
    return (at >= 0 && unlessDamaged(() => [...readSmallBatches(log, start + at)])) || [];
  } finally {
    closeSync(descriptor);
  }
}

/** One broken log must not hide the others. `doctor` names it. */
const unlessDamaged = <T>(read: () => T): T | undefined => unlessFailing(DamagedLogError, read);

export function formatProblem({ version }: Generation): string | undefined {
  if (isKnownFormat(version)) return undefined;
  const remedy = version < FORMAT ? 'Open it once in DSH 0.2 or newer, which upgrades it.' : 'Upgrade baton.';
  return `It is stored in format ${version}, and baton reads formats ${OLD_FORMAT} and ${FORMAT}. ${remedy}`;
}

/** A log in format 4, whichever it is stored in. */
export const readEvents = (log: Generation): Iterable<Buffer> =>
  log.version === OLD_FORMAT ? fromFormatZero(readLog(log)) : readLog(log);

export function sessionFiles(host: Host, { id, log, subagents }: DshSession): SessionFile[] {
  const problem = formatProblem(log);
  if (problem) throw new BatonError(`DSH session ${id} cannot be read. ${problem}`);
  const file = (name: string, each: Generation): SessionFile => ({
    name,
    read: () => withImages(host, readEvents(each)),
  });
  const children = subagents.filter((each) => isKnownFormat(each.log.version));
  return [file(TRANSCRIPT, log), ...children.map((each) => file(`subagents/${escapeName(each.id)}.jsonl`, each.log))];
}

export function folderOf({ log }: { log: Generation }): string {
  return dirname(log.path);
}
