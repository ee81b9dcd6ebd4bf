import { randomUUID } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { groupBy } from '../../../base/collections.ts';
import { unlessMissing } from '../../../base/disk.ts';
import type { Host } from '../../../base/host.ts';
import { sessionKey, type Version } from '../../../carriers/git/history.ts';
import type { DocumentNote, Seen } from '../../../carriers/git/seen.ts';
import type { Change } from '../../../journal/changes.ts';
import { type Stage, stampOf } from '../../../journal/stage.ts';
import { LINE_FEED, toBatches } from '../../../jsonl/lines.ts';
import { type ChangeContext, type SessionFile, TRANSCRIPT } from '../../../session/adapter.ts';
import { Drafts } from '../../../session/extras/drafts.ts';
import { filtered } from '../../../session/filtering.ts';
import type { StoredSession } from '../../select.ts';
import { digestOf, EDITED_TWICE } from './documents.ts';
import { documentsOf, documentTest, hasPath } from './look.ts';
import { type Current, ownerOf, resolve, revisionsOf } from './revisions.ts';

/** No content has this digest, so the next push stores the document as it is then. */
export const UNSTORED = 'unstored';

export function isNews(seen: Seen, document: Current): boolean {
  const known = seen.documents.get(document.key)?.revisions ?? [];
  return revisionsOf(document).some((revision) => !known.includes(revision));
}

/** Gives a stored session its plans and tasks as they are now, and not as they were at its last turn. */
export function withDocuments(documents: Current[]): (version: Version, files: SessionFile[]) => SessionFile[] {
  const bySession = groupBy(
    documents.filter(({ kind }) => kind === 'side'),
    ownerOf,
  );
  return ({ session }, files) => {
    const own = bySession.get(sessionKey(session)) ?? [];
    const current = own.flatMap((document) => {
      const { name } = document;
      const { content } = resolve(document, document.contents);
      return content ? { name, read: () => toBatches([content], name) } : [];
    });
    return [...files.filter((file) => !own.some(({ name }) => name === file.name)), ...current];
  };
}

/** The changes that bring this machine's documents up to date, and what to note once they are made. */
export class Revising {
  readonly notes: string[] = [];
  /** The documents that change here. */
  readonly revised = new Set<Current>();
  readonly noting = new Map<string, DocumentNote>();
  readonly #host: Host;
  readonly #seen: Seen;
  readonly #stage: Stage;
  readonly #drafts = new Drafts();
  readonly #changes: Change[] = [];

  constructor(host: Host, seen: Seen, stage: Stage) {
    this.#host = host;
    this.#seen = seen;
    this.#stage = stage;
  }

  get changes(): Change[] {
    return [...this.#drafts.changes(this.#stage), ...this.#changes];
  }

  memory(document: Current): void {
    const { memory, place, name } = document;
    if (!memory || !place) return;
    const marker = memory.source.marker?.(this.#host, place.path);
    if (marker && !this.#drafts.read(marker.path)) this.#drafts.write(marker.path, marker.text);
    this.noting.set(document.key, {
      ...this.#file(document, memory.path, document.contents),
      name,
      project: place.path,
    });
  }

  /** `hasJustLanded`: the file here, if any, was made from these very revisions. */
  side(document: Current, item: StoredSession, hasJustLanded: boolean): void {
    const { adapter, name, key } = document;
    const path = documentsOf(this.#host, item).find((file) => file.name === name)?.path;
    const revisions = revisionsOf(document);
    if (!path || !documentTest(adapter)(name)) return void this.noting.set(key, { revisions });
    const inert = document.contents.map((content) =>
      Buffer.concat([...filtered(adapter, { name, read: () => [content] }).read()]),
    );
    if (!hasJustLanded)
      return void (isNews(this.#seen, document) && this.noting.set(key, this.#file(document, path, inert)));
    const { content, rivals } = resolve(document, inert);
    const isMerged = content && !inert.some((each) => each.equals(content));
    this.#keepBeside(path, rivals);
    this.noting.set(key, { revisions, path, digest: isMerged ? UNSTORED : digestOf([readFileSync(path)]) });
  }

  /** Turns can carry an older title with them, so it is set whenever it differs. */
  title(document: Current, item: StoredSession): void {
    const title = resolve(document, document.contents).content?.toString();
    this.noting.set(document.key, { revisions: revisionsOf(document) });
    if (!title || title === item.session.title) return;
    const changes = renaming(item, title, { host: this.#host, stage: this.#stage });
    this.#changes.push(...changes);
    if (changes.length > 0) this.revised.add(document);
  }

  #file(document: Current, path: string, theirs: Buffer[]): DocumentNote {
    const ours = unlessMissing(() => this.#drafts.read(path));
    // What has not been stored yet is one more side.
    const isUnstored = ours && digestOf([ours]) !== this.#seen.documents.get(document.key)?.digest;
    const { content, rivals, isMerged } = resolve(document, isUnstored ? [...theirs, ours] : theirs);
    const before = stampOf(path);
    if (content) this.#drafts.write(path, content);
    else if (before) this.#changes.push({ kind: 'remove', path, before });
    if (content ? !ours?.equals(content) : ours) this.revised.add(document);
    this.#keepBeside(path, rivals);
    if (isMerged && rivals.length === 0) this.notes.push(`${path} ${EDITED_TWICE}, and now holds both edits.`);
    // While no revision replaces two rivals, every machine meets both, and keeps the loser beside the winner.
    const isStored = content && theirs.some((each) => each.equals(content));
    return { revisions: revisionsOf(document), path, digest: content && (isStored ? digestOf([content]) : UNSTORED) };
  }

  /** Under an ending that no agent reads. */
  #keepBeside(path: string, rivals: Buffer[]): void {
    for (const rival of rivals) {
      const beside = `${path}.conflict-${digestOf([rival]).slice(0, 8)}`;
      if (existsSync(beside)) continue;
      this.#drafts.write(beside, rival);
      this.notes.push(`${path} ${EDITED_TWICE}. The other version is in ${beside}.`);
    }
  }
}

/** The changes that give a stored session another title. None if its agent has no way to. */
export function renaming({ adapter, session }: StoredSession, text: string, { host, stage }: ChangeContext): Change[] {
  if (adapter.upkeep?.rename) return adapter.upkeep.rename(session, text, { host, stage });
  const log = adapter.store.files(host, session).find(({ name }) => name === TRANSCRIPT);
  if (!log || !hasPath(log) || !log.path.endsWith('.jsonl')) return [];
  const before = stampOf(log.path);
  const title = { text, id: randomUUID(), sessionId: session.id, project: session.project, time: Date.now() };
  const [titled] = adapter.format.writeTitle?.([log], title) ?? [];
  // The title is the last record. The agents go by the last that they find.
  let last: Buffer | undefined;
  for (const batch of titled?.name === TRANSCRIPT ? titled.read() : []) if (batch.length > 0) last = batch;
  if (!last) return [];
  const record = last.subarray(last.lastIndexOf(LINE_FEED, -2) + 1);
  return [{ kind: 'append', path: log.path, staged: stage.write(record), before }];
}
