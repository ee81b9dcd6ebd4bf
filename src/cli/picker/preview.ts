import { errorMessage } from '../../base/errors.ts';
import type { Host } from '../../base/host.ts';
import { BATCH_BYTES } from '../../base/limits.ts';
import { oneLine } from '../../base/text.ts';
import { prepareMasking } from '../../flows/masking.ts';
import type { StoredSession } from '../../flows/select.ts';
import { maskerFor } from '../../flows/shown-files.ts';
import { type SessionFile, TRANSCRIPT } from '../../session/adapter.ts';

export interface Said {
  speaker: string;
  text: string;
}

export interface Preview {
  messages: Said[];
  /** False if only the start of a long session was read. */
  isWhole: boolean;
}

const MESSAGE_LENGTH = 1000;

/** So that a huge session takes no longer than a large one. */
function startOf(log: SessionFile): { batches: Buffer[]; isWhole: boolean } {
  const batches: Buffer[] = [];
  let bytes = 0;
  for (const batch of log.read()) {
    bytes += batch.length;
    if (bytes > BATCH_BYTES && batches.length > 0) return { batches, isWhole: false };
    batches.push(batch);
  }
  return { batches, isWhole: true };
}

/** Its secrets are masked. */
export function previewOf(host: Host, { adapter, session }: StoredSession): Preview {
  try {
    const { batches, isWhole } = startOf(adapter.store.files(host, session)[0]);
    const log = { name: TRANSCRIPT, read: () => batches };
    const masking = prepareMasking(host, { adapters: [adapter], projects: [session.project], protect: [] });
    const messages = [...adapter.format.readConversation(maskerFor([log], masking)(log))].flatMap((item) => {
      if (item.kind !== 'message' || item.text.trim() === '') return [];
      return { speaker: item.role === 'user' ? 'you' : 'agent', text: oneLine(item.text.slice(0, MESSAGE_LENGTH)) };
    });
    return { messages, isWhole };
  } catch (error) {
    return { messages: [{ speaker: 'error', text: oneLine(errorMessage(error)) }], isWhole: true };
  }
}
