import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { entriesOf } from '../../base/disk.ts';
import { BatonError } from '../../base/errors.ts';
import { readSettings } from '../../base/settings/documents.ts';
import { DatabaseError } from '../../base/sqlite.ts';
import { withFile } from '../../journal/files.ts';
import { readAt } from '../../jsonl/lines.ts';
import { fromFileUrl } from '../../rewrite/index.ts';
import { type Session, type SessionFile, TRANSCRIPT, UNKNOWN_PROJECT } from '../../session/adapter.ts';
import { fileAt, logOf } from '../../session/files.ts';
import { isUuid } from '../../session/ids.ts';
import { sessionAt } from '../../session/stores/logs.ts';
import { Scan } from '../../session/stores/scan.ts';
import { ARTIFACTS } from './format.ts';
import { annotatedTitle, latestPath } from './indexes.ts';
import { titlesInProfile } from './profile.ts';
import { artifactsFolder, conversationPath, type Store } from './stores.ts';
import { readSummaryTable, urisIn } from './summary-table.ts';
import { type Outline, readOutline, readSteps, workspaceIn } from './trajectory.ts';

export interface AntigravitySession extends Session {
  store: Store;
  path: string;
  /** Absent if the file cannot be read. */
  outline?: Outline;
  /** Whether one of the client's lists has it. */
  isListed: boolean;
  isSubagent: boolean;
}

/** With those of subagents, and those that cannot be read, so that none is passed over in silence. */
export function conversationsIn(
  store: Store,
  wanted: (id: string) => boolean,
  scan = new Scan(),
): AntigravitySession[] {
  const files = scan.entries(join(store.home, 'conversations')).flatMap(({ name }) => {
    const [id, ending] = [name.slice(0, -3), name.slice(-3)];
    const counts = ending === '.db' || (ending === '.pb' && !existsSync(conversationPath(store, id)));
    return counts && isUuid(id) && wanted(id) ? { id, path: join(store.home, 'conversations', name) } : [];
  });
  if (files.length === 0) return [];
  const rows = store.summaries ? readSummaryTable(store.summaries).rows : undefined;
  const titles = store.profile ? titlesInProfile(store.profile) : undefined;
  const latest = new Map(Object.entries(readSettings(latestPath(store)) ?? {}).map(([project, id]) => [id, project]));

  return files.flatMap(({ id, path }) => {
    const row = rows?.get(id);
    const session = scan.readFile(path, () =>
      describe(store, id, path, annotatedTitle(store, id) || row?.title || titles?.get(id)),
    );
    if (!session) return [];
    if (session.project === UNKNOWN_PROJECT)
      session.project = fromFileUrl(urisIn(row)[0] ?? '') ?? latest.get(id) ?? UNKNOWN_PROJECT;
    return { ...session, isListed: Boolean(row || titles?.has(id)), isSubagent: Boolean(row?.nesting_depth) };
  });
}

export function describe(store: Store, id: string, path: string, title?: string): AntigravitySession {
  const outline = isDatabase(path) ? outlineOf(path) : undefined;
  const project = workspaceIn(outline?.metadata) ?? UNKNOWN_PROJECT;
  const file = sessionAt(path, { id, agent: store.product.name, project, title: title || outline?.firstPrompt || '' });
  return {
    ...file,
    updatedAt: outline?.lastTime ?? file.updatedAt,
    store,
    outline,
    isListed: false,
    isSubagent: false,
  };
}

export function isDatabase(path: string): boolean {
  return withFile(path, 'r', (descriptor) => readAt(descriptor, 0, 15).toString('latin1') === 'SQLite format 3');
}

function outlineOf(path: string): Outline | undefined {
  try {
    return readOutline(path);
  } catch (error) {
    if (error instanceof DatabaseError) return undefined;
    throw error;
  }
}

export function whyUnreadable({ path, outline }: AntigravitySession): string | undefined {
  if (outline) return undefined;
  if (!path.endsWith('.pb')) return `${path} is damaged, or is not laid out as this baton expects.`;
  return `${path} is in an older format, which may be encrypted. Open it once in a current Antigravity, which upgrades it.`;
}

export function sessionFiles(session: AntigravitySession): SessionFile[] {
  const problem = whyUnreadable(session);
  if (problem) throw new BatonError(problem);
  const folder = artifactsFolder(session.store, session.id);
  const artifacts = entriesOf(folder).filter((entry) => entry.isFile() && entry.name.endsWith('.md'));
  return [
    logOf(TRANSCRIPT, () => readSteps(session.path)),
    ...artifacts.map(({ name }) => fileAt(`${ARTIFACTS}${name}`, join(folder, name))),
  ];
}
