import { readFileSync } from 'node:fs';
import type { Change, FileStamp } from '../../journal/changes.ts';
import { type Stage, stampOf } from '../../journal/stage.ts';

interface FileDraft {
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
    Object.assign(this.#of(path), { content: Buffer.from(content), mode });
  }

  changes(stage: Stage): Change[] {
    return [...this.#files].flatMap(([path, { before, original, content, mode }]): Change[] => {
      if (!content || original?.equals(content)) return [];
      const staged = stage.write(content);
      return [before ? { kind: 'replace', path, staged, before } : { kind: 'create', path, staged, mode }];
    });
  }

  #of(path: string): FileDraft {
    let draft = this.#files.get(path);
    if (!draft) {
      const before = stampOf(path);
      const original = before && readFileSync(path);
      draft = { before, original, content: original };
      this.#files.set(path, draft);
    }
    return draft;
  }
}
