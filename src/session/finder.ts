import { groupBy } from '../base/groups.ts';
import type { Host } from '../base/host.ts';
import type { Adapter, Session } from './adapter.ts';

export type Finder = (id: string) => Session | undefined;

/** Each search walks the whole store, so after this many, one full listing is cheaper. */
const SINGLE_SEARCHES = 4;

/** Finds an agent's sessions by id, for as long as one plan takes to make. */
export function finderIn(host: Host, { store }: Adapter): Finder {
  let searches = 0;
  let all: Map<string, Session[]> | undefined;
  return (id) => {
    if (++searches <= SINGLE_SEARCHES) return store.list(host, (candidate) => candidate === id)[0];
    all ??= groupBy(
      store.list(host, () => true),
      (session) => session.id,
    );
    return all.get(id)?.[0];
  };
}
