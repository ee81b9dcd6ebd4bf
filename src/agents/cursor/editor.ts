import { dirname, join } from 'node:path';
import { at, listAt, parsed, textAt, timeAt } from '../../base/loose-json.ts';
import type { Database } from '../../base/sqlite.ts';
import { type SessionFile, TRANSCRIPT, UNKNOWN_PROJECT } from '../../session/adapter.ts';
import { inputOf } from '../../session/content.ts';
import type { Item } from '../../session/conversation.ts';
import { titleFrom } from '../../session/files.ts';
import { DAMAGED, type Entry, itemLog } from '../../session/item-log.ts';
import { hasTable, pathOf, projectOfWorkspace, storedItem } from '../../session/stores/editor.ts';
import { type LogSession, titleAmong } from '../../session/stores/logs.ts';
import type { Scan } from '../../session/stores/scan.ts';
import { readDatabase, streamDatabase } from '../../session/stores/tables.ts';
import { isId } from './layout.ts';

// The editor keeps all chats ("composers") and their messages ("bubbles") in the database that also holds its login.
// Rows are therefore read by key, and only the members named here leave it.

const COMPOSER = 'composerData:';
const USER = 1;
/** Adding up the real sizes would read most of a database of gigabytes. */
const BUBBLE_BYTES = 2000;

type Rows = (key: string) => unknown;

function rowsOf(database: Database): Rows {
  const statement = database.prepare('SELECT value FROM cursorDiskKV WHERE key = ?');
  return (key) => parsed(statement.get(key)?.value);
}

/** Older composers hold the bubbles themselves, and later ones only their order. */
function headersOf(composer: unknown): unknown[] {
  const inline = listAt(composer, 'conversation');
  return inline.length > 0 ? inline : listAt(composer, 'fullConversationHeadersOnly');
}

function bubbleOf(rows: Rows, id: string, header: unknown): unknown {
  return rows(`bubbleId:${id}:${at(header, 'bubbleId')}`) ?? (at(header, 'text') === undefined ? undefined : header);
}

function childrenOf(composer: unknown): string[] {
  const ids = [...listAt(composer, 'subComposerIds'), ...listAt(composer, 'subagentComposerIds')];
  return [...new Set(ids.map(String))].filter(isId);
}

/** `hidden` gains the ids of subagents, which have transcripts too. */
export function editorSessions(
  path: string,
  wanted: (id: string) => boolean,
  scan: Scan,
  hidden: Set<string>,
): LogSession[] {
  return readDatabase(path, (database) => {
    if (!hasTable(database, 'cursorDiskKV')) return [];
    const rows = rowsOf(database);
    const workspaces = new Workspaces(path, database, scan);
    const keys = database
      .prepare("SELECT key FROM cursorDiskKV WHERE key > ? AND key < 'composerData;' AND value IS NOT NULL")
      .all(COMPOSER);
    const ids = keys.map(({ key }) => String(key).slice(COMPOSER.length)).filter((id) => isId(id) && wanted(id));
    const sessions = ids.flatMap((id): LogSession[] => {
      const composer = rows(COMPOSER + id);
      if (composer === undefined) scan.skip(`${path} (chat ${id})`, 'it is not valid JSON');
      for (const child of childrenOf(composer)) hidden.add(child);
      if (at(composer, 'subagentInfo') || workspaces.isSubagent(id)) hidden.add(id);
      const headers = headersOf(composer);
      const first = headers.find((header) => at(header, 'type') === USER);
      if (!first) return [];
      const bubble = bubbleOf(rows, id, first);
      const title = titleFrom(titleAmong(textAt(composer, 'name'), textAt(bubble, 'text') ?? ''));
      const project = workspaces.projectOf(id, composer) ?? pathOf(at(bubble, 'workspaceUris', 0)) ?? UNKNOWN_PROJECT;
      const updatedAt = timeAt(composer, 'lastUpdatedAt') ?? timeAt(composer, 'createdAt') ?? 0;
      return [{ id, agent: 'cursor', project, title, updatedAt, bytes: headers.length * BUBBLE_BYTES, path }];
    });
    return sessions.filter(({ id }) => !hidden.has(id));
  });
}

/** The link from a chat to its project, which has moved three times. The dearer places are read only if need be. */
class Workspaces {
  readonly #path: string;
  readonly #storage: string;
  readonly #scan: Scan;
  readonly #table: Map<unknown, Record<string, unknown>>;
  #listed?: Map<unknown, unknown>;
  #owners?: Map<unknown, string>;

  constructor(path: string, database: Database, scan: Scan) {
    this.#path = path;
    this.#storage = join(dirname(dirname(path)), 'workspaceStorage');
    this.#scan = scan;
    const rows = hasTable(database, 'composerHeaders') ? database.prepare('SELECT * FROM composerHeaders').all() : [];
    this.#table = new Map(rows.map((row) => [row.composerId, row]));
  }

