import type { ManifestRoot } from '../bundle/manifest.ts';
import type { Adapter, SessionFile } from './adapter.ts';

/** A session of an inspected bundle, as it would land without `--trust` but in the sender's paths. */
export interface ReadableSession {
  summary: {
    id: string;
    agent: string;
    project: string;
    title: string;
    updatedAt: string;
    turns: number;
    bytes: number;
  };
  adapter: Adapter;
  files: SessionFile[];
}

/** What a view shows. A secret that is still in the bundle reads as a mask whose kind starts with `exposed-`. */
export interface Readable {
  sessions: ReadableSession[];
  extras: SessionFile[];
  roots: ManifestRoot[];
}
