import { basename, dirname } from 'node:path';
import { type Host, namedIn } from '../../base/host.ts';
import type { Adapter, Landing } from '../../session/adapter.ts';
import { wholeCopyOf } from '../../session/extras/folders.ts';
import type { ExtraSource } from '../../session/extras/source.ts';
import { fileAt } from '../../session/files.ts';
import { isUuid, uuidFrom } from '../../session/ids.ts';
import { sessionsIn } from '../../session/stores/logs.ts';
import { format } from './format.ts';
import { annotatedTitle } from './indexes.ts';
import { land, stageTrajectory } from './land.ts';
import { type AntigravitySession, conversationsIn, describe, isDatabase, sessionFiles } from './list.ts';
import { CLI, DESKTOP, type Product, signOfLife, storesOf } from './stores.ts';
import { moveStore, problemsIn, remove } from './upkeep.ts';

interface Particulars extends Pick<Landing, 'resumeCommand'> {
  version: string;
  extras(inData: ReturnType<typeof namedIn>): ExtraSource[];
}

function adapterFor(product: Product, { version, extras, resumeCommand }: Particulars): Adapter<AntigravitySession> {
  const stores = (host: Host) => storesOf(product, host);
  const dataDir = (host: Host): string => stores(host)[0].home;
  const adapter: Adapter<AntigravitySession> = {
    name: product.name,
    label: product.label,
    support: {
      version,
      realAgent: false,
      limits: [
        'Not tested against the real client: its format is private, and baton follows what others have documented.',
        'Only text and tool calls travel. Images, reasoning and steps that baton cannot decode stay, and are counted.',
      ],
    },
    store: {
      dataDir,
      extras: [
        ...extras(namedIn(dataDir)),
        wholeCopyOf(dataDir, {
          sessions: 'conversations annotations brain implicit *_summaries_proto.pb',
          logins: '*oauth-token*',
          caches: 'bin browser_recordings code_tracker context_state crashes daemon updater',
        }),
      ],
      list(host, wanted, scan) {
        // The IDE copies its conversations when it changes homes, and the copy in the first is the one that goes on.
        const seen = new Set<string>();
        const all = stores(host).flatMap((store) =>
          conversationsIn(store, (id) => wanted(id) && !seen.has(id) && Boolean(seen.add(id)), scan),
        );
        return all.filter(({ isSubagent }) => !isSubagent);
      },
      files: (_host, session) => sessionFiles(session),
      openTranscript(path) {
        if (!isDatabase(path)) return undefined;
        const name = basename(path, '.db');
        const [id, store] = [isUuid(name) ? name : uuidFrom(path), { product, home: dirname(dirname(path)) }];
        const session = describe(store, id, path, annotatedTitle(store, id));
        return session.outline?.source === product.source ? session : undefined;
      },
    },
    format,
    landing: {
      isId: isUuid,
      deriveId: uuidFrom,
      resumeCommand,
      land: (arrivals, context) => land(product, arrivals, context),
      exportTranscript: (arrival, { stage }) =>
        fileAt(`${arrival.id}.db`, stageTrajectory({ product, home: '' }, arrival, stage).staged),
    },
    upkeep: {
      isOpen: (_host, { store, path }) => signOfLife(store, [path]) !== undefined,
      isRunningIn: (host, from) =>
        sessionsIn(
          adapter.store.list(host, () => true),
          from,
        ).some((session) => adapter.upkeep?.isOpen(host, session)),
      move: (move, { host, stage }) => stores(host).flatMap((store) => moveStore(store, move, stage)),
      remove: (session, { stage }) => remove(session, stage),
      diagnose: (host) => ({ problems: stores(host).flatMap(problemsIn) }),
    },
  };
  return adapter;
}

export const cli = adapterFor(CLI, {
  version: '1.4.0',
  resumeCommand: (id) => ['agy', '--conversation', id],
  extras: (inData) => [
    {
      kind: 'history',
      ...inData('history.jsonl'),
      identity: ['timestamp', 'conversationId'],
      owner: { project: 'workspace' },
    },
    { kind: 'settings', ...inData('settings.json') },
    { kind: 'settings', ...inData('mcp_config.json') },
    { kind: 'skills', ...inData('skills/') },
    { kind: 'login', path: inData('antigravity-oauth-token').path },
  ],
});

export const desktop = adapterFor(DESKTOP, {
  version: '2.18.1 and IDE 2.5.5',
  resumeCommand: () => ['antigravity', '.'],
  extras: (inData) => [
    { kind: 'settings', ...inData('mcp_config.json') },
    { kind: 'commands', ...inData('global_workflows/') },
    { kind: 'skills', ...inData('skills/') },
  ],
});
