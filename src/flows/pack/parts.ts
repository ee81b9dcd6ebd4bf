import { entryName } from '../../bundle/names.ts';
import { syntaxOf } from '../../formats.ts';
import type { Part } from '../../pipeline/pack-tasks.ts';
import type { SpooledFile } from './draft.ts';

export function* partsOf(files: SpooledFile[]): Generator<Part> {
  for (const { name, extents } of files) {
    for (const [part, extent] of extents.entries()) {
      yield { ...extent, name: entryName(name, part, extents.length), syntax: syntaxOf(name) };
    }
  }
}
