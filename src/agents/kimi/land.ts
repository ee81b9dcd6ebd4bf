import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Host } from '../../base/host.ts';
import { isSettings, parseSettings, readSettings } from '../../base/settings/documents.ts';
import type { Change } from '../../journal/changes.ts';
import {
  type Address,
  type Arrival,
  type ArrivalChanges,
  type LandContext,
  TRANSCRIPT,
} from '../../session/adapter.ts';
import { fileAt, mentions } from '../../session/files.ts';
import { putText, withDescriptions } from '../../session/stores/documents.ts';
import { landLogs } from '../../session/stores/landing.ts';
import type { LogSession } from '../../session/stores/logs.ts';
import { folderAbove, MAIN, projectFolder, STATE, subagentOf, wireIn } from './layout.ts';
import { logs } from './store.ts';

const NO_MODEL = 'Kimi Code resumes on your default model in its terminal. Until it has, "kimi -p" needs -m MODEL.';

function placeOf(host: Host, { id, project, local }: Address<LogSession>, name: string): string {
  const path = local?.path ?? wireIn(join(projectFolder(host, project), id));
  const subagent = subagentOf(name);
  return subagent ? wireIn(folderAbove(path), subagent) : logs.pathOf(host, { id, path }, name);
}

export function land(arrivals: Arrival<LogSession>[], context: LandContext): ArrivalChanges {
  const { host } = context;
  const prepared = arrivals.map((arrival) => ({
    ...arrival,
    files: arrival.files
      .filter(({ name }) => name !== STATE)
      .map((file) => ({ ...file, mayComplete: file.mayComplete && !namesLines(placeOf(host, arrival, file.name)) })),
  }));
  const landed = landLogs(prepared, context, { pathOf: placeOf });
  const lacksModel = arrivals.some(({ local, files }) => !local && !mentions(files[0], '"profile.bind"'));
  if (lacksModel) landed.notes.push(NO_MODEL);
  return withDescriptions(arrivals, landed, (arrival, time) => describe(arrival, time, context));
}

/** An undo that was made here names lines by number, so no record may be put in before it. */
const namesLines = (wire: string): boolean =>
  existsSync(wire) && mentions(fileAt(TRANSCRIPT, wire), '"agent.switched"');

/** What is here already wins, apart from the time by which `kimi --continue` chooses. */
function describe(arrival: Arrival<LogSession>, updatedAt: number, { host, stage }: LandContext): Change[] {
  const { id, project, title, files } = arrival;
  const path = placeOf(host, arrival, STATE);
  const own = readSettings(path);
  const sent = files.find(({ name }) => name === STATE)?.read() ?? [];
  const incoming = parseSettings(Buffer.concat([...sent]).toString(), STATE);
  const agents = files.flatMap(({ name }): [string, object][] => {
    const agent = name === TRANSCRIPT ? MAIN : subagentOf(name);
    const kind = agent === MAIN ? { type: 'main' } : { type: 'sub', parentAgentId: MAIN };
    return agent ? [[agent, { homedir: dirname(placeOf(host, arrival, name)), ...kind }]] : [];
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
