import { basename, dirname, join } from 'node:path';
import type { Host } from '../../base/host.ts';
import { type SessionFile, UNKNOWN_PROJECT } from '../../session/adapter.ts';
import type { LogSession } from '../../session/stores/logs.ts';
import { Scan } from '../../session/stores/scan.ts';
import { cliFiles, cliSession, STORE } from './cli.ts';
import { editorFiles, editorSessions } from './editor.ts';
import { acpDir, chatsDirs, databaseIn, isId, projectsDir, userFolders } from './layout.ts';
import { isTranscript, projectOf, transcriptFiles, transcriptSession, transcriptsIn } from './transcripts.ts';

/** One chat may be in several places, of which the fullest counts: the editor, the CLI, then a transcript. */
export function list(host: Host, wanted: (id: string) => boolean, scan = new Scan()): LogSession[] {
  const sessions = new Map<string, LogSession>();
  const hidden = new Set<string>();
  const isNew = (id: string): boolean => isId(id) && wanted(id) && !sessions.has(id) && !hidden.has(id);
  const add = (found: LogSession[] | LogSession = []): void => {
    for (const session of [found].flat()) sessions.set(session.id, session);
  };
  for (const path of userFolders(host).map(databaseIn))
    add(scan.readFile(path, () => editorSessions(path, isNew, scan, hidden)));
  const parents = [...chatsDirs(host).flatMap((chats) => scan.folders(chats)), acpDir(host)];
  for (const path of parents.flatMap((parent) => scan.folders(parent)).map((folder) => join(folder, STORE)))
    if (isNew(basename(dirname(path)))) add(scan.readFile(path, () => cliSession(path)));

  const known = [...new Set([...sessions.values()].map(({ project }) => project))];
  for (const folder of scan.folders(projectsDir(host))) {
    let project: string | undefined;
    for (const [id, path] of transcriptsIn(folder, scan)) {
      const fuller = sessions.get(id);
      if (!isNew(id) && fuller?.project !== UNKNOWN_PROJECT) continue;
      project ??= projectOf(host, folder, known) ?? UNKNOWN_PROJECT;
      add(fuller ? { ...fuller, project } : scan.readFile(path, () => transcriptSession(path, project)));
    }
  }
  return [...sessions.values()];
}

export function files(_host: Host, session: LogSession, scan?: Scan): SessionFile[] {
  if (session.path.endsWith('.vscdb')) return editorFiles(session);
  return basename(session.path) === STORE ? cliFiles(session) : transcriptFiles(session, scan);
}

export function openTranscript(path: string): LogSession | undefined {
  if (basename(path) === STORE) return cliSession(path);
  return isTranscript(path) ? transcriptSession(path) : undefined;
}
