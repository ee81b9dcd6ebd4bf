import { unlessMissing } from '../../base/disk.ts';
import { stampOf } from '../../journal/stage.ts';
import type { Json } from '../../jsonl/json.ts';
import { readBatches } from '../../jsonl/lines.ts';
import { filterRecords, mapRecords } from '../../jsonl/records.ts';
import { fileAt } from '../files.ts';
import { editFile, Unmasking } from '../unmasking.ts';
import type { ExtraLanding, Placed, Result } from './land.ts';
import { isWantedPrompt } from './read.ts';
import type { PromptHistory } from './source.ts';

export function landHistory({ extra, path }: Placed, source: PromptHistory, landing: ExtraLanding): Result {
  const exists = stampOf(path) !== undefined;
  const identify = (record: Json): string => JSON.stringify(source.identity.map((key) => record.value(key)));
  const unmasking = new Unmasking();
  // A prompt that is known only by its text has another name once that is masked.
  const byTime = () => (record: Json) => (source.owner ? identify(record) : undefined);
  if (exists && landing.trust)
    unmasking.learn(fileAt('history.jsonl', path), fileAt('history.jsonl', extra.path), byTime);
  const unmasked = unmasking.isEmpty ? [] : editFile(path, unmasking.edit, landing.stage, { shared: true });

  // Counted, since two prompts can be typed within one tick of the agent's clock.
  const known = new Map<string, number>();
  const ours = unmasked[0]?.staged ?? path;
  for (const identity of unlessMissing(() => [...mapRecords(readBatches(ours), identify)]) ?? []) {
    known.set(identity, (known.get(identity) ?? 0) + 1);
  }
  function isNew(record: Json): boolean {
    const identity = identify(record);
    const count = known.get(identity) ?? 0;
    if (count > 0) known.set(identity, count - 1);
    return count === 0 && isWantedPrompt(record, source, landing);
  }
  const added = [...readBatches(extra.path)]
    .map((batch) => filterRecords(batch, isNew))
    .filter(({ length }) => length > 0);
  if (added.length + unmasked.length === 0) return { status: 'unchanged', grants: [] };
  landing.changes.push(...unmasked);
  if (added.length > 0) landing.changes.push({ kind: 'append', path, staged: landing.stage.write(added) });
  return { status: exists ? 'merged' : 'new', grants: [] };
}
