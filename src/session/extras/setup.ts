import type { Host } from '../../base/host.ts';
import { namedIn } from '../../base/places.ts';
import { words } from '../filtering.ts';
import type { ExtraSource } from './source.ts';

type Kind = 'settings' | 'instructions' | 'commands' | 'skills' | 'login';

/** Extras that have the same name in a bundle as in the agent's data folder, listed by kind. */
export function extrasIn(dataDir: (host: Host) => string, names: Partial<Record<Kind, string>>): ExtraSource[] {
  return (Object.keys(names) as Kind[]).flatMap((kind) =>
    [...words(names[kind] ?? '')].map((name) => ({ kind, ...namedIn(dataDir)(name) })),
  );
}
