import { readFileSync } from 'node:fs';
import { BatonError } from '../../base/errors.ts';
import { Tally } from '../../base/tally.ts';
import type { Stage } from '../../journal/stage.ts';
import { readBatches, toBatches } from '../../jsonl/lines.ts';
import { createMasker, createScanner } from '../../redact/index.ts';
import { type Adapter, type SessionFile, TRANSCRIPT } from '../../session/adapter.ts';
import type { Item, Picture } from '../../session/conversation.ts';
import { tokensOf } from '../../session/digest.ts';
import { isNote } from '../../session/note.ts';
import { type Step, stepsOf, understood } from '../../session/steps.ts';
import type { Masking } from '../masking.ts';
import { type Origin, originsIn, withoutNotice } from './notice.ts';

/** The little of a step that stays in memory, from which its place in the target is worked out. */
export interface Outline extends Pick<Step, 'id' | 'time' | 'isRepeat' | 'isConverted'> {
  kind: 'prompt' | 'reply' | 'summary';
  /** Undefined for a summary that cannot be read. */
  tokens?: number;
}

/** A source's conversation, read once, so that every later pass sees the same. */
export interface Staged {
  title: string;
  /** The sessions that it was itself converted from. */
  origins: Origin[];
  outline: Outline[];
  /** Masked. May be walked more than once. */
  steps: Iterable<Step>;
  /** How many values were masked, by kind. */
  masked: Tally;
}

/** Without baton's note, which some agents can only store as a prompt. */
export function* conversationIn(adapter: Adapter, files: SessionFile[], leftOut?: Tally): Iterable<Item> {
  const transcript = files.find(({ name }) => name === TRANSCRIPT);
  for (const item of transcript ? adapter.format.readConversation(transcript, leftOut) : [])
    if (item.kind !== 'message' || !isNote(item.text)) yield item;
}

/** Without the notice of an earlier conversion, whose sessions are added to `origins`. */
export function* ownSteps(
  adapter: Adapter,
  files: SessionFile[],
  origins: Origin[] = [],
  leftOut?: Tally,
): Generator<Step> {
  let isFirst = true;
  for (const step of stepsOf(conversationIn(adapter, files, leftOut), leftOut)) {
    if (step.kind === 'compaction') step.summary = withoutNotice(step.summary);
    else if (step.kind === 'message' && step.role === 'user') {
      if (isFirst) origins.push(...originsIn(step.text));
      if (isFirst || step.isRepeat) step.text = withoutNotice(step.text);
    }
    isFirst = false;
    if (step.kind !== 'message' || step.role !== 'user' || step.text) yield step;
  }
}

export function outlineOf(step: Step, tokens = tokensOf(step)): Outline {
  const { id, time, isRepeat, isConverted } = step;
  if (step.kind === 'compaction') return { id, time, kind: 'summary', tokens: step.summary ? tokens : undefined };
  return { id, time, isRepeat, isConverted, kind: step.role === 'user' ? 'prompt' : 'reply', tokens };
}

export interface Staging {
  stage: Stage;
  leftOut: Tally;
  /** Absent if nothing is to be masked. */
  masking?: Masking;
  /** What a step will cost in the target. */
  measure(step: Step): number;
}

export function stageSteps(
  { adapter, files, title, id }: { adapter: Adapter; files: SessionFile[]; title: string; id: string },
  { stage, leftOut, masking, measure }: Staging,
): Staged {
  const origins: Origin[] = [];
  const outline: Outline[] = [];
  function* lines(): Generator<string> {
    yield lineOf({ text: title });
    for (const step of ownSteps(adapter, files, origins, leftOut)) {
      outline.push(outlineOf(step, measure(step)));
      // Image data is neither scanned nor masked.
      const aside = (picture: Picture): Picture => ({ ...picture, base64: stage.write([Buffer.from(picture.base64)]) });
      yield lineOf({ ...withPictures(step, aside), id: undefined });
    }
  }
  const scan = masking?.rules && createScanner(masking.rules);
  function* scanned(): Generator<Buffer> {
    for (const batch of toBatches(lines(), `session ${id}`)) {
      if (scan) masking.secrets.add(scan(batch, 'json'));
      yield batch;
    }
  }
  const plain = stage.write(scanned());
  const masked = new Tally();
  const path = masking ? stage.write(maskedBatches(plain, masking, masked)) : plain;

  function* steps(): Generator<Step> {
    let position = -1;
    for (const step of parsed<Step>(path)) {
      if (position++ < 0) continue;
      step.id = outline[position - 1].id;
      yield understood(
        withPictures(step, (picture) => ({ ...picture, base64: readFileSync(picture.base64, 'utf8') })),
        adapter.format.dialect,
      );
    }
  }
  const [{ text }] = parsed<{ text: string }>(path);
  return { title: text, origins, outline, masked, steps: { [Symbol.iterator]: steps } };
}

function withPictures(step: Step, change: (picture: Picture) => Picture): Step {
  if (step.kind === 'image') return { ...step, ...change(step) };
  if (!('calls' in step) || !step.calls[0]?.images.length) return step;
  return { ...step, calls: step.calls.map((call) => ({ ...call, images: call.images.map(change) })) };
}

/** `JSON.stringify` escapes only the surrogates that lack their pair. The other branch passes over escaped backslashes. */
const HALF_CHARACTER = /\\(?:\\|ud[89a-f][0-9a-f]{2})/g;

/** Half a character becomes U+FFFD. Codex would drop its whole record, and vendors' APIs refuse the request. */
function lineOf(value: object): string {
  const line = `${JSON.stringify(value)}\n`;
  return line.includes('\\ud') ? line.replace(HALF_CHARACTER, (found) => (found === '\\\\' ? found : '\ufffd')) : line;
}

function* parsed<T>(path: string): Generator<T> {
  for (const batch of readBatches(path)) {
    for (let start = 0, end = batch.indexOf('\n'); end >= 0; start = end + 1, end = batch.indexOf('\n', start))
      yield JSON.parse(batch.toString('utf8', start, end));
  }
}

function* maskedBatches(path: string, { secrets }: Masking, counts: Tally): Generator<Buffer> {
  const mask = createMasker(secrets.table());
  const seen = new Set<number>();
  for (const batch of readBatches(path)) {
    const { bytes, masked, passed } = mask(batch, 'json');
    const stuck = passed.find(({ reason }) => reason === 'stuck');
    if (stuck) {
      throw new BatonError(
        `A secret (${stuck.kind}) stands where no mask can go. If it is none, add it to secrets.allow in the config file. --no-redact keeps all secrets.`,
      );
    }
    for (const { n, kind } of masked) if (!seen.has(n) && seen.add(n)) counts.add(kind);
    yield bytes;
  }
}
