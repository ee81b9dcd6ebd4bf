import type { Host } from '../../base/host.ts';
import { editSettings, isSettings, parseSettings, type Settings } from '../../base/settings/documents.ts';
import type { Adapter, Arrival, Retention } from '../../session/adapter.ts';
import type { Drafts } from '../../session/extras/drafts.ts';

export const DAY_MS = 24 * 60 * 60 * 1000;
/** An agent that keeps sessions longer than this is not worth a warning. */
const LONG_ENOUGH_DAYS = 365;
/** A session that lands has at least this long before a clean-up may take it. */
const GRACE_DAYS = 7;

/** When an agent's own clean-up would take what lands now, if it is not used before then. */
export interface CleanUp {
  agent: string;
  /** ISO 8601 date. */
  deletesOn: string;
  /** The file and setting that `keep` raises. */
  file: string;
  setting: string;
}

/** The agents' clean-ups as a plan will leave them, and the dates that sessions can have under them. */
export class Retentions {
  readonly #host: Host;
  readonly #drafts: Drafts;
  readonly #keep: boolean;
  readonly #isUnnamed: boolean;
  readonly #now = Date.now();
  readonly #oldest = new Map<Adapter, number>();

  constructor(host: Host, drafts: Drafts, { keep = false, isUnnamed = false } = {}) {
    [this.#host, this.#drafts, this.#keep, this.#isUnnamed] = [host, drafts, keep, isUnnamed];
  }

  /**
   * Gives each arrival its own date. Those that the clean-up would soon take are dated just before the others, or
   * else now, so that the agent still lists all in their order.
   */
  date(adapter: Adapter, arrivals: Arrival[]): void {
    const { days = Infinity } = this.#of(adapter) ?? {};
    const period = this.#keep ? Math.max(days, KEPT_DAYS) : days;
    const earliest = this.#now - (period - Math.min(GRACE_DAYS, period / 2)) * DAY_MS;
    let next = this.#isUnnamed && earliest > 0 ? earliest : this.#now;
    for (const arrival of arrivals.toSorted((a, b) => b.updatedAt - a.updatedAt)) {
      const { updatedAt, local } = arrival;
      const isOwn = updatedAt > Math.max(0, earliest) && updatedAt <= this.#now;
      next = isOwn ? updatedAt : next - 10;
      arrival.date = Math.max(next, local?.updatedAt ?? 0);
    }
    this.#oldest.set(adapter, Math.min(next, this.#oldest.get(adapter) ?? next));
  }

  /** The clean-ups that are near enough to tell of. */
  nearing(adapters: Adapter[]): CleanUp[] {
    return this.#short(adapters).map(([adapter, { days, file, setting }]) => {
      const deadline = (this.#oldest.get(adapter) ?? this.#now) + days * DAY_MS;
      const deletesOn = new Date(deadline).toISOString().slice(0, 10);
      return { agent: adapter.name, deletesOn, file, setting: setting.join('.') };
    });
  }

  /** Never lowers a setting. Returns a sentence for each that it raises. */
  raise(adapters: Adapter[]): string[] {
    return adapters.flatMap((adapter) => {
      const retention = this.#of(adapter);
      if (!retention || retention.days >= KEPT_DAYS) return [];
      raiseRetention(retention, this.#drafts);
      return `${retention.setting.join('.')} is raised to ${retention.keep} in ${retention.file}.`;
    });
  }

  #short(adapters: Adapter[]): [Adapter, Retention][] {
    return adapters.flatMap((adapter): [Adapter, Retention][] => {
      const retention = this.#of(adapter);
      return retention && retention.days <= LONG_ENOUGH_DAYS ? [[adapter, retention]] : [];
    });
  }

  #of(adapter: Adapter): Retention | undefined {
    return adapter.upkeep?.retention?.(this.#host, (path): Settings | undefined => {
      try {
        return parseSettings(this.#drafts.read(path)?.toString() ?? '', path);
      } catch {
        // The agent goes by its defaults then.
        return undefined;
      }
    });
  }
}

/** What every `Retention.keep` amounts to. */
const KEPT_DAYS = 3650;

export function raiseRetention({ file, setting, keep }: Retention, drafts: Drafts): void {
  const text = drafts.read(file)?.toString() ?? '';
  let depth = 0;
  for (let holder: unknown = parseSettings(text, file); isSettings(holder) && depth < setting.length; depth++) {
    holder = holder[setting[depth]];
  }
  const value = setting.slice(depth).reduceRight((inner, key) => ({ [key]: inner }), keep);
  drafts.write(file, editSettings(text, file, [{ path: setting.slice(0, depth), value }]));
}
