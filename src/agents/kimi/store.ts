import { existsSync, readFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { entriesOf, unlessMissing } from '../../base/disk.ts';
import type { Host } from '../../base/host.ts';
import { textAt } from '../../base/loose-json.ts';
import { readSettings } from '../../base/settings/documents.ts';
import { firstRecord } from '../../jsonl/records.ts';
import { type SessionFile, type StagedFile, TRANSCRIPT, UNKNOWN_PROJECT } from '../../session/adapter.ts';
import { textOf, toDataUrl } from '../../session/content.ts';
import { fileAt, logOf, readHead } from '../../session/files.ts';
import { LogStore } from '../../session/stores/log-store.ts';
import { type LogSession, sessionAt, titleAmong } from '../../session/stores/logs.ts';
import type { Scan } from '../../session/stores/scan.ts';
import { folderAbove, isId, projectFolder, STATE, sessionsDir, subagentOf, wireIn } from './layout.ts';
import { isPrompt } from './records.ts';

export const logs = new LogStore({
  folders: (host, scan) => scan.folders(sessionsDir(host)).filter((folder) => !basename(folder).startsWith('.')),
  logs: ['*/agents/main/wire.jsonl'],
  describer: (_host, wanted) => (path, id) => (isId(id) && wanted(id) ? describe(path, id) : undefined),
  sideFiles: (_host, { path }) => ({
    [STATE]: stateBeside(path),
    'tool-output/': join(dirname(path), 'tasks'),
    'plans/': join(dirname(path), 'plans'),
    'checkpoints/': join(dirname(path), 'file-history'),
  }),
  placeFor(_host, { path }, name) {
    const subagent = subagentOf(name);
    return subagent && wireIn(folderAbove(path), subagent);
  },
  localFiles: ({ path }) => [folderAbove(path)],
  known: /^[^/]+\/(?!agents(\/main(\/wire\.jsonl)?)?$)/,
  opensLog: (record) => record.text('type') === 'metadata',
  projectFolder,
  locations: ['cwd'],
});

export const stateBeside = (wire: string): string => join(folderAbove(wire), STATE);

export function files(host: Host, session: LogSession, scan?: Scan): SessionFile[] {
  const folder = folderAbove(session.path);
  const subagents = entriesOf(join(folder, 'agents')).flatMap(({ name: agent }) => {
    const [name, wire] = [`subagents/${agent}.jsonl`, wireIn(folder, agent)];
    return subagentOf(name) && existsSync(wire) ? withMedia(name, wire) : [];
  });
  const beside = logs.files(host, session, scan).filter(({ name }) => name !== TRANSCRIPT && name !== STATE);
  // These two repeat prompts, which may have been undone. The title travels in the manifest.
  const { title, lastPrompt, ...state } = readSettings(stateBeside(session.path)) ?? {};
  return [withMedia(TRANSCRIPT, session.path), ...subagents, logOf(STATE, () => [state]), ...beside];
}

/** Returns undefined for a log that holds no prompt. */
function describe(path: string, id: string): LogSession | undefined {
  const prompt = firstRecord(readHead(path), (record) =>
    isPrompt(record) ? textOf(record.get('message')?.get('content')) : undefined,
  );
  if (prompt === undefined) return undefined;
  const state = readSettings(stateBeside(path));
  const project = textAt(state, 'cwd') ?? textAt(state, 'workDir') ?? UNKNOWN_PROJECT;
  return sessionAt(path, { id, agent: 'kimi', project, title: titleAmong(textAt(state, 'title'), prompt) });
}

/** Inside a string these quotes would be escaped, so text that only looks like a reference is left alone. */
const REFERENCE = /(?<="url":")(?:blobref:([\w.+/-]+);([\da-f]{64})|kimi-file:\/\/([\w-]+)(?:\?[\w=]*)?)(?=")/g;

/** A log with the images that Kimi Code keeps in files put back in place. It reads them there just as well. */
function withMedia(name: string, wire: string): StagedFile {
  function inline(reference: string, blobType?: string, hash?: string, fileId?: string): string {
    const [mediaType, path] = fileId ? pasted(wire, fileId) : [blobType, join(dirname(wire), 'blobs', String(hash))];
    const bytes = mediaType && path && unlessMissing(() => readFileSync(path));
    return mediaType && bytes ? toDataUrl(mediaType, bytes.toString('base64')) : reference;
  }
  return {
    name,
    path: wire,
    *read(scratch) {
      for (const batch of fileAt(name, wire).read(scratch)) {
        const refers = batch.includes('"blobref:') || batch.includes('"kimi-file://');
        yield refers ? Buffer.from(batch.toString('latin1').replace(REFERENCE, inline), 'latin1') : batch;
      }
    },
  };
}

function pasted(wire: string, fileId: string): [mediaType?: string, path?: string] {
  const folder = join(folderAbove(wire), 'media');
  const { key, mediaType } = readSettings(join(folder, 'meta', `${fileId}.json`)) ?? {};
  const isImage = typeof mediaType === 'string' && /^image\/[\w.+-]+$/.test(mediaType);
  return isImage && /^[\w-]+(\.\w+)?$/.test(String(key)) ? [mediaType, join(folder, String(key))] : [];
}
