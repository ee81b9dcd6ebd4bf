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

/** The branch and the folder of the sync store that serves the whole machine. */
export const MACHINE = 'machine';
/** Ends the name of a piece of a frame that goes on in the next file. */
export const PIECE = '.piece';

const PUSH_FILE =
  /^(\d{4}-\d\d\/\d\d\/(?:[0-9a-f]\/){0,2}\d{6}-[0-9a-f]{12})\/(index\.json|[0-9a-f]{64}\.(?:tar\.zst|piece))(?:\.age)?$/;

/** Dated folders keep every tree small, and with it every commit. `isFrequent` pushes get two more levels. */
export function newPushId(now: number, isFrequent = false): string {
  const [, month, day, time] = /^(.{7})-(..)T(.{8})/.exec(new Date(now).toISOString()) as RegExpExecArray;
  const random = randomBytes(6).toString('hex');
  return `${month}/${day}/${isFrequent ? `${random[0]}/${random[1]}/` : ''}${time.replaceAll(':', '')}-${random}`;
}

/** Returns undefined for a file that is not baton's, such as a README. */
export function parsePushFile(path: string): { push: string; name: string } | undefined {
  const match = PUSH_FILE.exec(path);
  return match ? { push: match[1], name: match[2] } : undefined;
}

/** A frame is named by the hash of what is stored, so that it can be checked without the key. */
export function frameName(stored: Buffer, ending = '.tar.zst'): string {
  return `${createHash('sha256').update(stored).digest('hex')}${ending}`;
}

export function fitsName(stored: Buffer, name: string): boolean {
  return frameName(stored, name.slice(name.indexOf('.'))) === name;
}

const count = v.pipe(v.number(), v.integer(), v.minValue(0));

const fileSchema = v.object({
  name: v.pipe(v.string(), v.check(isSafeName)),
  /** For a log: how many records it has by now, and a hash of their identities. */
  log: v.optional(v.object({ records: count, mark: v.string() })),
  /** It holds only what follows the records of the same file in `base`. */
  continues: v.optional(v.boolean()),
});

/** One revision of something that is edited in place. Only the machine's sync store has them. */
const documentSchema = v.object({
  /** `side` is a file of a session, such as a plan. */
  kind: v.picklist(['memory', 'side', 'title', 'setup']),
  agent: v.string(),
  name: v.pipe(v.string(), v.check(isSafeName)),
  session: v.optional(v.string()),
  project: v.optional(count),
  executable: v.optional(v.boolean()),
  revision: v.string(),
  /** The revisions from which it was made. */
  replaces: v.array(v.string()),
  /** None if it was deleted. */
  frames: v.array(v.string()),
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
      /** It holds the place of a session that was taken out, so that the others keep their positions. */
      isForgotten: v.optional(v.boolean()),
    }),
  ),
  documents: v.optional(v.array(documentSchema)),
  /** The sessions, by agent and id, that are never to be stored again. */
  forgets: v.optional(v.array(v.string())),
});

export type PushIndex = v.InferOutput<typeof indexSchema>;
export type PushedSession = PushIndex['sessions'][number];
export type PushedFile = v.InferOutput<typeof fileSchema>;
export type PushedDocument = v.InferOutput<typeof documentSchema>;

export function framesOf({ sessions, documents = [] }: PushIndex): string[] {
  return [...sessions, ...documents].flatMap(({ frames }) => frames);
}

/** The index of a push that holds no session. */
export function emptyIndex(roots: PushIndex['roots'] = []): PushIndex {
  const createdAt = new Date().toISOString();
  return { createdAt, checkout: { dirty: false }, workTrees: [], roots, highestMask: 0, sessions: [] };
}
