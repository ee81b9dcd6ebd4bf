import { type SessionFile, TRANSCRIPT } from '../../session/adapter.ts';
import { NO_IMAGE } from '../../session/content.ts';
import type { Conversation, Image, PortableItem } from '../../session/conversation.ts';
import { logOf } from '../../session/files.ts';
import { uuidFrom } from '../../session/ids.ts';
import { measure } from './attachments.ts';
import { FORMAT } from './layout.ts';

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
  #hasReply = false;
  /** The model's context, after the system message. */
  #surface: number[] = [];

  constructor(conversation: Conversation) {
    this.#conversation = conversation;
  }

  *add(item: PortableItem): Generator<object> {
    const isReply = item.kind === 'message' && item.role === 'assistant';
    if (item.kind === 'compaction' || (this.#hasReply && !isReply)) yield* this.endTurn();
    this.#time = item.time;
    if (item.kind === 'compaction' && this.#surface.length > 0) return yield* this.#compact(item.summary);
    if (this.#step === 0) yield* this.#startTurn();
    else if (this.#hasReply) yield* [this.#event('step/end', this.#place), this.#startStep()];

    this.#surface.push(this.#seq);
    const block =
      item.kind === 'image' ? imageBlock(item) : textBlock(item.kind === 'message' ? item.text : item.summary);
    if (!isReply) return yield this.#event('user/message', this.#message('user', { kind: 'user' }, [block]), APPEND);
    const message = this.#message('assistant', { kind: 'model', ...ORIGIN }, [block]);
    this.#hasReply = true;
    yield this.#event('assistant/message', { ...this.#place, stream: [], message }, APPEND);
  }

  *endTurn(): Generator<object> {
    if (this.#step === 0) return;
    yield this.#event('step/end', this.#place);
    yield this.#event('turn/end', { turn: this.#turn, reason: { kind: 'completed' } });
    [this.#step, this.#hasReply] = [0, false];
    const { title } = this.#conversation;
    if (this.#turn === 1 && title)
      yield this.#event('session/title', { title, messageSeqs: [], source: { kind: 'user' } });
  }

  *#startTurn(): Generator<object> {
    const { id, project: cwd } = this.#conversation;
    const isFirst = this.#turn++ === 0;
    if (isFirst)
      yield {
        type: 'session',
        version: FORMAT,
        id,
        createdAt: Math.round(this.#time),
        cwd,
        isSeeded: false,
        delegationDepth: 0,
      };
    yield this.#event('turn/start', { turn: this.#turn });
    yield this.#startStep();
    // Without it the log opens once, and never again after DSH has added its own prompt.
    const message = this.#message('system', { kind: 'system-prompt' }, []);
    if (isFirst) yield this.#event('system/message', { ...this.#place, message }, APPEND);
  }

  #startStep(): object {
    this.#step++;
    return this.#event('step/start', this.#place);
  }

  *#compact(text: string): Generator<object> {
    const seq = this.#seq;
    const shadowedSeqs = this.#surface;
    const [start, end] = [shadowedSeqs[0], shadowedSeqs.at(-1)];
    const [compactionId, summary] = [uuidFrom(`${this.#conversation.id}/compaction/${seq}`), [textBlock(text)]];
    const shadowed = { shadowedRange: { start, end }, shadowedSeqs, shadowedTokenCount: 0 };
    yield this.#event('compaction/start', { compactionId, turn: null });
    yield this.#event('compaction/summary', { compactionId, summary, ...shadowed, ...ORIGIN });
    this.#surface = [this.#seq];
    yield this.#event('user/message', this.#message('user', { kind: 'compact-checkpoint', compactionId }, summary), {
      surfaceOp: { op: 'replace', startSeq: start, endSeq: end },
      sourceEventSeqs: [seq, seq + 1, ...shadowedSeqs],
    });
    yield this.#event('compaction/end', { compactionId, turn: null });
  }

  get #place(): { turn: number; step: number } {
    return { turn: this.#turn, step: this.#step };
  }

  #message(role: string, source: object, content: object[]): object {
    return { id: uuidFrom(`${this.#conversation.id}/${this.#seq}`), role, source, content };
  }

  #event(type: string, data: object, surface?: object): object {
    return { type, seq: this.#seq++, time: Math.round(this.#time), data, ...surface };
  }
}

const APPEND = { surfaceOp: 'append' };

function textBlock(text: string): object {
  return { type: 'text', text };
}

function imageBlock({ base64 }: Image): object {
  const bytes = Buffer.from(base64, 'base64');
  const size = measure(bytes);
  return size ? { type: 'image', attachment: { ...size, bytes: bytes.length, data: base64 } } : textBlock(NO_IMAGE);
}
