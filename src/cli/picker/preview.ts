import { TRANSCRIPT } from '../../agents/adapter.ts';
import { errorMessage } from '../../errors.ts';
import { prepareMasking } from '../../flows/masking.ts';
import type { Stored } from '../../flows/select.ts';
import { maskerFor } from '../../flows/shown-files.ts';
import type { Host } from '../../host.ts';
import { oneLine } from '../../text.ts';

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

/** Masked. It reads two batches at most, so a huge session takes no longer than a large one. */
export function previewOf(host: Host, { adapter, session }: Stored): Preview {
  try {
    const [start, more] = adapter.files(host, session)[0].read();
    const log = { name: TRANSCRIPT, read: () => (start ? [start] : []) };
    const masking = prepareMasking(host, { adapters: [adapter], projects: [session.project], protect: [] });
    const messages = [...adapter.readConversation(maskerFor([log], masking)(log))].flatMap((item) => {
      if (item.kind !== 'message' || item.text.trim() === '') return [];
      return { speaker: item.role === 'user' ? 'you' : 'agent', text: oneLine(item.text.slice(0, MESSAGE_LENGTH)) };
    });
    return { messages, isWhole: more === undefined };
  } catch (error) {
    return { messages: [{ speaker: 'error', text: oneLine(errorMessage(error)) }], isWhole: true };
  }
}
