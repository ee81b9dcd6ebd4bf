import type { Adapter, ChangeContext } from '../../agents/adapter.ts';
import { digestOf } from '../../agents/shared/lineage.ts';
import { removeFiles } from '../../agents/shared/moving.ts';
import { BatonError, BusyError, errorMessage } from '../../errors.ts';
import type { Host } from '../../host.ts';
import type { Change } from '../../store/changes.ts';
import type { Job } from './batch.ts';
import { conversationIn, fingerprints, sharedStart } from './compare.ts';
import type { Lookup } from './converter.ts';
import type { Source } from './sources.ts';

/** The removal of a source, which holds only while the source is as it was when this was made. */
export class Removal {
  private readonly host: Host;
  private readonly source: Source;
  private readonly state: string;

  constructor(host: Host, source: Source) {
    [this.host, this.source] = [host, source];
    this.state = this.look();
  }

  /** @throws BatonError with the reason why the source must stay. */
  changes({ stage }: Pick<ChangeContext, 'stage'>): Change[] {
    const { adapter, session, file } = this.source;
    // Made first: the commit notices whatever changes after this.
    const changes = file ? removeFiles([file]) : adapter.remove(session, { host: this.host, stage });
    if (this.look() !== this.state) throw new BatonError('It changed during the conversion. Convert it again.');
    return changes;
  }

  private look(): string {
    const { adapter, session, file } = this.source;
    if (!file && adapter.isOpen(this.host, session)) {
      throw new BusyError(`${adapter.label} has session ${session.id} open. Close it there, or leave out --move.`);
    }
    return JSON.stringify(adapter.files(this.host, session).map((each) => [each.name, digestOf(each)]));
  }
}

/** The conversion stands by now, so whatever goes wrong only keeps the source. */
export function keepSource({ entry }: Job, reason: unknown): void {
  entry.source.removed = false;
  entry.detail = `The source is kept. ${errorMessage(reason)}`;
}

/** Whether the target's store gives back the whole conversation. */
export function readBack(job: Job, target: Adapter, find: Lookup): boolean {
  const { arrival, prints, isWhole } = job.converted;
  try {
    const stored = fingerprints(conversationIn(target, find(arrival.id)?.files ?? []));
    if (sharedStart(prints, stored) === prints.length && isWhole()) return true;
    keepSource(job, `${target.label} does not give back all that was written.`);
  } catch (error) {
    keepSource(job, error);
  }
  return false;
}

/**
 * The changes that remove the sources. A plan sets a file's content once, so a source that edits the same index as
 * another waits for the next round, which is made after this one has been committed.
 */
export function* removalRounds(all: Job[], context: ChangeContext): Generator<{ jobs: Job[]; changes: Change[] }> {
  for (let waiting = all; waiting.length > 0; ) {
    const round: { jobs: Job[]; changes: Change[] } = { jobs: [], changes: [] };
    const touched = new Set<string>();
    waiting = waiting.filter((job) => {
      try {
        const changes = job.removal?.changes(context) ?? [];
        const paths = changes.flatMap((change) =>
          change.kind === 'replace' || change.kind === 'remove' ? change.path : [],
        );
        if (paths.some((path) => touched.has(path))) return true;
        for (const path of paths) touched.add(path);
        round.jobs.push(job);
        round.changes.push(...changes);
      } catch (error) {
        keepSource(job, error);
      }
      return false;
    });
    yield round;
  }
}
