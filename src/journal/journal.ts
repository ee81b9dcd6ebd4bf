import { existsSync, mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { unlessMissing } from '../base/disk.ts';
import { BatonError } from '../base/errors.ts';
import { type Host, stateDir } from '../base/host.ts';
import { PRIVATE_FOLDER, removeFile, removeTree, rename, syncFolder, tidy, writeDurably } from './files.ts';
import type { Step } from './steps.ts';

const JOURNAL_FORMAT = 1;
const KEEP_DAYS = 30;
const KEEP_OPERATIONS = 100;

const HEADER = 'operation.json';
const STEPS = 'steps.json';
/** Inside an operation's folder: the record of its undo, or of a rollback that had to leave something. */
const UNDONE = 'undone';
const KEPT = 'kept.json';

export interface OperationRequest {
  /** `sync` is an unattended one, which must not get in the way of what a person did. */
  kind: 'sync' | 'import' | 'convert' | 'restore' | 'move' | 'repair' | 'install';
  summary: string;
  /** `newTurns` is how many turns a session had that the operation made. */
  sessions: { id: string; agent: string; newTurns?: number }[];
  /** The earlier operation of the same command, which `baton undo` reverses along with this one. */
  continues?: string;
}

/** What the journal says about an operation, or about the undoing of one, before anything changes. */
export interface Header extends Omit<OperationRequest, 'kind'> {
  /** A number that counts up. An undo has the id of the operation that it reverses. */
  id: string;
  kind: OperationRequest['kind'] | 'undo';
  /** When it began, in ISO 8601. */
  at: string;
}

export interface Operation extends Header {
  /** `interrupted`: rolled back except for the paths in `kept`, which had been used in the meantime. */
  status: 'done' | 'undone' | 'interrupted';
  kept?: string[];
}

/** The folder of the operation under way. Renaming it into the history is what commits the operation. */
export function pendingFolder(host: Host): string {
  return join(stateDir(host), 'pending');
}

export function operationFolder(host: Host, id: string): string {
  return join(historyFolder(host), id);
}

function historyFolder(host: Host): string {
  return join(stateDir(host), 'history');
}

/** Newest first. */
function ids(host: Host): string[] {
  const names = unlessMissing(() => readdirSync(historyFolder(host))) ?? [];
  return names.filter((name) => /^\d+$/.test(name)).sort((a, b) => Number(b) - Number(a));
}

export function nextId(host: Host): string {
  return String(Number(ids(host)[0] ?? 0) + 1);
}

/** Past operations, newest first. */
export function history(host: Host): Operation[] {
  return ids(host).flatMap((id): Operation[] => {
    const folder = operationFolder(host, id);
    const header = readHeader(folder);
    if (!header) return [];
    const kept = readJson<string[]>(join(folder, KEPT));
    if (kept) return [{ ...header, id, status: 'interrupted', kept }];
    return [{ ...header, status: existsSync(join(folder, UNDONE)) ? 'undone' : 'done' }];
  });
}

/** The header goes last and appears whole, so a folder without one belongs to an operation that changed nothing. */
export function writeJournal(folder: string, header: Header, steps: Step[]): void {
  writeDurably(join(folder, STEPS), JSON.stringify(steps));
  writeWhole(join(folder, HEADER), { format: JOURNAL_FORMAT, ...header });
  syncFolder(folder);
  syncFolder(dirname(folder));
}

export function readHeader(folder: string): Header | undefined {
  const stored = readJson<Header & { format: number }>(join(folder, HEADER));
  if (!stored) return undefined;
  const { format, ...header } = stored;
  if (format === JOURNAL_FORMAT) return header;
  throw new BatonError(
    `${folder} is in journal format ${format}, and this baton only reads format ${JOURNAL_FORMAT}. Upgrade baton.`,
  );
}

export function readSteps(folder: string): Step[] {
  const steps = readJson<Step[]>(join(folder, STEPS));
  if (!steps) throw damaged(join(folder, STEPS));
  return steps;
}

/** Commits the pending operation. One rename does it, also for an undo. It stays pending if this throws. */
export function record(host: Host, { id, kind }: Pick<Header, 'id' | 'kind'>): void {
  const target = kind === 'undo' ? join(operationFolder(host, id), UNDONE) : operationFolder(host, id);
  mkdirSync(historyFolder(host), { recursive: true, mode: PRIVATE_FOLDER });
  rename(pendingFolder(host), target);
  try {
    syncFolder(dirname(target));
    syncFolder(stateDir(host));
  } catch (error) {
    // A power cut could take back a rename that is not on the disk, and recovery would then remove what landed.
    rename(target, pendingFolder(host));
    throw error;
  }
}

/** Keeps what is left of a rolled back operation, whose folder may hold the only copy of a file's earlier content. */
export function recordInterrupted(host: Host, kept: string[]): void {
  writeWhole(join(pendingFolder(host), KEPT), kept);
  record(host, { id: nextId(host), kind: 'import' });
}

export function forget(folder: string): void {
  removeFile(join(folder, HEADER));
  removeTree(folder);
}

/** Drops old operations, and the undo data of those that have been undone. */
export function prune(host: Host): void {
  const oldest = Date.now() - KEEP_DAYS * 24 * 60 * 60 * 1000;
  const ranks = { own: 0, unattended: 0 };
  for (const id of ids(host)) {
    const folder = operationFolder(host, id);
    tidy(() => {
      const header = readHeader(folder);
      const whose = header?.kind === 'sync' ? 'unattended' : 'own';
      const rank = ranks[whose];
      // The newest stays, so that its number is not given out again.
      if (!header || rank >= KEEP_OPERATIONS || (ranks.own + ranks.unattended > 0 && Date.parse(header.at) < oldest)) {
        forget(folder);
      } else if (existsSync(join(folder, UNDONE))) {
        empty(join(folder, UNDONE), []);
        empty(folder, [HEADER, UNDONE]);
      }
      // The operations of one command count as one, or a long one would lose its own start.
      if (!header?.continues) ranks[whose]++;
    });
  }
}

function empty(folder: string, except: string[]): void {
  for (const name of readdirSync(folder)) if (!except.includes(name)) removeTree(join(folder, name));
}

function writeWhole(path: string, value: unknown): void {
  removeFile(`${path}.new`);
  writeDurably(`${path}.new`, JSON.stringify(value));
  rename(`${path}.new`, path);
}

function readJson<T>(path: string): T | undefined {
  try {
    return unlessMissing(() => JSON.parse(readFileSync(path, 'utf8')));
  } catch (error) {
    throw error instanceof SyntaxError ? damaged(path) : error;
  }
}

function damaged(path: string): BatonError {
  return new BatonError(`The journal file ${path} is damaged or missing. Move its folder elsewhere and try again.`);
}
