import { type Addition, type Format, type SessionFile, TRANSCRIPT } from './adapter.ts';
import type { Conversation, PortableItem } from './conversation.ts';
import { logOf } from './files.ts';
import { uuidFrom } from './ids.ts';
import { endingWith, transcriptIn } from './note.ts';

/** A converted record in a log whose records name their parent. */
export interface Linked {
  body: object;
  id: string;
  parent: string | null;
  time: number;
  /** `time` as an ISO date. */
  timestamp: string;
}

/** How an agent spells such a log. */
export interface LinkedLog {
  /** The records of one item, without their ids, links and times. The first will hang from `parent`. */
  bodiesOf(item: PortableItem, parent: string | null): object[];
  recordOf(linked: Linked, conversation: Conversation): object;
  /** The record of a transcript from which further turns hang. */
  leafOf?(log: SessionFile): string | undefined;
  /** What a new log has before its first record and after its last, such as a header or a title. */
  opening?(first: Linked, conversation: Conversation): object[];
  closing?(last: Linked, conversation: Conversation): object[];
}

/** A format's `writeConversation`. It gives each record its id, and hangs them one from another. */
export function linkedWriter({ bodiesOf, recordOf, leafOf, opening, closing }: LinkedLog): Format['writeConversation'] {
  function* records(conversation: Conversation): Generator<object> {
    const { items, after } = conversation;
    let parent = (after && leafOf?.(after)) ?? null;
    let last: Linked | undefined;
    for (const item of items) {
      const { time } = item;
      const timestamp = new Date(time).toISOString();
      for (const [index, body] of bodiesOf(item, parent).entries()) {
        const linked = { body, id: index === 0 ? item.id : uuidFrom(`${item.id}/${index}`), parent, time, timestamp };
        if (opening && !after && !last) yield* opening(linked, conversation);
        yield recordOf(linked, conversation);
        parent = linked.id;
        last = linked;
      }
    }
    if (closing && !after && last) yield* closing(last, conversation);
  }
  return (conversation) => [logOf(TRANSCRIPT, () => records(conversation))];
}

/** A format's `writeTitle`, where the last title in the transcript counts. */
export function titleAtEnd(recordOf: (log: SessionFile, title: Addition) => object): Format['writeTitle'] {
  return (files, title) => {
    const log = transcriptIn(files);
    return [endingWith(log, [recordOf(log, title)])];
  };
}
