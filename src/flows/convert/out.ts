import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { entriesOf } from '../../base/disk.ts';
import { BatonError } from '../../base/errors.ts';
import { type Adapter, type Arrival, type ArrivalChanges, type LandContext, landingOf } from '../../session/adapter.ts';
import { fileAt } from '../../session/files.ts';
import { withIds } from '../../session/ids.ts';

/** A folder of converted sessions, one file each, that no agent is told about. */
export class OutFolder {
  /** The target, with this folder for its store. */
  readonly adapter: Adapter;
  readonly #folder: string;
  readonly #written = new Map<string, string>();

  constructor(folder: string, target: Adapter) {
    const { store } = target;
    if (!store.openTranscript) {
      throw new BatonError(`${target.label} has no portable transcript file. Use --target-root instead of --out.`);
    }
    this.#folder = folder;
    const { isId, deriveId, resumeCommand } = landingOf(target);
    const stored = () => entriesOf(folder).flatMap(({ name }) => this.#open(target, join(folder, name)));
    this.adapter = {
      ...target,
      upkeep: undefined,
      store: { ...store, list: (_host, wanted) => stored().filter(({ id }) => wanted(id)) },
      landing: {
        ...{ isId, deriveId, resumeCommand },
        land: (arrivals, context) => ({ sessions: arrivals.map((arrival) => this.#write(target, arrival, context)) }),
      },
    };
  }

  pathOf(id: string): string | undefined {
    if (this.#written.has(id)) return this.#written.get(id);
    const entry = entriesOf(this.#folder).find(({ name }) => name.includes(id));
    return entry && join(this.#folder, entry.name);
  }

  /** The folder may hold anything else. */
  #open({ store }: Adapter, path: string) {
    try {
      return store.openTranscript?.(path) ?? [];
    } catch {
      return [];
    }
  }

  #write(target: Adapter, arrival: Arrival, context: LandContext): ArrivalChanges['sessions'][number] {
    if (arrival.local) return { changes: [] };
    const { id, sourceId } = arrival;
    const { stage } = context;
    const ids = new Map([[sourceId, id]]);
    const files = arrival.files.map((file) =>
      id === sourceId ? file : { ...file, ...fileAt(file.name, stage.write(withIds(file, ids).read())) },
    );
    const file = landingOf(target).exportTranscript?.({ ...arrival, sourceId: id, files }, context) ?? {
      ...files[0],
      name: `${id}.jsonl`,
    };
    const path = join(this.#folder, file.name);
    if (existsSync(path)) return { changes: [], pending: `${path} is in the way, and cannot be read. Move it first.` };
    this.#written.set(id, path);
    return { changes: [{ kind: 'create', path, staged: stage.write(file.read()) }] };
  }
}
