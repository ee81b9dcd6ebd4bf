// What servers and peers may say. Nothing from the network is used before it has passed through one of these.
import * as v from 'valibot';
import { oneLine } from '../base/text.ts';

const MAX_SHOWN_LENGTH = 200;

const size = v.pipe(v.number(), v.safeInteger(), v.minValue(0));
const port = v.pipe(size, v.minValue(1), v.maxValue(65535));

/** Absent, null and malformed all mean "not given", as clients differ in what they write for that. */
function ifValid<Schema extends v.GenericSchema>(
  schema: Schema,
): v.GenericSchema<unknown, v.InferOutput<Schema> | undefined> {
  return v.fallback(v.optional(schema), undefined);
}

const Welcome = v.object({
  error: ifValid(v.string()),
  motd: ifValid(v.string()),
  baton: ifValid(v.object({ transit: v.object({ path: v.string(), port: ifValid(port) }) })),
});
export type Welcome = v.InferOutput<typeof Welcome>;

export const ServerMessage = v.variant('type', [
  v.object({ type: v.literal('welcome'), welcome: Welcome }),
  v.object({ type: v.literal('allocated'), nameplate: v.pipe(v.string(), v.regex(/^\d{1,20}$/)) }),
  v.object({ type: v.literal('claimed'), mailbox: v.string() }),
  v.object({ type: v.literal('message'), side: v.string(), phase: v.string(), body: v.string() }),
  v.object({ type: v.literal('closed') }),
  v.object({ type: v.literal('error'), error: v.string(), orig: ifValid(v.object({ type: v.string() })) }),
]);
export type ServerMessage = v.InferOutput<typeof ServerMessage>;

export const Pake = v.object({ pake_v1: v.string() });

/** Two batons recognise each other here, and then resume, use a faster cipher and report the outcome. */
export const Version = v.object({
  app_versions: ifValid(v.object({ baton: ifValid(v.object({ transfer: v.literal(1), verify: v.boolean() })) })),
});

const Address = v.variant('type', [
  v.object({ type: v.literal('direct-tcp-v1'), hostname: v.pipe(v.string(), v.regex(/^[\w.:-]{1,253}$/)), port }),
  v.object({ type: v.literal('websocket'), url: v.pipe(v.string(), v.regex(/^wss?:\/\//)) }),
]);
export type Address = v.InferOutput<typeof Address>;

const Hint = v.union([Address, v.object({ type: v.literal('relay-v1'), hints: v.array(ifValid(Address)) })]);
export type Hint = v.InferOutput<typeof Hint>;

const Outcome = v.picklist(['landed', 'partly', 'saved', 'declined', 'failed']);
/** What the receiver did with the file. */
export type Outcome = v.InferOutput<typeof Outcome>;

export const PeerMessage = v.partial(
  v.object({
    error: v.string(),
    transit: v.object({ 'hints-v1': ifValid(v.array(ifValid(Hint))) }),
    offer: v.object({ file: v.optional(v.object({ filename: v.string(), filesize: size })) }),
    answer: v.object({ file_ack: ifValid(v.string()) }),
    received: v.literal(true),
    outcome: Outcome,
  }),
);
export type PeerMessage = v.InferOutput<typeof PeerMessage>;

/** A baton receiver's count of the bytes it holds: where to start, a sign of life, and at last the receipt. */
export const Position = v.object({ have: size });

/** The receipt of any other receiver. */
export const Receipt = v.object({ ack: v.literal('ok'), sha256: v.optional(v.string()) });

/** Undefined when the bytes are not JSON of this shape. */
export function decode<Schema extends v.GenericSchema>(
  schema: Schema,
  bytes: Uint8Array,
): v.InferOutput<Schema> | undefined {
  try {
    return v.parse(schema, JSON.parse(new TextDecoder().decode(bytes)));
  } catch {
    return undefined;
  }
}

export function encode(message: object): Buffer {
  return Buffer.from(JSON.stringify(message));
}

/** Someone else's words, made short and harmless to a terminal. */
export function quotable(text: string): string {
  return oneLine(text.slice(0, MAX_SHOWN_LENGTH));
}
