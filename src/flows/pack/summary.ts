import type { Checkout } from '../../base/git.ts';
import { Tally, totalLength } from '../../base/tally.ts';
import { parseEntryName, splitSessionFile } from '../../bundle/names.ts';
import type { MaskUse } from '../../bundle/workers/pack-tasks.ts';
import { formatOf } from '../../jsonl/formats.ts';
import type { ExtraKind } from '../../session/extras/read.ts';
import { shortTitle } from '../masking.ts';
import type { Packing } from './packing.ts';

/** What went into a bundle and what did not. It holds no part of any secret. */
export interface PackSummary {
  kind: 'share' | 'export';
  /** Of the packed file. */
  bytes: number;
  redacted: boolean;
  sessions: { id: string; agent: string; project: string; title: string; turns: number; bytes: number }[];
  checkouts: (Checkout & { project: string })[];
  extras: { kind: ExtraKind; agent?: string; name: string }[];
  /** One for each distinct value. */
  masked: MaskedValue[];
  leftOut: Record<string, number>;
  /** Content that cannot be scanned for secrets. */
  unscanned: Record<string, number>;
  notes: string[];
}

export interface MaskedValue {
  n: number;
  kind: string;
  count: number;
  /** The first few files in which it stands. */
  places: string[];
}

const PLACES_PER_VALUE = 5;

export class MaskLog {
  readonly values = new Map<number, MaskedValue>();
  /** The masked text that leads up to each value, by which a person can tell a false alarm. */
  readonly contexts = new Map<number, string>();

  add(entry: string, uses: MaskUse[]): void {
    for (const { n, kind, count, before } of uses) {
      const value = this.values.get(n) ?? { n, kind, count: 0, places: [] };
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

export function summarise(
  packing: Packing,
  bytes: number,
  titles: string[],
  checkouts: PackSummary['checkouts'],
  log: MaskLog,
): PackSummary {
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
    redacted: packing.masking.rules !== undefined,
    sessions: packing.sessions.map(({ session: { id, agent, project }, counts, files }, index) => ({
      id,
      agent,
      project,
      title: shortTitle(titles[index]),
      turns: counts.kept.of('turns'),
      bytes: totalLength(files.flatMap(({ parts }) => parts)),
    })),
    checkouts,
    extras: packing.extras.map(({ kind, entry: { agent, name } }) => ({ kind, agent, name })),
    masked: [...log.values.values()].sort((a, b) => a.n - b.n),
    leftOut: leftOut.toJSON(),
    unscanned: unscanned.toJSON(),
    notes: packing.notes,
  };
}
