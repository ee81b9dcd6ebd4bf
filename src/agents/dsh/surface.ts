import type { Json } from '../../jsonl/json.ts';
import { FORK_RESULT, messageOf, seqOf } from './events.ts';

/** The numbers of the events that form the model's context, in its order. */
export class Surface {
  readonly nodes: number[] = [];

  /** From one node to another. Empty unless both are there, in that order. */
  span(first: unknown, last: unknown): number[] {
    const [start, end] = [first, last].map((seq) => this.nodes.lastIndexOf(seq as number));
    return start < 0 ? [] : this.nodes.slice(start, end + 1);
  }

  replacedBy(event: Json): number[] {
    const operation = event.get('surfaceOp');
    return operation?.isObject ? this.span(operation.value('startSeq'), operation.value('endSeq')) : [];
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
    const span = range ? this.#source.span(range.value('start'), range.value('end')) : this.#source.replacedBy(event);
    const carried = span.flatMap((seq) => this.#numbers.get(seq) ?? []);
    return carried.length > 0 ? this.#target.span(carried[0], carried.at(-1)) : [];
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
