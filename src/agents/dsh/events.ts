import type { Json } from '../../jsonl/json.ts';

/** Events that make up the conversation, whatever they hold. */
export const CONVERSATION = new Set([
  ...['turn/start', 'turn/end', 'step/start', 'step/end'],
  ...['user/message', 'assistant/message', 'tool/call', 'tool/result'],
  ...['compaction/start', 'compaction/summary', 'compaction/end', 'compaction/prune'],
]);

/** The end of the id of a result that DSH makes up when it forks a session is the event's own number. */
export const FORK_RESULT = /^(forked-tool-result-.*-)\d+$/;

export function isConversation(type: string): boolean {
  return CONVERSATION.has(type);
}

export function messageOf(event: Json): Json | undefined {
  return event.text('type') === 'user/message' ? event.get('data') : event.get('data')?.get('message');
}

export function blocksOf(message: Json | undefined): Json[] {
  return message?.get('content')?.items() ?? [];
}

export function textOf(message: Json | undefined): string {
  return blocksOf(message)
    .flatMap((block) => (block.text('type') === 'text' && block.text('text')) || [])
    .join('\n');
}

export function sourceOf(event: Json): string | undefined {
  return messageOf(event)?.get('source')?.text('kind');
}

export function isPrompt(event: Json): boolean {
  return event.text('type') === 'user/message' && sourceOf(event) === 'user';
}

export function seqOf(event: Json): number {
  return Number(event.value('seq'));
}

/** Numbers change when events are left out, so an event is known by its time and its message. */
export function nameOf(event: Json): string | undefined {
  const type = event.text('type') ?? '';
  const endsSeed = type === 'session/end-seed' && event.get('data')?.value('inherited') === true;
  if (!isConversation(type) && !endsSeed) return undefined;
  return `${type} ${event.value('time')} ${messageOf(event)?.text('id')?.replace(FORK_RESULT, '$1') ?? ''}`;
}

/** The numbers of the events that form the model's context, in its order. */
export class Surface {
  readonly nodes: number[] = [];

  /** From one node to another. Empty unless both are there, in that order. */
  between(first: unknown, last: unknown): number[] {
    const [start, end] = [first, last].map((seq) => this.nodes.lastIndexOf(seq as number));
    return start < 0 ? [] : this.nodes.slice(start, end + 1);
  }

  replacedBy(event: Json): number[] {
    const operation = event.get('surfaceOp');
    return operation?.isObject ? this.between(operation.value('startSeq'), operation.value('endSeq')) : [];
  }

  put(seq: number, replaced: number[]): void {
    if (replaced.length === 0) this.nodes.push(seq);
    else this.nodes.splice(this.nodes.lastIndexOf(replaced[0]), replaced.length, seq);
  }

  /** Follows a log, and returns the nodes that the event takes the place of. */
  add(event: Json): number[] {
    const replaced = this.replacedBy(event);
    if (event.get('surfaceOp')) this.put(seqOf(event), replaced);
    return replaced;
  }
}

/**
 * Carries events from one log into another that has fewer or more. DSH wants numbers without gaps, and a replacement
 * that names exactly the nodes which it covers, so every reference is worked out anew.
 */
export class Renumbering {
  readonly #source = new Surface();
  readonly #numbers = new Map<number, number>();
  readonly #target: Surface;
  #next: number;
  #passed = 0;

  /** For a target that has events already: their surface, and how many they are. */
  constructor(target = new Surface(), length = 0) {
    this.#target = target;
    this.#next = length;
  }

  get isSurfaceEmpty(): boolean {
    return this.#target.nodes.length === 0;
  }

  /** The nodes of the target that an event would replace, or that a compaction says it covers. */
  coveredBy(event: Json): number[] {
    const range = event.get('data')?.get('shadowedRange');
    const nodes = range
      ? this.#source.between(range.value('start'), range.value('end'))
      : this.#source.replacedBy(event);
    const carried = nodes.flatMap((seq) => this.#numbers.get(seq) ?? []);
    return carried.length > 0 ? this.#target.between(carried[0], carried.at(-1)) : [];
  }

  /** For an event that is not carried, because it is left out or because the target has it as `seq`. */
  skip(event: Json, seq?: number): void {
    this.#passed++;
    this.#source.add(event);
    if (seq !== undefined) this.#numbers.set(seqOf(event), seq);
  }

  /** The target's numbers for those of these events that it has. */
  numbersOf(seqs: unknown): number[] {
    return [seqs].flat().flatMap((seq) => this.#numbers.get(Number(seq)) ?? []);
  }

  carry(event: Json): void {
    const [seq, covered, data] = [this.#next++, this.coveredBy(event), event.get('data')];
    const [start, end] = [covered[0], covered.at(-1)];
    const cited = this.#cited(event);
    event.set('seq', seq);
    if (data?.get('shadowedRange')) {
      data.set('shadowedRange', { start, end });
      data.set('shadowedSeqs', covered);
    } else if (event.get('surfaceOp')) {
      event.set('surfaceOp', covered.length > 0 ? { op: 'replace', startSeq: start, endSeq: end } : 'append');
      this.#target.put(seq, covered);
      const sources = [...new Set([...cited, ...covered])];
      if (sources.length > 0) event.set('sourceEventSeqs', sources);
      else event.delete('sourceEventSeqs');
      const forked = FORK_RESULT.exec(messageOf(event)?.text('id') ?? '');
      if (forked) messageOf(event)?.set('id', `${forked[1]}${start ?? seq}`);
    }
    this.skip(event, seq);
  }

  /** A pair stands for a run, which a bundle could make endless. */
  #cited(event: Json): number[] {
    return (event.get('sourceEventSeqs')?.items() ?? []).flatMap((item) => {
      const [first, last = first] = [item.parse()].flat().map(Number);
      const run = Array.from({ length: Math.min(last - first + 1, this.#passed) }, (_, index) => first + index);
      return run.flatMap((seq) => this.#numbers.get(seq) ?? []);
    });
  }
}
