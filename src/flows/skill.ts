import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadAdapter } from '../agents/index.ts';
import { readText } from '../base/disk.ts';
import { BatonError } from '../base/errors.ts';
import type { Change } from '../journal/changes.ts';
import { stampOf } from '../journal/stage.ts';
import { commitPlanned, planOnStage } from './land/operation.ts';
import { type FlowOptions, hostOf } from './options.ts';
import { installedAgents } from './programs.ts';

export interface SkillOptions extends FlowOptions {
  /** By default, every agent that is installed and takes skills. */
  agent?: string;
  dryRun?: boolean;
  /** Sees where the skill goes before anything changes, and may throw. */
  review?(skills: InstalledSkill[]): Promise<void>;
}

export interface InstalledSkill {
  agent: string;
  path: string;
  status: 'new' | 'updated' | 'unchanged';
}

/** Puts baton's skill where agents look for skills. `operation` is for `undo`, and absent if nothing changed. */
export async function installSkill(
  options: SkillOptions = {},
): Promise<{ skills: InstalledSkill[]; operation?: string }> {
  const host = hostOf(options);
  // Beside the folder of the built program.
  const skill = readFileSync(new URL('../skills/baton/SKILL.md', import.meta.url), 'utf8');
  const adapters = await Promise.all((options.agent ? [options.agent] : installedAgents(host)).map(loadAdapter));
  const skills = adapters.flatMap(({ name, store }): InstalledSkill[] => {
    const [folder] = store.extras.flatMap((extra) => (extra.kind === 'skills' ? extra.path(host) : []));
    if (!folder) return [];
    const path = join(folder, 'baton', 'SKILL.md');
    const there = readText(path);
    return [{ agent: name, path, status: there === undefined ? 'new' : there === skill ? 'unchanged' : 'updated' }];
  });
  if (skills.length === 0) throw new BatonError('No agent that takes skills was found. Name one with --agent.');
  await options.review?.(skills);
  if (options.dryRun) return { skills };

  return planOnStage(host, options, async (stage) => {
    const paths = new Set(skills.flatMap(({ path, status }) => (status === 'unchanged' ? [] : path)));
    const changes = [...paths].map((path): Change => {
      const [before, staged] = [stampOf(path), stage.write(skill)];
      return before ? { kind: 'replace', path, staged, before } : { kind: 'create', path, staged };
    });
    const request = { kind: 'install' as const, summary: "baton's skill", sessions: [] };
    const operation = await commitPlanned(host, request, { changes }, options);
    stage.discard();
    return { skills, operation };
  });
}
