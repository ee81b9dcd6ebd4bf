import { tailOf } from '../../rewrite/index.ts';
import { workingFolders } from '../../session/stores/working-folders.ts';
import { reading } from './database.ts';
import type { OpencodeSession } from './layout.ts';
import type { ProductHost } from './product.ts';

/** The directories in which the program runs with `argument` somewhere on its command line. */
const foldersOf = ({ product }: ProductHost, argument = ''): string[] =>
  workingFolders(new RegExp(String.raw`^(\S*/)?\.?${product.name}(\.exe)?( |$).*${argument}`));

export function isRunningIn(host: ProductHost, folder: string): boolean {
  return foldersOf(host).some((cwd) => tailOf(cwd, folder, host.os));
}

/**
 * opencode reads the rows anew for each prompt, so it may run meanwhile. A session counts as open if opencode was
 * started on it or is in the middle of a reply.
 */
export function isOpen(host: ProductHost, { id, project }: OpencodeSession): boolean {
  const isOnIt = foldersOf(host, id).some((cwd) => tailOf(cwd, project, host.os));
  return isOnIt || (isInMidReply(host, id) && foldersOf(host).length > 0);
}

/** A reply that was cut off stays unfinished for ever. */
const LONGEST_REPLY_MS = 30 * 60 * 1000;

/** One that arrived unfinished has no events here. */
function isInMidReply(host: ProductHost, id: string): boolean {
  const sql = `SELECT 1 FROM event_sequence, (SELECT * FROM message WHERE session_id = ? ORDER BY time_created DESC LIMIT 1)
    WHERE aggregate_id = session_id AND time_created > ? AND json_valid(data) AND data ->> '$.time.completed' IS NULL`;
  const since = Date.now() - LONGEST_REPLY_MS;
  return Boolean(reading(host, (reader) => reader.has('event_sequence') && reader.query(sql).get(id, since)));
}
