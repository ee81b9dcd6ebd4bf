import { join } from 'node:path';
import { entriesOf } from '../../base/disk.ts';
import { BatonError } from '../../base/errors.ts';
import type { CreateFile } from '../../journal/changes.ts';
import { type Adapter, type Arrival, type LandContext, landingOf, type SessionFile } from '../../session/adapter.ts';
import type { Earlier } from './converter.ts';

/** A folder of converted sessions, one file each, that no agent is told about. */
export class OutFolder {
  readonly #folder: string;
  readonly #target: Adapter;
  readonly #context: LandContext;
  readonly #written = new Map<string, string>();

  constructor(folder: string, target: Adapter, context: LandContext) {
    if (!target.store.openTranscript) {
      throw new BatonError(`${target.label} has no portable transcript file. Use --target-root instead of --out.`);
    }
    this.#folder = folder;
    this.#target = target;
    this.#context = context;
  }

  pathOf(id: string): string | undefined {
    if (this.#written.has(id)) return this.#written.get(id);
    const entry = entriesOf(this.#folder).find(({ name }) => name.includes(id));
    return entry && join(this.#folder, entry.name);
  }

  /** A file that can no longer be read still keeps its name. */
  readonly find = (id: string): Earlier | undefined => {
    const path = this.pathOf(id);
    if (path === undefined) return undefined;
    const session = this.#target.store.openTranscript?.(path);
    return { files: session ? this.#target.store.files(this.#context.host, session) : [] };
  };

  write(arrival: Arrival): CreateFile {
    const [transcript] = arrival.files;
    const file: SessionFile = landingOf(this.#target).exportTranscript?.(arrival, this.#context) ?? {
      ...transcript,
      name: `${arrival.id}.jsonl`,
    };
    const path = join(this.#folder, file.name);
    this.#written.set(arrival.id, path);
    return { kind: 'create', path, staged: this.#context.stage.write(file.read()) };
  }
}
