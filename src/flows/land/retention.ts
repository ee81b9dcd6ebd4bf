import type { Host } from '../../base/host.ts';
import { editSettings, isSettings, parseSettings } from '../../base/settings/documents.ts';
import type { Adapter, Retention } from '../../session/adapter.ts';
import type { Drafts } from '../../session/extras/drafts.ts';

export const DAY_MS = 24 * 60 * 60 * 1000;
/** An agent that keeps sessions longer than this is not worth a warning. */
const LONG_ENOUGH_DAYS = 365;

/** When an agent's own clean-up would take what lands now, if it is not used before then. */
export interface CleanUp {
  agent: string;
  /** ISO 8601 date. */
  deletesOn: string;
  /** The file and setting that `keep` raises. */
  file: string;
  setting: string;
}

export function cleanUpsOf(host: Host, adapters: Adapter[]): [CleanUp, Retention][] {
  return adapters.flatMap((adapter): [CleanUp, Retention][] => {
    const retention = adapter.upkeep?.retention?.(host);
    if (!retention || retention.days > LONG_ENOUGH_DAYS) return [];
    const deletesOn = new Date(Date.now() + retention.days * DAY_MS).toISOString().slice(0, 10);
    return [
      [{ agent: adapter.name, deletesOn, file: retention.file, setting: retention.setting.join('.') }, retention],
    ];
  });
}

export function raiseRetention({ file, setting, keep }: Retention, drafts: Drafts): void {
  const text = drafts.read(file)?.toString() ?? '';
  let depth = 0;
  for (let holder: unknown = parseSettings(text, file); isSettings(holder) && depth < setting.length; depth++) {
    holder = holder[setting[depth]];
  }
  const value = setting.slice(depth).reduceRight((inner, key) => ({ [key]: inner }), keep);
  drafts.write(file, editSettings(text, file, [{ path: setting.slice(0, depth), value }]));
}
