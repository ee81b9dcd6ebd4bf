import type { RowChange } from '../../journal/changes.ts';
import type { Adapter } from '../../session/adapter.ts';
import { familyOf, reading } from './database.ts';
import { diagnose } from './diagnose.ts';
import { exportTranscript, openTranscript, transcriptAt } from './exported.ts';
import { extras } from './extras.ts';
import { format } from './format.ts';
import { isSessionId, sessionIdFrom } from './ids.ts';
import { land } from './land.ts';
import { databasePath, dataDir, type OpencodeSession } from './layout.ts';
import { listSessions, sessionFiles } from './list.ts';
import { move } from './move.ts';
import { VERSION } from './records.ts';
import { isOpen, isRunningIn } from './running.ts';

export const adapter: Adapter<OpencodeSession> = {
  name: 'opencode',
  label: 'opencode',
  support: {
    version: VERSION,
    realAgent: true,
    limits: [
      'Run on Linux only.',
      "File snapshots do not travel, so opencode's undo leaves files alone in a received session.",
      'A database with a newer schema is read, but not written.',
    ],
  },
  store: {
    dataDir,
    extras,
    list: listSessions,
    files: (host, { id, file }) => (file ? [transcriptAt(file)] : sessionFiles(host, id)),
    openTranscript,
  },
  format,
  landing: {
    isId: isSessionId,
    deriveId: sessionIdFrom,
    resumeCommand: (id) => ['opencode', '--session', id],
    land,
    exportTranscript,
  },
  upkeep: {
    isOpen,
    isRunningIn,
    move,
    remove({ id }, { host, stage }) {
      const database = databasePath(host);
      const rows = reading(database, (reader) => {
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
    },
    diagnose,
  },
};
