import { existsSync } from 'node:fs';
import { BatonError, BusyError, errorMessage } from '../../base/errors.ts';
import type { Host } from '../../base/host.ts';
import type { Change, RowChange } from '../../journal/changes.ts';
import { readRowFile } from '../../journal/row-file.ts';
import { type Adapter, type ChangeContext, required, type Session } from '../../session/adapter.ts';
import type { Item, PortableItem } from '../../session/conversation.ts';
import { digestOf } from '../../session/lineage.ts';
import { removeFiles } from '../../session/stores/moving.ts';
import type { Lookup } from './continuation.ts';
import { isInStore, type SourceSession } from './sources.ts';
import { conversationIn } from './staging.ts';
import type { Job } from './types.ts';

/** What a source holds now. It is removed only while this stays the same. */
export function stateOf(host: Host, { adapter, session, file }: SourceSession): string {
  if (!adapter.upkeep && (!file || isInStore(host, adapter, file)))
    throw new BatonError(`baton only reads ${adapter.label}'s sessions, so it cannot remove one. Leave out --move.`);
  if (!file && adapter.upkeep?.isOpen(host, session)) {
    throw new BusyError(`${adapter.label} has session ${session.id} open. Close it there, or leave out --move.`);
  }
  return JSON.stringify(adapter.store.files(host, session).map((each) => [each.name, digestOf(each)]));
}

/** The conversion stands by now, so whatever goes wrong only keeps the source. */
export function keepSource({ entry }: Job, reason: unknown): void {
  entry.source.removed = false;
  entry.detail = `The source is kept. ${errorMessage(reason)}`;
}

/** Whether the target's store gives back the whole conversation. */
export function readBack(job: Job, target: Adapter, find: Lookup): boolean {
  try {
    const stored = find(job.entry.id ?? '');
    if (stored && holdsEveryText(conversationIn(target, stored.files), job.converted.items)) return true;
    keepSource(job, `${target.label} does not give back all that was written.`);
  } catch (error) {
    keepSource(job, error);
  }
  return false;
}

/** Whether every text and output is there, in order. An agent may join messages or put words of its own around them. */
export function holdsEveryText(stored: Iterable<Item>, wanted: Iterable<PortableItem>): boolean {
  const texts = (function* () {
    for (const item of wanted) {
      if (item.kind === 'message' && item.text) yield item.text.trim();
      for (const { output } of 'calls' in item ? item.calls : []) yield output.trim();
    }
  })();
  try {
    let next = texts.next();
    for (const item of stored) {
      const text = 'text' in item ? item.text : '';
      for (let from = 0; !next.done; next = texts.next()) {
        const at = text.indexOf(next.value, from);
        if (at < 0) break;
        from = at + next.value.length;
      }
    }
    return next.done === true;
  } finally {
    texts.return();
  }
}

interface Round {
  jobs: Job[];
  changes: Change[];
}

/**
 * The changes that remove the sources, in rounds that are each made after the last has been committed. A source waits
 * if it edits the same index as another, and is tried again if it was refused, as a parent is while its fork is there.
 */
export function* removalRounds(all: Job[], context: ChangeContext): Generator<Round> {
  for (let waiting = all; waiting.length > 0; ) {
    const round: Round = { jobs: [], changes: [] };
    const touched = new Set<string>();
    const refusals = new Map<Job, unknown>();
    const relist = relister(context.host, waiting);
    waiting = waiting.filter((job) => {
      try {
        const changes = removalOf(job, relist(job.source), context);
        const paths = changes.flatMap(setOnce);
        if (paths.some((path) => touched.has(path))) return true;
        for (const path of paths) touched.add(path);
        round.jobs.push(job);
        round.changes.push(...changes);
        return false;
      } catch (error) {
        refusals.set(job, error);
        return true;
      }
    });
    if (round.jobs.length === 0) {
      for (const [job, error] of refusals) keepSource(job, error);
      return;
    }
    yield round;
  }
}

/** Finds sources as they are stored now, since a session can gain files or be gone. */
function relister(host: Host, jobs: Job[]): (source: SourceSession) => SourceSession | undefined {
  const ids = new Set(jobs.map(({ source }) => source.session.id));
  const listed = new Map<Adapter, Map<string, Session>>();
  const keyOf = ({ id, project }: Session): string => `${id} ${project}`;
  return (source) => {
    const { adapter, file } = source;
    if (file) return existsSync(file) ? source : undefined;
    const sessions =
      listed.get(adapter) ??
      new Map(
        adapter.store
          .list(host, (id) => ids.has(id))
          .toReversed()
          .map((each) => [keyOf(each), each]),
      );
    listed.set(adapter, sessions);
    const session = sessions.get(keyOf(source.session));
    return session && { adapter, session };
  };
}

function removalOf({ state }: Job, source: SourceSession | undefined, context: ChangeContext): Change[] {
  if (!source) throw new BatonError('It is no longer where it was.');
  if (source.file && isInStore(context.host, source.adapter, source.file)) {
    throw new BatonError(`It is a part of another session of ${source.adapter.label}.`);
  }
  // Made first: the commit notices whatever changes after this.
  const changes = source.file
    ? removeFiles([source.file])
    : required(source.adapter, source.adapter.upkeep).remove(source.session, context);
  if (stateOf(context.host, source) === state) return changes;
  throw new BatonError('It changed during the conversion. Convert it again.');
}

/** The files, and the rows that hold a whole index, to which a change gives a content made from their present one. */
function setOnce(change: Change): string[] {
  if (change.kind !== 'rows') return change.kind === 'replace' || change.kind === 'remove' ? [change.path] : [];
  return [...readRowFile<RowChange>(change.staged)].flatMap(({ op, table, key }) =>
    op === 'update' ? JSON.stringify([change.database, table, key]) : [],
  );
}
