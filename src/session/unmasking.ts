import type { ReplaceFile } from '../journal/changes.ts';
import { type Stage, stampOf } from '../journal/stage.ts';
import { formatOf } from '../jsonl/formats.ts';
import type { Json } from '../jsonl/json.ts';
import { forEachRecord } from '../jsonl/records.ts';
import { MASK_PATTERN, MASK_START } from '../redact/masks.ts';
import type { Format, SessionFile } from './adapter.ts';
import { fillsMasks } from './extras/merge.ts';
import { mentions, pathOf } from './files.ts';
import { holdsBytes } from './lineage.ts';
import { editFile } from './stores/moving.ts';

/** Gives the same bytes back if it changes nothing. It keeps the number of lines in a log. */
export type BatchEdit = (batch: Buffer) => Buffer;

/** The strings of a log that hold a mask, by the record and field that they stand in. */
type Slots = Map<string, { masked: string[]; real: string[] }>;

/** Learns from an unmasked copy what the masked strings of a log really are, and puts those in their place. */
export class Unmasking {
  readonly #real = new Map<string, string>();

  get isEmpty(): boolean {
    return this.#real.size === 0;
  }

  /** A record with no name of its own is looked for after the last that has one. */
  learn(local: SessionFile, incoming: SessionFile, identify: Format['identify']): void {
    if (holdsBytes(local, incoming) || !mentions(local, MASK_START)) return;
    const slots: Slots = new Map();
    const anchors = new Set<string>();
    forEachNamed(local, identify, (record, anchor) => {
      if (!record.raw.includes(MASK_START)) return;
      anchors.add(anchor);
      for (const [place, text] of stringsIn(parsed(record), anchor)) {
        if (MASK_PATTERN.test(text) && !slots.get(place)?.masked.push(text))
          slots.set(place, { masked: [text], real: [] });
      }
    });
    forEachNamed(incoming, identify, (record, anchor) => {
      if (anchors.has(anchor))
        for (const [place, text] of stringsIn(parsed(record), anchor)) slots.get(place)?.real.push(text);
    });
    for (const { masked, real } of slots.values()) {
      for (const text of new Set(masked)) {
        const fitting = new Set(real.filter((candidate) => fillsMasks(text, candidate)));
        const rivals = [...new Set(masked)].filter((other) => [...fitting].some((each) => fillsMasks(other, each)));
        // Where several fit, only their order tells which is which.
        if (fitting.size === rivals.length && fitting.size > 0)
          this.#real.set(text, [...fitting][rivals.indexOf(text)]);
      }
    }
  }

  /** For a text that is not in a log, such as a title. */
  learnText(masked: string, real: string): void {
    if (fillsMasks(masked, real)) this.#real.set(masked, real);
  }

  /** The real text for a masked one, or else the same. */
  readonly text = (masked: string): string => this.#real.get(masked) ?? masked;

  /** For JSON and JSON Lines. */
  readonly edit: BatchEdit = (batch) => {
    const chunks: Buffer[] = [];
    let done = 0;
    for (let at = batch.indexOf(MASK_START); at >= 0; ) {
      const [start, end] = [quoteFrom(batch, at, -1), quoteFrom(batch, at, 1) + 1];
      const real =
        start >= done && end > at ? this.#real.get(parsed({ raw: batch.subarray(start, end) }) as string) : undefined;
      if (real !== undefined) {
        chunks.push(batch.subarray(done, start), Buffer.from(JSON.stringify(real)));
        done = end;
      }
      at = batch.indexOf(MASK_START, Math.max(end, at + 1));
    }
    return done === 0 ? batch : Buffer.concat([...chunks, batch.subarray(done)]);
  };
}

const [QUOTE, BACKSLASH] = [0x22, 0x5c];

/** The nearest quote in that direction that is not escaped, or -1. */
function quoteFrom(bytes: Buffer, from: number, step: 1 | -1): number {
  for (let at = from; at >= 0 && at < bytes.length; at += step) {
    if (bytes[at] !== QUOTE) continue;
    let slashes = 0;
    while (bytes[at - 1 - slashes] === BACKSLASH) slashes++;
    if (slashes % 2 === 0) return at;
  }
  return -1;
}

/** Returns undefined for damaged JSON, in which the masks stay. */
function parsed({ raw }: { raw: Buffer }): unknown {
  try {
    return JSON.parse(raw.toString());
  } catch {
    return undefined;
  }
}

function forEachNamed(
  log: SessionFile,
  identify: Format['identify'],
  visit: (record: Json, anchor: string) => void,
): void {
  const name = identify();
  let anchor = '';
  forEachRecord(log.read(), (record) => {
    anchor = name(record) ?? anchor;
    visit(record, anchor);
  });
}

function* stringsIn(value: unknown, place: string): Generator<[place: string, text: string]> {
  if (typeof value === 'string') yield [place, value];
  else if (Array.isArray(value)) for (const item of value) yield* stringsIn(item, place);
  else if (value && typeof value === 'object')
    for (const [key, member] of Object.entries(value)) yield* stringsIn(member, `${place}.${key}`);
}

/** The changes that unmask those of a session's files that lie on the disk as they are read. */
export function unmaskFiles(
  local: SessionFile[],
  incoming: SessionFile[],
  { edit, isEmpty }: Unmasking,
  stage: Stage,
): ReplaceFile[] {
  const textOf = (file: SessionFile): Buffer => Buffer.concat([...file.read()]);
  return local.flatMap((file): ReplaceFile[] => {
    const path = pathOf(file);
    const format = formatOf(file.name);
    if (!path || format === 'binary' || (format === 'log' && isEmpty) || !mentions(file, MASK_START)) return [];
    if (format === 'log') return editFile(path, edit, stage);
    const [theirs, before] = [incoming.find(({ name }) => name === file.name), stampOf(path)];
    const real = theirs && textOf(theirs);
    if (!real || !before || !fillsMasks(textOf(file).toString(), real.toString())) return [];
    return [{ kind: 'replace', path, staged: stage.write(real), before, mtimeMs: before.mtimeMs, shared: false }];
  });
}
