import { existsSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import type { Host } from '../../base/host.ts';
import { textAt } from '../../base/loose-json.ts';
import { isAlive } from '../../base/processes.ts';
import { editSettings, replaceStrings, type Settings } from '../../base/settings/documents.ts';
import type { Change } from '../../journal/changes.ts';
import { movePath } from '../../rewrite/index.ts';
import type { ChangeContext, Problem, ProjectMove, Session, Upkeep } from '../../session/adapter.ts';
import { newestOf, sessionsIn } from '../../session/stores/logs.ts';
import { editFile, editText, removeFolder } from '../../session/stores/moving.ts';
import { Scan } from '../../session/stores/scan.ts';
import { knownByProcess, workingFolders } from '../../session/stores/working-folders.ts';
import type { Unmasking } from '../../session/unmasking.ts';
import { objectIn, readDocument, spelled } from './documents.ts';
import { writeSession } from './land.ts';
import { placesIn, placesOf, sessionsDir } from './layout.ts';
import {
  type ClineSession,
  deleteRows,
  list,
  listTasks,
  rowsOf,
  subagentsOf,
  taskFolders,
  transcriptOf,
  updateRows,
} from './store.ts';
import { historyIn, readHistory } from './tasks.ts';

/** The hub outlives its clients, in the folder of the first. */
const CLIENT = '^(?!.*--cline-hub-daemon)(\\S*/)?\\.?cline(\\.exe)?';
const processes = knownByProcess(new RegExp(`${CLIENT}( |$)`));

const manifestOf = (host: Host, id: string): Settings =>
  objectIn(new Scan().read('', () => readDocument(placesOf(host, id).manifest)));

/** Cline has no lock, and `--id` resumes a session in any folder. A manifest names the process of the first run. */
function isNamedAsOpen(host: Host, { id }: Session): boolean {
  const { status, pid } = manifestOf(host, id);
  if (/^(running|pending|idle)$/.test(String(status)) && isAlive(pid)) return true;
  return workingFolders(new RegExp(`${CLIENT} .*--id[ =]${id}( |$)`)).length > 0;
}

export const upkeep: Upkeep<ClineSession> = {
  isOpen: (host, session) => processes.isOpen(host, session) || isNamedAsOpen(host, session),
  isRunningIn: (host, folder) =>
    processes.isRunningIn(host, folder) ||
    sessionsIn(list(host), folder).some((session) => isNamedAsOpen(host, session)),
  move,
  rename,
  remove,
  unmask: (edits, context) => [...edits].flatMap(([session, each]) => unmask(session as ClineSession, each, context)),
  diagnose(host) {
    const sessions = list(host).filter(({ kind }) => kind === 'session');
    const newest = newestOf(sessions);
    const rows = new Map(rowsOf(host).map((row) => [row.session_id, row.messages_path]));
    return {
      version: newest && textAt(manifestOf(host, newest.id), 'metadata', 'sessionHistoryOrigin', 'version'),
      problems: sessions.flatMap((each) => misplacedTranscript(host, each, rows.get(each.id))),
    };
  },
};

const TASK_LOCATIONS = ['cwdOnTaskInitialization', 'shadowGitConfigWorkTree'];

function move({ from, to }: ProjectMove, context: ChangeContext): Change[] {
  const { host, stage, scan = new Scan() } = context;
  const moved = (path: unknown): string | undefined => (textAt(path) ? movePath(String(path), from, to) : undefined);
  const inFile = (path: string, edit: (text: string, path: string) => string): Change[] =>
    scan.readFile(path, () => editText(path, (text) => edit(text, path), stage)) ?? [];
  const moveManifest = (text: string, path: string): string =>
    replaceStrings(text, path, (value, place) =>
      /^(cwd|workspace_root)$/.test(place.join('.')) ? moved(value) : undefined,
    );
  function moveHistory(text: string, path: string): string {
    const tasks = readHistory(path);
    const places = tasks.flatMap((task) => TASK_LOCATIONS.flatMap((key) => (moved(task[key]) ? { task, key } : [])));
    for (const { task, key } of places) task[key] = moved(task[key]);
    return places.length > 0 ? JSON.stringify(tasks) : text;
  }
  const manifests = scan
    .folders(sessionsDir(host))
    .flatMap((folder) => inFile(placesIn(folder, basename(folder)).manifest, moveManifest));
  const histories = taskFolders(host).flatMap((folder) => inFile(historyIn(folder), moveHistory));
  const rows = updateRows(
    rowsOf(host),
    (row) => ({ cwd: moved(row.cwd), workspace_root: moved(row.workspace_root) }),
    context,
  );
  return [...manifests, ...histories, ...rows];
}

function rename(session: ClineSession, title: string, context: ChangeContext): Change[] {
  const { host, stage } = context;
  // A task's only title is its first prompt.
  if (session.kind === 'task')
    return writeSession(transcriptOf(session).read(), { ...session, title }, session.updatedAt, context);
  const { manifest } = placesOf(host, session.id);
  const rows = rowsOf(host, session.id).filter((row) => row.session_id === session.id);
  const retitled = (json: unknown): string => JSON.stringify({ ...JSON.parse(textAt(json) ?? '{}'), title });
  return [
    ...editText(
      manifest,
      (text) => editSettings(text, manifest, [{ path: ['metadata', 'title'], value: title }]),
      stage,
    ),
    ...updateRows(rows, (row) => ({ metadata_json: retitled(row.metadata_json) }), context),
  ];
}

/** A task of the same id goes too, or it would take the session's place. */
function remove({ id, path }: ClineSession, context: ChangeContext): Change[] {
  const transcripts = [path, ...listTasks(context.host, (each) => each === id).map((task) => task.path)];
  const files = [...new Set(transcripts.map((each) => dirname(each)))].flatMap(removeFolder);
  const entries = taskFolders(context.host).flatMap((folder) => {
    const tasks = new Scan().read(folder, () => readHistory(historyIn(folder))) ?? [];
    const others = tasks.filter((task) => String(task.id) !== id);
    return others.length < tasks.length ? editText(historyIn(folder), () => JSON.stringify(others), context.stage) : [];
  });
  return [...files, ...entries, ...deleteRows(id, context)];
}

function unmask(session: ClineSession, { edit, text }: Unmasking, context: ChangeContext): Change[] {
  const { host, stage } = context;
  const { manifest, compaction } = placesOf(host, session.id);
  const edited = (json: string): string => edit(Buffer.from(json)).toString();
  // Its hash is of the masked messages.
  const withoutHash = (json: string): string => spelled({ ...JSON.parse(edited(json)), source_prefix_hash: undefined });
  const documents = [session.path, manifest, ...subagentsOf(session).map(([, path]) => path)];
  return [
    ...documents.flatMap((path) => editFile(path, edit, stage)),
    ...(new Scan().read(compaction, () => editText(compaction, withoutHash, stage)) ?? []),
    ...updateRows(
      rowsOf(host, session.id),
      ({ prompt, metadata_json }) => ({
        prompt: textAt(prompt) && text(String(prompt)),
        metadata_json: textAt(metadata_json) && edited(String(metadata_json)),
      }),
      context,
    ),
  ];
}

/** A data folder that was copied by hand still names its old place. */
function misplacedTranscript(host: Host, { id }: ClineSession, inRow: unknown): Problem[] {
  const { manifest, messages, compaction } = placesOf(host, id);
  const stored = manifestOf(host, id);
  if (!existsSync(manifest) || [stored.messages_path, inRow ?? messages].every((path) => existsSync(String(path))))
    return [];
  const edits = [{ path: ['messages_path'], value: messages }];
  if (textAt(stored.compaction_path)) edits.push({ path: ['compaction_path'], value: compaction });
  const mended = (text: string): string => editSettings(text, manifest, edits);
  return [
    {
      session: id,
      message: `Cline looks for its transcript elsewhere than in ${messages}, and so does not find it.`,
      repair: (context) => [
        ...editText(manifest, mended, context.stage),
        ...updateRows(rowsOf(host, id), (row) => (row.session_id === id ? { messages_path: messages } : {}), context),
      ],
    },
  ];
}
