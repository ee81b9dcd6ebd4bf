import type { Json } from '../jsonl/json.ts';
import { toJsonLines } from '../jsonl/lines.ts';
import { mapRecords } from '../jsonl/records.ts';
import { type SessionFile, TRANSCRIPT } from './adapter.ts';
import { textOf } from './content.ts';
import { endOf } from './files.ts';

// baton's closing note, and what adapters share to write one, or a title.

const [OPENING, CLOSING] = ['<baton-note>\n', '\n</baton-note>'];
/** Room for the keys that come before the text of a message's first block. */
const HEAD_BYTES = 96;

export function noteOf(paragraphs: string[]): string {
  return OPENING + paragraphs.join('\n\n') + CLOSING;
}

export function isNote(text: string): boolean {
  return text.startsWith(OPENING) && text.endsWith(CLOSING);
}

/** Whether a message's content, a string or a list of blocks, is a note and nothing else. */
export function holdsNote(content: Json | undefined): boolean {
  return content?.raw.subarray(0, HEAD_BYTES).includes('baton-note') === true && isNote(textOf(content));
}

/** The log with more records at its end. */
export function endingWith(log: SessionFile, records: object[]): SessionFile {
  return {
    name: log.name,
    *read(scratch) {
      yield* log.read(scratch);
      yield* toJsonLines(records, log.name);
    },
  };
}

/** The last thing that `reader` finds in a log. It must judge each record by itself, since it may see only the end. */
export function lastIn<T>(log: SessionFile, reader: (record: Json) => T | undefined): T | undefined {
  return lastOf(mapRecords(endOf(log).read(), reader)) ?? lastOf(mapRecords(log.read(), reader));
}

/** The name of a log's last record that has one. `name` may depend on the records before. */
export function lastNamed(log: SessionFile, name: (record: Json) => string | undefined): string | undefined {
  return lastOf(mapRecords(log.read(), name));
}

function lastOf<T>(items: Iterable<T>): T | undefined {
  let last: T | undefined;
  for (last of items);
  return last;
}

export const transcriptIn = (files: SessionFile[]): SessionFile =>
  files.find(({ name }) => name === TRANSCRIPT) as SessionFile;
