import { hash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { pathsBelow } from '../../base/disk.ts';
import type { Host } from '../../base/host.ts';
import type { Change } from '../../journal/changes.ts';
import { movePath } from '../../rewrite/index.ts';
import type { Adapter, ChangeContext, ProjectMove } from '../../session/adapter.ts';
import { refile, removeFiles } from '../../session/stores/moving.ts';
import { moveSettingKeys } from '../../session/stores/settings.ts';
import { familyOf, reading } from '../opencode/database.ts';
import { adapterFor } from '../opencode/index.ts';
import { dataDir, nativePath, type OpencodeSession, stateDir } from '../opencode/layout.ts';
import { hostFor, KILO } from '../opencode/product.ts';

// Kilo Code 7.7.9 has opencode's database. What it keeps beside that never travels, but is moved and removed.

const shared = adapterFor(KILO);
const on = hostFor(KILO);
const sha256 = (text: string): string => hash('sha256', text);

const storage = (host: Host): string => join(dataDir(on(host)), 'storage');

/** Holds a session's sandbox settings, in a file for each directory. */
const sandboxFolder = (host: Host, id: string): string =>
  join(dirname(stateDir(on(host))), 'kilo-sandbox-policy', sha256(id));

const schedulesOf = (host: Host, id: string): string[] =>
  ['wakeup', 'cron'].flatMap((kind) => pathsBelow(join(storage(host), kind, id)));

function removeSideFiles(id: string, host: Host): Change[] {
  const family = reading(on(host), (reader) => familyOf(reader, id)) ?? [];
  return removeFiles(
    family.flatMap((member) => [
      join(storage(host), 'session_diff', `${member}.json`),
      ...schedulesOf(host, member),
      // The state folder does not follow a store that is given by its root.
      ...(host.store?.root ? [] : pathsBelow(sandboxFolder(host, member))),
    ]),
  );
}

/** Without its sandbox file, a session that was confined would go on under the default settings. */
function moveSideFiles(move: ProjectMove, { host, stage }: ChangeContext): Change[] {
  const sessions = reading(on(host), (reader) => reader.query('SELECT id, directory FROM session').all()) ?? [];
  return sessions.flatMap(({ id, directory }) => {
    const from = nativePath(directory);
    const to = movePath(from, move.from, move.to);
    if (!to) return [];
    const policy = (place: string): string => join(sandboxFolder(host, id), `${sha256(place)}.json`);
    return [
      ...(existsSync(policy(to)) ? [] : refile(policy(from), policy(to))),
      ...schedulesOf(host, id).flatMap((path) =>
        moveSettingKeys(path, [], move, stage, ([key]) => key === 'directory'),
      ),
    ];
  });
}

export const adapter: Adapter<OpencodeSession> = {
  ...shared,
  support: {
    ...shared.support,
    limits: [
      ...shared.support.limits,
      'The editor extensions were not run.',
      'Once a session has been compacted, Kilo Code sends its model no image from before the latest prompt.',
    ],
  },
  upkeep: {
    ...shared.upkeep,
    move: async (move, context) => [...(await shared.upkeep.move(move, context)), ...moveSideFiles(move, context)],
    remove: (session, context) => [
      ...shared.upkeep.remove(session, context),
      ...removeSideFiles(session.id, context.host),
    ],
  },
};
