import { join } from 'node:path';
import { parseSettings, type Settings } from '../../extras/documents.ts';
import { Drafts } from '../../extras/drafts.ts';
import type { Json } from '../../jsonl/json.ts';
import { LINE_FEED } from '../../jsonl/lines.ts';
import { editRecords, firstRecord } from '../../jsonl/records.ts';
import { isAbsolutePath } from '../../rewrite/index.ts';
import type { Change, FileStamp, RowChange } from '../../store/changes.ts';
import { type Stage, stampOf } from '../../store/stage.ts';
import {
  type Adapter,
  type Arrival,
  type LandContext,
  type Landing,
  type SessionFile,
  TRANSCRIPT,
} from '../adapter.ts';
import { filtered } from '../shared/filtering.ts';
import { uuidFrom, withIds } from '../shared/ids.ts';
import { chain, freshTime } from '../shared/landing.ts';
import { compareLogs } from '../shared/lineage.ts';
import { Catalog, unlessUnreadable } from './catalog.ts';
import { defaultProvider, hasProvider } from './config.ts';
import { changeRows, type Databases, databasesOf, projectionsOf, requireKnownIndex } from './database.ts';
import { completed, newRecords } from './extend.ts';
import { flatten } from './flatten.ts';
import {
  ABOUT,
  ARCHIVE,
  activePath,
  CONFIG,
  isCompressed,
  NAMES,
  plainPath,
  type Rollout,
  rolloutName,
  subagentOf,
} from './layout.ts';
import type { CodexSession } from './list.ts';
import { type Header, readHeader, readOpening, readRollout, readStart } from './rollout.ts';
import { deleteThread, insertThread, type Schema, touchThread } from './rows.ts';

/** One rollout of an arrival, with the ids that it has here. */
interface Thread {
  id: string;
  file: SessionFile;
  isTrusted: boolean;
  updatedAt: number;
  name?: string;
  isArchived: boolean;
}

export function land(adapter: Adapter, arrivals: Arrival<CodexSession>[], context: LandContext): Landing {
  const lander = new Lander(adapter, context);
  const now = Date.now();
  const sessions = arrivals.map((arrival, index) => ({
    changes: lander.land(arrival, freshTime(index, arrivals.length, now)),
  }));
  return { sessions, changes: lander.sharedChanges(), notes: [...lander.notes] };
}

class Lander {
  readonly notes = new Set<string>();
  readonly #adapter: Adapter;
  readonly #stage: Stage;
  readonly #databases: Databases;
  /** Absent until Codex first starts, when it indexes every rollout itself. */
  readonly #schema?: Schema;
  readonly #catalog: Catalog;
  readonly #config: Settings;
  readonly #chosenProvider?: string;
  readonly #rows: RowChange[] = [];
  readonly #names: string[] = [];
  readonly #rewritten: string[] = [];
  readonly #taken = new Set<string>();

