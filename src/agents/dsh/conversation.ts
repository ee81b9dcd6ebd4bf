import type { Tally } from '../../base/collections.ts';
import type { Json } from '../../jsonl/json.ts';
import { forEachRecord } from '../../jsonl/records.ts';
import { type SessionFile, TRANSCRIPT } from '../../session/adapter.ts';
import { readItems } from '../../session/branch.ts';
import { inputOf, NO_IMAGE } from '../../session/content.ts';
import type { Conversation, Item, Picture, PortableItem, Reply, Summary } from '../../session/conversation.ts';
import { logOf } from '../../session/files.ts';
import { uuidFrom } from '../../session/ids.ts';
import { measure } from '../../session/pictures.ts';
import { type Dialect, described, FILE_ARGS, plainTodos } from '../../session/tools.ts';
import { blocksOf, messageOf, Surface, seqOf, sourceOf, textOf } from './events.ts';
import { FORMAT } from './layout.ts';

/** For each summary, the rest of the model's context at that point. It covers a span, and what lies around stays. */
function contextsOfSummaries(log: SessionFile): Map<number, number[]> {
  const surface = new Surface();
  const contexts = new Map<number, number[]>();
  forEachRecord(log.read(), (event) => {
    if (surface.add(event).length === 0 || event.text('type') !== 'user/message') return;
    const others = surface.nodes.filter((seq) => seq !== seqOf(event));
    contexts.set(seqOf(event), others);
  });
  return contexts;
}

export function readConversation(log: SessionFile, leftOut?: Tally): Iterable<Item> {
  const contexts = contextsOfSummaries(log);
  const held = new Map<number, Item[]>([...contexts.values()].flat().map((seq) => [seq, []]));
  function read(event: Json): Item[] | undefined {
    if (!event.get('surfaceOp')) return undefined;
    const [seq, time] = [seqOf(event), Number(event.value('time')) || undefined];
    const record = messageOf(event)?.text('id');
    const items = itemsOf(event).map((item) => ({ ...item, time, record }));
    const spoken = items.filter(({ kind }) => kind !== 'note');
    if (held.has(seq)) held.set(seq, spoken);
    const kept = contexts.get(seq)?.flatMap((other) => held.get(other) ?? []);
    if (kept) return [{ kind: 'compaction', summary: textOf(messageOf(event)), kept, time, record }];
    // A shortened copy of an old result is not a new one.
    return event.get('surfaceOp')?.isObject ? undefined : items;
  }
  return readItems(log, read, leftOut);
}

function itemsOf(event: Json): Item[] {
  const message = messageOf(event);
  const text = textOf(message);
  switch (event.text('type')) {
    case 'user/message': {
      const source = sourceOf(event);
      const isSpoken = source === 'user' || source === 'compact-checkpoint';
      if (!isSpoken) return [{ kind: 'note', label: source ?? 'context', text }];
      const said: Item[] = text ? [{ kind: 'message', role: 'user', text }] : [];
      return [...said, ...imagesIn(message, 'user')];
    }
    case 'assistant/message':
      return blocksOf(message).flatMap(replyItems);
    case 'tool/result': {
      const [id, failed] = [message?.text('toolCallId') ?? '', message?.value('isError') === true];
      return [{ kind: 'result', id, text, failed }, ...imagesIn(message, 'tool')];
    }
    default:
      return [];
  }
}

function replyItems(block: Json): Item[] {
  const [type, text = ''] = [block.text('type'), block.text('text')];
  if (type === 'text') return [{ kind: 'message', role: 'assistant', text }];
  if (type === 'reasoning') return [{ kind: 'reasoning', text }];
  if (type !== 'tool-call') return [];
  const [id = '', name = ''] = [block.text('id'), block.text('name')];
  return [{ kind: 'call', id, name, input: inputOf(block.text('arguments')) }];
}

