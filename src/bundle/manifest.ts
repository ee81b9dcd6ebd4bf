import * as v from 'valibot';
import { BatonError, DamagedBundleError } from '../base/errors.ts';
import { isAbsolutePath } from '../rewrite/index.ts';

export const FORMAT = 'baton';
export const FORMAT_VERSION = 1;

const LATEST_TIME = 8e15;

export function isRootPath(text: string): boolean {
  return text.length <= 4096 && isAbsolutePath(text) && !text.includes('\0');
}

/** The nearest time that a manifest can hold. */
export function storableTime(time: number): number {
  return Math.min(Math.max(time, 0), LATEST_TIME) || 0;
}

const index = v.pipe(v.number(), v.integer(), v.minValue(0));
const os = v.picklist(['linux', 'darwin', 'windows']);
const path = v.pipe(v.string(), v.check(isRootPath, 'not an absolute path'));
const folder = { path, os, aliases: v.optional(v.array(path)) };

export const checkoutSchema = v.object({
  remote: v.optional(v.string()),
  branch: v.optional(v.string()),
  commit: v.optional(v.pipe(v.string(), v.regex(/^[0-9a-f]{40,64}$/))),
  dirty: v.boolean(),
});

export const rootSchema = v.variant('role', [
  v.object({
    role: v.literal('project'),
    ...folder,
    git: v.optional(checkoutSchema),
    /** A linked worktree or a further clone, so that its remote does not say where it goes. */
    isSecond: v.optional(v.boolean()),
  }),
  v.object({ role: v.literal('data'), ...folder, agent: v.string() }),
  v.object({ role: v.literal('home'), ...folder }),
  /** The name under which an agent files the project at that index. */
  v.object({
    role: v.literal('folder'),
    name: v.pipe(v.string(), v.maxLength(4096)),
    agent: v.string(),
    project: index,
    /** Set for this agent's name for the home. `agent` is then empty, so that baton 0.1.0 leaves the name as it is. */
    homeOf: v.optional(v.string()),
  }),
]);

const manifestSchema = v.object({
  format: v.literal(FORMAT),
  version: v.literal(FORMAT_VERSION),
  /** The release that wrote it. */
  tool: v.string(),
  kind: v.picklist(['share', 'export']),
  createdAt: v.pipe(v.string(), v.isoTimestamp()),
  os,
  /** From the sender. Like a title, it is masked and has tokens for the roots. */
  message: v.optional(v.pipe(v.string(), v.maxLength(40_000))),
  /** A token in an entry refers to a root by its index here, and so does every `project` below. */
  roots: v.array(rootSchema),
  sessions: v.array(
    v.object({
      agent: v.string(),
      id: v.string(),
      folder: v.string(),
      project: index,
      title: v.string(),
      updatedAt: v.pipe(v.number(), v.minValue(0), v.maxValue(LATEST_TIME)),
      /** Which turns of another session it holds, of how many. */
      excerpt: v.optional(v.object({ turns: v.pipe(v.string(), v.regex(/^[\d,-]+$/)), of: index })),
    }),
  ),
  /** The checkouts whose code travels. */
  work: v.optional(v.array(v.object({ project: index }))),
  /** What travels besides sessions. One with no agent is a patch, which is how the first release carried code. */
  extras: v.array(
    v.object({
      file: v.string(),
      name: v.string(),
      agent: v.optional(v.string()),
      project: v.optional(index),
      executable: v.optional(v.boolean()),
    }),
  ),
});

export type Manifest = v.InferOutput<typeof manifestSchema>;
export type ManifestRoot = v.InferOutput<typeof rootSchema>;
export type ProjectRoot = Extract<ManifestRoot, { role: 'project' }>;
export type ManifestSession = Manifest['sessions'][number];
export type ManifestExtra = Manifest['extras'][number];

export function parseDocument(bytes: Buffer, what: string): unknown {
  try {
    return JSON.parse(new TextDecoder().decode(bytes));
  } catch {
    throw new DamagedBundleError(`its ${what} is not JSON`);
  }
}

export function validate<Schema extends v.GenericSchema>(
  schema: Schema,
  value: unknown,
  what: string,
): v.InferOutput<Schema> {
  const result = v.safeParse(schema, value, { abortEarly: true });
  if (result.success) return result.output;
  throw new DamagedBundleError(`its ${what} has a wrong or missing ${v.getDotPath(result.issues[0]) ?? 'body'}`);
}

export function parseManifest(bytes: Buffer): Manifest {
  const value = parseDocument(bytes, 'manifest');
  if (v.is(v.object({ format: v.literal(FORMAT), version: v.number() }), value) && value.version > FORMAT_VERSION) {
    throw new BatonError(
      `The bundle is in the newer format version ${value.version}; this baton reads up to ${FORMAT_VERSION}. Upgrade baton.`,
    );
  }
  const manifest = validate(manifestSchema, value, 'manifest');
  const { roots, sessions, extras } = manifest;
  for (const item of [...roots, ...sessions, ...extras, ...(manifest.work ?? [])]) {
    if ('project' in item && item.project !== undefined && roots[item.project]?.role !== 'project') {
      throw new DamagedBundleError('its manifest refers to a project that it does not list');
    }
  }
  const names = [...sessions.map(({ folder }) => folder), ...extras.map(({ file }) => file)];
  if (new Set(names).size < names.length) throw new DamagedBundleError('its manifest lists something twice');
  return manifest;
}

export function projectAt({ roots }: Pick<Manifest, 'roots'>, index: number): ProjectRoot {
  return roots[index] as ProjectRoot;
}
