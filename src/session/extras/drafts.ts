import { readFileSync } from 'node:fs';
import { realPath } from '../../base/disk.ts';
import type { Change, FileStamp } from '../../journal/changes.ts';
import { type Stage, stampOf } from '../../journal/stage.ts';
import { SETTINGS_FILE } from './references.ts';

interface FileDraft {
  path: string;
  before?: FileStamp;
  original?: Buffer;
  content?: Buffer;
  mode?: number;
}

/** Small files as a plan will leave them, so that several merges into one file become one change. */
export class Drafts {
  readonly #files = new Map<string, FileDraft>();

  read(path: string): Buffer | undefined {
    return this.#of(path).content;
  }

  /** `mode` counts only for a new file. */
  write(path: string, content: Buffer | string, mode?: number): void {
    Object.assign(this.#of(path), { content: Buffer.from(content) }, mode && { mode });
  }

  /** A file that `others` write is left to them. A plan, say, travels with its session and with the agent's folder. */
  changes(stage: Stage, others: Change[] = []): Change[] {
    const written = new Set(others.flatMap((change) => ('path' in change ? change.path : [])));
    return [...this.#files.values()].flatMap(({ path, before, original, content, mode }): Change[] => {
      if (!content || original?.equals(content) || written.has(path)) return [];
      const staged = stage.write(content);
      return [
        before
          ? { kind: 'replace', path, staged, before }
          : { kind: 'create', path, staged, mode, shared: SETTINGS_FILE.test(path) },
      ];
    });
  }

  #of(path: string): FileDraft {
    // A dotfile manager's links give one file two paths.
    const real = realPath(path);
    let draft = this.#files.get(real);
    if (!draft) {
      const before = stampOf(path);
      const original = before && readFileSync(path);
      draft = { path, before, original, content: original };
      this.#files.set(real, draft);
    }
    return draft;
  }
}
