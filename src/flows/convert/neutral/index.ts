import { realPath } from '../../../base/disk.ts';
import { UsageError } from '../../../base/errors.ts';
import { stateDir } from '../../../base/host.ts';
import { toBatches } from '../../../jsonl/lines.ts';
import { cleanPath } from '../../../rewrite/index.ts';
import { type Adapter, TRANSCRIPT, UNKNOWN_PROJECT } from '../../../session/adapter.ts';
import type { Item, PortableItem } from '../../../session/conversation.ts';
import { readHead } from '../../../session/files.ts';
import { isUuid, uuidFrom } from '../../../session/ids.ts';
import { type Entry, itemFormat, itemLog } from '../../../session/item-log.ts';
import { type LogSession, sessionAt } from '../../../session/stores/logs.ts';
import type { Dialect } from '../../../session/tools.ts';
import { FORMAT, membersOf, readDocument, spellDocument, VERSION } from './document.ts';

// The neutral conversation as a file, for an agent that baton does not know. To a conversion it is one more adapter.

const dialect: Dialect = {
  tools: (['shell', 'read', 'write', 'edit', 'patch', 'search', 'find', 'todo'] as const).map((tool) => ({
    tool,
    name: tool,
  })),
  takesAnyArgument: true,
  takesAnyImage: true,
  // A file takes all of a history, so nothing gives way to a digest.
  window: 1e9,
};

const format = itemFormat(dialect);

/** Whether `--to` or `--agent` names the format. */
export const isNeutral = (typed = ''): boolean => typed.trim().toLowerCase() === neutral.name;

/** Throws for a file that is not in the format. */
export function openConversation(path: string): LogSession {
  const { id = uuidFrom(realPath(path)), title, project, items } = readDocument(path);
  const [first] = items.flatMap((item) => (item.kind === 'message' && item.text.trim()) || []);
  const place = project === undefined ? UNKNOWN_PROJECT : cleanPath(project.trim());
  return sessionAt(path, { id, agent: neutral.name, project: place, title: title?.trim() || first });
}

export function declaresFormat(path: string): boolean {
  const [head] = readHead(path);
  return new RegExp(`"format"\\s*:\\s*"${FORMAT}"`).test(head?.toString('latin1', 0, 1024) ?? '');
}

/** An item is known by what it says, so an edit shows. With the path in it, a name lets nobody guess a masked value. */
function* entriesIn(path: string): Generator<Entry> {
  const salt = realPath(path);
  for (const item of readDocument(path).items)
    yield { ...item, record: uuidFrom(salt + JSON.stringify(membersOf(item))) };
}

function* entriesOf(items: Iterable<PortableItem>): Generator<Entry> {
  for (const item of items) {
    const stamp = { record: item.id, time: item.time };
    if (item.kind !== 'message' || item.text) yield { ...(membersOf(item as Item) as Item), ...stamp };
    for (const { id, name, input, output, failed, images } of 'calls' in item ? item.calls : []) {
      yield { kind: 'call', id, name, input, ...stamp };
      yield { kind: 'result', id, text: output, failed, ...stamp };
      for (const picture of images) yield { kind: 'image', role: 'tool', ...picture, ...stamp };
    }
  }
}

export const neutral: Adapter<LogSession> = {
  name: 'json',
  label: 'JSON',
  support: { version: String(VERSION), realAgent: false, limits: [] },
  store: {
    dataDir: stateDir,
    extras: [],
    list: () => [],
    files: (_host, { path }) => [itemLog(TRANSCRIPT, () => entriesIn(path))],
    openTranscript: (path) => (path.endsWith('.json') && declaresFormat(path) ? openConversation(path) : undefined),
  },
  format: {
    ...format,
    // The file keeps no names of records.
    identify: () => (record) => uuidFrom(JSON.stringify(membersOf(record.parse() as Item))),
    writeConversation: ({ items }) => [itemLog(TRANSCRIPT, () => entriesOf(items))],
  },
  landing: {
    isId: isUuid,
    deriveId: uuidFrom,
    resumeCommand: () => [],
    land() {
      throw new UsageError('--to json writes files, so it needs --out.');
    },
    exportTranscript({ id, title, project, files: [log] }) {
      const name = `${id}.json`;
      return { name, read: () => toBatches(spellDocument({ id, title, project }, format.readConversation(log)), name) };
    },
  },
};