function imagesIn(message: Json | undefined, role: 'user' | 'tool'): Item[] {
  return blocksOf(message).flatMap((block): Item | [] => {
    const [mediaType, base64] = ['mediaType', 'data'].map((key) => block.get('attachment')?.text(key));
    return mediaType && base64 ? { kind: 'image', role, mediaType, base64 } : [];
  });
}

export const dialect: Dialect = {
  continues: true,
  tools: [
    { tool: 'shell', name: 'bash', args: { directory: 'workdir' }, write: described },
    { tool: 'read', name: 'read', args: FILE_ARGS },
    { tool: 'write', name: 'write', args: FILE_ARGS },
    { tool: 'edit', name: 'edit', args: FILE_ARGS },
    { tool: 'search', name: 'grep' },
    { tool: 'find', name: 'glob' },
    { tool: 'todo', name: 'todo_write', write: ({ todos }) => ({ todos: plainTodos(todos) }) },
    { tool: 'plan', name: 'exit_plan_mode' },
    { tool: 'question', name: 'ask_user_question' },
    { tool: 'subagent', name: 'subagent' },
  ],
};

/** DSH wants to know where each reply came from, and these came from none of its models. */
const ORIGIN = { provider: 'imported', model: 'imported' };

export function writeConversation(conversation: Conversation): SessionFile[] {
  function* records(): Generator<object> {
    const log = new LogWriter(conversation);
    for (const item of conversation.items) yield* log.add(item);
    yield* log.endTurn();
  }
  return [logOf(TRANSCRIPT, records)];
}

/** Wraps messages in the turns and steps that DSH checks for: a turn for each prompt, a step for each reply. */
class LogWriter {
  readonly #conversation: Conversation;
  #seq = 0;
  #time = 0;
  #turn = 0;
  /** 0 between turns. */
  #step = 0;
  #isInStep = false;
  #hasReply = false;
  /** The model's context, after the system message. */
  #surface: number[] = [];

  constructor(conversation: Conversation) {
    this.#conversation = conversation;
    if (conversation.after) this.#follow(conversation.after);
  }

