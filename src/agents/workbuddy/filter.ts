import type { Json } from '../../jsonl/json.ts';
import type { RecordFilter } from '../../jsonl/records.ts';
import { type FilterContext, TRANSCRIPT } from '../../session/adapter.ts';
import { Chain } from '../../session/chain.ts';
import { keepsReasoning, keepsSignature } from '../../session/counts.ts';
import { allowFiles, asState, words } from '../../session/filtering.ts';
import { holdsNote } from '../../session/note.ts';
import { replaceReferences } from './blobs.ts';
import { isConversation, isPrompt, isSeparator, LINKS, TITLE_KEYS } from './records.ts';

const PLACE = 'type id parentId logicalParentId timestamp sessionId cwd';
const TITLE_RECORD_KEYS = new Set([...words(PLACE), ...TITLE_KEYS.values()]);
const RECORD_KEYS = words(`${PLACE} role status content callId name arguments output providerData`);
/** The engine copies all of `providerData` into its requests. These say where the model's context starts. */
const PROVIDER_KEYS = words(`isCompacted isSummary isCompactInternal compactType isPtlRecovery isMediaBodyRecovery
  isSessionSeparator isMeta skipRun agent toolResult`);
/** The rest repeats the output, or holds whole files for display. */
const RESULT_KEYS = words('error subAgent');

export const filterSession = allowFiles(
  [TRANSCRIPT, filterLog],
  [/^subagents\/agent-[\w-]+\.jsonl$/, filterLog],
  [/^tool-results\/[^/]+$/, true],
  [/^(meta\.json|rollback\.jsonl|subagents\/agent-[\w-]+\.meta\.json)$/, asState('state files')],
);

function filterLog(context: FilterContext, name: string): RecordFilter {
  const chain = new Chain(LINKS);
  return chain.mending((record) => {
    const type = record.text('type') ?? '';
    if (TITLE_KEYS.has(type)) {
      if (!context.state) record.keepKeys(TITLE_RECORD_KEYS);
      return true;
    }
    if (!keepRecord(record, type, context)) {
      // The engine follows links only upwards in the file, so no earlier record can need this one.
      chain.drop(record);
      return false;
    }
    if (name === TRANSCRIPT && isPrompt(record)) context.kept.add('turns');
    chain.keep(record);
    chain.repoint(record, 'logicalParentId');
    return true;
  });
}

function keepRecord(record: Json, type: string, context: FilterContext): boolean {
  if (record.text('role') === 'user' && holdsNote(record.get('content'))) return false;
  if (type === 'reasoning') return keepsReasoning(context);
  const { state, kept, leftOut } = context;
  const isSpoken = type !== 'message' || /^(user|assistant)$/.test(record.text('role') ?? '');
  if (!isConversation(record) || !(isSpoken || isSeparator(record))) {
    if (!state) leftOut.add(type === 'file-history-snapshot' ? 'checkpoint records' : 'other records');
    return state;
  }

  // A reference would have the engine read a file of the receiver's.
  replaceReferences(record, () => void leftOut.add('missing images'));
  kept.add('images', imageCount(record));
  const data = record.get('providerData');
  if (data?.get('reasoning') && !keepsSignature(context)) data.delete('reasoning');
  if (state) return true;
  record.keepKeys(RECORD_KEYS);
  if (!isSpoken) record.set('content', []);
  else for (const block of record.get('content')?.items() ?? []) block.delete('providerData');
  data?.keepKeys(PROVIDER_KEYS);
  if (data?.text('agent') !== 'compact') data?.delete('agent');
  data?.get('toolResult')?.keepKeys(RESULT_KEYS);
  return true;
}

function imageCount(record: Json): number {
  const attached = (record.get('content')?.items() ?? []).filter((block) => block.text('type') === 'input_image');
  return attached.length + Number(record.get('output')?.raw.includes('data:image/') ?? false);
}
