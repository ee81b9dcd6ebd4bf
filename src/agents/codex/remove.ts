import { BatonError } from '../../base/errors.ts';
import type { Change } from '../../journal/changes.ts';
import type { ChangeContext } from '../../session/adapter.ts';
import { removeFiles } from '../../session/stores/moving.ts';
import { changeRows } from '../../session/stores/tables.ts';
import { databasesOf, forgetProjections, requireKnownIndex } from './database.ts';
import { dataDir } from './layout.ts';
import type { CodexSession } from './list.ts';
import { deleteThread } from './rows.ts';

/** With its reverts and subagents. Like Codex, it refuses while a fork rests on the thread. */
export function remove({ id, rollout, catalog: catalogOf }: CodexSession, { host, stage }: ChangeContext): Change[] {
  const catalog = catalogOf();
  if (catalog.rollouts.get(rollout.id)?.path !== rollout.path) return removeFiles([rollout.path]);
  const threads = [id, ...catalog.descendants(id).map(({ thread }) => thread)];
  const rollouts = threads.flatMap((thread) => catalog.threads.get(thread) ?? []);
  const [fork] = catalog.dependants(rollouts);
  if (fork) {
    throw new BatonError(
      `Codex thread ${fork.thread} was forked from ${id} and reads its history from there, so ${id} cannot be removed. ` +
        'Keep it, or remove the fork first.',
    );
  }
  const files = removeFiles(rollouts.map(({ path }) => path));
  if (catalog.root !== dataDir(host)) return files;
  const databases = databasesOf(host);
  const schema = requireKnownIndex(databases.index);
  const ids = rollouts.map((each) => each.id);
  return [
    ...files,
    ...changeRows(databases.index, schema ? threads.flatMap((thread) => deleteThread(thread, schema)) : [], stage),
    ...changeRows(databases.projection, forgetProjections(databases, ids), stage),
  ];
}
