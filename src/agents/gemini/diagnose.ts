import { basename, dirname, join } from 'node:path';
import type { Host } from '../../base/host.ts';
import { type Diagnosis, type Problem, UNKNOWN_PROJECT } from '../../session/adapter.ts';
import type { LogSession } from '../../session/stores/logs.ts';
import { refile } from '../../session/stores/moving.ts';
import { listFiles, listSessions, slugOf } from './list.ts';
import { isHash, MARKER, Projects, projectFolder } from './projects.ts';
import { retention } from './retention.ts';

export function diagnose(host: Host): Diagnosis {
  const projects = new Projects(host);
  const sessions = listSessions(host, Boolean);
  const problems = sessions.flatMap(({ id, project, path }): Problem[] => {
    const slug = slugOf(path);
    if (project === UNKNOWN_PROJECT) {
      const message = `Nothing says which project ${dirname(dirname(path))} is for. Put its path in ${MARKER} there.`;
      return isHash(slug) ? [] : [{ session: id, message }];
    }
    const expected = projects.slugFor(project);
    if (slug === expected) return [];
    const message = `It is filed under ${slug}, but in ${project} Gemini CLI looks under ${expected}.`;
    return [
      {
        session: id,
        message,
        repair: () => refile(path, join(projectFolder(host, expected), 'chats', basename(path))),
      },
    ];
  });
  return { problems: [...problems, ...(retention(host) ? endangered(sessions, listFiles(host, Boolean)) : [])] };
}

/** When a file expires, Gemini CLI also deletes the others in its folder whose names end alike. */
function endangered(sessions: LogSession[], files: LogSession[]): Problem[] {
  const groupOf = (path: string): string => `${dirname(path)} ${/-(\w{8})\.jsonl?$/.exec(path)?.[1] ?? path}`;
  const oldest = new Map(files.sort((a, b) => b.updatedAt - a.updatedAt).map((file) => [groupOf(file.path), file]));
  return sessions.flatMap(({ id, path, updatedAt }) => {
    const other = oldest.get(groupOf(path));
    if (!other || other.updatedAt >= updatedAt) return [];
    const message = `Gemini CLI will delete it along with the older ${basename(other.path)}, whose name ends alike.`;
    return [
      { session: id, message, repair: other.id === id ? () => refile(other.path, `${other.path}.old`) : undefined },
    ];
  });
}
