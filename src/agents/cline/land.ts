import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { textAt } from '../../base/loose-json.ts';
import type { Settings } from '../../base/settings/documents.ts';
import type { Change } from '../../journal/changes.ts';
import { type Stage, stampOf } from '../../journal/stage.ts';
import { mapRecords } from '../../jsonl/records.ts';
import type {
  Arrival,
  ArrivalChanges,
  ArrivingFile,
  ChangeContext,
  LandContext,
  Session,
  SessionFile,
} from '../../session/adapter.ts';
import { gainedSince } from '../../session/lineage.ts';
import { chain, timesOf, withHeader } from '../../session/stores/landing.ts';
import { compactionOf, type Message, messagesIn, objectIn, readDocument, spelled } from './documents.ts';
import { MESSAGES, type Places, placesOf, subagentOf } from './layout.ts';
import { type ClineSession, deleteRows, NO_MODEL, transcriptOf } from './store.ts';

/** Shaped as Cline's own: a time in milliseconds, here a past one, and five characters. */
export function deriveId(seed: string): string {
  const hash = createHash('sha256').update(seed).digest();
  const letters = hash.readUIntBE(6, 6).toString(36).padStart(5, '0').slice(-5);
  return `${16e11 + (hash.readUIntBE(0, 6) % 1e11)}_${letters}`;
}

export function land(arrivals: Arrival<ClineSession>[], context: LandContext): ArrivalChanges {
  const times = timesOf(arrivals);
  const sessions = arrivals.map((arrival, index) => {
    const time = Math.round(times[index]);
    const places = placesOf(context.host, arrival.id);
    if (!arrival.local && holdsMessages(places.messages))
      return { changes: [], pending: `Cline has a session in ${places.folder} that baton cannot read. Move it away.` };
    const [transcript, ...others] = arrival.files;
    return {
      changes: [
        ...landTranscript(transcript, arrival, time, context),
        ...others.flatMap((file) => landSubagent(file, arrival.id, time, context)),
      ],
    };
  });
  return { sessions };
}

/** Cline leaves an empty transcript for a session that was never prompted. */
function holdsMessages(path: string): boolean {
  try {
    return messagesIn(readDocument(path), '').length > 0;
  } catch {
    return true;
  }
}

function landTranscript(
  file: ArrivingFile,
  arrival: Arrival<ClineSession>,
  time: number,
  context: LandContext,
): Change[] {
  const { id, local } = arrival;
  if (!local) return writeSession(file.read(), arrival, time, context, context.settings);
  const own = transcriptOf(local);
  const { lineage, mayComplete, inert } = file;
  const gained = mayComplete && gainedSince(own.read, inert.read, file.read);
  if (!gained && lineage.action !== 'append') return [];
  const added = lineage.action === 'append' ? lineage.added.read() : [];
  if (gained) return writeSession(chain(file.read(), gained), local, time, context, context.settings);
  // The extension too makes a session of a task that it continues.
  if (local.kind === 'task') return writeSession(chain(own.read(), added), local, time, context, context.settings);
  const places = placesOf(context.host, id);
  return writeMessages(parse(added, messagesIn(readDocument(places.messages), id)), places, id, time, context.stage);
}

interface Parsed {
  header: Settings;
  messages: Message[];
  compaction?: Settings;
}

/** Reads a log that follows `messages`. Cline keeps only the last compaction. */
function parse(batches: Iterable<Buffer>, messages: Message[] = []): Parsed {
  let header: Settings = {};
  let last: { record: Settings; covers: number } | undefined;
  for (const record of mapRecords(batches, (each) => each.parse() as Message)) {
    if (record.role) messages.push(record);
    else if (record.type === 'session') header = record;
    else last = { record, covers: messages.length };
  }
  const compaction = last && compactionOf(messages.slice(0, last.covers), last.record.messages, last.record.ts);
  return { header, messages, compaction };
}

/** Writes a log as a session, with a manifest of baton's own making unless Cline has one. */
export function writeSession(
  log: Iterable<Buffer>,
  { id, project, title }: Pick<Session, 'id' | 'project' | 'title'>,
  time: number,
  context: ChangeContext,
  chosen: LandContext['settings'] = {},
): Change[] {
  const { host, stage } = context;
  const [places, parsed] = [placesOf(host, id), parse(log)];
  const isNew = !holdsMessages(places.messages);
  const own = isNew ? {} : objectIn(readDocument(places.manifest));
  const named = (key: string): string => chosen[key] ?? textAt(parsed.header[key]) ?? textAt(own[key]) ?? NO_MODEL;
  const date = new Date(time).toISOString();
  const manifest = {
    version: 1,
    session_id: id,
    source: 'cli',
    pid: 0,
    started_at: date,
    ended_at: date,
    status: 'completed',
    interactive: true,
    cwd: project,
    workspace_root: project,
    enable_tools: true,
    enable_spawn: false,
    enable_teams: false,
    metadata: title ? { title } : {},
    messages_path: places.messages,
    ...own,
    provider: named('provider'),
    model: named('model'),
  };
  return [
    ...writeMessages(parsed, places, id, time, stage),
    put(places.manifest, manifest, stage),
    // The row of a session whose files were deleted would win over the manifest.
    ...(isNew ? deleteRows(id, context) : []),
  ];
}

function writeMessages(
  { messages, compaction }: Parsed,
  places: Places,
  id: string,
  time: number,
  stage: Stage,
): Change[] {
  const own = objectIn(readDocument(places.messages));
  const document = {
    version: 1,
    agent: 'lead',
    sessionId: id,
    ...own,
    updated_at: new Date(time).toISOString(),
    messages,
  };
  return [
    put(places.messages, document, stage, time),
    ...(compaction ? [put(places.compaction, compaction, stage)] : []),
  ];
}

function landSubagent(
  { name, read, lineage }: ArrivingFile,
  id: string,
  time: number,
  context: ChangeContext,
): Change[] {
  const agent = subagentOf(name);
  if (!agent || agent.toLowerCase() === id.toLowerCase()) return [];
  const path = join(placesOf(context.host, id).folder, agent + MESSAGES);
  if (existsSync(path) && lineage.action !== 'append') return [];
  const own = readDocument(path);
  const { messages } = parse(lineage.action === 'append' ? lineage.added.read() : read(), messagesIn(own, name));
  return [put(path, { version: 1, agent: 'subagent', ...objectIn(own), messages }, context.stage, time)];
}

function put(path: string, document: object, stage: Stage, mtimeMs?: number): Change {
  const [before, staged] = [stampOf(path), stage.write(spelled(document))];
  return before
    ? { kind: 'replace', path, staged, before, mtimeMs, shared: false }
    : { kind: 'create', path, staged, mtimeMs };
}

/** The log, with what the manifest would say in its header. */
export const exportTranscript = ({ id, project, title, files: [transcript] }: Arrival): SessionFile => ({
  ...withHeader(transcript, (header) => {
    for (const [key, value] of Object.entries({ cline_session_id: id, cwd: project, title })) header.set(key, value);
  }),
  name: `${id}.jsonl`,
});
