import type { Tally } from '../base/collections.ts';
import type { FinishedCall, Item, Note, PortableItem, Reply, ToolResult } from './conversation.ts';
import { convertedIdFrom, convertedIdIn } from './ids.ts';
import { isNote } from './note.ts';
import { asInput, type Dialect, toShared } from './tools.ts';

/**
 * What can be carried of a conversation, still in its own agent's tool names. A reply has one call at most.
 * A summary that cannot be read is empty, and a time that was not recorded is NaN.
 */
export type Step = PortableItem & {
  /** It is a compaction's copy of an earlier step. */
  isRepeat?: boolean;
  /** Its record came from another agent. */
  isConverted?: boolean;
  /** It is a further part of a converted step, as when a patch has become several edits. */
  isRespelled?: boolean;
};

/** The tool under which a subagent's report is carried, if it came outside any call's result. */
export const REPORT_TOOL = 'subagent_report';

/** The label of the note that stands where a vendor's encrypted summary was. */
export const SEALED_SUMMARY = 'encrypted summary';

export const NO_RESULT = '[This call was interrupted, and has no result.]';
const NO_OUTPUT = '[No output]';

/** What every model provider takes. Any other type would fail each later request. */
const IMAGE_TYPES = /^image\/(png|jpeg|gif|webp)$/;

/** How many steps a result may come after its call. */
const RESULT_REACH = 64;

/** A step that may still grow. */
interface Open {
  step: Step;
  /** Its items, each as its record and its place in that. */
  parts: [record: string, place: number][];
  /** The source's id of its call, until the result comes. */
  awaits?: string;
}

export function* stepsOf(items: Iterable<Item>, leftOut?: Tally): Generator<Step> {
  const steps = new Steps(leftOut);
  for (const item of items) {
    steps.add(item);
    while (steps.isFirstSettled) yield steps.take();
  }
  while (!steps.isEmpty) yield steps.take();
}

/** The step with what its call means. */
export function withMeaning(step: Step, dialect: Dialect | undefined): Step {
  if (!('calls' in step) || step.calls.length === 0) return step;
  return { ...step, calls: step.calls.map((call) => ({ ...call, shared: toShared(dialect, call.name, call.input) })) };
}

class Steps {
  readonly #leftOut?: Tally;
  readonly #places = new Map<string, number>();
  readonly #open: Open[] = [];
  /** Takes the images that follow its result. */
  #answered?: FinishedCall;

  constructor(leftOut?: Tally) {
    this.#leftOut = leftOut;
  }

  add(item: Item): void {
    const leftOut = this.#leftOut;
    if (item.kind === 'message') {
      // Some agents can store baton's note only as a prompt.
      if (!item.text.trim() || isNote(item.text)) return;
      if (item.role === 'user') this.#start(item, { kind: 'message', role: 'user', text: item.text });
      else {
        const reply = this.#reply(item).step as Reply;
        reply.text += reply.text ? `\n\n${item.text}` : item.text;
      }
    } else if (item.kind === 'image') {
      const { mediaType, base64, role } = item;
      const isTaken = IMAGE_TYPES.test(mediaType) && base64 !== '';
      if (isTaken && role === 'user') this.#start(item, { kind: 'image', role, mediaType, base64 });
      else if (isTaken && this.#answered) this.#answered.images.push({ mediaType, base64 });
      else leftOut?.add(role === 'user' ? 'other attachments' : 'tool images');
    } else if (item.kind === 'call') this.#call(item, item.name, item.input).awaits = item.id;
    else if (item.kind === 'result') this.#answer(item);
    else if (item.kind === 'reasoning') leftOut?.add('reasoning blocks');
    else if (item.kind === 'note') this.#note(item);
    else this.#compact(item, item.summary.trim() && item.summary, item.kept);
  }

  get isEmpty(): boolean {
    return this.#open.length === 0;
  }

  /** Whether no further item can change the first step: not a reply's next part, a result, or a result's image. */
  get isFirstSettled(): boolean {
    const open = this.#open;
    if (open.length < 2) return false;
    const { step, awaits } = open[0];
    if (awaits !== undefined) return open.length > RESULT_REACH;
    return !this.#answered || !('calls' in step) || step.calls[0] !== this.#answered;
  }

  take(): Step {
    return named(this.#open.shift() as Open);
  }

  #part(item: Item): Open['parts'][number] {
    const name = convertedIdOf(item) ?? item.record ?? String(item.time);
    const place = this.#places.get(name) ?? 0;
    this.#places.set(name, place + 1);
    return [name, place];
  }

  #start(item: Item, body: object): Open {
    const step = Object.assign(body, { id: '', time: item.time ?? Number.NaN }) as Step;
    const open = { step, parts: [this.#part(item)] };
    this.#open.push(open);
    this.#answered = undefined;
    return open;
  }

  /** The last reply if it has called nothing yet, or else a new one. */
  #reply(item: Item): Open {
    const last = this.#open.at(-1);
    const hasRoom = last && 'calls' in last.step && last.step.calls.length === 0 && !last.step.isRepeat;
    const isOther = convertedIdOf(item) !== convertedIdIn(last?.parts[0]?.[0]);
    if (!hasRoom || isOther) return this.#start(item, { kind: 'message', role: 'assistant', text: '', calls: [] });
    last.parts.push(this.#part(item));
    return last;
  }

  #call(item: Item, name: string, input: unknown, output = NO_RESULT): Open {
    const open = this.#reply(item);
    const failed = output === NO_RESULT;
    (open.step as Reply).calls.push({ id: '', name, input: asInput(input), output, failed, images: [] });
    return open;
  }

  #answer(result: ToolResult): void {
    const open = this.#open.find(({ awaits }) => awaits === result.id) ?? this.#call(result, 'unknown_tool', {});
    const [call] = (open.step as Reply).calls;
    open.awaits = undefined;
    call.output = result.text.trim() ? result.text : NO_OUTPUT;
    call.failed = result.failed;
    // Anthropic's API takes only text in an error.
    this.#answered = result.failed ? undefined : call;
  }

  #note(note: Note): void {
    if (note.typed) this.#start(note, { kind: 'message', role: 'user', text: note.typed });
    else if (note.isReport && note.text.trim()) this.#call(note, REPORT_TOOL, {}, note.text);
    else if (note.carriedAs && note.text.trim()) this.#call(note, note.carriedAs, {}, note.text);
    else if (note.label === SEALED_SUMMARY) this.#compact(note, '', []);
    else this.#leftOut?.add('agent notices');
  }

  #compact(item: Item, summary: string, kept: Item[]): void {
    if (!summary) this.#leftOut?.add('unreadable summaries');
    const [[record, place]] = this.#start(item, { kind: 'compaction', summary }).parts;
    let count = 0;
    for (const step of stepsOf(kept))
      this.#open.push({ step: { ...step, isRepeat: true }, parts: [[`kept by ${place} in ${record}`, ++count]] });
  }
}

function convertedIdOf(item: Item): string | undefined {
  return convertedIdIn(item.record) ?? (item.kind === 'call' ? convertedIdIn(item.id) : undefined);
}

/** A step that gains an item or its result gets another id, so that lineage sees the change. */
function named({ step, parts, awaits }: Open): Step {
  const [[record, place]] = parts;
  const isConverted = !step.isRepeat && convertedIdIn(record) !== undefined;
  step.id = isConverted && place === 0 ? record : convertedIdFrom(`${parts} ${awaits !== undefined}`);
  if (isConverted) Object.assign(step, { isConverted, isRespelled: place > 0 });
  return step;
}
