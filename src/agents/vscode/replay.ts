import { readText } from '../../base/disk.ts';
import { UnreadableDataError } from '../../base/errors.ts';
import { at, listAt, parsed } from '../../base/loose-json.ts';
import { readBatches } from '../../jsonl/lines.ts';
import { mapRecords } from '../../jsonl/records.ts';

// A `.jsonl` chat is a list of edits to one object. Earlier lines still hold replaced text and unsent drafts.

const [WHOLE, SET, PUSH, REMOVE] = [0, 1, 2, 3];

/** The chat as its last edit leaves it, and how many lines could not be applied. */
export function replay(path: string): { chat: unknown; damaged: number } {
  if (!path.endsWith('.jsonl')) {
    const text = readText(path);
    const chat = parsed(text);
    if (chat === undefined && text?.trim()) throw new UnreadableDataError('It is not valid JSON.');
    return { chat, damaged: 0 };
  }
  let chat: unknown;
  let damaged = 0;
  const countDamage = (): void => void damaged++;
  for (const edit of mapRecords(readBatches(path), (record) => record.parse(), countDamage)) {
    if (at(edit, 'kind') === WHOLE) chat = at(edit, 'v');
    else if (!applied(edit, chat)) countDamage();
  }
  return { chat, damaged };
}

function applied(edit: unknown, chat: unknown): boolean {
  const keys = listAt(edit, 'k') as (string | number)[];
  const [parent, key] = [at(chat, ...keys.slice(0, -1)), keys.at(-1)];
  if (typeof parent !== 'object' || parent === null || key === undefined || String(key) === '__proto__') return false;
  if (Array.isArray(parent) && !(Number.isInteger(key) && Number(key) <= parent.length)) return false;
  switch (at(edit, 'kind')) {
    case SET:
      return Reflect.set(parent, key, at(edit, 'v'));
    case REMOVE:
      return Reflect.deleteProperty(parent, key);
    case PUSH: {
      const [list, length] = [listAt(parent, key), at(edit, 'i')];
      if (typeof length === 'number') list.splice(length);
      for (const item of listAt(edit, 'v')) list.push(item);
      return Reflect.set(parent, key, list);
    }
    default:
      return false;
  }
}
