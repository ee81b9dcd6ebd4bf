import { pathsBelow } from '../../base/disk.ts';
import { sameBytes } from '../../base/protobuf.ts';
import { plural } from '../../base/text.ts';
import type { Change } from '../../journal/changes.ts';
import type { Stage } from '../../journal/stage.ts';
import type { Problem, ProjectMove } from '../../session/adapter.ts';
import { removeFiles } from '../../session/stores/moving.ts';
import { changeRows } from '../../session/stores/tables.ts';
import { reviseIndexes } from './indexes.ts';
import { type AntigravitySession, conversationsIn, whyUnreadable } from './list.ts';
import { artifactsFolder, isInitialised, requireClosed, type Store } from './stores.ts';
import { readSummaryTable } from './summary-table.ts';
import { moveMetadata } from './trajectory.ts';

export function moveStore(store: Store, move: ProjectMove, stage: Stage): Change[] {
  const edits = conversationsIn(store, () => true).flatMap(({ path, outline }) => {
    const data = outline && moveMetadata(outline.metadata, move);
    if (!data || sameBytes(data, outline.metadata)) return [];
    const row = { table: 'trajectory_metadata_blob', key: { id: 'main' }, before: { data: outline.metadata } };
    return { path, changes: changeRows(path, [{ op: 'update', ...row, values: { data } }], stage) };
  });
  const changes = [...reviseIndexes(store, { move }, stage), ...edits.flatMap((edit) => edit.changes)];
  const paths = edits.map(({ path }) => path);
  if (changes.length > 0) requireClosed(store, paths);
  return changes;
}

export function remove({ store, id, path }: AntigravitySession, stage: Stage): Change[] {
  requireClosed(store, [path]);
  const files = [path, ...pathsBelow(artifactsFolder(store, id))];
  return [...removeFiles(files), ...reviseIndexes(store, { drop: id }, stage)];
}

export function problemsIn(store: Store): Problem[] {
  const conversations = conversationsIn(store, () => true);
  const problems = conversations.flatMap((each): Problem | [] => {
    const message = whyUnreadable(each);
    return message ? { session: each.id, message } : [];
  });
  const put = conversations.flatMap((each) => (each.outline && !each.isListed ? { ...each, ...each.outline } : []));
  if (put.length > 0 && isInitialised(store)) {
    problems.push({
      message: `${store.product.label} does not list ${plural(put.length, 'conversation')}, such as ${put[0].id}.`,
      repair({ stage }) {
        requireClosed(store, []);
        return reviseIndexes(store, { put }, stage);
      },
    });
  }
  const stored = new Set(conversations.map(({ id }) => id));
  // The IDE's list is left aside, since it is synchronised from other machines.
  const listed = store.summaries ? [...readSummaryTable(store.summaries).rows.keys()] : [];
  const gone = listed.filter((id) => !stored.has(id));
  return [
    ...problems,
    ...gone.map((session) => ({ session, message: 'It is listed, but its conversation file is gone.' })),
  ];
}
