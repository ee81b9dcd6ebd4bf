import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { filesBelow } from '../../base/disk.ts';
import type { Change } from '../../journal/changes.ts';
import { stampOf } from '../../journal/stage.ts';
import type { Json } from '../../jsonl/json.ts';
import { movePath } from '../../rewrite/index.ts';
import { type ChangeContext, type ProjectMove, TRANSCRIPT } from '../../session/adapter.ts';
import { fileAt } from '../../session/files.ts';
import { mentions, movingSessions } from '../../session/stores/logs.ts';
import { editLog, refile } from '../../session/stores/moving.ts';
import { moveSettingKeys } from '../../session/stores/settings.ts';
import { listFiles } from './list.ts';
import {
  asRecorded,
  isHash,
  MARKER,
  markersOf,
  Projects,
  projectFolder,
  projectHash,
  registryFile,
  trustFile,
} from './projects.ts';

/** A project keeps its slug. The registry and both markers have to agree on its path, or its sessions are lost. */
export function move(project: ProjectMove, context: ChangeContext): Change[] {
  const { host, stage } = context;
  const projects = new Projects(host, [project.from]);
  const edits = movingSessions(listFiles(host, Boolean, projects), project).flatMap(({ path }) => {
    if (!path.endsWith('.jsonl') || !mentions(fileAt(TRANSCRIPT, path), '"directories"')) return [];
    return editLog(path, (record) => moveDirectories(record.get('$set') ?? record, project), stage);
  });
  const folders = [...projects.owners].flatMap(([slug, owner]) => {
    const to = movePath(owner, project.from, project.to);
    if (to === undefined) return [];
    // Where Gemini CLI has been run at the destination, the slug that it has there wins.
    const other = isHash(slug) ? projectHash(to) : projects.find(to);
    if (other === undefined || other === slug)
      return markersOf(host, slug).flatMap((path) => remark(path, to, context));
    return merge(projectFolder(host, slug), projectFolder(host, other));
  });
  const recorded = { from: project.from, to: asRecorded(project.to) };
  return [
    ...edits,
    ...folders,
    ...moveSettingKeys(registryFile(host), ['projects'], recorded, stage),
    ...moveSettingKeys(trustFile(host), [], project, stage),
  ];
}

function remark(path: string, project: string, { stage }: ChangeContext): Change[] {
  const before = stampOf(path);
  return before ? [{ kind: 'replace', path, staged: stage.write(asRecorded(project)), before }] : [];
}

/** Of what both have, such as a prompt history, each keeps its own. A clash of sessions is refused. */
function merge(from: string, to: string): Change[] {
  const moves = (name: string): boolean =>
    name.startsWith('chats/') || (name !== MARKER && !existsSync(join(to, name)));
  return filesBelow(from)
    .filter(moves)
    .flatMap((name) => refile(join(from, name), join(to, name)));
}

function moveDirectories(metadata: Json, { from, to }: ProjectMove): void {
  const directories = metadata
    .get('directories')
    ?.items()
    .flatMap((path) => path.string() ?? []);
  if (directories)
    metadata.set(
      'directories',
      directories.map((path) => movePath(path, from, to) ?? path),
    );
}
