import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { isSettings, parseSettings, readSettings } from '../../base/settings/documents.ts';
import type { Change } from '../../journal/changes.ts';
import { type Arrival, type ArrivalChanges, type LandContext, TRANSCRIPT } from '../../session/adapter.ts';
import { wholeCopyOf } from '../../session/extras/folders.ts';
import { type ExtraSource, extrasIn } from '../../session/extras/source.ts';
import { fileAt, mentions } from '../../session/files.ts';
import { uuidFrom } from '../../session/ids.ts';
import { putText, withDescriptions } from '../../session/stores/landing.ts';
import { logAdapter } from '../../session/stores/log-store.ts';
import type { LogSession } from '../../session/stores/logs.ts';
import { format } from './format.ts';
import { dataDir, folderName, isId, MAIN, STATE, subagentOf } from './layout.ts';
import { files, logs } from './store.ts';
import { upkeep } from './upkeep.ts';

const extras: ExtraSource[] = [
  ...['config', 'tui'].map(
    (name): ExtraSource => ({
      kind: 'settings',
      name: `${name}.json`,
      path: (host) => join(dataDir(host), `${name}.toml`),
    }),
  ),
  ...extrasIn(dataDir, {
    settings: 'mcp.json',
    instructions: 'AGENTS.md',
    commands: 'agents/',
    skills: 'skills/',
    login: 'credentials/kimi-code.json',
  }),
  wholeCopyOf(dataDir, {
    sessions: 'sessions session_index.jsonl projects.json file-history blobs files',
    logins: 'oauth server* *token*',
    // The names of the last two are hashes of a project's path.
    caches: 'bin updates telemetry device_id .projects-write-lock workspace-trust user-history',
    databases: 'database',
    inProject: 'AGENTS.md .kimi-code .agents',
    accounts: { variable: 'KIMI_CODE_HOME', usual: '.kimi-code' },
  }),
];

export const adapter = logAdapter(logs, {
  name: 'kimi',
  label: 'Kimi Code',
  support: {
    version: '2.12.0',
    realAgent: true,
    limits: [
      'Run on Linux with an OpenAI-compatible provider, without a login.',
      'A received session has no model, so "kimi -p" needs -m until the terminal has resumed it.',
      'Sessions of the older Python kimi-cli are not read. "kimi migrate" converts them.',
    ],
  },
  store: { dataDir, folderName, extras, files },
  format,
  landing: {
    isId,
    deriveId: (seed) => `session_${uuidFrom(seed)}`,
    resumeCommand: (id) => ['kimi', '--session', id],
    land,
  },
  upkeep,
});

const NO_MODEL = 'Kimi Code resumes on your default model in its terminal. Until it has, "kimi -p" needs -m MODEL.';

function land(arrivals: Arrival<LogSession>[], context: LandContext): ArrivalChanges {
  const { host } = context;
  const prepared = arrivals.map((arrival) => ({
    ...arrival,
    files: arrival.files
      .filter(({ name }) => name !== STATE)
      .map((file) =>
        file.mayComplete && namesLines(logs.placeOf(host, arrival, file.name)) ? { ...file, mayComplete: false } : file,
      ),
  }));
  const landed = logs.land(prepared, context);
  const lacksModel = arrivals.some(({ local, files }) => !local && !mentions(files[0], '"profile.bind"'));
  if (lacksModel) landed.notes.push(NO_MODEL);
  return withDescriptions(arrivals, landed, (arrival, time) => writeState(arrival, time, context));
}

/** An undo that was made here names lines by number, so no record may be put in before it. */
const namesLines = (wire: string): boolean =>
  existsSync(wire) && mentions(fileAt(TRANSCRIPT, wire), '"agent.switched"');

/** What is here already wins, apart from the time by which `kimi --continue` chooses. */
function writeState(arrival: Arrival<LogSession>, updatedAt: number, { host, stage }: LandContext): Change[] {
  const { id, project, title, files } = arrival;
  const path = logs.placeOf(host, arrival, STATE);
  const own = readSettings(path);
  const sent = files.find(({ name }) => name === STATE)?.read() ?? [];
  const incoming = parseSettings(Buffer.concat([...sent]).toString(), STATE);
  const agents = files.flatMap(({ name }): [string, object][] => {
    const agent = name === TRANSCRIPT ? MAIN : subagentOf(name);
    const kind = agent === MAIN ? { type: 'main' } : { type: 'sub', parentAgentId: MAIN };
    return agent ? [[agent, { homedir: dirname(logs.placeOf(host, arrival, name)), ...kind }]] : [];
  });
  const fresh = { id, version: 2, cwd: project, title, archived: false, createdAt: updatedAt };
  const state = {
    ...fresh,
    ...incoming,
    ...own,
    agents: { ...Object.fromEntries(agents), ...(isSettings(own?.agents) && own.agents) },
    updatedAt,
  };
  return putText(path, JSON.stringify(state), stage);
}
