import { splitSessionFile } from '../../bundle/names.ts';
import { fromTextLines, toTextLines } from '../../jsonl/lines.ts';
import { createLocaliser, type PathMap, type Rewriter, type Root } from '../../rewrite/index.ts';

/** What the sender's roots become. */
export interface Destination {
  targets: Root[];
  maps?: PathMap[];
}

export interface Localising {
  roots: Root[];
  destinations: Destination[];
  /** For a session's folder or an extra file, its destination if that is not the first. */
  exceptions: Map<string, number>;
}

/** Finds the localiser for a file of the bundle. */
export function localisers({ roots, destinations, exceptions }: Localising): (file: string) => Rewriter {
  const made: Rewriter[] = [];
  return (file) => {
    const index = exceptions.get(splitSessionFile(file).folder) ?? 0;
    made[index] ??= createLocaliser(roots, destinations[index].targets, destinations[index].maps);
    return made[index];
  };
}

export function localisedText(text: string, localise: Rewriter): string {
  return fromTextLines(localise(toTextLines([text]), 'json'))[0];
}
