import { Tally, totalLength } from '../../base/collections.ts';
import { BatonError } from '../../base/errors.ts';
import type { Checkout } from '../../base/git.ts';
import type { ManifestRoot } from '../../bundle/manifest.ts';
import { parseEntryName, splitSessionFile } from '../../bundle/names.ts';
import type { MaskUse } from '../../bundle/workers/pack-tasks.ts';
import { formatOf } from '../../jsonl/formats.ts';
import { type Passed, UUID } from '../../redact/index.ts';
import type { ExtraKind } from '../../session/extras/read.ts';
import type { WorkSummary } from '../../work/types.ts';
import { maskTexts, shortTitle } from '../masking.ts';
import type { Packing } from './packing.ts';

/** What went into a bundle and what did not. It holds no part of any secret. */
export interface PackSummary {
  kind: 'share' | 'export';
  /** Of the packed file. */
  bytes: number;
  redacted: boolean;
  /** The sender's, masked. */
  message?: string;
  sessions: { id: string; agent: string; project: string; title: string; turns: number; bytes: number }[];
  checkouts: (Checkout & { project: string })[];
  extras: { kind: ExtraKind; agent?: string; name: string }[];
  /** The code that goes, for each checkout. */
  work: WorkSummary[];
  /** One for each distinct value. */
  masked: MaskedValue[];
  /** The texts given to mask that stand nowhere, by their place in that list, counted from 1. */
  unmatchedMasks: number[];
  leftOut: Record<string, number>;
  /** Content that cannot be scanned for secrets. */
  unscanned: Record<string, number>;
  notes: string[];
  /** For an export, all that would be lost with this machine, besides what `notes` say was left out. */
  staysBehind?: string[];
}

export interface MaskedValue {
  n: number;
  kind: string;
  count: number;
  /** The first few files in which it stands. */
  places: string[];
}

const PLACES_PER_VALUE = 5;

export const UNMASKABLE = 'a secret where no mask can go, as in an id, a signature or an image';

export class StuckSecretError extends BatonError {
  /** By their names in the bundle. */
  readonly files: string[];

  constructor(masks: Map<string, Set<string>>) {
    const places = [...masks].flatMap(([file, each]) => [...each].map((mask) => `${mask} in ${placeOf(file)}`));
    super(
      `There is ${UNMASKABLE}: ${places.slice(0, PLACES_PER_VALUE).join('; ')}. Nothing was packed. Leave that session or file out. ` +
        'If the value is no secret, add it to secrets.allow in the config file, or take it out of --mask.',
    );
    this.files = [...masks.keys()];
  }
}

export class MaskLog {
  readonly values = new Map<number, MaskedValue>();
  /** The masked text that leads up to each value, by which a person can tell a false alarm. */
  readonly contexts = new Map<number, string>();

  /** The numbers of all values that stand anywhere. */
  readonly seen = new Set<number>();
  /** The masks of the values that stay in some id or field name, by number. */
  readonly spared = new Map<number, string>();
  /** By file, the masks of the values that stand where they cannot go. */
  readonly #stuck = new Map<string, Set<string>>();

