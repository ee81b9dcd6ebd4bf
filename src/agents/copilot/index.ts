import { readText } from '../../base/disk.ts';
import type { Change } from '../../journal/changes.ts';
import {
  type Arrival,
  type ArrivalChanges,
  type LandContext,
  type SessionFile,
  TRANSCRIPT,
} from '../../session/adapter.ts';
import { wholeCopyOf } from '../../session/extras/folders.ts';
import { extrasIn } from '../../session/extras/source.ts';
import { isUuid, withIds } from '../../session/ids.ts';
import { putText, withDescriptions, withHeader } from '../../session/stores/landing.ts';
import { logAdapter } from '../../session/stores/log-store.ts';
import type { LogSession } from '../../session/stores/logs.ts';
import { format } from './format.ts';
import { dataDir, VERSION } from './layout.ts';
import { isOldChat, transcriptOf } from './old-chats.ts';
import { describe, fieldOf, isFlat, logs, startOf, withFields, workspaceBeside } from './store.ts';
import { upkeep } from './upkeep.ts';

const extras = [
  ...extrasIn(dataDir, {
    settings: 'settings.json mcp-config.json lsp-config.json permissions-config.json',
    instructions: 'copilot-instructions.md instructions/',
    commands: 'agents/ hooks/',
    skills: 'skills/',
    // It holds the login where the system has no credential store.
    login: 'config.json',
  }),
  wholeCopyOf(dataDir, {
    sessions: 'session-state history-session-state',
    logins: 'config.json mcp-oauth-config mcp-secrets',
    caches: 'pkg ide restart crash-context marketplace-cache',
    inProject:
      'AGENTS.md .github/copilot-instructions.md .github/copilot .github/instructions .github/agents .github/hooks .github/skills',
    accounts: { variable: 'COPILOT_HOME', usual: '.copilot' },
  }),
];

export const adapter = logAdapter(logs, {
  name: 'copilot',
  label: 'GitHub Copilot CLI',
  support: {
    version: VERSION,
    realAgent: true,
    limits: [
      'Run on Linux with an OpenAI-compatible provider, without a GitHub login.',
      "File snapshots and a session's own database, which holds its to-do list, do not travel.",
    ],
  },
  store: {
    dataDir,
    extras,
    files: (host, session, scan) =>
      isOldChat(session.path) ? [transcriptOf(session)] : logs.files(host, session, scan),
    openTranscript(path) {
      const id = startOf(path, 'sessionId');
      return id && isUuid(id) ? describe(path, id) : undefined;
    },
  },
  format,
  landing: { resumeCommand: (id) => ['copilot', `--resume=${id}`], land },
  upkeep,
});

function land(arrivals: Arrival<LogSession>[], context: LandContext): ArrivalChanges {
  const isStuck = ({ local }: Arrival<LogSession>): boolean => local !== undefined && isFlat(local.path);
  const onlyLogs = arrivals.map((each) => (isStuck(each) ? { ...each, files: each.files.slice(0, 1) } : each));
  const landed = logs.land(onlyLogs, context, (name, arrival) =>
    name === TRANSCRIPT ? { rewrite: (log) => startingHere(log, arrival, context.settings.model) } : {},
  );
  const sessions = landed.sessions.map((session, index) => {
    if (!isStuck(arrivals[index]) || session.changes.length === 0) return session;
    return { changes: [], pending: `Copilot no longer resumes ${arrivals[index].local?.path}. Move it away first.` };
  });
  return withDescriptions(arrivals, { ...landed, sessions }, (arrival, time) => writeWorkspace(arrival, time, context));
}

function startingHere(log: SessionFile, { id, sourceId, project }: Arrival, model?: string): SessionFile {
  return withHeader(id === sourceId ? log : withIds(log, new Map([[sourceId, id]])), (event) => {
    const start = event.text('type') === 'session.start' ? event.get('data') : undefined;
    start?.set('sessionId', id);
    start?.get('context')?.set('cwd', project);
    if (model) start?.set('selectedModel', model);
  });
}

function writeWorkspace(arrival: Arrival<LogSession>, time: number, { host, stage }: LandContext): Change[] {
  const { id, project, title } = arrival;
  const path = workspaceBeside(logs.placeOf(host, arrival, TRANSCRIPT));
  const own = readText(path) ?? '';
  const date = new Date(time).toISOString();
  // Copilot would replace a name that is not the user's with the next prompt.
  const fresh = { id, cwd: project, name: title || undefined, user_named: Boolean(title), created_at: date };
  return putText(path, withFields(fieldOf(own, 'id') ? own : withFields('', fresh), { updated_at: date }), stage);
}
