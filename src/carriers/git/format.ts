import { createHash, randomBytes } from 'node:crypto';
import * as v from 'valibot';
import { checkoutSchema, rootSchema } from '../../bundle/manifest.ts';
import { isSafeName } from '../../bundle/names.ts';

// A store is a folder for each push, which never changes once written. Two histories so merge by taking both.

export const SETTINGS = 'baton-sync.json';
export const KEY = 'key.age';
export const INDEX = 'index.json';
export const STORE_VERSION = 1;

export const settingsSchema = v.object({
  format: v.literal('baton-sync'),
  version: v.number(),
  encrypted: v.boolean(),
});

const PUSH_FILE = /^(\d{4}-\d\d\/\d\d\/\d{6}-[0-9a-f]{12})\/(index\.json|[0-9a-f]{64}\.tar\.zst)(?:\.age)?$/;

/** Dated folders keep every tree small, and with it every commit. */
export function newPushId(now: number): string {
  const [, month, day, time] = /^(.{7})-(..)T(.{8})/.exec(new Date(now).toISOString()) as RegExpExecArray;
  return `${month}/${day}/${time.replaceAll(':', '')}-${randomBytes(6).toString('hex')}`;
}

/** Nothing for a file that is not baton's, such as a README. */
export function parsePushFile(path: string): { push: string; name: string } | undefined {
  const match = PUSH_FILE.exec(path);
  return match ? { push: match[1], name: match[2] } : undefined;
}

/** A frame is named by the hash of what is stored, so that it can be checked without the key. */
export function frameName(stored: Buffer): string {
  return `${createHash('sha256').update(stored).digest('hex')}.tar.zst`;
}

const count = v.pipe(v.number(), v.integer(), v.minValue(0));

const fileSchema = v.object({
  name: v.pipe(v.string(), v.check(isSafeName)),
  /** For a log: how many records it has by now, and a hash of their identities. */
  log: v.optional(v.object({ records: count, mark: v.string() })),
  /** It holds only what follows the records of the same file in `base`. */
  continues: v.optional(v.boolean()),
});

export const indexSchema = v.object({
  createdAt: v.pipe(v.string(), v.isoTimestamp()),
  message: v.optional(v.string()),
  author: v.optional(v.string()),
  checkout: checkoutSchema,
  /** Where the project was on the machine that pushed. */
  workTrees: v.array(v.string()),
  roots: v.array(rootSchema),
  highestMask: count,
  sessions: v.array(
    v.object({
      agent: v.string(),
      id: v.string(),
      project: count,
      title: v.string(),
      updatedAt: v.pipe(count, v.maxValue(8e15)),
      turns: count,
      /** Of what this push adds, unpacked. */
      bytes: count,
      /** The version that this one adds to. */
      base: v.optional(v.object({ push: v.string(), session: count })),
      files: v.array(fileSchema),
      frames: v.array(v.string()),
    }),
  ),
});

export type PushIndex = v.InferOutput<typeof indexSchema>;
export type StoredSession = PushIndex['sessions'][number];
export type StoredFile = v.InferOutput<typeof fileSchema>;
export type LogMark = NonNullable<StoredFile['log']>;

/** Of the first `records` names. Like every comparison of sessions it goes by identity, never by text. */
export function markOf(names: string[], records = names.length): LogMark {
  return { records, mark: createHash('sha256').update(names.slice(0, records).join('\n')).digest('hex').slice(0, 24) };
}

export function isSameMark(a: LogMark, b: LogMark): boolean {
  return a.records === b.records && a.mark === b.mark;
}

export function namesStartWith(names: string[], start: LogMark): boolean {
  return names.length >= start.records && isSameMark(markOf(names, start.records), start);
}
