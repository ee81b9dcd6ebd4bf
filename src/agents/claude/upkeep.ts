import { basename, dirname, join } from 'node:path';
import { BatonError } from '../../base/errors.ts';
import { normaliseRemote } from '../../base/git.ts';
import type { Host } from '../../base/host.ts';
import { isSettings, readSettings } from '../../base/settings/documents.ts';
import type { Change } from '../../journal/changes.ts';
import type { Json } from '../../jsonl/json.ts';
import { foldName, osOfPath, tailOf } from '../../rewrite/paths.ts';
import type { ChangeContext, ProjectMove, Repository } from '../../session/adapter.ts';
import type { LogAgent } from '../../session/stores/log-store.ts';
import { editLog, moveFields } from '../../session/stores/moving.ts';
import { Scan } from '../../session/stores/scan.ts';
import { cleanupPeriod, moveSettingKeys } from '../../session/stores/settings.ts';
import { knownByMarkers } from '../../session/stores/working-folders.ts';
import { visitedProjects } from './extras.ts';
import { type ClaudeSession, dataDir, folderName, globalConfig, projectsDir } from './layout.ts';
import { listSessions, logs } from './store.ts';

export const upkeep: LogAgent<ClaudeSession>['upkeep'] = {
  ...knownByMarkers(dataDir),
  move,
  repositoryOf,
  retention: (host, read) => cleanupPeriod(join(dataDir(host), 'settings.json'), read),
};

/** Claude Code notes where it has seen each GitHub repository. */
function repositoryOf(host: Host, { project }: ClaudeSession): Repository | undefined {
  const seen = readSettings(globalConfig(host))?.githubRepoPaths;
  const holds = (path: unknown): unknown => typeof path === 'string' && tailOf(project, path);
  const [name] = Object.entries(isSettings(seen) ? seen : {}).find(([, paths]) => [paths].flat().some(holds)) ?? [];
  return name ? { hasRemote: (url) => normaliseRemote(url) === `github.com/${name.toLowerCase()}` } : undefined;
}

function move(project: ProjectMove, context: ChangeContext): Change[] {
  const { host, stage, scan = new Scan() } = context;
  const history = join(dataDir(host), 'history.jsonl');
  const movePrompt = (record: Json): void => moveFields(record, ['project'], project);
  return [
    ...logs.move(project, context, {
      sessions: listSessions(host, undefined, scan),
      visited: visitedProjects(host),
      misfiledTo: (session, place) => newFolderOf(host, session, place),
    }),
    ...(scan.readFile(history, () => editLog(history, movePrompt, stage, { shared: true })) ?? []),
    ...moveSettingKeys(
      globalConfig(host),
      ['projects'],
      project,
      stage,
      ([top, , key]) => top === 'githubRepoPaths' || (top === 'projects' && key === 'activeWorktreeSession'),
      context.moveNotes,
    ),
  ];
}

/** Refuses a session whose present folder the naming rule does not give, since the new name would be a guess. */
function newFolderOf(host: Host, { id, project, path }: ClaudeSession, place: string): string {
  const folder = dirname(path);
  const spellings = [project, project.normalize('NFC'), project.normalize('NFD'), place];
  if (spellings.some((each) => foldName(folderName(each), host.os) === foldName(basename(folder), host.os))) {
    return join(projectsDir(host), folderName(place, osOfPath(place, host.os)));
  }
  throw new BatonError(
    `Claude Code files session ${id} of ${project} under ${basename(folder)}, which baton's naming rule does not ` +
      'reproduce, so it cannot tell where the session should go. Nothing was changed. Run "baton doctor".',
  );
}