  isSubagent(id: string): boolean {
    return Boolean(this.#table.get(id)?.isSubagent);
  }

  projectOf(id: string, composer: unknown): string | undefined {
    const row = this.#table.get(id);
    return (
      this.#namedBy(composer) ??
      this.#namedBy(parsed(row?.value)) ??
      this.#inStorage(textAt(row, 'workspaceId')) ??
      this.#namedBy(this.#listedHeaders().get(id)) ??
      this.#listingWorkspaces().get(id)
    );
  }

  #namedBy(header: unknown): string | undefined {
    const workspace = at(header, 'workspaceIdentifier');
    return pathOf(at(workspace, 'uri') ?? at(header, 'workspaceUri')) ?? this.#inStorage(textAt(workspace, 'id'));
  }

  #inStorage(id: string | undefined): string | undefined {
    const folder = id && isId(id) ? join(this.#storage, id) : undefined;
    return folder && this.#scan.read(folder, () => projectOfWorkspace(folder));
  }

  #listedHeaders(): Map<unknown, unknown> {
    this.#listed ??= composersIn(this.#path, 'composer.composerHeaders');
    return this.#listed;
  }

  #listingWorkspaces(): Map<unknown, string> {
    this.#owners ??= new Map(
      this.#scan.folders(this.#storage).flatMap((folder) => {
        const path = join(folder, 'state.vscdb');
        const project = this.#scan.read(folder, () => projectOfWorkspace(folder));
        const listed = project && this.#scan.readFile(path, () => composersIn(path, 'composer.composerData'));
        return listed ? [...listed.keys()].map((id) => [id, project] as const) : [];
      }),
    );
    return this.#owners;
  }
}

function composersIn(path: string, key: string): Map<unknown, unknown> {
  return new Map(listAt(storedItem(path, key), 'allComposers').map((header) => [at(header, 'composerId'), header]));
}

export function editorFiles({ path, id }: LogSession): SessionFile[] {
  const children = readDatabase(path, (database) => childrenOf(rowsOf(database)(COMPOSER + id)));
  const log = (name: string, chat: string): SessionFile =>
    itemLog(name, () => streamDatabase(path, (database) => entriesOf(rowsOf(database), chat)));
  return [log(TRANSCRIPT, id), ...children.map((child) => log(`subagents/${child}.jsonl`, child))];
}

function* entriesOf(rows: Rows, id: string): Generator<Entry> {
  const composer = rows(COMPOSER + id);
  const [headers, children] = [headersOf(composer), childrenOf(composer)];
  for (const [index, header] of headers.entries()) {
    const bubble = bubbleOf(rows, id, header);
    if (!bubble) yield DAMAGED;
    const record = textAt(header, 'bubbleId') ?? `${id}-${index}`;
    const time = timeAt(bubble, 'createdAt') ?? timeAt(bubble, 'timingInfo', 'clientRpcSendTime');
    const isLastReply = index === headers.length - 1 && at(header, 'type') !== USER;
    const isUnfinished = (isLastReply && at(composer, 'status') === 'generating') || undefined;
    for (const item of itemsOf(bubble, record, children)) yield { ...item, record, time, isUnfinished };
  }
}

function* itemsOf(bubble: unknown, record: string, children: string[]): Generator<Item> {
  const [thinking, text] = [textAt(bubble, 'thinking', 'text'), textAt(bubble, 'text')];
  if (thinking) yield { kind: 'reasoning', text: thinking };
  if (text?.trim()) yield { kind: 'message', role: at(bubble, 'type') === USER ? 'user' : 'assistant', text };
  const tool = at(bubble, 'toolFormerData');
  const name = textAt(tool, 'name');
  if (!name) return;
  const id = textAt(tool, 'toolCallId') ?? record;
  const written = textAt(tool, 'rawArgs')?.replace(/^\{\}$/, '');
  yield { kind: 'call', id, name, input: inputOf(written || textAt(tool, 'params')) };
  const result = textAt(tool, 'result') ?? textAt(tool, 'error');
  const failed = at(tool, 'status') === 'error' || at(tool, 'status') === 'cancelled';
  if (result === undefined && !failed && at(tool, 'status') !== 'completed') return;
  const child = children.find((each) => JSON.stringify(tool).includes(each));
  yield { kind: 'result', id, text: outputOf(result ?? ''), failed, subagent: child && `subagents/${child}.jsonl` };
}

/** A result is the editor's own JSON. Where one member is what the model read, the rest is for display. */
function outputOf(result: string): string {
  const value = parsed(result);
  const members = ['output', 'contents', 'resultForModel', 'modelVisibleErrorMessage'].map((key) => textAt(value, key));
  return members.find(Boolean) ?? result;
}
