import { readFileSync } from 'node:fs';
import { BatonError, DamagedBundleError } from '../../base/errors.ts';
import { workTreeOf } from '../../base/git.ts';
import type { Host } from '../../base/host.ts';
import { type Manifest, projectAt } from '../../bundle/manifest.ts';
import type { Change } from '../../journal/changes.ts';
import type { Stage } from '../../journal/stage.ts';
import { planWork, type WorkPlan } from '../../work/apply.ts';
import { type Parcel, readParcel } from '../../work/format.ts';
import { summariseWork } from '../../work/summary.ts';
import type { LandedWork } from '../../work/types.ts';
import { maskTexts } from '../masking.ts';
import { maskShownText } from '../shown-files.ts';
import type { Arrangement } from './arrangement.ts';
import type { PlannedChanges } from './operation.ts';
import type { Unpacked } from './unpack.ts';

export interface WorkOptions {
  /** Puts the sender's code in place. */
  apply?: boolean;
  /** Files of that code which may land although a program acts on them, by their paths in the checkout. */
  grants?: string[];
}

export interface PlannedWork {
  landed: LandedWork[];
  changes: Change[];
  /** The rules that send the sessions of a checkout to its new worktree. */
  map: string[];
  /** How many checkouts' code does not land whole. */
  remaining: number;
  /** The projects that the sender's code fits, so that there is nothing to fetch and no difference to point out. */
  settled: number[];
  /** Adds the check that git has not moved on. */
  guarded(planned: PlannedChanges): PlannedChanges;
}

/** By the index of the project. */
export function parcelsOf({ work }: Unpacked): Map<number, Parcel> {
  return new Map(
    [...work].map(([project, files]) => [
      project,
      readParcel(new Map([...files].map(([name, path]) => [name, readFileSync(path)]))),
    ]),
  );
}

/** A bundle packed with `--no-redact` holds secrets, and they still must not be printed. */
export function maskShownWork(host: Host, work: Pick<LandedWork, 'commits' | 'grants'>[]): void {
  maskShownText(host, { sessions: [], extras: work });
  const commits = work.flatMap((each) => each.commits);
  const subjects = maskTexts(
    host,
    commits.map(({ subject }) => subject),
  );
  for (const [at, commit] of commits.entries()) commit.subject = subjects[at];
}

export function planAllWork(
  { host, stage, manifest }: { host: Host; stage: Stage; manifest: Manifest },
  { placements }: Arrangement,
  unpacked: Unpacked,
  { apply = false, grants = [], trust = false }: WorkOptions & { trust?: boolean },
): PlannedWork {
  const plans: WorkPlan[] = [];
  const landed: LandedWork[] = [];
  const map: string[] = [];
  const settled: number[] = [];
  const taken = new Set<string>();
  const sessions = manifest.sessions.map(({ id }) => id);
  const allows = (path: string): boolean => trust || grants.includes(path);
  for (const [project, parcel] of parcelsOf(unpacked)) {
    const place = placements.get(project);
    if (!place) continue;
    const { path, git } = projectAt(manifest, project);
    const summary = summariseWork(path, parcel);
    try {
      const top = place.exists ? workTreeOf(place.to) : undefined;
      if (!top || top === host.home) {
        const advice = git?.remote ? `Clone ${git.remote}` : 'Make one with "git init"';
        throw new BatonError(`${place.to} is not a git checkout. ${advice}, and land the bundle there.`);
      }
      if (taken.has(top))
        throw new BatonError(`Other code in this bundle goes to ${top}. Give each its place with --map.`);
      taken.add(top);
      const plan = planWork(parcel, { host, stage, top, remote: git?.remote, sessions, apply, allows });
      plans.push(plan);
      settled.push(project);
      landed.push({ ...summary, ...plan.landed });
      if (apply && plan.landed.how === 'worktree') map.push(`${path}=${plan.landed.to}`);
    } catch (error) {
      if (!(error instanceof BatonError) || error instanceof DamagedBundleError) throw error;
      // Whoever asked for the code of a hand-off cannot go on without it. In an export it costs only itself.
      if (apply && manifest.kind === 'share')
        throw new BatonError(`${error.message}\nNothing was changed. Without --apply, the session lands alone.`);
      const nothing = { written: [], conflicts: [], grants: [], withheld: [], notes: [] };
      landed.push({ ...summary, ...nothing, status: 'blocked', reason: error.message });
    }
  }
  maskShownWork(host, landed);
  return {
    landed,
    changes: plans.flatMap(({ changes }) => changes),
    map,
    remaining:
      landed.length - plans.filter(({ landed }) => landed.status !== 'withheld' && landed.withheld.length === 0).length,
    settled,
    guarded: (planned) => ({
      ...planned,
      precondition() {
        for (const plan of [planned, ...plans]) plan.precondition?.();
      },
    }),
  };
}