  /** Takes up the numbering where a log ends, which may be in mid-turn. */
  #follow(log: SessionFile): void {
    const surface = new Surface();
    forEachRecord(log.read(), (event) => {
      const type = event.text('type');
      if (type === 'session') return;
      surface.add(event);
      this.#seq++;
      this.#time = Number(event.value('time')) || this.#time;
      if (type === 'turn/start') this.#turn++;
      if (type === 'step/start') this.#step++;
      if (type === 'turn/end') this.#step = 0;
      if (type?.startsWith('step/')) this.#isInStep = type === 'step/start';
    });
    this.#hasReply = this.#step > 0;
    this.#surface = surface.nodes.slice(1);
  }

  *add(item: PortableItem): Generator<object> {
    const isReply = item.kind === 'message' && item.role === 'assistant';
    if (item.kind === 'compaction' || (this.#hasReply && !isReply)) yield* this.endTurn();
    this.#time = item.time;
    if (item.kind === 'compaction' && this.#surface.length > 0) return yield* this.#compact(item);
    if (this.#step === 0) yield* this.#startTurn();
    else if (this.#hasReply) yield* [...this.#endStep(), this.#startStep()];

    this.#surface.push(this.#seq);
    if (isReply) return yield* this.#reply(item);
    const block =
      item.kind === 'image' ? imageBlock(item) : textBlock(item.kind === 'message' ? item.text : item.summary);
    yield this.#event('user/message', message(item.id, 'user', { kind: 'user' }, [block]), APPEND);
  }

  *#reply({ id, text, calls }: Reply): Generator<object> {
    const blocks = calls.map(({ id, name, input }) => ({
      type: 'tool-call',
      id,
      name,
      arguments: JSON.stringify(input),
    }));
    const reply = message(id, 'assistant', { kind: 'model', ...ORIGIN }, text ? [textBlock(text), ...blocks] : blocks);
    this.#hasReply = true;
    yield this.#event('assistant/message', { ...this.#place, stream: [], message: reply }, APPEND);
    for (const [index, { id: callId, name, output, failed, images }] of calls.entries()) {
      const sourceEventSeqs = [this.#seq];
      yield this.#event('tool/call', { ...this.#place, callId, name, arguments: blocks[index].arguments });
      const content = [textBlock(output), ...images.map(imageBlock)];
      const result = {
        ...message(uuidFrom(callId), 'tool', { kind: 'tool', callId }, content),
        toolCallId: callId,
        isError: failed,
      };
      this.#surface.push(this.#seq);
      yield this.#event('tool/result', { ...this.#place, message: result }, { ...APPEND, sourceEventSeqs });
    }
  }

  *endTurn(): Generator<object> {
    if (this.#step === 0) return;
    yield* this.#endStep();
    yield this.#event('turn/end', { turn: this.#turn, reason: { kind: 'completed' } });
    [this.#step, this.#hasReply] = [0, false];
    const { title, after } = this.#conversation;
    if (this.#turn === 1 && title && !after)
      yield this.#event('session/title', { title, messageSeqs: [], source: { kind: 'user' } });
  }

  *#startTurn(): Generator<object> {
    const { id, project: cwd } = this.#conversation;
    const isFirst = this.#turn++ === 0;
    const createdAt = Math.round(this.#time);
    if (isFirst) yield { type: 'session', version: FORMAT, id, createdAt, cwd, isSeeded: false, delegationDepth: 0 };
    yield this.#event('turn/start', { turn: this.#turn });
    yield this.#startStep();
    // Without it the log opens once, and never again after DSH has added its own prompt.
    const system = message(uuidFrom('system'), 'system', { kind: 'system-prompt' }, []);
    if (isFirst) yield this.#event('system/message', { ...this.#place, message: system }, APPEND);
  }

  #startStep(): object {
    this.#step++;
    this.#isInStep = true;
    return this.#event('step/start', this.#place);
  }

  *#endStep(): Generator<object> {
    if (this.#isInStep) yield this.#event('step/end', this.#place);
    this.#isInStep = false;
  }

  *#compact({ id, summary: text }: Summary): Generator<object> {
    const seq = this.#seq;
    const shadowedSeqs = this.#surface;
    const [start, end] = [shadowedSeqs[0], shadowedSeqs.at(-1)];
    const [compactionId, summary] = [uuidFrom(`${id}/compaction`), [textBlock(text)]];
    const shadowed = { shadowedRange: { start, end }, shadowedSeqs, shadowedTokenCount: 0 };
    yield this.#event('compaction/start', { compactionId, turn: null });
    yield this.#event('compaction/summary', { compactionId, summary, ...shadowed, ...ORIGIN });
    this.#surface = [this.#seq];
    yield this.#event('user/message', message(id, 'user', { kind: 'compact-checkpoint', compactionId }, summary), {
      surfaceOp: { op: 'replace', startSeq: start, endSeq: end },
      sourceEventSeqs: [seq, seq + 1, ...shadowedSeqs],
    });
    yield this.#event('compaction/end', { compactionId, turn: null });
  }

  get #place(): { turn: number; step: number } {
    return { turn: this.#turn, step: this.#step };
  }

  #event(type: string, data: object, surface?: object): object {
    return { type, seq: this.#seq++, time: Math.round(this.#time), data, ...surface };
  }
}

const APPEND = { surfaceOp: 'append' };

function message(id: string, role: string, source: object, content: object[]): object {
  return { id, role, source, content };
}

function textBlock(text: string): object {
  return { type: 'text', text };
}

function imageBlock({ base64 }: Picture): object {
  const bytes = Buffer.from(base64, 'base64');
  const size = measure(bytes);
  return size ? { type: 'image', attachment: { ...size, bytes: bytes.length, data: base64 } } : textBlock(NO_IMAGE);
}
