import { BinaryReader, BinaryWriter, WireType } from '@bufbuild/protobuf/wire';
import { UnreadableDataError } from './errors.ts';

class UndecodableError extends UnreadableDataError {}

type Scalar = number | string | Uint8Array;
/** By field number. A list is a repeated field. */
export type Values = Record<number, Scalar | Scalar[] | undefined>;

interface Field {
  number: number;
  /** Absent for the fixed-width types, which baton never reads. */
  value?: number | Uint8Array;
  /** With its tag, as it was read. */
  raw: Uint8Array;
}

const UTF8 = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true });

function decoding<T>(work: () => T): T {
  try {
    return work();
  } catch (cause) {
    throw new UndecodableError('It is not the protobuf message that baton expects.', { cause });
  }
}

export function encode(values: Values): Uint8Array {
  const writer = new BinaryWriter();
  for (const [number, given] of Object.entries(values)) {
    for (const value of [given ?? []].flat()) {
      writer.tag(Number(number), typeof value === 'number' ? WireType.Varint : WireType.LengthDelimited);
      if (typeof value === 'number') writer.int64(value);
      else writer.bytes(typeof value === 'string' ? Buffer.from(value) : value);
    }
  }
  return writer.finish();
}

export function timestamp(milliseconds: number | undefined): Uint8Array | undefined {
  if (milliseconds === undefined) return undefined;
  return encode({ 1: Math.floor(milliseconds / 1000), 2: Math.floor(milliseconds % 1000) * 1e6 });
}

/** A message whose schema is known only in part. An edit keeps every other field, byte for byte. */
export class Message {
  readonly #fields: Field[] = [];

  /** @throws UndecodableError, as does reading a field that is not of the kind asked for. */
  constructor(bytes?: Uint8Array | null) {
    if (!bytes) return;
    const reader = new BinaryReader(bytes);
    decoding(() => {
      while (reader.pos < reader.len) {
        const start = reader.pos;
        const [number, type] = reader.tag();
        let value: Field['value'];
        if (type === WireType.Varint) value = Number(reader.int64());
        else if (type === WireType.LengthDelimited) value = reader.bytes();
        else reader.skip(type, number);
        this.#fields.push({ number, value, raw: bytes.subarray(start, reader.pos) });
      }
    });
  }

  has(number: number): boolean {
    return this.#fields.some((field) => field.number === number);
  }

  /** How many of its fields are not among these. */
  countOthers(known: number[]): number {
    return this.#fields.filter(({ number }) => !known.includes(number)).length;
  }

  all(number: number): Uint8Array[] {
    return this.#fields.flatMap((field) =>
      field.number === number && typeof field.value === 'object' ? [field.value] : [],
    );
  }

  integer(number: number): number | undefined {
    const value = this.#fields.findLast((field) => field.number === number)?.value;
    return typeof value === 'number' ? value : undefined;
  }

  /** The first of these fields that holds any text. */
  text(...numbers: number[]): string | undefined {
    const bytes = numbers.map((number) => this.all(number).at(-1)).find((each) => each?.length);
    return bytes && textIn(bytes);
  }

  /** Empty if it is absent. */
  message(number: number): Message {
    return new Message(this.all(number).at(-1));
  }

  messages(number: number): Message[] {
    return this.all(number).map((bytes) => new Message(bytes));
  }

  time(number: number): number | undefined {
    const stamp = this.message(number);
    return (stamp.integer(1) ?? 0) * 1000 + Math.floor((stamp.integer(2) ?? 0) / 1e6) || undefined;
  }

  /** With these fields in place of those that it has. */
  with(values: Values): Uint8Array {
    const others = this.#fields.filter(({ number }) => values[number] === undefined);
    return Buffer.concat([...others.map(({ raw }) => raw), encode(values)]);
  }

  /** With each value of some fields edited where it stands. An edit that gives nothing removes it. */
  map(edits: Record<number, (value: Uint8Array) => Uint8Array | undefined>): Uint8Array {
    const chunks = this.#fields.map(({ number, value, raw }) => {
      if (typeof value !== 'object' || !edits[number]) return raw;
      const edited = edits[number](value);
      return edited && sameBytes(edited, value) ? raw : encode({ [number]: edited });
    });
    return Buffer.concat(chunks);
  }
}

export function textIn(bytes: Uint8Array): string {
  return decoding(() => UTF8.decode(bytes));
}

export function sameBytes(a: Uint8Array, b: Uint8Array): boolean {
  return Buffer.compare(a, b) === 0;
}

/** The result of `read`, or nothing if what it reads cannot be decoded. */
export function ifDecodable<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof UndecodableError) return undefined;
    throw error;
  }
}
