import { readFileSync } from 'node:fs';
import { AGENT_NAMES, loadAdapter } from '../../agents/index.ts';
import { Tally } from '../../base/collections.ts';
import { BatonError } from '../../base/errors.ts';
import { BATCH_BYTES } from '../../base/limits.ts';
import { Scratch } from '../../base/scratch.ts';
import { Pool } from '../../bundle/workers/pool.ts';
import type { Stage } from '../../journal/stage.ts';
import { LINE_FEED, readBatches } from '../../jsonl/lines.ts';
import { createMasker } from '../../redact/index.ts';
import { type Adapter, type SessionFile, TRANSCRIPT } from '../../session/adapter.ts';
import type { Item, Picture } from '../../session/conversation.ts';
import { BYTES_PER_TOKEN, DIGEST_HEADING, tokensOf } from '../../session/digest.ts';
import { type Step, stepsOf, withMeaning } from '../../session/steps.ts';
import type { ToolForm } from '../../session/tools.ts';
import type { Masking } from '../masking.ts';
import { LINES, type Values } from './lines-task.ts';
import { type Origin, originsIn, withoutNotice } from './notice.ts';

/** A session to convert, wherever it is stored. */
export interface ConvertibleSession {
  adapter: Adapter;
  id: string;
  title: string;
  /** Where the converted session will run. */
  project: string;
  updatedAt: number;
  files: SessionFile[];
  bytes: number;
  /** Tells apart conversions that the user wants side by side. With one, only a session in `project` is continued. */
  variant?: string;
}

/** The little of a step that stays in memory, from which its place in the target is worked out. */
export interface Outline extends Pick<Step, 'id' | 'time' | 'isRepeat' | 'isConverted' | 'isRespelled'> {
  kind: 'prompt' | 'reply' | 'summary';
  /** Undefined for a summary that cannot be read. */
  tokens?: number;
  isDigest?: boolean;
}

/** A source's conversation, read once, so that every later pass sees the same. */
export interface Staged {
  title: string;
  /** The sessions that it was itself converted from. */
  origins: Origin[];
  outline: Outline[];
  /** Its agent's tools, then those of its origins, whose calls may have kept their names. */
  tools: ToolForm[];
  /** Masked. May be walked more than once. */
  steps: Iterable<Step>;
  /** How many values were masked, by kind. */
  masked: Tally;
}

