import { basename, dirname, join } from 'node:path';
import type { Host } from '../../base/host.ts';
import { firstRecord } from '../../jsonl/records.ts';
import { type Diagnosis, type Problem, UNKNOWN_PROJECT } from '../../session/adapter.ts';
import { readHead } from '../../session/files.ts';
import { refile } from '../../session/stores/moving.ts';
import { type ClaudeSession, projectFolder } from './layout.ts';
import { listSessions } from './list.ts';

export function diagnose(host: Host): Diagnosis {
  const sessions = listSessions(host, () => true).sort((a, b) => b.updatedAt - a.updatedAt);
  const version = sessions[0] && firstRecord(readHead(sessions[0].path), (record) => record.text('version'));
  return { version, problems: sessions.flatMap((session) => misfiled(host, session) ?? []) };
}

function misfiled(host: Host, { id, project, path }: ClaudeSession): Problem | undefined {
  const expected = projectFolder(host, project);
  if (project === UNKNOWN_PROJECT || dirname(path) === expected) return undefined;
  return {
    session: id,
    message: `It is filed under ${basename(dirname(path))}, so Claude Code does not list it in ${project}.`,
    repair: () => [basename(path), id].flatMap((name) => refile(join(dirname(path), name), join(expected, name))),
  };
}