  constructor(adapter: Adapter, { host, stage, settings, drafts = new Drafts() }: LandContext) {
    [this.#adapter, this.#stage, this.#chosenProvider] = [adapter, stage, settings.provider];
    this.#databases = databasesOf(host);
    this.#schema = requireKnownIndex(this.#databases);
    this.#catalog = Catalog.whole(host);
    const path = join(this.#catalog.root, CONFIG);
    this.#config = unlessUnreadable(() => parseSettings(drafts.read(path)?.toString() ?? '', path)) ?? {};
  }

  land(arrival: Arrival<CodexSession>, updatedAt: number): Change[] {
    const threads = this.#threadsOf(arrival, updatedAt);
    return threads.flatMap((thread) => {
      const local = this.#catalog.live(thread.id);
      return local ? this.#update(thread, local) : this.#create(thread);
    });
  }

  /** The rows of all sessions go in one change, and so do their names. */
  sharedChanges(): Change[] {
    const stage = this.#stage;
    const projected = [...projectionsOf(this.#databases, this.#rewritten).values()].flat();
    const names = join(this.#catalog.root, NAMES);
    return [
      ...changeRows(this.#databases.index, this.#rows, stage),
      ...changeRows(this.#databases.projection, projected, stage),
      ...(this.#names.length > 0 ? [{ kind: 'append' as const, path: names, staged: stage.write(this.#names) }] : []),
    ];
  }

  #threadsOf(arrival: Arrival<CodexSession>, updatedAt: number): Thread[] {
    const { id, sourceId, project, policy, files } = arrival;
    const stored = readHeader(files[0].read())?.provider;
    // Settings and encrypted reasoning belong to their provider, so they land only where that can serve them.
    const isTrusted = policy.state && stored !== undefined && hasProvider(this.#config, stored);
    const provider = this.#chosenProvider ?? (isTrusted ? stored : defaultProvider(this.#config));
    if (policy.state && stored !== undefined && !isTrusted) {
      this.notes.add(
        `Codex has no provider "${stored}" here, so threads that used it land without their settings and reasoning.`,
      );
    }
    const aboutFile = files.find(({ name }) => name === ABOUT);
    const about = firstRecord(aboutFile?.read() ?? [], (record) => ({
      name: record.text('name') || undefined,
      isArchived: record.value('archived') === true,
    }));

    const ids = this.#idsOf(arrival);
    const renamed = new Map([...ids].filter(([from, to]) => from !== to));
    return files.flatMap((staged): Thread[] => {
      const isMain = staged.name === TRANSCRIPT;
      const own = ids.get(isMain ? sourceId : (subagentOf(staged.name) ?? ''));
      if (!own || (!isMain && !readHeader(staged.read()))) return [];
      const safe = policy.state && !isTrusted ? filtered(this.#adapter, staged) : staged;
      const file = withHeader(renamed.size > 0 ? withIds(safe, renamed) : safe, (header) => {
        header.set('id', own);
        header.set('session_id', id);
        header.set('model_provider', provider);
        if (isMain || !isAbsolutePath(header.text('cwd') ?? '')) header.set('cwd', project);
        if (!isMain) adopt(header, [...ids.values()]);
        const required = { timestamp: new Date(updatedAt).toISOString(), originator: 'baton', cli_version: '0.0.0' };
        for (const [key, value] of Object.entries(required)) if (!header.text(key)) header.set(key, value);
      });
      const name = isMain ? about?.name : undefined;
      return [{ id: own, file, isTrusted, updatedAt, name, isArchived: about?.isArchived ?? false }];
    });
  }

  /** The id that each thread gets here. A subagent never takes that of a thread which is not this session's. */
  #idsOf({ id, sourceId, files, local }: Arrival<CodexSession>): Map<string, string> {
    const ids = new Map([[sourceId, id]]);
    this.#taken.add(id);
    const children = files.flatMap(({ name }) => subagentOf(name) ?? []).filter((child) => child !== sourceId);
    const own = new Set(local && children.length > 0 ? this.#catalog.descendants(id).map(({ thread }) => thread) : []);
    for (const child of children) {
      const isFree = id === sourceId && !this.#taken.has(child) && !this.#catalog.threads.has(child);
      const landed = own.has(child) || isFree ? child : uuidFrom(`${child} in ${id}`);
      ids.set(child, landed);
      this.#taken.add(landed);
    }
    return ids;
  }

  #create(thread: Thread): Change[] {
    const { id, file, name, isArchived, updatedAt } = thread;
    const { root } = this.#catalog;
    const staged = this.#stage.write(file.read());
    const { header, prompt = '' } = readOpening(readStart(staged));
    if (!header) return [];
    const fileName = rolloutName(id, header.createdAt ?? updatedAt);
    const path = isArchived ? join(root, ARCHIVE, fileName) : activePath(root, fileName);
    if (this.#schema) {
      // A rollout that was deleted by hand leaves its rows behind.
      if (this.#catalog.rows?.has(id)) this.#rows.push(...deleteThread(id, this.#schema));
      this.#rows.push(...insertThread({ header, path, prompt, name, isArchived, updatedAt }, this.#schema));
    }
    this.#rewritten.push(id);
    if (name) this.#names.push(`${JSON.stringify({ id, thread_name: name, updated_at: new Date(updatedAt) })}\n`);
    if (isArchived) this.notes.add('Archived Codex threads stay archived. "codex unarchive ID" brings one back.');
    if (!thread.isTrusted) {
      this.notes.add(
        `Codex will resume on the provider "${header.provider}", under your own sandbox and approval settings.`,
      );
    }
    return [{ kind: 'create', path, staged, mtimeMs: updatedAt }];
  }

  #update(thread: Thread, local: Rollout): Change[] {
    const [catalog, stage] = [this.#catalog, this.#stage];
    const { id, file } = thread;
    const [header, before] = [catalog.header(local), stampOf(local.path)];
    if (!header || !before) return [];

    const whole = thread.isTrusted && !header.base ? completed(this.#adapter, local.path, file) : undefined;
    if (whole && catalog.dependants([local]).length === 0) {
      this.#rewritten.push(local.id);
      this.#reindex(thread, local, readHeader(file.read()) ?? header);
      return rewrite(local.path, before, stage.write(whole));
    }

    const ours = { name: file.name, read: () => flatten(catalog, local) };
    const { shared, nextIncoming, localWentOn } = compareLogs(this.#adapter, ours, file);
    if (nextIncoming === undefined || localWentOn) return [];
    const tail = newRecords(this.#adapter, { file: ours, path: local.path, header }, file, shared);
    this.#reindex(thread, local, header);
    if (catalog.isArchived(local)) this.notes.add(`Thread ${id} is archived. "codex unarchive ${id}" brings it back.`);
    if (!isCompressed(local.path)) return [{ kind: 'append', path: local.path, staged: stage.write(tail), before }];
    return rewrite(local.path, before, stage.write(chain(endingInLineFeed(readRollout(local.path)), tail)));
  }

  #reindex({ id, updatedAt }: Thread, local: Rollout, header: Header): void {
    const [catalog, schema] = [this.#catalog, this.#schema];
    if (!schema) return;
    const path = plainPath(local.path);
    const row = catalog.rows?.get(id);
    if (row) {
      const isRewritten = this.#rewritten.at(-1) === local.id;
      const model_provider = (isRewritten && header.provider) || row.model_provider;
      this.#rows.push(touchThread(id, updatedAt, { rollout_path: path, model_provider }, schema));
      return;
    }
    const { prompt = '' } = readOpening(flatten(catalog, local, readStart));
    const isArchived = catalog.isArchived(local);
    this.#rows.push(...insertThread({ header, path, prompt, name: catalog.name(id), isArchived, updatedAt }, schema));
  }
}

/** The file with its first record's payload edited. It has passed the filter, so that is the header. */
function withHeader(file: SessionFile, edit: (header: Json) => void): SessionFile {
  function* read(): Generator<Buffer> {
    let isEdited = false;
    for (const batch of file.read()) {
      const end: number = isEdited ? 0 : batch.indexOf(LINE_FEED) + 1;
      if (end > 0) yield editRecords(batch.subarray(0, end), (record) => edit(record.get('payload') ?? record));
      isEdited ||= end > 0;
      yield batch.subarray(end);
    }
  }
  return { name: file.name, read };
}

/** Makes a subagent's header name a parent within the session, whatever it claimed. */
function adopt(header: Json, family: string[]): void {
  const spawn = header.get('source')?.get('subagent')?.get('thread_spawn');
  if (family.includes(spawn?.text('parent_thread_id') ?? '')) return;
  header.set('source', { subagent: { thread_spawn: { parent_thread_id: family[0], depth: 1 } } });
  header.set('parent_thread_id', family[0]);
}

/** A compressed rollout becomes a plain one, as it does when Codex resumes it. */
function rewrite(path: string, before: FileStamp, staged: string): Change[] {
  if (!isCompressed(path)) return [{ kind: 'replace', path, staged, before }];
  return [
    { kind: 'create', path: plainPath(path), staged },
    { kind: 'remove', path, before },
  ];
}

function* endingInLineFeed(batches: Iterable<Buffer>): Generator<Buffer> {
  let last: number | undefined;
  for (const batch of batches) {
    last = batch.at(-1) ?? last;
    yield batch;
  }
  if (last !== LINE_FEED) yield Buffer.of(LINE_FEED);
}
