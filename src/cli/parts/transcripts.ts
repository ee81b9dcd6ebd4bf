import { setImmediate } from 'node:timers/promises';
import type { Readable } from '../../flows/inspect.ts';
import { formatOf } from '../../jsonl/formats.ts';
import type { Ui } from '../ui.ts';

export async function printTranscripts({ sessions }: Readable, ui: Ui): Promise<void> {
  const { transcriptOf } = await import('../../view/text.ts');
  for (const session of sessions) await inBatches(transcriptOf(session), (chunks) => ui.result(null, chunks), ui);
}

const BATCH_LENGTH = 256 * 1024;

/** Between batches, Ctrl-C is heard. */
export async function inBatches(chunks: Iterable<string>, write: (chunks: string[]) => void, ui: Ui): Promise<void> {
  const batch: string[] = [];
  let length = 0;
  for (const chunk of chunks) {
    batch.push(chunk);
    length += chunk.length;
    if (length < BATCH_LENGTH) continue;
    write(batch.splice(0));
    length = 0;
    await setImmediate();
    ui.signal.throwIfAborted();
  }
  write(batch);
}

export function conversationsOf({ sessions }: Readable): object[] {
  return sessions.flatMap(({ summary: { id, agent }, adapter, files }) =>
    files
      .filter(({ name }) => formatOf(name) === 'log')
      .map((log) => ({ id, agent, log: log.name, items: [...adapter.format.readConversation(log)] })),
  );
}
