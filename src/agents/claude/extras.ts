import { join } from 'node:path';
import { entriesOf, unlessMissing } from '../../base/disk.ts';
import { workTreeOf } from '../../base/git.ts';
import { type Host, namedIn } from '../../base/host.ts';
import { isSettings, readSettings } from '../../base/settings/documents.ts';
import { readBatches } from '../../jsonl/lines.ts';
import { mapRecords } from '../../jsonl/records.ts';
import { wholeCopyOf, wordsOf } from '../../session/extras/folders.ts';
import { type ExtraSource, extrasIn } from '../../session/extras/source.ts';
import { dataDir, globalConfig, projectFolder, projectsDir } from './layout.ts';

const inData = namedIn(dataDir);

const PREFERENCES = wordsOf(`theme editorMode verbose preferredNotifChannel autoCompactEnabled diffTool autoUpdates
  autoConnectIde todoFeatureEnabled fileCheckpointingEnabled respectGitignore`);

export const extras: ExtraSource[] = [
  { kind: 'memory', name: 'memory/', path: memoryOf, survey },
  { kind: 'history', ...inData('history.jsonl'), identity: ['timestamp', 'sessionId'], owner: { project: 'project' } },
  ...extrasIn(dataDir, { settings: 'settings.json settings.local.json keybindings.json' }),
  // The rest of this file is the login and the machine's identity.
  { kind: 'settings', name: 'claude.json', path: globalConfig, keys: ['projects', 'mcpServers', ...PREFERENCES] },
  ...extrasIn(dataDir, {
    instructions: 'CLAUDE.md rules/ output-styles/',
    commands: 'commands/ agents/ hooks/ statusline.sh statusline-command.sh',
    skills: 'skills/',
    login: '.credentials.json',
  }),
  wholeCopyOf(dataDir, {
    sessions: 'projects file-history tasks',
    // The backups are copies of .claude.json.
    logins: '.claude.json* backups',
    caches: `sessions session-env shell-snapshots rm-guard debug statsig telemetry ide local downloads image-cache
      stats-cache.json mcp-needs-auth-cache.json .last-cleanup`,
    checkouts: 'worktrees',
    inProject: 'CLAUDE.md CLAUDE.local.md .mcp.json .claude',
    visited: visitedProjects,
    accounts: { variable: 'CLAUDE_CONFIG_DIR', usual: '.claude' },
  }),
];

function memoryOf(host: Host, project: string): string {
  return join(projectFolder(host, project), 'memory');
}

function survey(host: Host, known: string[]): { placed: string[]; unplaced: string[] } {
  const folders = entriesOf(projectsDir(host)).map(({ name }) => join(projectsDir(host), name, 'memory'));
  const unplaced = new Set(folders.filter((folder) => entriesOf(folder).length > 0));
  for (const project of known)
    for (const owner of [project, workTreeOf(project) ?? project]) unplaced.delete(memoryOf(host, owner));
  if (unplaced.size === 0) return { placed: [], unplaced: [] };

  const placed = visitedProjects(host).filter((project) => unplaced.delete(memoryOf(host, project)));
  return { placed, unplaced: [...unplaced] };
}

/** Where Claude Code has been started, which it remembers after the sessions are gone. */
export function visitedProjects(host: Host): string[] {
  const configured = readSettings(globalConfig(host))?.projects;
  const history = readBatches(join(dataDir(host), 'history.jsonl'));
  const prompted = unlessMissing(() => [...mapRecords(history, (record) => record.text('project'))]) ?? [];
  return [...new Set([...Object.keys(isSettings(configured) ? configured : {}), ...prompted])];
}
