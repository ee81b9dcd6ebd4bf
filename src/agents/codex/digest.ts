import type { Json } from '../../jsonl/json.ts';
import { TRANSCRIPT } from '../../session/adapter.ts';
import { Digest, wholeOrNothing } from '../../session/digest.ts';
import { stepsOf, withMeaning } from '../../session/steps.ts';
import { readConversation } from './read.ts';
import { dialect } from './write.ts';

/** Codex's own summaries leave about this much. */
const DIGEST_TOKENS = 40_000;
const RECENT_ITEMS = 150;
const LONG_OUTPUT_BYTES = 6000;
const WAITING_BYTES = 4 << 20;
const LASTING_CALLS = /^(apply_patch|update_plan|request_user_input|wait_agent)$/;

/**
 * Follows a rollout's items, to stand in for a summary that only OpenAI can read. Most rollouts have none, so
 * records are only copied, and of the older ones only those that a digest uses.
 */
export class RolloutDigest {
  readonly #digest = new Digest();
  readonly #recent: { line: Buffer; lasts: boolean; isCall: boolean }[] = [];
  readonly #lastingCalls = new Set<string | undefined>();
  #waiting: Buffer[] = [];
  #waitingBytes = 0;

  add(record: Json, item: Json): void {
    const [type = '', id] = [item.text('type'), item.text('call_id')];
    if (type === 'reasoning') return;
    const isOutput = type.endsWith('_output');
    const isCall = type.endsWith('_call');
    let lasts = isOutput ? this.#lastingCalls.delete(id) : type === 'agent_message' || item.text('role') === 'user';
    if (isCall) lasts = LASTING_CALLS.test(item.text('name') ?? '') || item.raw.includes('*** Begin Patch');
    else if (type === 'message') lasts ||= item.raw.includes('</proposed_plan>');
    if (isCall && lasts) this.#lastingCalls.add(id);
    const isLong = isOutput && !lasts && item.raw.length > LONG_OUTPUT_BYTES;
    const line = isLong
      ? Buffer.from(
          JSON.stringify({ type: 'response_item', payload: { type, call_id: id, output: '[Long output, left out]' } }),
        )
      : Buffer.from(record.raw);
    const old = this.#recent.push({ line, lasts, isCall }) > RECENT_ITEMS ? this.#recent.shift() : undefined;
    if (!old?.lasts) return;
    this.#waiting.push(old.line);
    this.#waitingBytes += old.line.length;
    if (this.#waitingBytes > WAITING_BYTES && !old.isCall) this.#read();
  }

  /** Nothing is cut short, since it has yet to be masked. */
  text(): string {
    for (const { line } of this.#recent.splice(0)) this.#waiting.push(line);
    this.#read();
    return this.#digest.text(DIGEST_TOKENS, { shorten: wholeOrNothing });
  }

  #read(): void {
    const lines = Buffer.concat(this.#waiting.flatMap((line) => [line, Buffer.from('\n')]));
    for (const step of stepsOf(readConversation({ name: TRANSCRIPT, read: () => [lines] })))
      this.#digest.add(withMeaning(step, dialect));
    this.#waiting = [];
    this.#waitingBytes = 0;
  }
}
