import { setImmediate } from 'node:timers/promises';
import type { Readable } from '../../flows/inspect.ts';
import { formatOf } from '../../jsonl/formats.ts';
import type { Ui } from '../ui.ts';

export async function printTranscripts({ sessions }: Readable, ui: Ui): Promise<void> {
  const { transcriptOf } = await import('../../view/text.ts');
  for (const session of sessions) await inBatches(transcriptOf(session), (pieces) => ui.result(null, pieces), ui);
}

const BATCH_LENGTH = 256 * 1024;

/** Between batches, Ctrl-C is heard. */
export async function inBatches(pieces: Iterable<string>, write: (pieces: string[]) => void, ui: Ui): Promise<void> {
  const batch: string[] = [];
  let length = 0;
  for (const piece of pieces) {
    batch.push(piece);
    length += piece.length;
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
