import { statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { pathsBelow, readText } from '../../base/disk.ts';
import { textAt } from '../../base/loose-json.ts';
import type { Change } from '../../journal/changes.ts';
import type { Stage } from '../../journal/stage.ts';
import { toBatches } from '../../jsonl/lines.ts';
import { DAMAGED_LINE } from '../../jsonl/records.ts';
import { movePath } from '../../rewrite/index.ts';
import { type ProjectMove, type SessionFile, TRANSCRIPT } from '../../session/adapter.ts';
import { putText } from '../../session/stores/landing.ts';
import { removeFiles } from '../../session/stores/moving.ts';
import { Scan } from '../../session/stores/scan.ts';
import { type Exported, type Message, recordsOf, sessionOf } from './exported.ts';
import { childLog, type OpencodeSession } from './layout.ts';
import { fromOldFile } from './old-messages.ts';
import { isSessionId } from './records.ts';

// Before its database, opencode kept each session, message and part in a JSON file of its own.

type Info = Exported['info'] & { id: string; parentID?: string };

/** A session in `storage/`, or in the still older `project/NAME/storage/`. */
export interface OldSession {
  info: Info;
  /** The file that `info` is from. */
  path: string;
  /** The folder of its messages. */
  messages: string;
  partsOf(message: string): string;
  children: OldSession[];
}

function documentsIn<T>(folder: string, scan: Scan): (T & { id: string })[] {
  return scan.entries(folder).flatMap(({ name }) => {
    const path = join(folder, name);
    const read = () => ({ ...JSON.parse(readText(path) ?? ''), id: basename(name, '.json') });
    return (name.endsWith('.json') && scan.readFile(path, read)) || [];
  });
}

function oldSessions(data: string, scan: Scan): OldSession[] {
  const storage = join(data, 'storage');
  const later = scan.folders(join(storage, 'session')).flatMap((folder) =>
    documentsIn<Info>(folder, scan).map((info) => ({
      info,
      path: join(folder, `${info.id}.json`),
      messages: join(storage, 'message', info.id),
      partsOf: (message: string) => join(storage, 'part', message),
    })),
  );
  const earlier = scan.folders(join(data, 'project')).flatMap((project) => {
    const root = join(project, 'storage', 'session');
    return documentsIn<Info>(join(root, 'info'), scan).map((info) => ({
      info,
      path: join(root, 'info', `${info.id}.json`),
      messages: join(root, 'message', info.id),
      partsOf: (message: string) => join(root, 'part', info.id, message),
    }));
  });
  const found = [...earlier, ...later].filter(({ info }) => isSessionId(info.id));
  const all = new Map(found.map((each): [string, OldSession] => [each.info.id, { ...each, children: [] }]));
  return [...all.values()].filter((session) => {
    const parent = all.get(session.info.parentID ?? '');
    parent?.children.push(session);
    return !parent;
  });
}

/** Those with a message, whose id is `wanted`. */
export function listOldSessions(
  data: string,
  agent: string,
  wanted: (id: string) => boolean,
  scan = new Scan(),
): OpencodeSession[] {
  return oldSessions(data, scan).flatMap((old) => {
    const { id, time } = old.info;
    const files = wanted(id) ? scan.entries(old.messages) : [];
    if (files.length === 0) return [];
    const sizeOf = (name: string): number =>
      scan.read(old.messages, () => statSync(join(old.messages, name)).size) ?? 0;
    // Parts are too many to visit in a listing.
    const bytes = files.reduce((sum, { name }) => sum + sizeOf(name), 0);
    const updatedAt = Number(time?.updated ?? time?.created) || statSync(old.messages).mtimeMs;
    return { ...sessionOf(agent, infoOf(old), updatedAt, bytes), old };
  });
}

/** The oldest sessions record their directory only in their replies. */
function infoOf({ info, messages }: OldSession): Info {
  if (textAt(info, 'directory')) return info;
  const all = documentsIn(messages, new Scan()).map(fromOldFile);
  return { ...info, directory: all.map((message) => textAt(message.info, 'path', 'cwd')).find(Boolean) };
}

const familyOf = (session: OldSession): OldSession[] => [session, ...session.children.flatMap(familyOf)];

export function moveOldSessions(data: string, { from, to }: ProjectMove, stage: Stage): Change[] {
  return oldSessions(data, new Scan())
    .flatMap(familyOf)
    .flatMap((session): Change[] => {
      const { info, path } = session;
      const directory = movePath(String(infoOf(session).directory), from, to);
      return directory ? putText(path, JSON.stringify({ ...info, directory }, null, 2), stage) : [];
    });
}

export function removeOldSession(session: OldSession): Change[] {
  const paths = familyOf(session).flatMap(({ path, messages, partsOf }) => [
    path,
    ...pathsBelow(messages).flatMap((message) => [message, ...pathsBelow(partsOf(basename(message, '.json')))]),
  ]);
  return removeFiles(paths);
}

export function oldSessionFiles(session: OldSession): SessionFile[] {
  return familyOf(session).map((member) => {
    const name = member === session ? TRANSCRIPT : childLog(member.info.id);
    return { name, read: () => toBatches(linesOf(member), name) };
  });
}

function* linesOf(session: OldSession): Generator<string> {
  const scan = new Scan();
  function* messages(): Generator<Message> {
    const all = documentsIn(session.messages, scan).map(fromOldFile);
    const dated = all.filter(({ info }) => info.time || scan.skip(info.id, 'it has no time'));
    for (const { info, parts } of dated.sort((a, b) => a.info.time.created - b.info.time.created)) {
      const apart = documentsIn<Message['parts'][number]>(session.partsOf(info.id), scan);
      yield { info, parts: apart.length > 0 ? apart : parts };
    }
  }
  for (const record of recordsOf({ info: infoOf(session), messages: messages() })) yield `${JSON.stringify(record)}\n`;
  yield DAMAGED_LINE.repeat(scan.skipped.size);
}
