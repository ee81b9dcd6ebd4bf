import { basename, dirname, extname, join, parse } from 'node:path';
import { isFolder, readText } from '../../base/disk.ts';
import type { Host } from '../../base/host.ts';
import { parsed, textAt } from '../../base/loose-json.ts';
import { readBatches } from '../../jsonl/lines.ts';
import { type SessionFile, TRANSCRIPT, UNKNOWN_PROJECT } from '../../session/adapter.ts';
import { readHead } from '../../session/files.ts';
import { itemLog } from '../../session/item-log.ts';
import { type LogSession, sessionAt } from '../../session/stores/logs.ts';
import { Scan } from '../../session/stores/scan.ts';
import { isId, keyOf } from './layout.ts';
import { entriesOf, firstPrompt } from './messages.ts';

// Both programs leave a transcript of each chat. It lacks results and times, so it is read only if nothing else is there.

const idOf = (path: string): string => basename(path, extname(path));

/** By id. `folder` is one of those in `projects`. */
export function transcriptsIn(folder: string, scan: Scan): Map<string, string> {
  const parent = join(folder, 'agent-transcripts');
  const paths = scan
    .entries(parent)
    .map((entry) => join(parent, entry.name, entry.isDirectory() ? `${entry.name}.jsonl` : ''));
  const inOrder = ['.txt', '.jsonl'].flatMap((ending) => paths.filter((path) => path.endsWith(ending)));
  return new Map(inOrder.filter((path) => isId(idOf(path))).map((path) => [idOf(path), path]));
}

function* linesOf(batches: Iterable<Buffer>): Generator<string> {
  for (const batch of batches)
    yield* new TextDecoder()
      .decode(batch)
      .replace(/\r?\n$/, '')
      .split(/\r?\n/);
}

function* messagesIn(path: string, batches: Iterable<Buffer>): Generator<unknown> {
  if (path.endsWith('.txt')) yield* plainMessages(linesOf(batches));
  else for (const line of linesOf(batches)) if (line.trim()) yield parsed(line);
}

/** Older transcripts are text, in which a line names each speaker. Tool activity stays part of the reply. */
function* plainMessages(lines: Iterable<string>): Generator<unknown> {
  let message: { role: string; content: string } | undefined;
  for (const line of lines) {
    const role = /^(user|assistant):$/.exec(line)?.[1];
    if (role && message) yield message;
    if (role) message = { role, content: '' };
    else if (message) message.content += `${line}\n`;
  }
  if (message) yield message;
}

export function transcriptSession(path: string, project = UNKNOWN_PROJECT): LogSession | undefined {
  const title = firstPrompt(messagesIn(path, readHead(path)));
  return title === undefined ? undefined : sessionAt(path, { id: idOf(path), agent: 'cursor', project, title });
}

/** Other agents' logs have roles too, but none has a role beside a `message` that has none. */
export function isTranscript(path: string): boolean {
  const [line = ''] = /\.(jsonl|txt)$/.test(path) ? linesOf(readHead(path)) : [];
  return path.endsWith('.txt') ? line === 'user:' : /^\{\s*"role":\s*"user",\s*"message":\s*\{\s*"content"/.test(line);
}

export function transcriptFiles({ path, id }: LogSession, scan = new Scan()): SessionFile[] {
  const log = (name: string, file: string): SessionFile =>
    itemLog(name, () => entriesOf(id, messagesIn(file, readBatches(file))));
  const folder = join(dirname(path), 'subagents');
  const subagents = basename(dirname(path)) === id ? scan.entries(folder).filter((entry) => entry.isFile()) : [];
  return [log(TRANSCRIPT, path), ...subagents.map(({ name }) => log(`subagents/${name}`, join(folder, name)))];
}

/** A folder's name cannot be turned back into a path, so the disk is searched for one that gives it. */
export function projectOf(host: Host, folder: string, known: string[]): string | undefined {
  const key = basename(folder).toLowerCase();
  // A folder on the way that cannot be read is no fault of the store's.
  const scan = new Scan();
  function search(parent: string): string | undefined {
    for (const child of scan.folders(parent)) {
      const own = keyOf(child).toLowerCase();
      if (own === key && isFolder(child)) return child;
      const found = keyOf(basename(child)) && key.startsWith(`${own}-`) && search(child);
      if (found) return found;
    }
    return undefined;
  }
  const trusted = scan.read(folder, () =>
    textAt(parsed(readText(join(folder, '.workspace-trusted'))), 'workspacePath'),
  );
  const top = host.os === 'windows' ? `${key[0].toUpperCase()}:\\` : parse(host.home).root;
  return trusted ?? known.find((project) => keyOf(project).toLowerCase() === key) ?? search(top);
}
