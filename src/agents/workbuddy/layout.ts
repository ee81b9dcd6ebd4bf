import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Host } from '../../base/host.ts';

// Where WorkBuddy 5.7.6 and its engine, CodeBuddy Code 2.117.0, keep things.

export function dataDir({ store, env, home }: Host): string {
  const named = store?.root ?? env.WORKBUDDY_CONFIG_DIR?.trim();
  if (named) return named;
  const homes = [join(home, '.workbuddy'), join(home, '.workbuddy-ai')];
  const having = (entry: string): string | undefined => homes.find((folder) => existsSync(join(folder, entry)));
  return having('projects') ?? having('workbuddy.db') ?? homes[0];
}

export function databasePath(host: Host): string {
  return join(dataDir(host), 'workbuddy.db');
}

export function projectsDir(host: Host): string {
  return join(dataDir(host), 'projects');
}

export function folderName(project: string): string {
  return project.replace(/[/\\:-]+/g, '-').replace(/^-|-$/g, '');
}

export function projectFolder(host: Host, project: string): string {
  return join(projectsDir(host), folderName(project));
}
