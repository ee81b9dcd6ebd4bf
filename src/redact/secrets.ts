import type { KnownSecret, Literal, MaskTable, Scan, Secret } from './types.ts';

interface Found {
  kind: string;
  anywhere: boolean;
  literals: Map<string, Literal>;
}

/** Collects what the scans of one bundle found, and gives each value its number. */
export class Secrets {
  readonly #found = new Map<string, Found>();
  readonly #known = new Map<string, string>();
  readonly #kept: Set<string>;
  readonly #protect: string[];
  #highestMask = 0;

  constructor(options: { known?: KnownSecret[]; allow?: string[]; protect?: string[] } = {}) {
    this.#kept = new Set(options.allow);
    this.#protect = options.protect ?? [];
    for (const { value, kind } of options.known ?? []) {
      // A text named for this one bundle outranks the standing list of allowed values.
      if (kind === 'custom' || !this.#kept.has(value)) this.addValue(value, kind);
    }
  }

  /** Takes the scans in bundle order, which is the order of the numbers. */
  add(scan: Scan): void {
    this.#highestMask = Math.max(this.#highestMask, scan.highestMask);
    for (const { value, kind, anywhere, literals } of scan.findings) {
      const found = this.#found.get(value) ?? { kind, anywhere, literals: new Map() };
      this.#found.set(value, found);
      found.anywhere ||= anywhere;
      for (const literal of literals) found.literals.set(`${literal.before}\0${literal.text}`, literal);
    }
  }

  /** Masks a value wherever it stands, whatever it looks like. */
  addValue(value: string, kind: string): void {
    const trimmed = value.trim();
    if (!trimmed) return;
    this.#kept.delete(trimmed);
    this.#known.set(trimmed, kind);
  }

  /** Leaves a false alarm as it is. */
  keep(value: string): void {
    this.#kept.add(value);
  }

  table(): MaskTable {
    // Known values come last because most never occur, and would leave gaps in the numbers.
    const known = [...this.#known].sort(([, a], [, b]) => Number(b === 'custom') - Number(a === 'custom'));
    const values = new Set([...this.#found.keys(), ...known.map(([value]) => value)]);
    // A kept value uses up its number, so that the others stay as the user saw them in the review.
    const secrets = [...values].map((value, index): Secret => {
      const found = this.#found.get(value);
      return {
        n: this.#highestMask + index + 1,
        kind: found?.kind ?? this.#known.get(value) ?? 'custom',
        origin: this.#known.get(value) === 'custom' ? 'chosen' : this.#known.has(value) ? 'known' : 'scan',
        value,
        anywhere: this.#known.has(value) || found?.anywhere === true,
        literals: [...(found?.literals.values() ?? [])],
      };
    });
    return { secrets: secrets.filter(({ value }) => !this.#kept.has(value)), protect: this.#protect };
  }

  /** The values themselves, for the review on a terminal only. */
  describe(): { n: number; kind: string; value: string }[] {
    return this.table().secrets.map(({ n, kind, value }) => ({ n, kind, value }));
  }
}
