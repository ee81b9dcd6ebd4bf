import type { Change, RowChange } from '../../journal/changes.ts';
import type { Adapter, ChangeContext } from '../../session/adapter.ts';
import { withHeader } from '../../session/stores/landing.ts';
import { familyOf, reading } from './database.ts';
import { diagnose } from './diagnose.ts';
import { exportTranscript, openTranscript, transcriptAt } from './exported.ts';
import { extrasOf } from './extras.ts';
import { format } from './format.ts';
import { isSessionId, sessionIdFrom } from './ids.ts';
import { land } from './land.ts';
import { databasePath, dataDir, type OpencodeSession } from './layout.ts';
import { listSessions, sessionFiles } from './list.ts';
import { move } from './move.ts';
import { listOldSessions, moveOldSessions, oldSessionFiles, removeOldSession } from './old-storage.ts';
import { hostFor, OPENCODE, type Product, type WithProduct } from './product.ts';
import { repositoryBehind } from './project.ts';
import { isOpen, isRunningIn } from './running.ts';
import { unmask } from './unmask.ts';
import { writeConversation } from './write.ts';

export function adapterFor(product: Product): Required<Omit<Adapter<OpencodeSession>, 'environment'>> {
  const { name, label, version } = product;
  const on = hostFor(product);
  const within = <Context extends ChangeContext>(context: Context): WithProduct<Context> => ({
    ...context,
    host: on(context.host),
  });
  return {
    name,
    label,
    support: {
      version,
      realAgent: true,
      limits: [
        'Run on Linux only.',
        `File snapshots do not travel, so ${label}'s undo leaves files alone in a received session.`,
        'A database with a newer schema is read, but not written.',
      ],
    },
    store: {
      dataDir: (host) => dataDir(on(host)),
      extras: extrasOf(product),
      list(host, wanted, scan) {
        const sessions = listSessions(on(host), wanted);
        const isMigrated = (id: string): unknown =>
          reading(on(host), (reader) => reader.query('SELECT 1 FROM session WHERE id = ?').get(id));
        return [...sessions, ...listOldSessions(dataDir(on(host)), name, (id) => !isMigrated(id) && wanted(id), scan)];
      },
      files: (host, { id, file, old }) => {
        if (old) return oldSessionFiles(old);
        return file ? [transcriptAt(file)] : sessionFiles(on(host), id);
      },
      openTranscript: (path) => openTranscript(path, product),
    },
    format: {
      ...format,
      writeConversation: (conversation) =>
        writeConversation(conversation).map((log) => withHeader(log, (session) => session.set('version', version))),
    },
    landing: {
      isId: isSessionId,
      deriveId: sessionIdFrom,
      resumeCommand: (id) => [name, '--session', id],
      land: (arrivals, context) => land(arrivals, within(context)),
      exportTranscript,
    },
    upkeep: {
      isOpen: (host, session) => isOpen(on(host), session),
      isRunningIn: (host, folder) => isRunningIn(on(host), folder),
      move: (project, context) => [
        ...move(project, within(context)),
        ...moveOldSessions(dataDir(on(context.host)), project, context.stage),
      ],
      repositoryOf: (host, { id }) =>
        repositoryBehind(
          reading(
            on(host),
            (reader) => reader.query('SELECT project_id FROM session WHERE id = ?').get(id)?.project_id,
          ),
        ),
      rename: ({ id }, title, context) => rename(id, title, within(context)),
      remove: ({ id, old }, context) => (old ? removeOldSession(old) : remove(id, within(context))),
      unmask: (edits, context) => unmask(edits, within(context)),
      diagnose: (host) => diagnose(on(host)),
    },
  };
}

export const adapter = adapterFor(OPENCODE);

function rename(id: string, title: string, { host, stage }: WithProduct<ChangeContext>): Change[] {
  reading(host, (reader) => reader.requireWritable());
  const row: RowChange = { op: 'update', table: 'session', key: { id }, values: { title } };
  return [{ kind: 'rows', database: databasePath(host), staged: stage.rows([row]) }];
}

function remove(id: string, { host, stage }: WithProduct<ChangeContext>): Change[] {
  const database = databasePath(host);
  const rows = reading(host, (reader) => {
    reader.requireWritable();
    return familyOf(reader, id).flatMap((member): RowChange[] => {
      const before = reader.query('SELECT time_updated FROM session WHERE id = ?').get(member);
      // The change log holds further copies of every message, and no foreign key ties it to the session.
      const events: RowChange = { op: 'delete', table: 'event_sequence', key: { aggregate_id: member } };
      const session: RowChange = { op: 'delete', table: 'session', key: { id: member }, before: { ...before } };
      return reader.has(events.table) ? [session, events] : [session];
    });
  });
  return rows ? [{ kind: 'rows', database, staged: stage.rows(rows) }] : [];
}
