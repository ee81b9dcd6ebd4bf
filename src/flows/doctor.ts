import { adaptersOn } from '../agents/index.ts';
import { configPath, loadConfig } from '../base/config.ts';
import { errorMessage } from '../base/errors.ts';
import type { Host } from '../base/host.ts';
import { plural } from '../base/text.ts';
import { commit, unfinished } from '../journal/index.ts';
import { Stage } from '../journal/stage.ts';
import { withAccounts } from '../session/accounts.ts';
import type { Adapter, Problem, Session } from '../session/adapter.ts';
import { driftNotes, strayNotes } from '../session/drift.ts';
import { diagnoseSetup } from '../session/extras/diagnose.ts';
import { Drafts } from '../session/extras/drafts.ts';
import { Scan } from '../session/stores/scan.ts';
import type { ServerCheck } from '../transfer/index.ts';
import { DAY_MS, raiseRetention } from './land/retention.ts';
import { type MissingProject, missingProjects } from './move/missing.ts';
import { type FlowOptions, hostOf } from './options.ts';
import type { StoredSession } from './select.ts';
import { diagnoseSync, type SyncHealth } from './sync/diagnose.ts';
import type { TransferChoices } from './transfer.ts';

export interface CheckupOptions extends FlowOptions, Pick<TransferChoices, 'rendezvous' | 'relay' | 'defaults'> {
  agent?: string;
  /** Also contacts the transfer servers and the sync remote. */
  network?: boolean;
}

export interface Finding extends Problem {
  agent?: string;
  /** Set if the problem is that a project's directory is missing. */
  missing?: MissingProject;
}

export interface AgentHealth {
  agent: string;
  store: string;
  /** Absent if the store could not be read. */
  sessions?: number;
  /** The version that last wrote to the store, where it says. */
  version?: string;
  testedVersion: string;
}

export interface Checkup {
  agents: AgentHealth[];
  config: string;
  sync?: SyncHealth;
  servers?: ServerCheck[];
  /** Files and kinds of record that baton does not understand. */
  notes: string[];
  problems: Finding[];
}

const FIX = ['baton', 'doctor', '--fix'];
const WARNING_DAYS = 7;

/** Changes no agent's data. */
export async function checkUp(options: CheckupOptions = {}): Promise<Checkup> {
  const host = hostOf(options);
  const checkup: Checkup = { agents: [], config: configPath(host), notes: [], problems: [] };
  const report = (problems: Problem[], agent?: string): void => {
    for (const problem of problems)
      checkup.problems.push({ agent, ...problem, fix: problem.repair ? FIX : problem.fix });
  };
  async function attempt(check: () => void | Promise<void>, agent?: string): Promise<void> {
    try {
      await check();
    } catch (error) {
      options.signal?.throwIfAborted();
      report([{ message: errorMessage(error) }], agent);
    }
  }

  const stored: StoredSession[] = [];
  const interrupted = unfinished(host);
  if (interrupted) report([{ message: `The last ${interrupted.kind} was interrupted.`, fix: ['baton', 'undo'] }]);
  for (const adapter of (await adaptersOn(host, options.agent)).flatMap((each) => withAccounts(host, each))) {
    const { name: agent, support } = adapter;
    const health: AgentHealth = { agent, store: adapter.store.dataDir(host), testedVersion: support.version };
    checkup.agents.push(health);
    await attempt(() => {
      const scan = new Scan();
      const sessions = adapter.store.list(host, () => true, scan);
      health.sessions = sessions.length;
      for (const session of sessions) stored.push({ adapter, session });
      checkup.notes.push(...driftNotes(host, adapter, sessions), ...strayNotes(host, adapter, sessions));
      const diagnosis = scan.read(health.store, () => adapter.upkeep?.diagnose(host));
      health.version = diagnosis?.version;
      const problems = [
        ...(diagnosis?.problems ?? []),
        ...nearingCleanUp(host, adapter, sessions),
        ...diagnoseSetup(host, adapter, [...new Set(sessions.map(({ project }) => project))]),
      ];
      // The agent's own diagnosis says more about a file than the listing does.
      const unnamed = [...scan.skipped].filter(
        ([path]) => path === health.store || !diagnosis?.problems.some(({ message }) => message.includes(path)),
      );
      report([...problems, ...unnamed.map(([path, why]) => ({ message: `${path} cannot be read: ${why}.` }))], agent);
    }, agent);
  }
  await attempt(async () => report(await missingProjects(host, stored)));
  const { health, problems } = await diagnoseSync(host, options);
  checkup.sync = health;
  report(problems);
  await attempt(async () => {
    loadConfig(host);
    if (!options.network) return;
    checkup.servers = await (await import('./transfer.ts')).checkServers(options);
    const fix = ['baton', 'send', '--local'];
    report(
      checkup.servers.flatMap(({ role, url, problem }) =>
        problem ? { message: `The ${role} ${url}: ${problem}`, fix } : [],
      ),
    );
  });
  return checkup;
}

function nearingCleanUp(host: Host, adapter: Adapter, sessions: Session[]): Problem[] {
  const retention = adapter.upkeep?.retention?.(host);
  if (!retention) return [];
  const deadlines = sessions.map(({ updatedAt }) => updatedAt + retention.days * DAY_MS);
  const near = deadlines.filter((deadline) => deadline < Date.now() + WARNING_DAYS * DAY_MS).sort((a, b) => a - b);
  if (near.length === 0) return [];
  const first = near[0] < Date.now() ? 'when it next starts' : `on ${new Date(near[0]).toISOString().slice(0, 10)}`;
  const message =
    `${adapter.label} deletes ${plural(near.length, 'unused session')} within ${WARNING_DAYS} days, the first ${first}, ` +
    `unless ${retention.setting.join('.')} is raised in ${retention.file}.`;
  const repair: Problem['repair'] = ({ stage }) => {
    const drafts = new Drafts();
    raiseRetention(retention, drafts);
    return drafts.changes(stage);
  };
  return [{ message, repair }];
}

/** Makes the repairs that the findings carry, as one operation. Returns its id for `undo`. */
export async function repair(findings: Finding[], options: FlowOptions = {}): Promise<string | undefined> {
  const host = hostOf(options);
  const stage = new Stage(host, {});
  try {
    const changes = findings.flatMap((finding) => finding.repair?.({ host, stage }) ?? []);
    const sessions = findings.flatMap(({ agent, session: id }) => (agent && id ? { agent, id } : []));
    const request = { kind: 'repair' as const, summary: plural(findings.length, 'problem'), sessions };
    return (await commit(host, request, changes, { signal: options.signal }))?.id;
  } finally {
    stage.discard();
  }
}