export function conversationIn(adapter: Adapter, files: SessionFile[], leftOut?: Tally): Iterable<Item> {
  const transcript = files.find(({ name }) => name === TRANSCRIPT);
  return transcript ? adapter.format.readConversation(transcript, leftOut) : [];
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

export function outlineIn(adapter: Adapter, files: SessionFile[]): Outline[] {
  return Array.from(ownSteps(adapter, files), (step) => outlineOf(step, tokensOf(step)));
}

function outlineOf(step: Step, tokens: number): Outline {
  const { id, time, isRepeat, isConverted, isRespelled } = step;
  if (step.kind === 'compaction') {
    const { summary } = step;
    return {
      id,
      time,
      kind: 'summary',
      tokens: summary ? tokens : undefined,
      isDigest: summary.includes(DIGEST_HEADING),
    };
  }
  return { id, time, isRepeat, isConverted, isRespelled, kind: step.role === 'user' ? 'prompt' : 'reply', tokens };
}

export interface Staging {
  stage: Stage;
  leftOut: Tally;
  /** Absent if nothing is to be masked. */
  masking?: Masking;
  /** What a step will cost in the target, if that is not just its own size. */
  measure?(step: Step): number;
  signal?: AbortSignal;
}

/** This thread reads the source, while the pool spells and scans its steps. */
export async function stageSteps(
  { adapter, files, title, id, bytes }: ConvertibleSession,
  { stage, leftOut, masking, measure, signal }: Staging,
): Promise<Staged> {
  const origins: Origin[] = [];
  const outline: Outline[] = [];
  // Image data is neither scanned nor masked.
  const aside = (picture: Picture): Picture => ({ ...picture, base64: stage.write(picture.base64) });
  const back = (picture: Picture): Picture => ({ ...picture, base64: readFileSync(picture.base64, 'utf8') });
  function* groups(): Generator<Values> {
    let group: Values = { values: [{ title }], bytes: 0 };
    for (const step of ownSteps(adapter, files, origins, leftOut)) {
      const tokens = tokensOf(step);
      outline.push(outlineOf(step, measure?.(step) ?? tokens));
      // A mask in an id would break lineage, so only the outline has it.
      step.id = '';
      group.values.push(withPictures(step, aside));
      group.bytes += tokens * BYTES_PER_TOKEN;
      if (group.bytes < BATCH_BYTES / 2) continue;
      yield group;
      group = { values: [], bytes: 0 };
    }
    yield group;
  }

  const plain: string[] = [];
  const pool = new Pool(bytes, signal);
  try {
    for await (const [, batches] of pool.map(LINES, { rules: masking?.rules, source: `session ${id}` }, groups())) {
      for (const { batch, found } of batches) {
        if (found) masking?.secrets.add(found);
        plain.push(stage.write(batch));
      }
    }
  } finally {
    await pool.close();
  }
  const { paths, masked } = masking ? maskFiles(plain, masking, stage) : { paths: plain, masked: new Tally() };

  const tools = [adapter, ...(await adaptersOf(origins))].flatMap(({ format }) => format.dialect?.tools ?? []);
  function* steps(): Generator<Step> {
    let position = 0;
    for (const step of parsed<Step | Titled>(paths)) {
      if ('title' in step) continue;
      step.id = outline[position++].id;
      yield withMeaning(withPictures(step, back), { tools });
    }
  }
  const [first] = parsed<Titled>(paths);
  return { title: first.title, origins, outline, tools, masked, steps: { [Symbol.iterator]: steps } };
}

async function adaptersOf(origins: Origin[]): Promise<Adapter[]> {
  const all = origins.length > 0 ? await Promise.all(AGENT_NAMES.map((name) => loadAdapter(name))) : [];
  return origins.flatMap(({ label }) => all.filter((adapter) => label.startsWith(adapter.label)));
}

type Titled = { title: string };

function withPictures(step: Step, change: (picture: Picture) => Picture): Step {
  if (step.kind === 'image') return { ...step, ...change(step) };
  if (!('calls' in step) || !step.calls[0]?.images.length) return step;
  return { ...step, calls: step.calls.map((call) => ({ ...call, images: call.images.map(change) })) };
}

function* parsed<T>(paths: string[]): Generator<T> {
  const scratch = new Scratch();
  for (const path of paths) {
    for (const batch of readBatches(path, { scratch })) {
      for (let start = 0, end = 0; start < batch.length; start = end + 1) {
        end = batch.indexOf(LINE_FEED, start);
        yield JSON.parse(batch.toString('utf8', start, end));
      }
    }
  }
}

/** Each file is one batch. Only those that hold a secret are written again. */
function maskFiles(plain: string[], { secrets }: Masking, stage: Stage): { paths: string[]; masked: Tally } {
  const mask = createMasker(secrets.table());
  const scratch = new Scratch();
  const kinds = new Map<number, string>();
  const paths = plain.map((path) => {
    const [batch] = readBatches(path, { scratch, batchBytes: Infinity });
    const { bytes, masked, passed } = mask(batch, 'json');
    const stuck = passed.find(({ reason }) => reason === 'stuck');
    if (stuck) {
      throw new BatonError(
        `A secret (${stuck.kind}) stands where no mask can go. If it is none, add it to secrets.allow in the config file. --no-redact keeps all secrets.`,
      );
    }
    for (const { n, kind } of masked) kinds.set(n, kind);
    return bytes === batch ? path : stage.write(bytes);
  });
  const masked = new Tally();
  for (const kind of kinds.values()) masked.add(kind);
  return { paths, masked };
}
