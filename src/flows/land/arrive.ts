import type { Host } from '../../base/host.ts';
import type { Controls } from '../../base/progress.ts';
import type { Source } from '../../carriers/source.ts';
import { Stage } from '../../journal/stage.ts';
import type { LandedWork } from '../../work/types.ts';
import { type FlowOptions, hostOf } from '../options.ts';
import { type Arrangement, type ArrangeOptions, arrange } from './arrangement.ts';
import { type Unpacked, type UnpackedSession, unpack } from './unpack.ts';
import type { PlannedWork, WorkOptions } from './work.ts';

export interface Arrived {
  arrangement: Arrangement;
  unpacked: Unpacked;
  work?: PlannedWork;
}

/** The commit flushes each file in any case, and for a smaller one the call costs more than the writing. */
const EARLY_FLUSH_BYTES = 128 * 1024;

/** Stages a bundle, and plans its code. If that goes to a new worktree, the sessions are staged again for there. */
export async function arrive(
  host: Host,
  source: Source,
  stage: Stage,
  options: ArrangeOptions & WorkOptions & Controls & { to?: string },
): Promise<Arrived> {
  const { signal, onProgress } = options;
  // An export's new sessions get no note, so an agent that keeps logs takes their files as they are.
  function onSession({ adapter, local, bytes, files }: UnpackedSession): void {
    const isLanding = source.manifest.kind === 'export' && !local && !options.to && adapter.landing?.storedLog;
    if (isLanding && bytes >= EARLY_FLUSH_BYTES) for (const { path } of files) stage.flushEarly(path);
  }
  async function staged(map = options.map): Promise<Arrived> {
    const arrangement = await arrange(host, source, { ...options, map });
    return { arrangement, unpacked: await unpack(source, { ...arrangement, stage, signal, onProgress, onSession }) };
  }
  const first = await staged();
  if (first.unpacked.work.size === 0) return first;
  const { planAllWork } = await import('./work.ts');
  const work = planAllWork({ host, stage, manifest: source.manifest }, first.arrangement, first.unpacked, options);
  return { ...(work.map.length > 0 ? await staged([...(options.map ?? []), ...work.map]) : first), work };
}

/** What `apply` would do with a bundle's code. It changes nothing. */
export async function previewWork(
  source: Source,
  options: ArrangeOptions & WorkOptions & FlowOptions,
): Promise<LandedWork[]> {
  const host = hostOf(options);
  const stage = new Stage(host, { dryRun: true });
  const { work } = await arrive(host, source, stage, { ...options, apply: false }).finally(() => stage.discard());
  return work?.landed ?? [];
}