  /** Found means gone, or else nothing leaves. */
  requireNoneStuck(): void {
    if (this.#stuck.size > 0) throw new StuckSecretError(this.#stuck);
  }

  add(entry: string, uses: MaskUse[], passed: Passed[]): void {
    const { file } = parseEntryName(entry);
    for (const { n, kind, reason } of passed) {
      this.seen.add(n);
      if (reason === 'format') this.spared.set(n, `${kind}#${n}`);
      if (reason === 'stuck') this.#stuck.set(file, (this.#stuck.get(file) ?? new Set<string>()).add(`${kind}#${n}`));
    }
    for (const { n, kind, count, before } of uses) {
      const value = this.values.get(n) ?? { n, kind, count: 0, places: [] };
      this.seen.add(n);
      this.values.set(n, value);
      value.count += count;
      const place = placeOf(entry);
      if (value.places.length < PLACES_PER_VALUE && !value.places.includes(place)) value.places.push(place);
      if (before && !this.contexts.has(n)) this.contexts.set(n, before);
    }
  }
}

/** A file of a bundle, in few words. */
export function placeOf(entry: string): string {
  const { file } = parseEntryName(entry);
  if (!file.startsWith('sessions/')) return file;
  const { folder, name } = splitSessionFile(file);
  return `${folder.split('/')[2].slice(0, 13)} ${name}`;
}

/** What `summarise` needs of a `SealContext`. */
interface Masked {
  roots: ManifestRoot[];
  titles: string[];
  message?: { shown: string };
  log: MaskLog;
  shown(texts: string[]): string[];
  nameOf(entry: string): string;
}

/** What the user should know about the texts that they named, and about masks in paths. None of it repeats a text. */
function maskNotes(packing: Packing, { roots, log }: Masked): { unmatchedMasks: number[]; notes: string[] } {
  const numbers = new Map(packing.masking.secrets.describe().map(({ value, n }) => [value, n]));
  const chosen = packing.chosen.map((text) => (text.trim() ? numbers.get(text.trim()) : 0));
  const unmatchedMasks = chosen.flatMap((n, index) => (n === undefined || log.seen.has(n) ? [] : index + 1));
  const which = (place: number): string => (chosen.length > 1 ? `Text ${place} of ${chosen.length}` : 'The text');
  const ids = new Set([...numbers].flatMap(([value, n]) => (UUID.test(value) ? n : [])));
  const spared = [...log.spared].flatMap(([n, mask]) => (chosen.includes(n) || ids.has(n) ? mask : []));
  const paths = roots.flatMap((root, index) => {
    const original = packing.roots[index];
    return root.role === 'project' && original.role === 'project' && root.path !== original.path ? root.path : [];
  });
  const notes = [
    ...unmatchedMasks.map((place) => `${which(place)} given to --mask matches nothing. Check its spelling.`),
    ...spared.map(
      (mask) => `${mask} stays where it is part of an id, a field's name or other data that the agent needs.`,
    ),
    ...(packing.kind === 'export' ? paths : []).map(
      (path) => `The path ${path} holds a mask. When you import, give the project's place with --map.`,
    ),
  ];
  return { unmatchedMasks, notes };
}

export function summarise(packing: Packing, context: Masked, bytes: number): PackSummary {
  const { roots, log } = context;
  const isRedacted = packing.masking.rules !== undefined;
  // What is printed holds no secret, even if the bundle does.
  const scope = { projects: packing.roots.flatMap((root) => (root.role === 'project' ? root.path : [])) };
  const printable = (texts: string[]): string[] => (isRedacted ? texts : maskTexts(packing.host, texts, scope));
  const titles = printable(context.titles);
  const projects = context.shown(packing.sessions.map(({ session }) => session.project));
  const { unmatchedMasks, notes } = maskNotes(packing, context);
  const [leftOut, unscanned] = [new Tally(), new Tally()];
  for (const { counts } of packing.sessions) {
    leftOut.addAll(counts.leftOut.toJSON());
    unscanned.add('images', counts.kept.of('images'));
    unscanned.add('signed reasoning blocks', counts.kept.of('reasoning'));
  }
  unscanned.add('binary files', packing.files.filter(({ name }) => formatOf(name) === 'binary').length);
  return {
    kind: packing.kind,
    bytes,
    redacted: isRedacted,
    message: context.message && printable([context.message.shown])[0],
    sessions: packing.sessions.map(({ session: { id, agent }, counts, files }, index) => ({
      id,
      agent,
      project: projects[index],
      title: shortTitle(titles[index]),
      turns: counts.kept.of('turns'),
      bytes: totalLength(files.flatMap(({ parts }) => parts)),
    })),
    checkouts: roots.flatMap((root) =>
      root.role === 'project' && root.git ? { project: root.path, ...root.git } : [],
    ),
    extras: packing.extras.map(({ kind, entry: { agent, name, file } }) => ({
      kind,
      agent,
      name: context.nameOf(file).slice(file.length - name.length),
    })),
    work: [],
    masked: [...log.values.values()].sort((a, b) => a.n - b.n),
    unmatchedMasks,
    leftOut: leftOut.toJSON(),
    unscanned: unscanned.toJSON(),
    notes: [...context.shown(packing.notes), ...notes],
  };
}
