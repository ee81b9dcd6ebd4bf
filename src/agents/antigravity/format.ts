import type { Tally } from '../../base/collections.ts';
import { isSettings } from '../../base/settings/documents.ts';
import type { Json } from '../../jsonl/json.ts';
import {
  type FileFilter,
  type FilterContext,
  type Format,
  type SessionFile,
  TRANSCRIPT,
} from '../../session/adapter.ts';
import { readItems } from '../../session/branch.ts';
import { inputOf, NO_IMAGE } from '../../session/content.ts';
import type { Conversation, Item } from '../../session/conversation.ts';
import { logOf } from '../../session/files.ts';
import { holdsNote } from '../../session/note.ts';
import type { Step } from './steps.ts';

// A conversation on its way: one decoded step to a line.

export const ARTIFACTS = 'artifacts/';

const STEP_KEYS = new Set(['type', 'time', 'text', 'messageId', 'calls', 'input', 'failed']);
const WITHHELD = { steps: 'undecodable steps', fields: 'undecodable fields', reasoning: 'reasoning blocks' } as const;

function isStep(record: Json): boolean {
  return /^(user|reply|tool)$/.test(record.text('type') ?? '');
}

function filterSession({ state, kept, leftOut }: FilterContext): FileFilter {
  function keep(record: Json): boolean {
    if (!isStep(record)) {
      for (const [key, reason] of Object.entries(WITHHELD)) leftOut.add(reason, Number(record.value(key)));
      return false;
    }
    if (record.text('type') === 'user' && holdsNote(record.get('text'))) return false;
    if (record.text('type') === 'user') kept.add('turns');
    record.keepKeys(STEP_KEYS);
    return true;
  }
  return (name) => {
    if (name === TRANSCRIPT) return keep;
    const isArtifact = /^artifacts\/[^/]+\.md$/.test(name);
    if (!(isArtifact && state)) leftOut.add(isArtifact ? 'artifacts' : 'other files');
    return isArtifact && state;
  };
}

/** Only a reply has an id of its own. A prompt is known by its time, and a result by its place. */
function nameOf(record: Json): string | undefined {
  const type = record.text('type');
  if (!isStep(record)) return undefined;
  return type === 'tool' ? type : `${type} ${record.text('messageId') ?? record.value('time')}`;
}

/** Takes nothing on trust, since a bundle may hold any JSON. */
export function stepsIn(log: SessionFile, leftOut?: Tally): Generator<Step> {
  function read(record: Json): Step[] {
    const [type, stamp] = [record.text('type'), record.value('time')];
    const isTime = typeof stamp === 'number' && stamp > 0 && Number.isFinite(new Date(stamp).getTime());
    const common = { text: record.text('text') ?? '', time: isTime ? Math.floor(stamp) : undefined };
    if (type === 'user') return [{ type, ...common }];
    if (type === 'tool') {
      const input = record.value('input');
      return [{ type, ...common, input: isSettings(input) ? input : {}, failed: record.value('failed') === true }];
    }
    if (type !== 'reply') return [];
    const calls = (record.get('calls')?.items() ?? []).map((call) => {
      return { id: call.text('id') ?? '', name: call.text('name') ?? '', arguments: call.text('arguments') || '{}' };
    });
    return [{ type, ...common, messageId: record.text('messageId') || undefined, calls }];
  }
  return readItems(log, read, leftOut);
}

function* readConversation(log: SessionFile, leftOut?: Tally): Generator<Item> {
  let unanswered: string[] = [];
  let orphans = 0;
  for (const step of stepsIn(log, leftOut)) {
    const { text, time } = step;
    if (step.type === 'tool') {
      const called = unanswered.shift();
      const id = called ?? `step-${++orphans}`;
      if (called === undefined) yield { kind: 'call', id, name: 'tool', input: step.input, time };
      yield { kind: 'result', id, text, failed: step.failed, time };
      continue;
    }
    const record = step.type === 'reply' ? step.messageId : undefined;
    if (text) yield { kind: 'message', role: step.type === 'user' ? 'user' : 'assistant', text, time, record };
    const calls = step.type === 'reply' ? step.calls : [];
    unanswered = calls.map(({ id }) => id);
    for (const call of calls)
      yield { kind: 'call', id: call.id, name: call.name, input: inputOf(call.arguments), time, record };
  }
}

/** No way is known to write an image or a compaction, so a summary becomes a prompt. */
function writeConversation({ items }: Conversation): SessionFile[] {
  function* steps(): Generator<Step> {
    for (const item of items) {
      const { time } = item;
      if (item.kind === 'image') yield { type: 'user', text: NO_IMAGE, time };
      else if (item.kind === 'compaction')
        yield { type: 'user', text: `Summary of the conversation so far:\n\n${item.summary}`, time };
      else if (item.role === 'user') yield { type: 'user', text: item.text, time };
      else {
        const calls = item.calls.map(({ id, name, input }) => ({ id, name, arguments: JSON.stringify(input) }));
        yield { type: 'reply', text: item.text, time, messageId: item.id, calls };
        for (const { input, output, failed } of item.calls) yield { type: 'tool', text: output, input, failed, time };
      }
    }
  }
  return [logOf(TRANSCRIPT, steps)];
}

export const format: Format = {
  filter: filterSession,
  identify: () => nameOf,
  dialect: { tools: [], continues: true },
  readConversation,
  writeConversation,
  cut: {},
  writeNote: (_log, { text, time }) => [{ type: 'user', text, time }],
};
