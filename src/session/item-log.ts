import type { Json } from '../jsonl/json.ts';
import { toBatches } from '../jsonl/lines.ts';
import { DAMAGED_LINE } from '../jsonl/records.ts';
import { type FileFilter, type FilterContext, type Format, type SessionFile, TRANSCRIPT } from './adapter.ts';
import { readItems } from './branch.ts';
import type { Item } from './conversation.ts';
import { keepsReasoning, leaveOut } from './counts.ts';
import { words } from './filtering.ts';
import { referencesByName } from './pruning.ts';
import type { Dialect } from './tools.ts';

// An agent that is only read needs none of its own records back, so its sessions travel as their items, one to a line.

/** `DAMAGED` stands for what could not be read, so that it is counted. */
export type Entry = (Item & { record: string; isUnfinished?: boolean }) | typeof DAMAGED;
export const DAMAGED = DAMAGED_LINE;

export function itemLog(name: string, entries: () => Iterable<Entry>): SessionFile {
  function* lines(): Generator<string> {
    for (const entry of entries()) yield entry === DAMAGED ? entry : `${JSON.stringify(entry)}\n`;
  }
  return { name, read: () => toBatches(lines(), name) };
}

/** For each kind, the members that must be text and those that may be there. */
const KINDS = new Map(
  Object.entries({
    message: ['role text', ''],
    image: ['role mediaType base64', ''],
    call: ['id name', 'input'],
    result: ['id text', 'failed subagent'],
    reasoning: ['text', ''],
    compaction: ['summary', ''],
    note: ['label text', ''],
  }).map(([kind, [texts, others]]) => [
    kind,
    { texts: [...words(`record ${texts}`)], keys: words(`kind record time isUnfinished ${texts} ${others}`) },
  ]),
);

function kindOf(record: Json) {
  const kind = KINDS.get(record.text('kind') ?? '');
  if (!kind?.texts.every((key) => record.get(key)?.isString)) return undefined;
  const roles = record.text('kind') === 'image' ? /^(user|tool)$/ : /^(user|assistant)$/;
  return roles.test(record.text('role') ?? 'user') ? kind : undefined;
}

function filter(context: FilterContext): FileFilter {
  return (name) => {
    if (name !== TRANSCRIPT && !/^subagents\/[\w-]+\.jsonl$/.test(name)) return leaveOut(context, 'other files');
    return (record) => {
      const keys = kindOf(record)?.keys;
      if (!keys) return leaveOut(context, 'unknown records');
      const kind = record.text('kind');
      if (kind === 'reasoning' && !keepsReasoning(context)) return false;
      if (kind === 'image') context.kept.add('images');
      if (kind === 'message' && name === TRANSCRIPT && record.text('role') === 'user') context.kept.add('turns');
      record.keepKeys(keys);
      return true;
    };
  };
}

function identify(): (record: Json) => string {
  const counts = new Map<string, number>();
  return (record) => {
    const name = `${record.text('record')} ${record.text('kind')}`;
    counts.set(name, (counts.get(name) ?? 0) + 1);
    return `${name} ${counts.get(name)}`;
  };
}

function itemsOf(record: Json): Item[] {
  const keys = kindOf(record)?.keys;
  if (!keys) return [];
  const members = Object.entries(record.parse() as object).filter(([key]) => keys.has(key));
  const { time, isUnfinished, ...rest } = Object.fromEntries(members);
  const item = { ...rest, time: typeof time === 'number' ? time : undefined } as Item;
  if (item.kind === 'compaction') return [{ ...item, kept: [] }];
  if (item.kind === 'result') return [{ ...item, failed: item.failed === true, subagent: record.text('subagent') }];
  return [item];
}

export function itemFormat(dialect?: Dialect): Format {
  return {
    filter,
    identify,
    isUnfinished: (record) => record.value('isUnfinished') === true,
    referencesTo: referencesByName,
    readConversation: (log, leftOut) => readItems(log, itemsOf, leftOut),
    dialect,
    cut: { isSummary: (record) => record.text('kind') === 'compaction' },
  };
}
